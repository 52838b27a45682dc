//! Time and memory of an import, against only parsing the requirement file that it writes.
//!
//! `cargo bench -p reqprobe-requirements --bench import [-- MODEL...]`
//!
//! Without arguments it makes a model of 10,000 requirements in each format, and one with the size
//! and the number of exchanges of Capella's In-Flight Entertainment sample.

mod models;

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use reqprobe_requirements::import::{Import, Options, update};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const REQUIREMENTS: usize = 10_000;
const ROUNDS: usize = 5;
/// Makes the benchmark measure the one model that follows.
const ALONE: &str = "--alone";

fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let arguments = std::env::args().skip(1).filter(|argument| !argument.starts_with("--"));
    let mut paths: Vec<_> = arguments.map(PathBuf::from).collect();
    if std::env::args().any(|argument| argument == ALONE) {
        return measure(&paths[0], &folder.path().join("out.req.toml"));
    }
    if paths.is_empty() {
        for (name, content) in [
            ("sample.capella", models::capella(285).into_bytes()),
            ("all.capella", models::capella(REQUIREMENTS).into()),
            ("all.reqif", models::reqif(REQUIREMENTS).into()),
            ("all.csv", models::csv(REQUIREMENTS).into()),
            ("all.xlsx", models::xlsx(REQUIREMENTS)?),
            ("all.sdoc", models::strictdoc(REQUIREMENTS).into()),
            ("needs.json", models::needs(REQUIREMENTS).into()),
        ] {
            let path = folder.path().join(name);
            fs::write(&path, content)?;
            paths.push(path);
        }
    }
    println!(
        "{:16}     MB  requirements  import ms  again ms  parse ms  import/parse  peak MB",
        ""
    );
    // Each model gets a process of its own, so that the peak of its memory is its own too.
    for path in paths {
        let status = Command::new(std::env::current_exe()?).arg(ALONE).arg(path).status()?;
        status.success().then_some(()).ok_or("an import failed")?;
    }
    Ok(())
}

fn measure(model: &Path, output: &Path) -> Result<()> {
    let import = |existing: &str| -> Result<_> {
        Ok(update(&Import::read(model, &Options::default())?, output, existing, Vec::new)?)
    };
    let first = import("")?;
    let peak = peak_megabytes()?;
    let text = first.text.unwrap_or_default();
    let fresh = fastest(|| import("").map(drop))?;
    let again = fastest(|| import(&text).map(drop))?;
    let parse = fastest(|| Ok(text.parse::<toml_edit::DocumentMut>().map(drop)?))?;
    println!(
        "{:16}{:7.1} {:13} {:10} {:9} {:9} {:13.1} {peak:8.0}",
        model.file_name().unwrap_or_default().display(),
        model.metadata()?.len() as f64 / 1e6,
        first.added.len(),
        fresh.as_millis(),
        again.as_millis(),
        parse.as_millis(),
        fresh.div_duration_f64(parse),
    );
    Ok(())
}

/// In processor time, which other programs on the machine disturb little.
fn fastest(work: impl Fn() -> Result<()>) -> Result<Duration> {
    (0..ROUNDS).try_fold(Duration::MAX, |best, _| {
        let start = processor_time()?;
        work()?;
        Ok(best.min(processor_time()? - start))
    })
}

fn processor_time() -> Result<Duration> {
    // The kernel brings its count up to date when it schedules.
    std::thread::yield_now();
    let statistics = fs::read_to_string("/proc/self/schedstat")?;
    Ok(Duration::from_nanos(statistics.split(' ').next().unwrap_or_default().parse()?))
}

fn peak_megabytes() -> Result<f64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).ok_or("no VmHWM")?;
    Ok(line.trim_end_matches("kB").trim().parse::<f64>()? * 1024.0 / 1e6)
}
