//! A real server under a dozen requirements of every kind.

use std::env;
use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::measure::{median, report, reqprobe};
use crate::{Result, scratch, test_target};

/// A `redis-server` 7.0 with debug information.
const REDIS: &str = "REQPROBE_REDIS";
const CONNECTIONS: usize = 16;
/// In each round, every connection sends one request. The first rounds let the pads go in.
const WARM_ROUNDS: usize = 400;
const ROUNDS: usize = 6000;

/// Sets and gets a thousand keys, and checks each answer. Gives the seconds of the measured rounds.
fn load(port: u16) -> Result<f64> {
    let connect = |_| -> Result<_> {
        let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
        stream.set_read_timeout(Some(Duration::from_secs(20)))?;
        Ok(BufReader::new(stream))
    };
    let mut connections = (0..CONNECTIONS).map(connect).collect::<Result<Vec<_>>>()?;
    let mut start = Instant::now();
    for round in 0..WARM_ROUNDS + ROUNDS {
        if round == WARM_ROUNDS {
            start = Instant::now();
        }
        let (sets, mut answer) = (round % 2 == 0, String::new());
        for (index, connection) in connections.iter_mut().enumerate() {
            let key = format!("$7\r\nkey:{:03}\r\n", (round / 2 * CONNECTIONS + index) % 1000);
            let request = match sets {
                true => format!("*3\r\n$3\r\nSET\r\n{key}$5\r\nvalue\r\n"),
                false => format!("*2\r\n$3\r\nGET\r\n{key}"),
            };
            connection.get_mut().write_all(request.as_bytes())?;
        }
        let expected = if sets { "+OK\r\n" } else { "$5\r\nvalue\r\n" };
        for connection in &mut connections {
            answer.clear();
            expected.lines().try_for_each(|_| connection.read_line(&mut answer).map(drop))?;
            if answer != expected {
                return Err(format!("Redis answered {answer:?}").into());
            }
        }
    }
    let seconds = start.elapsed().as_secs_f64();
    connections[0].get_mut().write_all(b"SHUTDOWN NOSAVE\r\n")?;
    Ok(seconds)
}

/// Starts a server on a free port of this machine, and puts it under load.
fn serve(command: &mut Command) -> Result<f64> {
    let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
    command.args(["--bind", "127.0.0.1", "--save", "", "--port", &port.to_string()]);
    command.current_dir(scratch("")).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut server = command.spawn()?;
    let mut output =
        BufReader::new(server.stdout.take().ok_or("the server has no output")?).lines();
    let is_ready =
        output.by_ref().map_while(|line| line.ok()).any(|it| it.contains("Ready to accept"));
    let seconds = if is_ready { load(port) } else { Err("the server did not start".into()) };
    if seconds.is_err() {
        server.kill()?;
    }
    server.wait()?;
    seconds
}

fn under_reqprobe(program: &OsStr) -> Result<f64> {
    let seconds = serve(reqprobe(&test_target("redis.req.toml")).arg("--").arg(program))?;
    let report = report()?;
    let all = report["requirements"].as_array().ok_or("the report has no requirements")?;
    match all.iter().find(|requirement| requirement["verdict"] != "passed") {
        Some(other) => Err(format!("{} is {}", other["id"], other["verdict"]).into()),
        None => Ok(seconds),
    }
}

pub fn redis() -> Result<()> {
    let Some(program) = env::var_os(REDIS) else {
        println!("  skipped: {REDIS} names no redis-server");
        return Ok(());
    };
    let ratio = median(|| {
        let (alone, checked) = (serve(&mut Command::new(&program))?, under_reqprobe(&program)?);
        let rate = |seconds| (ROUNDS * CONNECTIONS) as f64 / seconds;
        println!("  {:.0} requests a second alone, {:.0} verified", rate(alone), rate(checked));
        Ok(checked / alone)
    })?;
    println!("  {ratio:.2} times its own time");
    Ok(())
}
