//! What a newcomer and a shell expect: `init`, completions, the man page, pipes and colour.

use std::process::Stdio;

use crate::support::{Running, Scratch, installed, test_target};

each_compiler!(init_writes_requirements_that_run: gcc, gxx, rustc);
fn init_writes_requirements_that_run(compiler: &str) {
    let scratch = Scratch::new();
    let (name, source, expected): (_, _, &[&str]) = match compiler {
        "gcc" => (
            "my app.c",
            "static int twice(int n) { return 2 * n; }\nint main(void) { return twice(0); }\n",
            &["twice", "main"],
        ),
        "g++" => (
            "my app.cpp",
            "#include <string>\nint size(int n) { return n; }\n\
             int size(std::string s) { return s.size(); }\nint main() { return size(0) + size(\"\"); }\n",
            &["size(int)", "size(", "main"],
        ),
        _ => (
            "app.rs",
            "fn sum(v: &[u8]) -> u8 { v.iter().map(|n| n + 1).sum() }\nfn main() { sum(&vec![1]); }\n",
            &["app::sum", "app::main"],
        ),
    };
    let program = scratch.compile(compiler, &scratch.write(name, source), &[]);
    let program = program.to_str().unwrap();
    let written = scratch.reqprobe(&["init", program, "-o", "first.req.toml"]);
    assert_eq!(written.status, Some(0), "{}", written.stderr);

    let file = scratch.read("first.req.toml");
    let named: Vec<_> = file.lines().filter_map(|line| line.strip_prefix("in = \"")).collect();
    assert_eq!(named.len(), expected.len(), "{file}");
    assert!(named.iter().zip(expected).all(|(name, start)| name.starts_with(start)), "{file}");
    let run = scratch.reqprobe(&["run", "--", program]);
    assert_eq!(run.status, Some(0), "{}", run.stderr);

    let again = scratch.reqprobe(&["init", program, "--only", "main", "-o", "first.req.toml"]);
    assert!(again.status == Some(2) && again.stderr.contains("exists already"));
    assert_eq!(scratch.read("first.req.toml"), file);
}

#[test]
fn bash_completes_commands_and_options() {
    let scratch = Scratch::new();
    scratch.write("completions", scratch.reqprobe(&["completions", "bash"]).stdout);
    let script = "source completions; COMP_WORDS=(reqprobe run --unt); COMP_CWORD=2; \
                  _reqprobe reqprobe --unt run; echo \"${COMPREPLY[@]}\"";
    assert_eq!(
        scratch.execute(scratch.command("bash").args(["-c", script])).stdout,
        "--until-passed\n"
    );
}

#[test]
fn man_shows_a_page_for_each_command() {
    if !installed("man") {
        return;
    }
    let scratch = Scratch::new();
    assert_eq!(scratch.reqprobe(&["man", "-o", "pages"]).status, Some(0));
    assert!(scratch.read("pages/reqprobe.1").contains("reqprobe\\-attach(1)"));
    let page =
        scratch.execute(scratch.command("man").args(["-l", "pages/reqprobe-scenario-check.1"]));
    assert!(page.stdout.contains("--refines"), "{page:?}");
}

#[test]
fn a_closed_pipe_changes_no_exit_status() {
    let scratch = Scratch::new();
    let program = scratch.compile("gcc", &test_target("login/login.c"), &["-DFAULTS"]);
    let (login, diagram) = (test_target("login"), test_target("drone/diagrams/capture.puml"));
    let [program, login, diagram] = [&program, &login, &diagram].map(|it| it.to_str().unwrap());
    let commands: [&[&str]; _] = [
        &["--help"],
        &["man"],
        &["schema"],
        &["completions", "zsh"],
        &["list", "-r", login],
        &["check", "-r", login, program],
        &["nodes", program, "main"],
        &["diff", login, login],
        &["scenario", "traces", diagram, "--max-length", "9"],
        &["scenario", "check", diagram],
    ];
    for arguments in commands {
        let (_, writer) = std::io::pipe().unwrap();
        let mut command = scratch.reqprobe_command();
        command.args(arguments).stdout(writer.try_clone().unwrap()).stderr(Stdio::from(writer));
        assert_eq!(Running::start(&mut command).wait().code(), Some(0), "{arguments:?}");
    }
}
