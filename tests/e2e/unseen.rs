//! What a suite cannot see must keep it from being green, and what it names must be right.

use std::fs;

use nix::libc;
use serde_json::{Value, json};

use crate::suites::{TANK, outcome, shell, tank};
use crate::support::{Running, Scratch, Verified};

/// A suite in which each line that is written to the pipe `ask` is run outside it, and answered on `done`.
fn beside_daemon(scratch: &Scratch, script: &str) -> Verified {
    shell(scratch, "rm -f ask done; mkfifo ask done");
    let serve = "while read -r line < ask; do sh -c \"$line\"; echo > done; done";
    let _daemon = Running::start(scratch.command("sh").args(["-c", serve]));
    scratch.suite(&format!("ask() {{ echo \"$1\" > ask; cat done; }}; {script}"), TANK, &[])
}

/// A test skips where the system forbids `what`, except in CI.
fn is_allowed(what: &str, is_allowed: bool) -> bool {
    if !is_allowed {
        harness::skip(&format!("{what} is not allowed"));
    }
    is_allowed
}

fn has_fanotify() -> bool {
    let flags = libc::FAN_REPORT_DFID_NAME | libc::FAN_CLOEXEC;
    // SAFETY: no argument is a pointer, and the descriptor is our own.
    is_allowed("fanotify", unsafe { libc::close(libc::fanotify_init(flags, 0)) } == 0)
}

#[test]
fn a_program_that_a_daemon_starts_is_a_doubt() {
    if !has_fanotify() {
        return;
    }
    let scratch = tank();
    let seen = "./t fill 1; ./t drain 1";
    for (script, expected) in [
        (format!("ask './t fill 500'; {seen}"), "1 unknown unknown"),
        (
            format!("{seen}; mkdir -p new/bin; cp t new/bin/u; ask 'new/bin/u fill 500'"),
            "1 unknown unknown",
        ),
        (
            format!("{seen}; ask 'cksum t > sum; ./host fill 0 0'; exec env ./t fill 2"),
            "0 passed passed",
        ),
    ] {
        let run = beside_daemon(&scratch, &script);
        assert_eq!(outcome(&run), expected, "{script}\n{}", run.output.stderr);
        assert_eq!(run.output.stderr.contains("is not traced"), expected.starts_with('1'));
    }
}

#[test]
fn without_fanotify_a_daemons_program_is_noticed_while_it_runs() {
    let scratch = tank();
    scratch.write("deny.c", "int fanotify_init(void) { return -1; }");
    scratch
        .write("serve.c", "#include <unistd.h>\nint main(void) { write(1, \"\\n\", 1); pause(); }");
    scratch.write("a.req.toml", TANK);
    shell(
        &scratch,
        "gcc -shared deny.c -o deny.so; gcc -g serve.c tank.c -o server; mkfifo ask done",
    );
    let serve = "read -r line < ask; ./server > done";
    let _daemon = Running::start(scratch.command("sh").args(["-c", serve]));
    let script = "./t fill 1; ./t drain 1; echo > ask; read -r line < done";
    let mut command = scratch.reqprobe_command();
    command.env("LD_PRELOAD", scratch.path("deny.so"));
    let output = scratch.execute(command.args(["suite", "--", "env", "-i", "sh", "-c", script]));
    let is_told = output.stderr.contains("server was started by a process that is not traced");
    assert!(output.status == Some(1) && is_told, "{}", output.stderr);
}

#[test]
fn a_program_that_ends_in_the_loader_was_not_started_by_a_daemon() {
    let scratch = tank();
    shell(
        &scratch,
        "mkdir lib; gcc -g -shared -fPIC tank.c -o lib/libtank.so
        gcc -g driver.c -Llib -Wl,--no-as-needed -ltank -rdynamic tank.c -o needy",
    );
    let run = scratch.suite("./needy || true; ./t fill 1; ./t drain 1", TANK, &[]);
    assert_eq!(outcome(&run), "0 passed passed", "{}", run.output.stderr);
}

#[test]
fn a_function_that_may_be_inlined_without_a_trace_is_a_doubt() {
    let scratch = Scratch::new();
    scratch.write("clamp.h", "static inline int clamp(int n) { return n; }\nint other(int);");
    scratch.write("uses.c", "#include \"clamp.h\"\nint main(int n) { return clamp(n) > 9; }");
    scratch.write("declares.c", "int clamp(int);\nint main(void) {}");
    shell(
        &scratch,
        "gcc -g uses.c -o seen; gcc -O2 uses.c -o inlined; gcc -O2 declares.c -o helper
        cp declares.c lost.c; gcc -O2 lost.c -o lost; rm lost.c",
    );
    let requirements =
        r#"requirement = [{ id = "R", contract = { in = "clamp", post = "$result < 3" } }]"#;
    for (more, expected) in
        [("inlined 1 2 3", "1 unknown"), ("lost", "1 unknown"), ("helper", "0 passed")]
    {
        let run = scratch.suite(&format!("./seen; ./{more}"), requirements, &[]);
        assert_eq!(outcome(&run), expected, "{more}\n{}", run.output.stderr);
    }
}

#[test]
fn the_projects_own_program_on_the_path_is_no_tool() {
    let (scratch, prefix) = (tank(), Scratch::new());
    let bin = prefix.path("bin");
    prefix
        .write("bin/foreign.c", "int fill(int n) { return n; } int main(void) { return fill(0); }");
    let build = "gcc -rdynamic tank.c driver.c -o $0/bare; strip -o $0/renamed t
        gcc -s -O1 -rdynamic tank.c driver.c -o $0/t; gcc $0/foreign.c -o $0/foreign";
    shell(&scratch, &build.replace("$0", bin.to_str().unwrap()));
    scratch.write("a.req.toml", TANK);
    let path = format!("{}:{}", bin.display(), std::env::var("PATH").unwrap());
    for (tool, status) in [("bare", 1), ("renamed", 1), ("t", 1), ("foreign", 0)] {
        let script = format!("./t fill 1; ./t drain 1; {tool} fill 500");
        let mut command = scratch.reqprobe_command();
        let output =
            scratch.execute(command.env("PATH", &path).args(["suite", "--", "sh", "-ec", &script]));
        assert_eq!(output.status, Some(status), "{tool}\n{}", output.stderr);
    }
}

#[test]
fn the_projects_own_program_is_verified_among_the_systems_too() {
    let scratch = tank();
    let may_mount =
        scratch.execute(scratch.command("unshare").args(["-rm", "true"])).status == Some(0);
    if !is_allowed("a mount namespace", may_mount) {
        return;
    }
    let script = "./t drain 1; ./t fill 1
        unshare -rm sh -ec 'mount -t tmpfs none /usr/libexec; cp t /usr/libexec; /usr/libexec/t fill 500'";
    let run = scratch.suite(script, TANK, &[]);
    assert_eq!(outcome(&run), "1 failed passed", "{}", run.output.stderr);
}

#[test]
fn data_is_watched_in_a_library_that_is_loaded_later() {
    let scratch = tank();
    scratch.write("gauge.c", "int gauge;\nint set(int level) { return gauge = level; }");
    shell(
        &scratch,
        "gcc -g -shared -fPIC gauge.c -o libgauge.so; gcc -shared -fPIC gauge.c -o libbare.so
        gcc -g -rdynamic gauge.c driver.c -o whole",
    );
    let requirements = r#"requirement = [
        { id = "GAUGE", contract = { writes = "gauge", post = "$value <= 80" } },
        { id = "FILL", contract = { in = "fill", post = "true" } }]"#;
    for (more, expected) in [
        ("LIBRARY=./libgauge.so ./t set 500", "1 failed passed"),
        ("LIBRARY=./libgauge.so ./host set 500", "1 failed passed"),
        ("LIBRARY=./libgauge.so ./host set 5", "0 passed passed"),
        ("LIBRARY=./libbare.so ./t set 500", "1 unknown passed"),
    ] {
        let run = scratch.suite(&format!("./t fill 1; ./whole set 1; {more}"), requirements, &[]);
        assert_eq!(outcome(&run), expected, "{more}\n{}", run.output.stderr);
    }
}

/// `starts_pool` starts the thread that works for `uses_pool` while both run.
const POOL: &str = "use std::sync::{Barrier, mpsc};
    static MEETING: Barrier = Barrier::new(2);
    static JOBS: std::sync::OnceLock<mpsc::Sender<mpsc::Sender<u32>>> = std::sync::OnceLock::new();
    fn work() -> u32 { 1 }
    fn own() {}
    fn at_exit() {}
    extern \"C\" fn leave() { at_exit() }
    unsafe extern \"C\" { safe fn atexit(call: extern \"C\" fn()); }
    #[test] fn starts_pool() {
        MEETING.wait();
        let (jobs, queue) = mpsc::channel::<mpsc::Sender<u32>>();
        std::thread::spawn(move || queue.iter().for_each(|reply| reply.send(work()).unwrap()));
        JOBS.set(jobs).unwrap();
        MEETING.wait();
    }
    #[test] fn uses_pool() {
        MEETING.wait();
        let (reply, result) = mpsc::channel();
        JOBS.wait().send(reply).unwrap();
        result.recv().unwrap();
        std::thread::spawn(own).join().unwrap();
        MEETING.wait();
    }
    #[test] fn alone() { atexit(leave) }
    #[test] fn also_alone() {}";

#[test]
fn a_thread_that_may_work_for_another_test_names_none() {
    let scratch = Scratch::new();
    scratch.compile("rustc", &scratch.write("pool.rs", POOL), &["--test"]);
    let requirements = r#"requirement = [
        { id = "POOL", contract = { in = "pool::work", post = "$result == 0" } },
        { id = "OWN", contract = { in = "pool::own", pre = "true" } },
        { id = "EXIT", contract = { in = "at_exit", pre = "true" } }]"#;
    let script = "./pool _pool --test-threads 2; ./pool alone --test-threads 1";
    let run = scratch.suite(script, requirements, &[]);
    let tests: Value =
        ["POOL", "OWN", "EXIT"].iter().map(|id| run.requirement(id)["tests"].clone()).collect();
    assert_eq!(tests, json!([["pool"], ["uses_pool"], ["pool"]]), "{}", run.output.stderr);
    assert_eq!(run.step("POOL")["evidence"][0]["test"], "pool");
}

#[test]
fn sources_with_one_relative_path_are_covered_apart() {
    let scratch = Scratch::new();
    for (folder, number) in [("a", 9), ("b", 1)] {
        let size = "int size(int x) {\n    if (x > 5)\n        x++;\n    return x;\n}";
        scratch.write(
            &format!("{folder}/main.c"),
            format!("{size}\nint main(void) {{ size({number}); }}"),
        );
        shell(&scratch, &format!("cd {folder}; gcc -g -fdebug-prefix-map=$PWD=. main.c -o t"));
    }
    let third_lines = |script: &str| {
        let requirements =
            r#"requirement = [{ id = "R", contract = { in = "size", pre = "x > 0" } }]"#;
        scratch.suite(script, requirements, &["--coverage", "lcov"]);
        let lcov = scratch.read("lcov");
        let lines = lcov.lines().filter(|it| it.starts_with("SF:") || it.starts_with("DA:3,"));
        lines.map(str::to_owned).collect::<Vec<_>>()
    };
    let file = |name: &str| format!("SF:{}", scratch.path(name).canonicalize().unwrap().display());
    assert_eq!(third_lines("a/t; b/t"), [&file("a/main.c"), "DA:3,1", &file("b/main.c"), "DA:3,0"]);

    shell(&scratch, "mv a/t one; mv b/t two");
    let lines = third_lines("./one; ./two; ./one");
    assert!(
        lines[0].starts_with("SF:main.c (one ") && lines[2].starts_with("SF:main.c (two "),
        "{lines:?}"
    );
    assert_eq!([&lines[1], &lines[3]], ["DA:3,1", "DA:3,0"]);
}

#[test]
fn a_run_that_is_in_several_reports_counts_once() {
    let scratch = tank();
    for name in ["a", "b", "c"] {
        scratch.suite("./t fill 1; ./t drain 1", TANK, &[]);
        fs::rename(scratch.path("report.json"), scratch.path(name)).unwrap();
    }
    fs::copy(scratch.path("a"), scratch.path("copy")).unwrap();
    for (arguments, count) in [
        ("a b --json ab", 2),
        ("b c --json bc", 2),
        ("a copy --json x", 1),
        ("b ab c a --json x", 3),
    ] {
        let words: Vec<_> = ["report"].into_iter().chain(arguments.split(' ')).collect();
        assert_eq!(scratch.reqprobe(&words).status, Some(0));
        let merged: Value = serde_json::from_str(&scratch.read(words[words.len() - 1])).unwrap();
        assert_eq!(
            merged["requirements"][0]["verifications"][0]["steps"][0]["entered"], count,
            "{arguments}"
        );
    }
    let output = scratch.reqprobe(&["report", "ab", "bc"]);
    assert!(
        output.status == Some(2) && output.stderr.contains("share some runs"),
        "{}",
        output.stderr
    );
}

#[test]
fn a_header_function_that_a_file_without_debug_information_uses_is_a_doubt() {
    let scratch = Scratch::new();
    scratch.write("clamp.h", "static inline int clamp(int n) { return n; }\nint other(int);");
    scratch.write("main.c", "#include \"clamp.h\"\nint main(void) { return clamp(0) > other(7); }");
    scratch.write("bare.c", "int other(int);\nint main(void) { return other(7) > 9; }");
    let other = |value| {
        format!(
            "#include \"clamp.h\"\nstatic volatile int last;\nint other(int n) {{ return last = {value}; }}"
        )
    };
    scratch.write("uses.c", other("clamp(n)"));
    scratch.write("includes.c", other("n"));
    scratch.write("plain.c", "#include \"clamp.h\"\nint other(int n) { return clamp(n); }");
    shell(
        &scratch,
        "gcc -O2 -c uses.c includes.c plain.c; gcc -O2 -shared -fPIC uses.c -o libuses.so
        for it in uses includes plain; do gcc -g main.c $it.o -o $it; done
        gcc -g main.c $PWD/libuses.so -o linked; gcc -g bare.c uses.o -o bare",
    );
    let requirements =
        r#"requirement = [{ id = "R", contract = { in = "clamp", post = "$result < 3" } }]"#;
    for (program, expected) in [
        ("uses", "1 unknown"),
        ("plain", "1 unknown"),
        ("linked", "1 unknown"),
        ("includes", "0 passed"),
    ] {
        let run = scratch.verify(&scratch.path(program), requirements, &[]);
        assert_eq!(outcome(&run), expected, "{program}\n{}", run.output.stderr);
    }
    let run = scratch.suite("./includes; ./bare", requirements, &[]);
    assert_eq!(outcome(&run), "1 unknown", "{}", run.output.stderr);
}
