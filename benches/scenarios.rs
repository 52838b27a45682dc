//! Times `reqprobe scenario check`. With `NUSMV` set to NuSMV's executable, it also times that on the
//! exported models, and compares the verdicts of the two on random diagrams.

use std::error::Error;
use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use fastrand::Rng;
use nix::libc;

type Outcome<T> = Result<T, Box<dyn Error>>;

const RANDOM_DIAGRAMS: usize = 100;
/// NuSMV is given up after this much processor time.
const PATIENCE_SECONDS: u32 = 120;

struct Measured {
    /// Empty if it was given up.
    verdicts: Vec<bool>,
    seconds: f64,
    megabytes: i64,
}

fn main() -> Outcome<()> {
    let (scratch, nusmv) = (tempfile::tempdir()?, std::env::var("NUSMV").ok());
    let folder = scratch.path();
    let properties =
        ["--holds", "m0_1 responds to m0_0", "--holds", "m1_0 precedes m1_2 before m2_1"];
    println!("{:32}{:>10}{:>22}{:>22}", "diagram", "states", "reqprobe", "NuSMV");
    for (name, diagram) in [
        ("par of 4 conversations of 15", conversations(4, 15, false)),
        ("par of 6 conversations of 9", conversations(6, 9, false)),
        ("the same in a loop", conversations(6, 9, true)),
    ] {
        let (ours, states) = check(folder, &diagram, &properties)?;
        let theirs = nusmv.as_deref().map(|nusmv| cross_check(folder, nusmv, &properties, &ours));
        let cost = |run: &Measured| match run.verdicts.is_empty() {
            true => format!("over {PATIENCE_SECONDS} s"),
            false => format!("{:.2} s, {} MiB", run.seconds, run.megabytes),
        };
        let theirs = theirs.transpose()?.map_or("-".to_owned(), |run| cost(&run));
        println!("{name:32}{states:>10}{:>22}{theirs:>22}", cost(&ours));
    }
    nusmv.map_or(Ok(()), |nusmv| compare_on_random_diagrams(folder, &nusmv))
}

/// A hub that talks to each of several actors at once.
fn conversations(count: usize, length: usize, in_loop: bool) -> String {
    let one = |actor| (0..length).map(|at| format!("Hub -> P{actor} : m{actor}_{at}\n")).collect();
    let all = (0..count).map(one).collect::<Vec<String>>().join("else\n");
    if in_loop { format!("loop\npar\n{all}end\nend\n") } else { format!("par\n{all}end\n") }
}

fn compare_on_random_diagrams(folder: &Path, nusmv: &str) -> Outcome<()> {
    let (mut rng, mut verdicts) = (Rng::with_seed(1), Vec::new());
    for _ in 0..RANDOM_DIAGRAMS {
        let labels: Vec<_> = (0..rng.usize(3..8)).map(|_| format!("m{}", rng.u8(..6))).collect();
        let diagram = random_diagram(&mut rng, &labels);
        let patterns: Vec<_> = (0..3).map(|_| random_pattern(&mut rng, &labels)).collect();
        let formulas: Vec<_> = (0..2).map(|_| random_formula(&mut rng, &labels, 3)).collect();
        let properties: Vec<_> = (patterns.iter().flat_map(|text| ["--holds", text]))
            .chain(formulas.iter().flat_map(|text| ["--ltl", text]))
            .collect();
        let (ours, _) = check(folder, &diagram, &properties)?;
        verdicts.extend(cross_check(folder, nusmv, &properties, &ours)?.verdicts);
    }
    let held = verdicts.iter().filter(|&&holds| holds).count();
    let (all, asked) = (verdicts.len(), 5 * RANDOM_DIAGRAMS);
    println!(
        "NuSMV agrees on {all} of {asked} verdicts on {RANDOM_DIAGRAMS} random diagrams; {held} hold"
    );
    Ok(())
}

fn random_diagram(rng: &mut Rng, labels: &[String]) -> String {
    let inner = if let [label] = labels {
        format!("P{} -> P{} : {label}\n", rng.u8(..4), rng.u8(..4))
    } else {
        let (left, right) = labels.split_at(rng.usize(1..labels.len()));
        let (left, right) = (random_diagram(rng, left), random_diagram(rng, right));
        match ["alt", "par"].get(rng.usize(..5)) {
            Some(operator) => format!("{operator}\n{left}else\n{right}end\n"),
            None => left + &right,
        }
    };
    match ["opt", "loop", "alt guarded", "break", "critical", "critical"].get(rng.usize(..16)) {
        Some(&operator) if operator != "loop" || labels.len() < 4 => {
            format!("{operator}\n{inner}end\n")
        }
        _ => inner,
    }
}

fn random_pattern(rng: &mut Rng, labels: &[String]) -> String {
    let body = ["never #", "eventually #", "always # or #", "# precedes #", "# responds to #"];
    let scope = ["", " before #", " after #", " between # and #", " after # until #"];
    let form = format!("{}{}", body[rng.usize(..5)], scope[rng.usize(..5)]);
    let fill = |word| if word == "#" { labels[rng.usize(..labels.len())].as_str() } else { word };
    form.split(' ').map(fill).collect::<Vec<_>>().join(" ")
}

fn random_formula(rng: &mut Rng, labels: &[String], depth: usize) -> String {
    if depth == 0 {
        return labels[rng.usize(..labels.len())].clone();
    }
    let operator = ["!", "X", "F", "G", "&", "|", "->", "<->", "U", "W"][rng.usize(..10)];
    let right = random_formula(rng, labels, depth - 1);
    match operator {
        "!" | "X" | "F" | "G" => format!("({operator} {right})"),
        _ => format!("({} {operator} {right})", random_formula(rng, labels, depth - 1)),
    }
}

fn reqprobe(folder: &Path, action: &str, properties: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_reqprobe"));
    command.current_dir(folder).args(["scenario", action, "d.puml"]).args(properties);
    command
}

/// Our verdicts, and the number of states.
fn check(folder: &Path, diagram: &str, properties: &[&str]) -> Outcome<(Measured, u64)> {
    fs::write(folder.join("d.puml"), diagram)?;
    let mut run =
        measure(folder, reqprobe(folder, "check", properties).args(["--json", "d.json"]))?;
    let result: serde_json::Value = serde_json::from_slice(&fs::read(folder.join("d.json"))?)?;
    let checks = result["checks"].as_array().into_iter().flatten();
    let verdicts: Option<_> = checks.map(|check| check["holds"].as_bool()).collect();
    run.verdicts = verdicts.ok_or_else(|| format!("could not finish:\n{diagram}"))?;
    Ok((run, result["states"].as_u64().unwrap_or_default()))
}

/// Runs NuSMV on the diagram that was checked last. It is an error if it disagrees.
fn cross_check(
    folder: &Path,
    nusmv: &str,
    properties: &[&str],
    ours: &Measured,
) -> Outcome<Measured> {
    measure(folder, reqprobe(folder, "export", properties).args(["--smv", "-o", "d.smv"]))?;
    let script = format!("ulimit -t {PATIENCE_SECONDS}; exec \"$0\" d.smv");
    let mut run =
        measure(folder, Command::new("sh").current_dir(folder).args(["-c", &script, nusmv]))?;
    let output = fs::read_to_string(folder.join("output"))?;
    let specifications = output.lines().filter(|line| line.starts_with("-- specification"));
    run.verdicts = specifications.map(|line| line.ends_with("is true")).collect();
    if run.seconds >= f64::from(PATIENCE_SECONDS - 1) {
        run.verdicts.clear();
    } else if run.verdicts != ours.verdicts {
        let diagram = fs::read_to_string(folder.join("d.puml"))?;
        eprintln!("{diagram}{properties:?}\nreqprobe: {:?}\nNuSMV:\n{output}", ours.verdicts);
        return Err("the verdicts differ".into());
    }
    Ok(run)
}

/// The processor time and the peak memory of a command. What it prints goes to the file `output`.
fn measure(folder: &Path, command: &mut Command) -> Outcome<Measured> {
    let output = File::create(folder.join("output"))?;
    let child = command.stderr(output.try_clone()?).stdout(output).spawn()?;
    // SAFETY: `rusage` is plain integers, for which zero is valid.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are to live values, and nothing else waits for this child.
    if unsafe { libc::wait4(child.id().try_into()?, &mut 0, 0, &mut usage) } < 0 {
        return Err(std::io::Error::last_os_error().into());
    }
    let times =
        [usage.ru_utime, usage.ru_stime].map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6);
    Ok(Measured {
        verdicts: Vec::new(),
        seconds: times.iter().sum(),
        megabytes: usage.ru_maxrss / 1024,
    })
}
