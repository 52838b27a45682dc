//! The link from one watch of a monitor to every copy of its node in the code.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::Path;
use std::rc::Rc;

use reqprobe_probes::placement::{Instance, Key, PlaceError};
use reqprobe_requirements::model::Node;
use reqprobe_requirements::monitor::{Moment, Question, VariableKind, Wants, Watch};
use reqprobe_requirements::report::StepReport;
use reqprobe_requirements::{Diagnostic, Span};

use super::condition::{Bound, Environment, Mistake, ValueType};
use super::program::{is_of_system, names_module};
use super::search::{self, Placed};
use super::{Image, Program};

/// What the conditions of one monitor may refer to, besides the program.
pub(crate) struct Scope {
    pub requirement: String,
}

/// One copy of a node, with the watch's questions bound to it.
pub(crate) struct BoundNode {
    pub image: Rc<Image>,
    pub instance: Instance,
    /// A question that fits other copies but not this one is unknown here, for the reason given.
    pub questions: Vec<Result<Bound, String>>,
}

#[derive(Default)]
pub(crate) struct Link {
    pub nodes: Vec<Rc<BoundNode>>,
    /// Why the node cannot be observed, and what would help.
    pub unobservable: Option<String>,
    /// The parts of the step's report that are known before the run.
    placed: StepReport,
    searched: Vec<Rc<Image>>,
}

impl Link {
    /// Links a monitor's watches to the program and the libraries that are at hand before it runs.
    pub fn all(
        watches: &[Watch],
        scope: &Scope,
        program: &mut Program,
        faults: &mut Vec<Diagnostic>,
    ) -> Vec<Self> {
        let mut links = Vec::new();
        for watch in watches {
            let mut link = Self::default();
            let variables = variable_types(watch, &links);
            for (image, placed) in search::at_start(&watch.node, program, faults) {
                faults.extend(link.add(watch, &scope.environment(&variables), image, placed));
            }
            if let Some(reason) = link.unobservable.as_ref().filter(|_| watch.changes_target()) {
                faults.push(
                    Diagnostic::error("these calls cannot be changed")
                        .at(&watch.node.span)
                        .help(reason),
                );
            }
            links.push(link);
        }
        links
    }

    /// Links a watch to a library that has just been loaded, if its `module` names that file, if
    /// it takes the place of one that the watch is linked to, or if it holds further copies.
    /// Returns how many nodes it had before. By now a mistake can only make the node unobservable.
    pub fn load(
        links: &mut [Self],
        index: usize,
        watch: &Watch,
        scope: &Scope,
        path: &Path,
        image: &Rc<Image>,
    ) -> Option<usize> {
        let (earlier, [link, ..]) = links.split_at_mut_checked(index)? else { return None };
        let is_new = !link.searched.iter().any(|searched| Rc::ptr_eq(searched, image));
        let is_named = watch.node.module.as_ref().is_some_and(|module| names_module(module, path));
        let stands_in =
            link.searched.iter().any(|searched| library_name(searched) == library_name(image));
        let placed = if is_new && (is_named || stands_in) {
            search::place(&watch.node, image)
        } else if is_new && watch.node.module.is_none() && !is_of_system(path) {
            let known = link.nodes.iter().map(|node| node.instance.location.clone());
            search::further_copies(&watch.node, image, &known.collect::<Vec<_>>())?
        } else {
            return None;
        };
        let (known, variables) = (link.nodes.len(), variable_types(watch, earlier));
        let faults = link.add(watch, &scope.environment(&variables), image.clone(), placed);
        link.unobservable = faults.first().map(Diagnostic::to_string).or(link.unobservable.take());
        Some(known)
    }

    /// Whether no file has been at hand in which to look for the node.
    pub fn is_unsearched(&self) -> bool {
        self.searched.is_empty()
    }

    /// Where the node is, as `login.c:42:9`.
    pub fn location(&self) -> Option<String> {
        self.placed.location.clone()
    }

    /// Adds to `step` where the node is, and how it was placed.
    pub fn describe(&self, step: &mut StepReport) {
        let StepReport {
            location, code, source_line, excerpt, optimised, approximate, notes, ..
        } = self.placed.clone();
        step.notes.extend(notes);
        *step = StepReport {
            location,
            code,
            source_line,
            excerpt,
            optimised,
            approximate,
            ..std::mem::take(step)
        };
        if self.searched.is_empty()
            && let Some(module) = &step.node.module
        {
            step.notes
                .push(format!("no library `{module}` has been loaded, so its names are unchecked"));
        }
    }

    fn add(
        &mut self,
        watch: &Watch,
        environment: &Environment,
        image: Rc<Image>,
        placed: Placed,
    ) -> Vec<Diagnostic> {
        self.searched.push(image.clone());
        let placement = match placed {
            Ok(placement) => placement,
            Err(PlaceError::Mistake { key, message, help, .. }) => {
                return vec![
                    Diagnostic::error(message).at(span_of(key, &watch.node)).maybe_help(help),
                ];
            }
            Err(PlaceError::Unobservable { reason, help, location }) => {
                location.inspect(|location| image.locate(location, &mut self.placed));
                self.unobservable =
                    Some([reason].into_iter().chain(help).collect::<Vec<_>>().join("; "));
                return Vec::new();
            }
        };
        if self.nodes.is_empty() {
            image.locate(&placement.location, &mut self.placed);
        }
        self.placed.optimised |= placement.optimised;
        self.placed.approximate |= placement.approximate;
        placement.notes.into_iter().for_each(|note| self.note(note));
        several_places(&placement.instances).into_iter().for_each(|note| self.note(note));

        let bind_all = |instance| -> Vec<_> {
            watch
                .questions
                .iter()
                .map(|question| image.binder.bind(&watch.node, question, instance, environment))
                .collect()
        };
        let bound: Vec<_> = placement.instances.iter().map(bind_all).collect();
        let can_be_left =
            placement.instances.iter().any(|instance| instance.exits_unobservable.is_none());
        let faults = watch
            .questions
            .iter()
            .enumerate()
            // What is never asked cannot be at fault: an async function's `$result` is only its future.
            .filter(|(_, question)| can_be_left || question.moment == Moment::Enter)
            .flat_map(|(index, question)| faults_of(question, index, &bound));
        let faults = faults.collect();
        for (instance, questions) in placement.instances.into_iter().zip(bound) {
            let reason = |mistakes: Vec<Mistake>| {
                let messages: Vec<_> =
                    mistakes.into_iter().map(|mistake| mistake.message).collect();
                format!("in {}: {}", instance.name, messages.join("; "))
            };
            let questions: Vec<_> =
                questions.into_iter().map(|bound| bound.map_err(reason)).collect();
            for (question, asked) in questions.iter().zip(&watch.questions) {
                if !can_be_left && asked.moment != Moment::Enter {
                    continue;
                }
                let unknowns = question.as_ref().map_or_else(std::slice::from_ref, Bound::unknowns);
                unknowns.iter().for_each(|unknown| self.note(unknown.clone()));
            }
            if let Some(reason) = instance.exits_unobservable.as_ref().filter(|_| watch.follows) {
                self.note(reason.clone());
            }
            self.nodes.push(Rc::new(BoundNode { image: image.clone(), instance, questions }));
        }
        faults
    }

    fn note(&mut self, note: String) {
        const MAX_NOTES: usize = 8;
        if self.placed.notes.len() < MAX_NOTES && !self.placed.notes.contains(&note) {
            self.placed.notes.push(note);
        }
    }
}

impl Scope {
    pub fn environment<'a>(&'a self, variables: &'a [(String, ValueType)]) -> Environment<'a> {
        Environment { requirement: &self.requirement, variables }
    }
}

/// A report has room for one location, so a note tells of the rest.
fn several_places(instances: &[Instance]) -> Option<String> {
    const LISTED: usize = 6;
    let places: BTreeSet<_> = instances.iter().map(|it| it.location.to_string()).collect();
    let listed: Vec<_> = places.iter().take(LISTED).map(String::as_str).collect();
    let more = if places.len() > LISTED { ", …" } else { "" };
    (places.len() > 1)
        .then(|| format!("it stands in {} places: {}{more}", places.len(), listed.join(", ")))
}

fn library_name(image: &Image) -> Option<&OsStr> {
    image.binary.soname().map(OsStr::new).or_else(|| image.binary.path().file_name())
}

fn span_of(key: Key, node: &Node) -> &Span {
    let span = match key {
        Key::In | Key::Line => None,
        Key::At => node.at.as_ref().map(|at| &at.span),
        Key::Nth => node.nth.as_ref().map(|nth| &nth.span).or(node.at.as_ref().map(|at| &at.span)),
        Key::File => node.file.as_ref().map(|file| &file.span),
    };
    span.unwrap_or(&node.span)
}

/// A condition is wrong if it fits no copy of its node. A change to the program must fit them all.
fn faults_of(
    question: &Question,
    index: usize,
    copies: &[Vec<Result<Bound, Vec<Mistake>>>],
) -> Vec<Diagnostic> {
    let misfits: Vec<_> =
        copies.iter().filter_map(|questions| questions[index].as_ref().err()).collect();
    let changes = matches!(question.wants, Wants::Result | Wants::Assignment { .. });
    let Some(mistakes) = misfits.first().filter(|_| changes || misfits.len() == copies.len())
    else {
        return Vec::new();
    };
    let diagnose = |mistake: &Mistake| {
        let text = match &question.wants {
            Wants::Assignment { place } if mistake.in_place => place,
            _ => &question.condition,
        };
        Diagnostic::error(&mistake.message)
            .at(&text.span_of(mistake.span.clone()))
            .maybe_help(mistake.help.clone())
    };
    mistakes.iter().map(diagnose).collect()
}

fn variable_types(watch: &Watch, earlier: &[Link]) -> Vec<(String, ValueType)> {
    let captured = |link: usize, question: usize| {
        earlier
            .get(link)?
            .nodes
            .iter()
            .find_map(|node| Some(node.questions.get(question)?.as_ref().ok()?.value_type()))
    };
    let value_type = |kind: &VariableKind| match *kind {
        VariableKind::Integer => ValueType::integer(),
        VariableKind::Text => ValueType::text(),
        VariableKind::Capture { watch, question } => {
            captured(watch, question).unwrap_or_else(ValueType::any)
        }
    };
    watch
        .variables
        .iter()
        .map(|variable| (variable.name.clone(), value_type(&variable.kind)))
        .collect()
}
