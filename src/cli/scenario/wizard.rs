//! `reqprobe scenario check --wizard`: asks line by line, so it also works through a pipe.

use std::io::{self, BufRead};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use reqprobe_requirements::property::{Pattern, Property};
use reqprobe_requirements::scenario::wizard::{self, Question, Step, Wizard};
use reqprobe_requirements::scenario::{Bounds, Check, Checker, Library};
use reqprobe_requirements::terminal::safe_line;

use super::meter::metered;
use crate::cli::{Failure, console};

pub(super) fn run(library: Library, bounds: Bounds, tui: bool) -> Result<ExitCode, Failure> {
    let address = library.address().to_owned();
    let diagram = super::only(library)?;
    if diagram.messages().is_empty() {
        return Err(Failure::new("the diagram has no message", "choose another diagram"));
    }
    if tui {
        return exit_status(&reqprobe_tui::run_wizard(diagram, &address, bounds)?);
    }
    let mut checker = Checker::new(&diagram, bounds);
    let colour = console::colour(io::stdout());
    console::out(
        &metered(diagram.name(), |progress| checker.analyse(&[], progress)).render(colour),
    );
    console::out("Answer with a number or a name. `b` goes back, and `q` quits.\n");
    let mut verdicts = Vec::new();
    while let Some(pattern) = interview(Wizard::new(diagram.messages())) {
        console::out(&format!("\n{}\n", safe_line(&pattern.sentence())));
        let property = Property::from(pattern.clone());
        let outcome =
            metered(diagram.name(), |progress| checker.check(Check::Holds(&property), progress));
        console::out(&outcome.render(colour));
        verdicts.push(outcome.holds == Some(true));
        offer_to_save(&address, &pattern);
        if !ask("Another property? [y/N] ").is_some_and(|answer| is_yes(&answer)) {
            break;
        }
    }
    exit_status(&verdicts)
}

fn exit_status(verdicts: &[bool]) -> Result<ExitCode, Failure> {
    if verdicts.is_empty() {
        return Err(Failure::new(
            "no property was checked",
            "answer every question, or give --holds",
        ));
    }
    Ok(if verdicts.contains(&false) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// `None` if the user quits.
fn interview(mut wizard: Wizard) -> Option<Pattern> {
    loop {
        let Question { prompt, choices } = match wizard.step() {
            Step::Ask(question) => question,
            Step::Done(pattern) => return Some(pattern),
        };
        let numbered =
            choices.iter().zip(1..).map(|(it, number)| format!("{number:3}  {}\n", safe_line(it)));
        let answer = ask(&format!("\n{prompt}\n{}> ", numbered.collect::<String>()))?;
        let number = answer.parse::<usize>().ok().and_then(|number| number.checked_sub(1));
        match (number.or(choices.iter().position(|choice| *choice == answer)), answer.as_str()) {
            (Some(choice), _) if wizard.answer(choice) => {}
            (_, "b" | "back") => drop(wizard.back()),
            (_, "q" | "quit") => return None,
            _ => console::out(&format!("Type a number from 1 to {}.\n", choices.len())),
        }
    }
}

fn offer_to_save(diagram: &Path, pattern: &Pattern) {
    let usual = diagram.with_extension("req.toml");
    let shown = |path: &Path| safe_line(&path.to_string_lossy()).into_owned();
    let question = format!("\nSave it in {}? [y/N, or another *.req.toml] ", shown(&usual));
    while let Some(answer) = ask(&question) {
        let path = match answer.to_lowercase().as_str() {
            "" | "n" | "no" | "q" => return,
            answer if is_yes(answer) => usual.clone(),
            name if name.ends_with(".toml") => PathBuf::from(answer),
            _ => continue,
        };
        match wizard::save(&path, diagram, pattern) {
            Ok(()) => {
                let saved =
                    format!("Saved. `reqprobe check -r {}` checks it again.\n", shown(&path));
                return console::out(&saved);
            }
            Err(error) => console::diagnostics(&[error]),
        }
    }
}

fn is_yes(answer: &str) -> bool {
    ["y", "yes"].iter().any(|yes| yes.eq_ignore_ascii_case(answer))
}

/// `None` at the end of the input.
fn ask(question: &str) -> Option<String> {
    console::out(question);
    let _ = io::Write::flush(&mut io::stdout());
    Some(io::stdin().lock().lines().next()?.ok()?.trim().to_owned())
}
