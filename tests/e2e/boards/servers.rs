//! What is particular to a GDB server in front of a chip.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::thread;

use debug_port::Board;

use super::bench::{Bench, Way, fixture};
use super::ways_out::WATCH;
use crate::support::TIME_OUT;

/// Puts a listener of the test's own in the place of the bench's server, and returns that one's address.
fn divert(bench: &mut Bench) -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = std::mem::replace(&mut bench.address, listener.local_addr().unwrap().to_string());
    (listener, server)
}

/// Passes bytes both ways until one side hangs up.
fn relay(client: &TcpStream, server: &str) {
    let server = TcpStream::connect(server).unwrap();
    for (from, to) in [(client, &server), (&server, client)] {
        let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
        to.set_nodelay(true).unwrap();
        thread::spawn(move || {
            let _ = io::copy(&mut from, &mut to);
            to.shutdown(Shutdown::Both)
        });
    }
}

#[test]
fn openocd_clears_the_breakpoints_of_a_client_that_is_cut_off() {
    let Some(mut bench) = Bench::new(Board::CORTEX_M3, Way::OpenOcd, "robot/c", &[]) else {
        return;
    };
    let (listener, server) = divert(&mut bench);
    let _running = bench.start(WATCH, &[]);
    let (client, _) = listener.accept().unwrap();
    drop(listener);
    relay(&client, &server);
    bench.await_more_hits();
    client.shutdown(Shutdown::Both).unwrap();
    assert!(bench.rig().await_release(TIME_OUT));
}

#[test]
fn pyocd_is_connected_to_again_to_clear_the_breakpoints() {
    let Some(mut bench) = Bench::new(Board::CORTEX_M3, Way::PyOcd, "robot/c", &[]) else { return };
    let (listener, server) = divert(&mut bench);
    let running = bench.start(WATCH, &[]);
    let (client, _) = listener.accept().unwrap();
    relay(&client, &server);
    bench.await_more_hits();
    client.shutdown(Shutdown::Both).unwrap();
    relay(&listener.accept().unwrap().0, &server);
    let run = bench.finish(running);
    assert!(run.output.stderr.contains("made again to clear"), "{}", run.output.stderr);
    assert!(bench.rig().await_release(TIME_OUT));
}

/// As the Black Magic Probe's `gdb_main.c` has it, there is no target before `vAttach`.
#[test]
fn a_server_without_a_target_is_asked_to_attach_to_qemu() {
    let source = "firmware/sequence.c";
    let Some(mut bench) = Bench::new(Board::CORTEX_M3, Way::Qemu, source, &[]) else { return };
    let (listener, server) = divert(&mut bench);
    let requirements = fixture("firmware/sequence.req.toml");
    let running = bench.start(&requirements, &[]);
    let (mut client, _) = listener.accept().unwrap();
    let mut requests = BufReader::with_capacity(1, client.try_clone().unwrap());
    for (expected, reply) in [
        ("$qSupported", "+$qXfer:features:read+#a0"),
        ("$?", "+$W00#b7"),
        ("$vAttach;1", "+$S05#b8"),
    ] {
        let mut request = Vec::new();
        requests.read_until(b'#', &mut request).unwrap();
        requests.read_exact(&mut [0; 2]).unwrap();
        assert!(String::from_utf8_lossy(&request).contains(expected), "{request:?}");
        client.write_all(reply.as_bytes()).unwrap();
    }
    relay(&client, &server);
    bench.finish(running).assert_as_commented(&requirements);
}

/// QEMU serves the other requests itself, and knows only the handles that it gave out.
#[test]
fn qemu_serves_a_semihosting_request_that_has_a_probe() {
    let Some(bench) = Bench::new(Board::CORTEX_M3, Way::Qemu, "firmware/console.c", &[]) else {
        return;
    };
    let requirements = r#"
[[requirement]]
id = "request" # passed entered=1 left=1
contract = { line = "console.c:8", post = "true" }
"#;
    let run = bench.verify(requirements, &[]);
    run.assert_as_commented(requirements);
    assert_eq!((run.output.status, &*run.output.stdout), (Some(0), "hello\n"));
}

/// It would take the probe's halt for the request, and go on without telling.
#[test]
fn openocd_that_serves_semihosting_gets_no_probe_on_a_request() {
    let Some(bench) = Bench::new(Board::CORTEX_M3, Way::OpenOcd, "firmware/console.c", &[]) else {
        return;
    };
    let requirements = r#"
[[requirement]]
id = "request" # unknown
contract = { line = "console.c:8", pre = "true" }
[[requirement]]
id = "function" # passed entered=1
contract = { in = "open_console", pre = "true" }
"#;
    let options = ["--monitor", "arm semihosting enable", "--until-passed", "--timeout", "20s"];
    bench.verify(requirements, &options).assert_as_commented(requirements);
}
