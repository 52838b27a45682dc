//! The link from one watch of a monitor to every copy of its node in the code.

mod data;

use std::collections::BTreeMap;
use std::rc::Rc;

use reqprobe_probes::placement::{Gap, Instance, Key, PlaceError, Placement};
use reqprobe_requirements::model::Node;
use reqprobe_requirements::monitor::{Moment, Question, VariableKind, Wants, Watch};
use reqprobe_requirements::report::{Covered, StepReport};
use reqprobe_requirements::{Diagnostic, Span};

use super::condition::{Bound, Environment, Mistake, ValueType};
use super::parts::Parts;
use super::search::{Finding, Search};
use super::{File, Image, Program};
pub(crate) use data::{BoundData, Edge};

const MAX_NOTES: usize = 8;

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
    pub parts: Rc<Parts>,
    /// One for each of the parts. They are asked as if they followed `questions`.
    pub witnesses: Vec<Result<Bound, String>>,
}

#[derive(Clone, Default)]
pub(crate) struct Link {
    pub nodes: Vec<Rc<BoundNode>>,
    /// Why executions may be missed, each with what would help. Without any, the node is exact.
    pub doubts: Vec<String>,
    /// Whether the monitor has been told of a doubt.
    is_doubted: bool,
    /// The parts of the step's report that are known before the run.
    placed: StepReport,
    search: Search,
    parts: Rc<Parts>,
    /// The questions of a node that is no code. `nodes` are then those of `edges`.
    pub data: Option<Rc<BoundData>>,
    edges: Vec<(Edge, Watch, Self)>,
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
            if !watch.node.is_code() {
                let variables = variable_types(watch, &links);
                links.push(Self::of_data(watch, scope, variables, program, faults));
                continue;
            }
            let (search, findings) = Search::start(&watch.node, program, faults);
            // On a chip a variable may be a register that changes when it is read.
            let is_process = !program.main.binary.architecture().is_firmware();
            let parts = Rc::new(Parts::of(watch, is_process));
            let mut link = Self { search, parts, ..Self::default() };
            let variables = variable_types(watch, &links);
            for finding in findings {
                faults.extend(link.add(watch, &scope.environment(&variables), finding));
            }
            if let Some(reason) = link.doubts.first().filter(|_| watch.changes_target()) {
                faults.push(
                    Diagnostic::error("these calls cannot be changed")
                        .at(&watch.node.span)
                        .help(reason),
                );
            }
            links.push(link);
        }
        faults.extend(unlike_objects(watches, &links));
        links
    }

    /// Links a watch to a library that has just been loaded. If that adds copies or doubts, returns
    /// how many nodes it had before. By now a mistake can only be a doubt.
    pub fn load(
        links: &mut [Self],
        index: usize,
        watch: &Watch,
        scope: &Scope,
        library: &File,
        program: &Program,
    ) -> Option<usize> {
        let (earlier, [link, ..]) = links.split_at_mut_checked(index)? else { return None };
        if !watch.node.is_code() {
            let is_own = program.origins.is_some() && !library.is_of_system();
            return match is_own.then(|| program.with(library)).flatten() {
                Some(mut grown) if link.is_absent() || !link.has_edges() => link.load_data(
                    watch,
                    scope,
                    variable_types(watch, earlier),
                    library,
                    &mut grown,
                ),
                _ => link.load_edges(scope, library, program),
            };
        }
        let finding = link.search.load(&watch.node, library, program)?;
        let (known, variables) = (link.nodes.len(), variable_types(watch, earlier));
        let faults = link.add(watch, &scope.environment(&variables), finding);
        faults.iter().for_each(|fault| link.doubt(fault.to_string()));
        Some(known)
    }

    /// Whether no file has been at hand in which to look for the node.
    pub fn is_unsearched(&self) -> bool {
        self.data.is_none() && self.search.is_unsearched() && !self.is_absent()
    }

    /// Whether the program is known to have no code for the node.
    pub fn is_absent(&self) -> bool {
        self.search.is_absent()
    }

    /// The first doubt, once. The report has the others as notes.
    pub fn take_first_doubt(&mut self) -> Option<String> {
        let first = self.doubts.first().filter(|_| !self.is_doubted)?;
        self.is_doubted = true;
        Some(first.clone())
    }

    /// Where the node is, as `login.c:42:9`.
    pub fn location(&self) -> Option<String> {
        self.placed.location.clone()
    }

    /// Adds to `step` where the node is, and how it was placed.
    pub fn describe(&self, step: &mut StepReport) {
        let StepReport {
            location,
            code,
            source_line,
            excerpt,
            optimised,
            approximate,
            notes,
            covers,
            ..
        } = self.placed.clone();
        step.absent = self.is_absent() && step.unknowns <= self.doubts.len() as u64;
        step.parts = self.parts.report(step.unknowns == 0);
        step.notes.extend(notes);
        step.notes.extend(self.doubts.iter().skip(1).take(MAX_NOTES).cloned());
        if let Some(more @ 1..) = self.doubts.len().checked_sub(1 + MAX_NOTES) {
            step.notes.push(format!("and {more} more that cannot be observed"));
        }
        *step = StepReport {
            location,
            code,
            source_line,
            excerpt,
            optimised,
            approximate,
            covers,
            ..std::mem::take(step)
        };
        if self.is_unsearched()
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
        finding: Finding,
    ) -> Vec<Diagnostic> {
        let Finding { file, placed, doubts } = finding;
        let faults = match (placed, &file.image) {
            (Some(Ok(placement)), Ok(image)) => {
                self.list(&placement, &file);
                let known = self.nodes.len();
                let faults = self.bind(watch, environment, image, placement);
                // Damage shows only when it is read. Nothing that rests on it may be probed.
                match image.binary.require_debug_info() {
                    Ok(()) => faults,
                    Err(damage) => {
                        self.nodes.truncate(known);
                        vec![Diagnostic::error(damage.to_string()).help(damage.help())]
                    }
                }
            }
            (Some(Err(PlaceError::Mistake { key, message, help, .. })), _) => {
                vec![Diagnostic::error(message).at(span_of(key, &watch.node)).maybe_help(help)]
            }
            (Some(Err(error)), Ok(image)) => {
                let location = error.location().filter(|_| self.placed.location.is_none());
                location.inspect(|location| image.locate(location, &mut self.placed));
                self.doubt(error.with_help());
                Vec::new()
            }
            _ => Vec::new(),
        };
        doubts.into_iter().for_each(|doubt| self.doubt(doubt));
        faults
    }

    fn doubt(&mut self, doubt: String) {
        if !self.doubts.contains(&doubt) {
            self.doubts.push(doubt);
        }
    }

    /// Notes the functions that the node covers in `file`.
    fn list(&mut self, placement: &Placement, file: &File) {
        let mut copies = BTreeMap::new();
        for instance in &placement.instances {
            *copies.entry((&instance.name, instance.location.to_string())).or_default() += 1;
        }
        self.placed.covers.extend(copies.into_iter().map(|((name, location), copies)| Covered {
            function: name.clone(),
            location,
            file: file.name(),
            copies,
        }));
    }

    fn bind(
        &mut self,
        watch: &Watch,
        environment: &Environment,
        image: &Rc<Image>,
        placement: Placement,
    ) -> Vec<Diagnostic> {
        for Gap { function, error } in &placement.gaps {
            let is_named = error.to_string().contains(function.as_str());
            let place = if is_named { String::new() } else { format!("in `{function}`, ") };
            self.doubt(place + &error.with_help());
        }
        let wants = |test: fn(&Wants) -> bool| watch.questions.iter().any(|it| test(&it.wants));
        if wants(|it| matches!(it, Wants::Result))
            && !wants(|it| matches!(it, Wants::Assignment { .. }))
        {
            let obstacle =
                placement.instances.iter().find_map(|it| image.placer.obstacle_to_skipping(it));
            let help = "give that a value with `set`, pass `--trust-optimised`, or build without optimisation";
            obstacle.into_iter().for_each(|why| self.doubt(format!("{why}; {help}")));
        }
        if self.nodes.is_empty() {
            image.locate(&placement.location, &mut self.placed);
        }
        self.placed.optimised |= placement.optimised;
        self.placed.approximate |= placement.approximate;
        placement.notes.into_iter().for_each(|note| self.note(note));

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
            // What is never asked cannot be at fault.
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
                self.placed.approximate |= question.as_ref().is_ok_and(Bound::is_trusting);
            }
            if let Some(reason) = instance.exits_unobservable.as_ref().filter(|_| watch.follows) {
                self.note(reason.clone());
            }
            let witnesses = self.parts.all.iter().map(|part| {
                image
                    .binder
                    .bind(&watch.node, &part.witness, &instance, environment)
                    .map_err(reason)
            });
            let (witnesses, parts, image) =
                (witnesses.collect(), self.parts.clone(), image.clone());
            self.nodes.push(Rc::new(BoundNode { image, instance, questions, parts, witnesses }));
        }
        faults
    }

    fn note(&mut self, note: String) {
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
    diagnose(question, mistakes)
}

fn diagnose(question: &Question, mistakes: &[Mistake]) -> Vec<Diagnostic> {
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
        if let Some(data) = &earlier.get(link)?.data {
            return data.questions.get(question).map(Bound::value_type);
        }
        let nodes = earlier.get(link)?.nodes.iter();
        let bound = nodes.filter_map(|node| node.questions.get(question)?.as_ref().ok());
        ValueType::common(bound.map(Bound::value_type))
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

/// An error if one `per` is a class and another its base, so that one object would have two addresses.
fn unlike_objects(watches: &[Watch], links: &[Link]) -> Option<Diagnostic> {
    let mut objects = Vec::new();
    for (watch, link) in watches.iter().zip(links) {
        let pers = watch.questions.iter().enumerate();
        for (index, per) in pers.filter(|(_, it)| matches!(it.wants, Wants::Identity)) {
            let bound = link.nodes.iter().find_map(|node| node.questions[index].as_ref().ok());
            objects.extend(bound.map(|bound| (&per.condition, bound.value_type())));
        }
    }
    objects.iter().find_map(|(per, own)| {
        let (class, base) = objects.iter().find_map(|(_, other)| own.displaced_base(other))?;
        let message = format!(
            "this is a `{class}`, and another `per` is its base `{base}`, which has another address"
        );
        let help = format!("add `as *{base}` to the pointer here");
        Some(Diagnostic::error(message).at(&per.span_of(per.expr.range.clone())).help(help))
    })
}
