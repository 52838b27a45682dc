//! A third probe, for pyOCD: the protocol of its `remote:` probes, with one JSON object on a line.

use std::io;

use serde_json::{Value, json};

use crate::port::Port;

/// pyOCD's status for a FAULT acknowledgement.
const TRANSFER_FAULT: u32 = 12;

/// One connection's state.
#[derive(Default)]
pub struct RemoteProbe {
    line: Vec<u8>,
}

impl RemoteProbe {
    /// Takes bytes from the wire, and returns the answer.
    pub fn receive(&mut self, bytes: &[u8], port: &mut Port) -> io::Result<Vec<u8>> {
        let mut answer = String::new();
        for &byte in bytes {
            self.line.push(byte);
            if byte == b'\n' {
                let request: Value = serde_json::from_slice(&std::mem::take(&mut self.line))?;
                let result = execute(&request, port)?;
                let status = if result.is_some() { 0 } else { TRANSFER_FAULT };
                answer +=
                    &json!({ "id": request["id"], "status": status, "result": result }).to_string();
                answer.push('\n');
            }
        }
        Ok(answer.into_bytes())
    }
}

/// `None` stands for a fault.
fn execute(request: &Value, port: &mut Port) -> io::Result<Option<Value>> {
    let number = |value: &Value| value.as_u64().map(|number| number as u32);
    let [first, second] = [0, 1].map(|index| &request["arguments"][index]);
    let register = number(first).unwrap_or(0);
    let mut repeat = |data: Vec<Option<u32>>| {
        let results = data.into_iter().map(|data| port.selected(register, data));
        Ok::<_, io::Error>(results.collect::<io::Result<Option<Vec<_>>>>()?.map(Value::from))
    };
    Ok(match request["request"].as_str().unwrap_or_default() {
        "read_ap_multiple" => repeat(vec![None; number(second).unwrap_or(0) as usize])?,
        "write_ap_multiple" => {
            repeat(second.as_array().into_iter().flatten().map(number).collect())?
        }
        "read_ap" | "write_ap" => port.selected(register, number(second))?.map(Value::from),
        "read_dp" | "write_dp" => port.debug_port(register, number(second))?.map(Value::from),
        "readprop" => Some(match first.as_str().unwrap_or_default() {
            "capabilities" => json!(["MANAGED_AP_SELECTION"]),
            "supported_wire_protocols" => json!(["DEFAULT", "SWD"]),
            "wire_protocol" => json!("SWD"),
            _ => json!("simulated"),
        }),
        _ => Some(Value::Null),
    })
}
