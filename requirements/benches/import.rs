//! Time and memory of an import, against parsing the same XML and doing nothing with it.
//!
//! `cargo bench -p reqprobe-requirements --bench import [-- MODEL...]`
//!
//! Without arguments it makes two models. The first has the size and the number of exchanges of
//! Capella's In-Flight Entertainment sample, and the second is ten times that.

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use reqprobe_requirements::import::{Import, Options, update};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const EXCHANGES: usize = 285;
/// Elements that an import reads and has no use for, per exchange.
const BYSTANDERS: usize = 19;
const ROUNDS: usize = 5;

fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let arguments = std::env::args().skip(1).filter(|argument| !argument.starts_with("--"));
    let mut models: Vec<_> = arguments.map(PathBuf::from).collect();
    if models.is_empty() {
        for scale in [1, 10] {
            let path = folder.path().join(format!("{scale}.capella"));
            fs::write(&path, model(EXCHANGES * scale))?;
            models.push(path);
        }
    }
    println!("     MB  requirements  import ms  again ms  parse ms  import/parse  peak MB");
    models.iter().try_for_each(|model| measure(model, &folder.path().join("out.req.toml")))
}

fn measure(model: &Path, output: &Path) -> Result<()> {
    let import = |existing: &str| -> Result<_> {
        Ok(update(&Import::read(model, &Options::default())?, output, existing)?)
    };
    // Writing 5 resets the kernel's record of the peak.
    fs::write("/proc/self/clear_refs", "5")?;
    let first = import("")?;
    let peak = peak_megabytes()?;
    let text = first.text.unwrap_or_default();
    let fresh = fastest(|| import("").map(drop))?;
    let again = fastest(|| import(&text).map(drop))?;
    let parse = fastest(|| Ok(roxmltree::Document::parse(&fs::read_to_string(model)?).map(drop)?))?;
    println!(
        "{:7.1} {:13} {:10} {:9} {:9} {:13.1} {peak:8.0}",
        model.metadata()?.len() as f64 / 1e6,
        first.added.len(),
        fresh.as_millis(),
        again.as_millis(),
        parse.as_millis(),
        fresh.div_duration_f64(parse),
    );
    Ok(())
}

fn fastest(work: impl Fn() -> Result<()>) -> Result<Duration> {
    (0..ROUNDS).try_fold(Duration::MAX, |best, _| {
        let start = Instant::now();
        work()?;
        Ok(best.min(start.elapsed()))
    })
}

fn peak_megabytes() -> Result<f64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).ok_or("no VmHWM")?;
    Ok(line.trim_end_matches("kB").trim().parse::<f64>()? * 1024.0 / 1e6)
}

/// A ring of functions, each with a component of its own and an exchange to the next.
fn model(exchanges: usize) -> String {
    const DATA: &str = "org.polarsys.capella.core.data";
    let id = |kind: usize, n: usize| format!("{n:08x}-{kind:04x}-4000-8000-000000000000");
    let mut xml = format!(
        r#"<m:Project xmlns:m="http://www.polarsys.org/capella/core/modeller/7.0.0"
    xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance">
  <ownedArchitectures xsi:type="{DATA}.la:LogicalArchitecture">"#
    );
    for n in 0..exchanges {
        let [function, input, output, exchange, component] =
            [0, 1, 2, 3, 4].map(|kind| id(kind, n));
        let next = id(1, (n + 1) % exchanges);
        xml += &format!(
            r##"
    <ownedFunctions xsi:type="{DATA}.la:LogicalFunction" id="{function}" name="Function {n}">
      <inputs xsi:type="{DATA}.fa:FunctionInputPort" id="{input}"/>
      <outputs xsi:type="{DATA}.fa:FunctionOutputPort" id="{output}"/>
      <ownedFunctionalExchanges xsi:type="{DATA}.fa:FunctionalExchange" id="{exchange}" name="Signal {n}"
          description="&lt;p>Sent &lt;b>once&lt;/b>&amp;nbsp;a second.&lt;/p>" source="#{output}" target="#{next}"/>
    </ownedFunctions>
    <ownedLogicalComponents xsi:type="{DATA}.la:LogicalComponent" id="{component}" name="Component {n}">
      <ownedFunctionalAllocation xsi:type="{DATA}.fa:ComponentFunctionalAllocation" targetElement="#{function}"/>
    </ownedLogicalComponents>"##
        );
        for trace in (0..BYSTANDERS).map(|kind| id(5 + kind, n)) {
            xml += &format!(
                r##"
    <ownedTraces xsi:type="{DATA}.capellacommon:TransfoLink" id="{trace}"
        targetElement="#{function}" sourceElement="#{component}"/>"##
            );
        }
    }
    xml + "\n  </ownedArchitectures>\n</m:Project>\n"
}
