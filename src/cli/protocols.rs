//! The part of `reqprobe check` that explores and draws protocols.

use std::collections::HashSet;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use reqprobe_requirements::model::{Protocol, Requirement};
use reqprobe_requirements::protocol::{self, Limits, ProtocolCheck};
use reqprobe_requirements::report::Verdict;
use reqprobe_requirements::{Diagnostic, write_atomically};

use super::{Failure, console};
use crate::report::text;

const CLEAR_LINE: &str = "\r\x1b[K";

#[derive(clap::Args)]
#[command(next_help_heading = "Protocols")]
pub(super) struct ProtocolOptions {
    /// Give up on a protocol that has more states than this (each takes about 100 bytes)
    #[arg(long, value_name = "N", default_value_t = Limits::default().states, value_parser = clap::value_parser!(u32).range(1..=400_000_000))]
    max_states: u32,
    /// Draw each protocol as a PlantUML state diagram in this folder
    #[arg(long, value_name = "DIR")]
    diagrams: Option<PathBuf>,
}

impl ProtocolOptions {
    /// Prints the table of each protocol, or with `tui` shows them, and tells whether all have passed.
    pub(super) fn check<'a>(
        &self,
        requirements: impl IntoIterator<Item = &'a Requirement>,
        tui: bool,
    ) -> Result<bool, Failure> {
        let (mut checks, mut names) = (Vec::new(), HashSet::new());
        for requirement in requirements {
            for protocol in &requirement.protocols {
                if let Some(folder) = &self.diagrams {
                    draw(&requirement.id, protocol, folder, &mut names)?;
                }
                let check = self.explore(protocol);
                if !tui {
                    let colour = console::colour(io::stdout());
                    console::out(&(text::protocol::render(&requirement.id, &check, colour) + "\n"));
                }
                checks.push((requirement.id.value.clone(), check));
            }
        }
        if tui {
            reqprobe_tui::browse_checks(&checks)?;
        }
        Ok(checks.iter().all(|(_, check)| check.verdict() == Verdict::Passed))
    }

    fn explore(&self, protocol: &Protocol) -> ProtocolCheck {
        let show = |text: &str| {
            if io::stderr().is_terminal() {
                console::err(&format!("{CLEAR_LINE}{text}"));
            }
        };
        let limits = Limits::with_states(self.max_states);
        let check = protocol::check(protocol, limits, &mut |states| {
            show(&format!("exploring a protocol: {states} states"))
        });
        show("");
        check
    }
}

/// Writes `ID.puml`, or `ID-2.puml` and so on if that name is `taken`.
fn draw(
    id: &str,
    protocol: &Protocol,
    folder: &Path,
    taken: &mut HashSet<String>,
) -> Result<(), Failure> {
    let stem: String = id
        .chars()
        .take(60)
        .map(|each| if each.is_alphanumeric() || each == '-' { each } else { '_' })
        .collect();
    let mut name = stem.clone();
    for number in 2.. {
        if taken.insert(name.to_lowercase()) {
            break;
        }
        name = format!("{stem}-{number}");
    }
    let path = folder.join(name + ".puml");
    let title = protocol.name.iter().fold(id.to_owned(), |id, name| format!("{id}: {name}"));
    std::fs::create_dir_all(folder)
        .and_then(|()| write_atomically(&path, protocol::plantuml(&title, protocol)))
        .map_err(|error| {
            Diagnostic::error(format!("cannot write the diagram: {error}")).in_file(&path).into()
        })
}
