//! The library: trace sessions in tests.

use std::io::{BufRead, BufReader, Write};
use std::panic::catch_unwind;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use reqprobe::{Error, Setup, Verdict};

use crate::support::{Running, Scratch, TIME_OUT, test_target};

fn login() -> (Scratch, Setup, Command) {
    let scratch = Scratch::new();
    let program =
        Command::new(scratch.compile("gcc", &test_target("login/login.c"), &["-DFAULTS"]));
    (scratch, Setup::new(test_target("login/login.req.toml")), program)
}

#[test]
fn a_test_drives_the_program_and_waits_for_verdicts() -> Result<(), Error> {
    let (_scratch, setup, program) = login();
    let mut session = setup.launch(&program)?;
    session.wait_for_output("User:", TIME_OUT)?;
    session.report()?.assert_verdict("AUTH-1", Verdict::Pending);
    session.send("ada\nsteam\n")?;
    session.wait_for("AUTH-1", Verdict::Passed, TIME_OUT)?;
    session.wait_for_output("Wrong user or password", TIME_OUT)?;
    session.send("ada\nengine\n")?;
    let report = session.wait(TIME_OUT)?;
    report.assert_verdict("AUTH-3", Verdict::Failed);
    assert!(report.output().ends_with("Welcome, ada\n"));

    let failure =
        catch_unwind(|| report.assert_passed()).unwrap_err().downcast::<String>().unwrap();
    for part in ["AUTH-3", "accept_login(ui)", "ui.error_box.visible   = true", "Welcome, ada"] {
        assert!(failure.contains(part), "{failure}");
    }
    Ok(())
}

#[test]
fn a_wait_in_vain_says_how_far_the_run_got() -> Result<(), Error> {
    let (_scratch, setup, program) = login();
    let mut session = setup.launch(&program)?;
    let error = session.wait_for("AUTH-1", Verdict::Passed, Duration::from_millis(20)).unwrap_err();
    assert!(error.is_timeout() && error.to_string().contains("waits for"), "{error}");
    let error = session.wait_for("AUTH1", Verdict::Passed, TIME_OUT).unwrap_err();
    assert!(error.to_string().contains("did you mean `AUTH-1`"), "{error}");
    session.close_input();
    let error = session.wait_for("AUTH-1", Verdict::Passed, TIME_OUT).unwrap_err();
    assert!(!error.is_timeout() && error.to_string().contains("the program ended"), "{error}");
    Ok(())
}

#[test]
fn a_mistake_in_the_file_is_an_error_with_its_line() {
    let (scratch, _, program) = login();
    let file = scratch
        .write("typo.req.toml", "[[requirement]]\nid = \"R\"\ncontract = [{ in = \"mian\" }]\n");
    let error = Setup::new(file).launch(&program).err().unwrap().to_string();
    assert!(error.contains("typo.req.toml:3") && error.contains("`main`"), "{error}");
}

#[test]
fn sessions_run_in_parallel_and_leave_other_children_alone() {
    let (_scratch, setup, program) = login();
    let mut bystander = Running::start(Command::new("sh").args(["-c", "exit 7"]));
    let verify = |password: &str| -> Result<_, Error> {
        let mut session = setup.launch(&program)?;
        session.send(format!("ada\n{password}\n"))?;
        Ok(session.wait(TIME_OUT)?.verdict("AUTH-1"))
    };
    std::thread::scope(|scope| {
        let runs = ["steam", "engine", "loom", "engine"]
            .map(|password| scope.spawn(|| verify(password).unwrap().unwrap()));
        assert_eq!(
            runs.map(|run| run.join().unwrap()),
            [Verdict::Passed, Verdict::Pending, Verdict::Passed, Verdict::Pending]
        );
    });
    assert_eq!(bystander.wait().code(), Some(7));
}

#[test]
fn dropping_a_session_ends_its_program() -> Result<(), Error> {
    let (_scratch, setup, program) = login();
    let session = setup.launch(&program)?;
    let process = format!("/proc/{}", session.pid());
    assert!(Path::new(&process).exists());
    drop(session);
    assert!(!Path::new(&process).exists());
    Ok(())
}

#[test]
fn the_command_gives_directory_and_environment() -> Result<(), Error> {
    let (scratch, setup, _) = login();
    let mut command = Command::new("sh");
    command
        .args(["-c", "echo $GREETING ${HOME:-homeless}; ./login"])
        .env("GREETING", "hello")
        .env_remove("HOME");
    let mut session = setup
        .program(scratch.path("login"))
        .only("AUTH-1")
        .launch(command.current_dir(scratch.path("")))?;
    session.send("ada\nsteam\n")?;
    let report = session.wait(TIME_OUT)?;
    report.assert_passed();
    assert!(report.output().starts_with("hello homeless\n"), "{report:?}");
    Ok(())
}

#[test]
fn a_process_that_was_attached_to_runs_on() -> Result<(), Error> {
    let (_scratch, setup, mut program) = login();
    let mut process = Running::start(program.stdin(Stdio::piped()).stdout(Stdio::piped()));
    let (mut input, mut output) =
        (process.0.stdin.take().unwrap(), BufReader::new(process.0.stdout.take().unwrap()));
    output.skip_until(b':').unwrap();

    let mut session = setup.attach(process.0.id())?;
    input.write_all(b"ada\nsteam\n").unwrap();
    session.wait_for("AUTH-2", Verdict::Passed, TIME_OUT)?;
    session.finish()?.assert_verdict("AUTH-1", Verdict::Passed);

    input.write_all(b"ada\nengine\n").unwrap();
    assert_eq!(process.wait().code(), Some(0));
    Ok(())
}
