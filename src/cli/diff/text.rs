//! A comparison as lines for a terminal.

use reqprobe_requirements::diff::{Aspect, Change, Diff, Link, State};
use reqprobe_requirements::terminal::{Style, safe_line};

use crate::cli::rewording;

pub(super) fn render(diff: &Diff, colour: bool) -> String {
    let mut text: String = diff.changes.iter().map(|it| change(it, colour) + "\n").collect();
    let counts = [
        (Aspect::Added, "added"),
        (Aspect::Removed, "removed"),
        (Aspect::Reworded, "reworded"),
        (Aspect::Renamed, "renamed"),
        (Aspect::Reparented, "with other parents"),
        (Aspect::Relinked, "relinked"),
        (Aspect::Suspect, "suspect"),
        (Aspect::Accepted, "accepted"),
        (Aspect::Verdict, "with another verdict"),
    ];
    for (aspect, words) in counts {
        match diff.changes.iter().filter(|change| change.aspects.contains(&aspect)).count() {
            0 => {}
            count => text += &format!("{count} {words}, "),
        }
    }
    text + &format!("{} unchanged\n", diff.unchanged)
}

fn change(change: &Change, colour: bool) -> String {
    let nothing = State::default();
    let [old, new] = [&change.old, &change.new].map(|it| it.as_ref().unwrap_or(&nothing));
    let latest = change.new.as_ref().unwrap_or(old);
    let words: Vec<_> = change.aspects.iter().map(|it| aspect(*it, old, new, colour)).collect();
    let mut text =
        format!("{}: {}\n", Style::Bold.paint(&safe_line(&change.id), colour), words.join(", "));
    let is_reworded = change.aspects.contains(&Aspect::Reworded);
    let shows_both_titles = is_reworded && old.wording.title != new.wording.title;
    if !shows_both_titles && !latest.wording.title.is_empty() {
        text += &format!("    {}\n", safe_line(&latest.wording.title));
    }
    if is_reworded {
        text += &rewording::lines(&old.wording, &new.wording, colour);
    }
    if change.aspects.contains(&Aspect::Reparented) {
        text += &(parents('-', old) + &parents('+', new));
    } else {
        text += &parents(' ', latest);
    }
    if change.aspects.contains(&Aspect::Relinked) {
        let has = |state: &State, link: &Link| state.links.iter().any(|it| it.text == link.text);
        text.extend(old.links.iter().filter(|it| !has(new, it)).map(|it| link('-', it)));
        text.extend(new.links.iter().map(|it| link(if has(old, it) { ' ' } else { '+' }, it)));
    } else {
        let links = if new.links.is_empty() { &old.links } else { &new.links };
        text.extend(links.iter().map(|it| link(' ', it)));
    }
    text
}

fn aspect(aspect: Aspect, old: &State, new: &State, colour: bool) -> String {
    let verdict = |state: &State| state.verdict.unwrap_or_default();
    let (style, words) = match aspect {
        Aspect::Added => (Style::Green, "added".to_owned()),
        Aspect::Removed => (Style::Red, "removed".to_owned()),
        Aspect::Reworded => (Style::Yellow, "reworded".to_owned()),
        Aspect::Renamed => (Style::Cyan, format!("renamed from {}", old.id)),
        Aspect::Reparented => (Style::Cyan, "other parents".to_owned()),
        Aspect::Relinked => (Style::Cyan, "relinked".to_owned()),
        Aspect::Suspect => {
            (Style::Yellow, format!("suspect ({})", new.suspect.as_deref().unwrap_or_default()))
        }
        Aspect::Accepted => (Style::Green, "accepted".to_owned()),
        Aspect::Verdict => (Style::Magenta, format!("{} -> {}", verdict(old), verdict(new))),
    };
    style.paint(&safe_line(&words), colour)
}

fn parents(sign: char, state: &State) -> String {
    match state.parents.join(", ") {
        ids if ids.is_empty() => ids,
        ids => format!("  {sign} part of: {}\n", safe_line(&ids)),
    }
}

fn link(sign: char, link: &Link) -> String {
    let place = link.location.as_ref().map(|it| format!("{it}: ")).unwrap_or_default();
    format!("  {sign} code: {}\n", safe_line(&format!("{place}{}", link.text)))
}
