//! Writes the scenarios of a Capella model as PlantUML, which is also how they are checked.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;
use std::path::Path;

use indexmap::{IndexMap, IndexSet};

use super::plantuml::{Files, Source};
use crate::import::capella::{Element, Model, Scope};
use crate::import::{ImportError, Options};
use crate::plantuml::escape;
use crate::{Diagnostic, SourceFile};

/// One scenario as PlantUML.
pub struct Converted {
    /// A name for its file, by which the others refer to it.
    pub stem: String,
    /// Its id in the model.
    pub element: String,
    /// An operator that we do not support is written too, and refused when the text is read.
    pub text: Result<String, Diagnostic>,
}

impl Converted {
    /// The comment by which a file is known to be ours to replace.
    pub const MARK: &str =
        "' Written by `reqprobe import`, and replaced by the next import while this line is here.";

    /// Why `text`, written to `path`, cannot be checked, if that is so.
    pub fn refusal(path: &Path, text: &str) -> Option<Diagnostic> {
        let sources =
            Source::all_in(&SourceFile::new(path, text), "", &mut Files::default()).ok()?;
        sources.iter().find_map(Source::first_fault)
    }
}

/// The scenarios that `options` select, and those that they refer to.
pub fn convert(model: &Model, options: &Options) -> Result<Vec<Converted>, ImportError> {
    let scope = Scope::new(model, options)?;
    // Names are given over the whole model, so that they do not depend on the selection.
    let all = with_referred(model.all("Scenario").collect());
    let (mut stems, mut aliases) = (Names::default(), Names::default());
    let mut writer = Writer::default();
    for &scenario in &all {
        let layer = scenario.layer().map_or("shared", |layer| layer.code());
        writer.stems.insert(scenario, stems.unique(&format!("{layer} {}", scenario.name()), '-'));
        let mut taken = HashSet::new();
        for role in scenario.children_in("ownedInstanceRoles") {
            // Lifelines of one instance share an alias across scenarios, which joins them at a `ref`.
            let instance = role.reference("representedInstance").filter(|&it| taken.insert(it));
            let alias = writer.aliases.entry(instance.unwrap_or(role));
            let alias = alias.or_insert_with(|| aliases.unique(&role.name(), '_')).clone();
            writer.aliases.insert(role, alias);
        }
    }
    let selected = model.all("Scenario").filter(|&scenario| {
        let roles = scenario.children_in("ownedInstanceRoles");
        let instances = roles.filter_map(|role| role.reference("representedInstance"));
        scope.has_layer(scenario) && scope.touches(instances)
    });
    let convert = |scenario: Element<'_>| Converted {
        stem: writer.stems.get(&scenario).cloned().unwrap_or_default(),
        element: scenario.id().to_owned(),
        text: writer.text(model, scenario),
    };
    Ok(with_referred(selected.collect()).into_iter().map(convert).collect())
}

fn with_referred(mut scenarios: IndexSet<Element<'_>>) -> IndexSet<Element<'_>> {
    let mut done = 0;
    while let Some(&scenario) = scenarios.get_index(done) {
        scenarios.extend(scenario.children().filter_map(|it| it.reference("referencedScenario")));
        done += 1;
    }
    scenarios
}

/// How often each name was asked for, in lower case.
#[derive(Default)]
struct Names(HashMap<String, usize>);

impl Names {
    /// The words of `name` joined by `separator`, and numbered if that was given before.
    fn unique(&mut self, name: &str, separator: char) -> String {
        let name: String = name.chars().take(60).collect();
        let words: Vec<_> =
            name.split(|c: char| !c.is_alphanumeric()).filter(|it| !it.is_empty()).collect();
        let base =
            if words.is_empty() { "unnamed".into() } else { words.join(&separator.to_string()) };
        let count = self.0.entry(base.to_lowercase()).and_modify(|count| *count += 1).or_insert(1);
        // No base has two separators in a row, so a numbered name is never another's base.
        if *count == 1 { base } else { format!("{base}{separator}{separator}{count}") }
    }
}

#[derive(Default)]
struct Writer<'m> {
    stems: IndexMap<Element<'m>, String>,
    aliases: HashMap<Element<'m>, String>,
}

/// What a point in a scenario's time stands for.
#[derive(Clone, Copy)]
enum Point<'m> {
    Message(Element<'m>),
    Start(Element<'m>),
    /// A fragment, and whether this is its first operand.
    Operand(Element<'m>, bool),
    Finish(Element<'m>),
    Use(Element<'m>),
}

impl<'m> Writer<'m> {
    fn text(&self, model: &Model, scenario: Element<'m>) -> Result<String, Diagnostic> {
        let mut out = format!("@startuml\n{}\n", Converted::MARK);
        let _ = writeln!(out, "title {}", escape(&name_or(scenario, "unnamed")));
        for role in scenario.children_in("ownedInstanceRoles") {
            let (name, alias) = (escape(&name_or(role, "unnamed")), self.alias(role));
            let _ = writeln!(out, "participant \"{name}\" as {}", alias.unwrap_or_default());
        }
        let points = points(scenario);
        let mut open: Vec<Element<'_>> = Vec::new();
        for at in scenario.children_in("ownedInteractionFragments") {
            let Some(&point) = points.get(&at) else { continue };
            if let Point::Operand(fragment, _) | Point::Finish(fragment) = point
                && open.pop() != Some(fragment)
            {
                return Err(tangled(fragment));
            }
            let line = match point {
                Point::Message(message) => self.message(message)?,
                Point::Use(reference) => self.reference(reference, at),
                Point::Start(fragment) => {
                    let first = fragment.references("referencedOperands").find(|operand| {
                        matches!(points.get(operand), Some(Point::Operand(_, true)))
                    });
                    format!("{} {}", operator(fragment), guard(model, first))
                }
                Point::Operand(_, true) => String::new(),
                // Other operators have one operand in UML. Capella draws more, one after the other.
                Point::Operand(fragment, _) => match fragment.attribute("operator") {
                    Some("ALT" | "PAR") => format!("else {}", guard(model, Some(at))),
                    _ => Some(guard(model, Some(at)))
                        .filter(|guard| !guard.is_empty())
                        .map_or_else(String::new, |guard| format!("== {guard} ==")),
                },
                Point::Finish(_) => "end".to_owned(),
            };
            if !line.is_empty() {
                let _ = writeln!(out, "{}{}", "  ".repeat(open.len().min(20)), line.trim_end());
            }
            if let Point::Start(fragment) | Point::Operand(fragment, _) = point {
                open.push(fragment);
            }
        }
        open.pop().map_or(Ok(out + "@enduml\n"), |fragment| Err(tangled(fragment)))
    }

    fn alias(&self, role: Element<'m>) -> Option<&str> {
        self.aliases.get(&role).map(String::as_str)
    }

    fn message(&self, message: Element<'m>) -> Result<String, Diagnostic> {
        let ends = ["sendingEnd", "receivingEnd"].map(|end| message.reference(end));
        let [from, to] = ends.map(|end| self.alias(end?.reference("coveredInstanceRoles")?));
        if from.or(to).is_none() {
            let error = format!("the message `{}` touches no lifeline", message.name());
            return Err(Diagnostic::error(error).at_place(message.place()));
        }
        // Capella shows the name of what is sent, and the message's own may be out of date.
        let sent =
            ends.iter().flatten().find_map(|end| end.reference("event")?.reference("operation"));
        let sent = sent.map(|sent| sent.reference("allocatedItem").unwrap_or(sent));
        let label = escape(&name_or(sent.unwrap_or(message), &message.name()));
        let (arrow, suffix) = match message.attribute("kind") {
            Some("REPLY") => ("-->", " reply"),
            _ => ("->", ""),
        };
        let from = from.map_or("[".to_owned(), |alias| format!("{alias} "));
        let to = to.map_or("]".to_owned(), |alias| format!(" {alias}"));
        Ok(format!("{from}{arrow}{to} : {label}{suffix}"))
    }

    fn reference(&self, reference: Element<'m>, start: Element<'m>) -> String {
        let target = reference.reference("referencedScenario").and_then(|it| self.stems.get(&it));
        let target = target.map_or("(no scenario)", String::as_str);
        let covered = start.references("coveredInstanceRoles").filter_map(|role| self.alias(role));
        format!("ref over {} : {target}", covered.collect::<Vec<_>>().join(", "))
    }
}

fn points<'m>(scenario: Element<'m>) -> HashMap<Element<'m>, Point<'m>> {
    let time: HashMap<_, _> = scenario.children_in("ownedInteractionFragments").zip(0..).collect();
    let mut points = HashMap::new();
    for child in scenario.children() {
        let mut mark = |at: Option<Element<'m>>, point| points.extend(at.map(|at| (at, point)));
        match child.class() {
            "SequenceMessage" => {
                let end = child.reference("sendingEnd").or(child.reference("receivingEnd"));
                mark(end, Point::Message(child));
            }
            "InteractionUse" => mark(child.reference("start"), Point::Use(child)),
            "CombinedFragment" => {
                mark(child.reference("start"), Point::Start(child));
                mark(child.reference("finish"), Point::Finish(child));
                let operands = || child.references("referencedOperands");
                let first = operands().min_by_key(|operand| time.get(operand));
                operands().for_each(|it| mark(Some(it), Point::Operand(child, Some(it) == first)));
            }
            _ => {}
        }
    }
    points
}

fn operator(fragment: Element<'_>) -> String {
    match fragment.attribute("operator").unwrap_or("UNSET").to_lowercase() {
        known if ["alt", "opt", "loop", "par", "critical", "break"].contains(&&*known) => known,
        other if super::plantuml::REFUSED.contains(&&*other) || other == "seq" => {
            format!("group {other}")
        }
        // Not a line of PlantUML, so that it is refused as an unknown operator.
        other => other.replace(|character: char| !character.is_alphanumeric(), "_") + "_",
    }
}

fn guard(model: &Model, operand: Option<Element<'_>>) -> String {
    let constraint = operand.and_then(|operand| operand.reference("guard"));
    let specification = constraint.and_then(|it| it.children_in("ownedSpecification").next());
    let body = specification.and_then(|it| it.children_in("bodies").next());
    // The brackets keep the guard from being read as part of the operator, or as a message.
    let text =
        body.map(|body| escape(model.plain_text(body.text()).trim())).filter(|it| !it.is_empty());
    text.map(|text| format!("[{text}]")).unwrap_or_default()
}

fn name_or(element: Element<'_>, otherwise: &str) -> String {
    Some(element.name()).filter(|name| !name.is_empty()).unwrap_or_else(|| otherwise.to_owned())
}

fn tangled(fragment: Element<'_>) -> Diagnostic {
    let message = format!("this `{}` overlaps another fragment, or has no end", operator(fragment));
    Diagnostic::error(message)
        .at_place(fragment.place())
        .help("place one wholly inside or below the other")
}
