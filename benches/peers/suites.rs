//! What `reqprobe suite` adds to a test suite, and what `--coverage` adds to a run.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::measure::{Measured, ensure, gcc, measure, median, report, reqprobe, reqprobe_by};
use crate::pads::build_sqlite;
use crate::{Result, scratch, test_target};

fn is_green() -> Result<bool> {
    Ok(report()?["green"] == true)
}

/// The source of the crate, with its tests.
fn semver() -> Result<PathBuf> {
    let (root, source) = (scratch("semver"), scratch("semver/vendor/semver"));
    if !source.exists() {
        fs::create_dir_all(root.join("src"))?;
        fs::write(root.join("src/lib.rs"), "")?;
        let manifest = "package.name = 'fetch'\ndependencies.semver = '=1.0.26'\n[workspace]\n";
        fs::write(root.join("Cargo.toml"), manifest)?;
        measure(Command::new("cargo").arg("vendor").current_dir(root))?;
        let manifest = source.join("Cargo.toml");
        fs::write(&manifest, fs::read_to_string(&manifest)? + "\n[workspace]\n")?;
    }
    Ok(source)
}

pub fn cargo_test() -> Result<()> {
    let source = semver()?;
    let from_nothing = |command: &mut Command| -> Result<Measured> {
        let _ = fs::remove_dir_all(source.join("target"));
        measure(command.args(["test", "--target-dir", "target"]).current_dir(&source))
    };
    let ratio = median(|| {
        let alone = from_nothing(&mut Command::new("cargo"))?;
        let mut suite = reqprobe_by("suite", &test_target("semver.req.toml"));
        let verified = from_nothing(suite.args(["--", "cargo"]))?;
        ensure(is_green()?, "the suite is red", &verified)?;
        println!("  {:.2?} alone, {:.2?} verified", alone.time, verified.time);
        Ok(verified.time.div_duration_f64(alone.time))
    })?;
    println!(
        "  20 requirements add {:.0}% to `cargo test`, its build included",
        100.0 * (ratio - 1.0)
    );
    Ok(())
}

pub fn processes() -> Result<()> {
    const COUNT: u32 = 1000;
    let program = gcc("work", &[&test_target("work.c")], &["-O2"])?;
    let script = |each: &str| format!("for i in $(seq {COUNT}); do {each} 1; done; \"$0\" 1");
    for (name, each, calls) in [("verified", "\"$0\"", COUNT + 1), ("bystander", "/bin/true", 1)] {
        let words = ["-c", &script(each)];
        let alone = measure(Command::new("sh").args(words).arg(&program))?;
        let mut suite = reqprobe_by("suite", &test_target("work.req.toml"));
        let under = measure(suite.args(["--", "sh"]).args(words).arg(&program))?;
        let left = &report()?["requirements"][0]["verifications"][0]["steps"][0]["left"];
        ensure(*left == calls, "reqprobe miscounted", &under)?;
        let (alone, memory, under) = (alone.time / COUNT, under.memory, under.time / COUNT);
        println!(
            "  a {name:<9} process  {alone:.2?} alone, {under:.2?} in a suite  {memory:.0} MiB"
        );
    }
    Ok(())
}

pub fn coverage() -> Result<()> {
    const ROWS: &str = "50000";
    let Some(program) = build_sqlite()? else { return Ok(()) };
    let requirements = scratch("open.req.toml");
    fs::write(
        &requirements,
        "[[requirement]]\nid = 'R'\ncontract = { in = 'sqlite3_open', post = '$result == 0' }",
    )?;
    let alone = measure(Command::new(&program).arg(ROWS))?;
    let time = |command: &dyn Fn() -> Command, result: &Path| {
        median(|| {
            let _ = fs::remove_dir_all(scratch("covered"));
            fs::create_dir_all(scratch("covered"))?;
            let measured = measure(command().arg(&program).arg(ROWS))?;
            let is_done = result.exists() && measured.output.contains(&alone.output);
            ensure(is_done, "there is no coverage", &measured)?;
            Ok(measured.time.as_secs_f64())
        })
    };
    let (lcov, cobertura) = (scratch("covered/lcov.info"), scratch("covered/sqlite/cobertura.xml"));
    let ours = || {
        let mut command = reqprobe(&requirements);
        command.arg("--coverage").arg(&lcov).arg("--");
        command
    };
    let (native, ours) = (alone.time.as_secs_f64(), time(&ours, &lcov)?);
    println!("  alone {native:.2} s, with --coverage {ours:.2} s: {:.2} s more", ours - native);
    if !env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .any(|it| it.join("kcov").exists())
    {
        println!("  skipped: kcov is not installed");
        return Ok(());
    }
    let kcov = || {
        let mut command = Command::new("kcov");
        command.arg(scratch("covered"));
        command
    };
    let theirs = time(&kcov, &cobertura)?;
    println!("  kcov {theirs:.2} s; reqprobe takes {:.2} of that", ours / theirs);
    Ok(())
}
