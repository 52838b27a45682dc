//! `reqprobe check --fix`: rewrites broken links, each once the user has chosen.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal};
use std::path::Path;

use reqprobe_requirements::model::Node;
use reqprobe_requirements::report::NodeText;
use reqprobe_requirements::terminal::safe_line;
use reqprobe_requirements::{Diagnostic, edit, read_text, write_atomically};

use super::{Failure, console};
use crate::relink::Broken;

/// Asks about each link on standard input, then saves the choices.
pub(super) fn run(broken: &[Broken]) -> Result<(), Failure> {
    let mut by_file = BTreeMap::<_, Vec<_>>::new();
    for link in broken {
        let Some(chosen) = ask(link) else { continue };
        for (node, _) in &link.uses {
            by_file.entry(node.span.file().path()).or_default().push((node, chosen));
        }
    }
    by_file.into_iter().try_for_each(|(path, changes)| rewrite(path, changes))
}

/// The node that the user chooses. No answer is no.
fn ask(link: &Broken) -> Option<&NodeText> {
    let (node, fault) = link.uses.first()?;
    let places: Vec<_> = link.uses.iter().map(|(node, _)| node.span.to_string()).collect();
    console::err(&format!("{}: {}\n", safe_line(&places.join(", ")), safe_line(&fault.message)));
    console::err(&format!("  was  {}\n", safe_line(&node.to_string())));
    for (number, candidate) in (1..).zip(&link.candidates) {
        console::err(&format!("  {number})   {}\n", safe_line(&candidate.to_string())));
    }
    loop {
        console::err(&match link.candidates.len() {
            1 => "Rewrite the link? [y/N] ".to_owned(),
            count => format!("Rewrite the link? [1-{count}, y for 1, N] "),
        });
        let answer = io::stdin().lines().next().and_then(Result::ok).unwrap_or_default();
        console::err(if io::stdin().is_terminal() { "\n" } else { "\n\n" });
        let index = match answer.trim().to_lowercase().as_str() {
            "" | "n" | "no" => return None,
            "y" | "yes" => Some(0),
            number => number.parse::<usize>().ok().and_then(|number| number.checked_sub(1)),
        };
        match index.and_then(|index| link.candidates.get(index)) {
            Some(candidate) => return Some(&candidate.node),
            // Only a person can think again.
            None if !io::stdin().is_terminal() => return None,
            None => {}
        }
    }
}

fn rewrite(path: &Path, mut changes: Vec<(&Node, &NodeText)>) -> Result<(), Failure> {
    let mut text = read_text(path)?;
    if changes.iter().any(|(node, _)| node.span.file().text() != text) {
        let changed = Diagnostic::error("the file was edited meanwhile, and is left as it is");
        return Err(changed.in_file(path).help("run the command again").into());
    }
    // From the end, so that no edit moves the place of the next.
    changes.sort_by_key(|(node, _)| std::cmp::Reverse(node.span.range().start));
    for (node, chosen) in &changes {
        text = edit::relink(path, &text, &node.span.place(), chosen)?;
    }
    write_atomically(path, text).map_err(|error| {
        Diagnostic::error(format!("cannot write the file: {error}")).in_file(path)
    })?;
    for (node, chosen) in changes.iter().rev() {
        console::err(&format!("{}\n", safe_line(&format!("{}: relinked to {chosen}", node.span))));
    }
    Ok(())
}
