//! Compares counts on SQLite with gcov's. Needs `REQPROBE_SQLITE`, a folder with the amalgamation, in which it builds.
//! `REQPROBE_LEVEL=-Os` counts in an optimised build.

use std::collections::HashMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;
use wait_timeout::ChildExt;

use crate::support::{Output, Running, Scratch, TIME_OUT, Verified, test_target};

const FUNCTIONS: usize = 300;
/// Of how many of those functions the statements are counted too.
const OPENED: usize = 60;
/// Hotter code would only make the run slow.
const MOST_HITS: u64 = 500;

fn run_in(folder: &Path, command: &str) -> String {
    let mut words = command.split(' ');
    let output =
        Command::new(words.next().unwrap()).args(words).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{command}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn amalgamation() -> PathBuf {
    std::env::var_os("REQPROBE_SQLITE").expect("REQPROBE_SQLITE names a folder").into()
}

/// Builds `plain`, and gives gcov's counts for the same workload.
fn build(folder: &Path) -> Value {
    static BUILDING: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _alone = BUILDING.lock();
    // A source that is newer than the optimised programs would be refused.
    if !folder.join("workload.c").exists() {
        let workload = test_target("placement/sqlite_workload.c");
        std::fs::copy(workload, folder.join("workload.c")).unwrap();
    }
    for (name, flag) in [("plain", "-g"), ("counted", "--coverage")] {
        if !folder.join(format!("{name}.o")).exists() {
            run_in(folder, &format!("gcc -O0 {flag} -c sqlite3.c -o {name}.o"));
        }
        // The other test may be running the program.
        run_in(folder, &format!("gcc -O0 {flag} workload.c {name}.o -lm -o {name}.new"));
        std::fs::rename(folder.join(format!("{name}.new")), folder.join(name)).unwrap();
    }
    let _ = std::fs::remove_file(folder.join("counted.gcda"));
    run_in(folder, "./counted");
    let mut report: Value =
        serde_json::from_str(&run_in(folder, "gcov --json-format --stdout counted.o")).unwrap();
    let files = report["files"].as_array_mut().unwrap();
    files.iter_mut().find(|file| file["file"] == "sqlite3.c").unwrap().take()
}

fn build_at(folder: &Path, level: &str) -> PathBuf {
    let program = folder.join(format!("plain{level}"));
    if !program.exists() {
        run_in(folder, &format!("gcc {level} -g sqlite3.c workload.c -lm -o plain{level}"));
    }
    program
}

/// The step that `reqprobe nodes` prints on `listed`, and its line, if gcov's count of that line is the statement's:
/// it is all of the line, or an `if` or `switch` whose head is. gcov counts the turns of loops.
fn countable<'l>(listed: &'l str, source: &[&str]) -> Option<(&'l str, u64)> {
    let (step, comment) = listed.trim().split_once(", # sqlite3.c:")?;
    let line: usize = comment.split(':').next()?.parse().ok()?;
    let quoted = step.split_once("at = ")?.1;
    let at = quoted[1..].split(&quoted[..1]).next()?;
    let squeeze = |text: &str| text.split_whitespace().collect::<String>();
    let (at, text) = (squeeze(at), squeeze(source[line - 1].split("/*").next()?));
    let opens_block = (at.starts_with("if(") || at.starts_with("switch("))
        && at.split("...").next() == text.strip_suffix('{');
    let is_loop = ["for(", "while(", "do{"].iter().any(|start| text.contains(start));
    (opens_block || text.strip_suffix(';') == Some(&at) && !is_loop).then_some((step, line as u64))
}

/// Placing so many nodes in optimised code takes a debug build longer than other tests may.
fn count(scratch: &Scratch, program: &Path, requirements: &Path) -> Verified {
    let mut command = scratch.reqprobe_command();
    command.args(["run", "--json", "report.json", "-r"]).arg(requirements).arg("--").arg(program);
    let mut running = Running::start(command.stdout(Stdio::null()).stderr(Stdio::null()));
    let status = running.0.wait_timeout(10 * TIME_OUT).unwrap().expect("the run timed out").code();
    let output = Output { status, stdout: String::new(), stderr: String::new() };
    Verified { output, report: serde_json::from_str(&scratch.read("report.json")).unwrap() }
}

#[test]
#[ignore = "needs the SQLite amalgamation in REQPROBE_SQLITE"]
fn sqlite_is_counted_as_gcov_counts_it() {
    let folder = amalgamation();
    let (gcov, scratch) = (build(&folder), Scratch::new());
    let level = std::env::var("REQPROBE_LEVEL").ok();
    let program = level.as_ref().map_or(folder.join("plain"), |level| build_at(&folder, level));
    let source = std::fs::read_to_string(folder.join("sqlite3.c")).unwrap();
    let source: Vec<&str> = source.lines().collect();
    let number = |item: &Value, key: &str| item[key].as_u64().unwrap();
    let lines: HashMap<u64, u64> = gcov["lines"]
        .as_array()
        .unwrap()
        .iter()
        .map(|line| (number(line, "line_number"), number(line, "count")))
        .collect();
    let mut functions: Vec<&Value> = gcov["functions"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|function| (1..=MOST_HITS).contains(&number(function, "execution_count")))
        .collect();
    functions.sort_by_key(|function| number(function, "start_line"));
    fastrand::Rng::with_seed(1).shuffle(&mut functions);

    let mut expected: Vec<(String, u64)> = Vec::new();
    for (index, function) in functions.iter().take(FUNCTIONS).enumerate() {
        let name = function["name"].as_str().unwrap();
        expected.push((format!("{{ in = \"{name}\" }}"), number(function, "execution_count")));
        if index < OPENED {
            let plain = folder.join("plain");
            let listing = scratch.reqprobe(&["nodes", plain.to_str().unwrap(), name]).stdout;
            let steps = listing.lines().filter_map(|listed| countable(listed, &source));
            let counted =
                steps.filter_map(|(step, line)| Some((step.to_owned(), *lines.get(&line)?)));
            expected.extend(counted.filter(|(_, count)| *count <= MOST_HITS));
        }
    }
    // gcov counts entries, which optimised code may show without the exits.
    let (mut requirements, moment) = (String::new(), if level.is_some() { "pre" } else { "post" });
    for (index, (step, _)) in expected.iter().enumerate() {
        let keys = step.strip_suffix(" }").unwrap();
        writeln!(
            requirements,
            "[[requirement]]\nid = \"{index}\"\ncontract = [{keys}, {moment} = \"true\" }}]"
        )
        .unwrap();
    }
    std::fs::write(folder.join("counts.req.toml"), &requirements).unwrap();

    let verified = count(&scratch, &program, &folder.join("counts.req.toml"));
    let (mut unknown, mut wrong) = (0, 0);
    // For functions and for statements that ran: how many are exact, seen in part, and refused.
    let mut shares = [[0; 3]; 2];
    for (index, (name, count)) in expected.iter().enumerate() {
        let step = verified.step(&index.to_string());
        let (entered, is_unknown) =
            (step["entered"].as_u64().unwrap_or(0), step["verdict"] == "unknown");
        if entered > *count
            || !is_unknown && (entered != *count || level.is_none() && step["left"] != *count)
        {
            println!(
                "WRONG: {name} {}: gcov {count}, entered {entered}, left {}",
                step["location"], step["left"]
            );
            wrong += 1;
        } else if is_unknown {
            println!("unknown: {name} {}, gcov {count}: {}", step["location"], step["reason"]);
            unknown += 1;
        }
        let share = if is_unknown { 1 + usize::from(entered == 0) } else { 0 };
        shares[usize::from(name.contains(" at = "))][share] += usize::from(*count > 0);
    }
    println!("{} nodes: {unknown} unknown, {wrong} wrong", expected.len());
    println!("of the functions and statements that ran, [exact, in part, refused]: {shares:?}");
    assert!(wrong == 0 && expected.len() > 2 * FUNCTIONS);
    assert!(unknown * if level.is_some() { 1 } else { 20 } < expected.len());
}

#[test]
#[ignore = "needs the SQLite amalgamation in REQPROBE_SQLITE"]
fn sqlite_is_covered_as_gcov_covers_it() {
    let (folder, scratch) = (amalgamation(), Scratch::new());
    let gcov = build(&folder);
    let theirs = gcov["lines"].as_array().unwrap().iter();
    let theirs: HashMap<_, _> =
        theirs.map(|line| (line["line_number"].as_u64().unwrap(), line["count"] != 0)).collect();
    let requirements = r#"requirement = [{ id = "R", contract = { in = "sqlite3_open", post = "$result == 0" } }]"#;
    let run = scratch.verify(&folder.join("plain"), requirements, &["--coverage", "lcov.info"]);
    let files = run.report["coverage"]["files"].as_array().unwrap();
    let file = files.iter().find(|it| it["path"].as_str().unwrap().ends_with("sqlite3.c")).unwrap();
    let source: Vec<_> = file["text"].as_str().unwrap().lines().collect();

    let both = theirs.iter().filter_map(|(&line, &ran)| {
        Some((line, ran, file["lines"].get(line.to_string())? == "true"))
    });
    let both: Vec<_> = both.collect();
    let differing = both.iter().filter(|(_, theirs, ours)| theirs != ours).map(|(line, ..)| *line);
    // gcov may count a jump out of a block although it says that the block's last test or statement never ran.
    let (contradictory, wrong): (Vec<u64>, Vec<_>) = differing.partition(|line| {
        let text = source[*line as usize - 1].trim_start();
        (text.starts_with("break") || text.starts_with("return"))
            && (theirs.get(&(line - 1)), theirs[line]) == (Some(&false), true)
    });
    println!(
        "{} of gcov's {} lines; it contradicts itself in {contradictory:?}",
        both.len(),
        theirs.len()
    );
    assert!(wrong.is_empty() && both.len() * 100 >= theirs.len() * 95, "{wrong:?}");
}
