//! Answers the node picker: what the program has, and whether a new step fits it.

use std::time::{Duration, Instant};

use reqprobe_channel::{Draft, Function, Node, Part};
use reqprobe_probes::address::FileAddress;
use reqprobe_probes::binary::{is_installed, is_standard_source};
use reqprobe_probes::placement::{ListedNode, Observable, Role};
use reqprobe_requirements::condition::{Condition, Context};
use reqprobe_requirements::monitor::{Moment, Variable, VariableKind, Wants, Watch};
use reqprobe_requirements::report::{CodeSpan, NodeText, StepReport};
use reqprobe_requirements::{
    Diagnostic, Located, SourceFile, edit, model, read_text, write_atomically,
};

use super::{Live, checks_of};
use crate::bind::{Image, Link, Scope};
use crate::engine::Engine;

/// The nodes of a very large function are listed without being placed once that has taken so long.
const PLACING_LIMIT: Duration = Duration::from_secs(2);

impl Engine {
    /// The functions of the program and of its own libraries, and then their statics.
    pub fn functions(&mut self) -> Vec<Function> {
        let images = self.program.own_images();
        let listings = images.iter().flat_map(|it| it.binary.function_names());
        listings
            .map(|listing| Function {
                name: listing.path,
                is_installed: listing.file.as_ref().is_some_and(|file| is_installed(&file.path)),
                file: listing.file.map(|file| file.path.display().to_string()).unwrap_or_default(),
                line: listing.line,
                is_variable: false,
            })
            .chain(images.iter().flat_map(|image| statics(image)))
            .collect()
    }

    /// The function, then its nodes, each named as briefly as it can be.
    pub fn nodes(&mut self, function: &Function) -> Result<Vec<Node>, Diagnostic> {
        if function.is_variable {
            let images = self.program.own_images();
            return Ok(images.iter().flat_map(|image| places(function, image)).collect());
        }
        let mut fault = None;
        for image in self.program.own_images() {
            match image.placer.nodes_of(&function.name, function.file.as_ref(), function.line) {
                Ok(listed) if listed.is_empty() => {}
                Ok(listed) => {
                    let deadline = Instant::now() + PLACING_LIMIT;
                    return Ok(listed
                        .iter()
                        .map(|listed| node(listed, &image, deadline))
                        .collect());
                }
                Err(error) => _ = fault.get_or_insert(error),
            }
        }
        Err(match fault {
            Some(error) => {
                Diagnostic::error(error.to_string()).maybe_help(error.help().map(Into::into))
            }
            None => Diagnostic::error(format!("`{}` has no code of its own", function.name)),
        })
    }

    /// The names that the last word of `text` may begin, in a condition on `node`.
    pub fn complete_at(&mut self, node: &NodeText, text: &str) -> Vec<String> {
        let scope = Scope { requirement: String::new() };
        let links = Link::all(&[watch_of(node)], &scope, &mut self.program, &mut Vec::new());
        if let Some(data) = links.first().and_then(|link| link.data.as_ref()) {
            return data.image.binder.complete(text, FileAddress(0));
        }
        let Some(bound) = links.first().and_then(|link| link.nodes.first()) else {
            return Vec::new();
        };
        let entry = bound.instance.probes.iter().find(|probe| probe.role == Role::Enter);
        entry.map(|probe| bound.image.binder.complete(text, probe.address)).unwrap_or_default()
    }
}

impl Live {
    /// What is wrong with a step, each fault with the label of its condition or an empty one.
    pub fn vet(&self, engine: &mut Engine, draft: &Draft) -> Vec<(String, Diagnostic)> {
        let queries: Vec<_> = match self.requirement(&draft.id) {
            Ok((file, _)) => file.queries.iter().map(|query| query.value.clone()).collect(),
            Err(fault) => return vec![(String::new(), fault)],
        };
        let list = draft.list.and_then(|list| checks_of(engine, &draft.id).get(list).copied());
        let earlier = list.map_or(&[][..], |id| engine.dispatcher.check(id).monitor.watches());
        let (earlier, mut bare) = (earlier.to_vec(), watch_of(&draft.step.node));
        bare.variables.extend(captures(&earlier));
        let mut variables: Vec<_> = bare.variables.iter().map(|each| each.name.clone()).collect();
        variables.extend(
            bare.node.writes().iter().flat_map(|_| model::Writes::VARIABLES.map(str::to_owned)),
        );
        let scope = Scope { requirement: draft.id.clone() };
        let mut link = |watch: &Watch| {
            let (mut faults, mut step) = (Vec::new(), StepReport::default());
            let watches = [&earlier[..], std::slice::from_ref(watch)].concat();
            let link = Link::all(&watches, &scope, &mut engine.program, &mut faults).pop();
            link.as_ref().inspect(|link| link.describe(&mut step));
            let doubts = link.into_iter().flat_map(|link| link.doubts).chain(step.notes);
            if faults.is_empty() {
                faults.extend(doubts.map(Diagnostic::warning));
            }
            faults
        };
        let of_node = link(&bare);
        let mut faults: Vec<_> = of_node.iter().map(|it| (String::new(), it.clone())).collect();
        for condition in draft.step.conditions.iter().filter(|each| !each.text.trim().is_empty()) {
            let moment = if condition.label == "post" { Moment::Leave } else { Moment::Enter };
            let old = moment == Moment::Leave || !bare.node.is_code();
            let result = old && bare.node.is_function();
            let context = Context {
                queries: &queries,
                variables: &variables,
                old,
                result,
                ..Context::default()
            };
            let found = match Condition::parse_text(&condition.text, context) {
                Err(fault) => vec![fault],
                Ok(parsed) if parsed.has_query() && !self.options.allow_changes => {
                    vec![Diagnostic::error("a query needs --allow-changes on this target")]
                }
                Ok(parsed) => {
                    let mut watch = bare.clone();
                    watch.ask(&condition.label, &parsed, moment, Wants::Truth);
                    link(&watch)
                }
            };
            let own = found.into_iter().filter(|fault| !of_node.contains(fault));
            faults.extend(own.map(|fault| (condition.label.clone(), fault)));
        }
        faults
    }

    /// Writes a step to its requirement's file, and takes that file up.
    pub fn add(&mut self, engine: &mut Engine, draft: &Draft) -> Result<Part, Vec<Diagnostic>> {
        // Indices of lists, and whether the result can be run, depend on what the files hold now.
        self.reload(engine)?;
        let faults = self.vet(engine, draft).into_iter().map(|(_, fault)| fault);
        let errors: Vec<_> = faults.filter(Diagnostic::is_error).collect();
        if !errors.is_empty() {
            return Err(errors);
        }
        let part = self.write(draft).map_err(|fault| vec![fault])?;
        self.removed.contains(&draft.id).then(|| self.install(engine, &draft.id)).transpose()?;
        self.reload(engine).map(|_| part)
    }

    fn write(&self, Draft { id, list, step }: &Draft) -> Result<Part, Diagnostic> {
        let (file, requirement) = self.requirement(id)?;
        let path = file.path();
        let text = edit::add_step(path, &read_text(path)?, id, *list, step)?;
        write_atomically(path, text).map_err(|error| {
            Diagnostic::error(format!("cannot write the file: {error}")).in_file(path)
        })?;
        let lists = &requirement.verifications;
        let list = list.unwrap_or(lists.len());
        let step = lists.get(list).map_or(0, |list| list.steps.len());
        Ok(Part { id: id.clone(), verification: Some(list), step: Some(step) })
    }
}

fn node(listed: &ListedNode, image: &Image, deadline: Instant) -> Node {
    let limit = match (Instant::now() < deadline).then(|| image.placer.observable(&listed.selector))
    {
        Some(Observable::Exactly) => "",
        Some(Observable::Entries) => "only entering",
        Some(Observable::InPart) => "in part",
        Some(Observable::Never) => "unknown",
        None => "not tried",
    };
    let (selector, span) = (listed.selector.clone(), &listed.location);
    Node {
        text: NodeText {
            function: selector.function,
            at: selector.at,
            nth: selector.nth,
            file: selector.file,
            ..NodeText::default()
        },
        code: CodeSpan {
            path: image.placer.source_path(&span.path).display().to_string(),
            line: span.start.line,
            column: span.start.column,
            end_line: span.end.line,
            end_column: span.end.column,
        },
        depth: listed.depth,
        limit: limit.to_owned(),
    }
}

/// The statics that the program's own source defines, and that a condition can name.
fn statics(image: &Image) -> Vec<Function> {
    let dies =
        image.binary.static_names().into_iter().flat_map(|name| image.binary.find_statics(name));
    let listed = dies.filter(|die| !die.is_declaration()).filter_map(|die| {
        let at = die.declared_at().filter(|at| !is_standard_source(&at.file.path))?;
        let name = Some(die.path()).filter(|path| !path.contains(['{', '<', '(']))?;
        Some(Function {
            name,
            file: at.file.path.display().to_string(),
            line: at.line,
            is_variable: true,
            is_installed: is_installed(&at.file.path),
        })
    });
    listed.collect()
}

/// The static, if it is of that image, and then its fields.
fn places(Function { name, file, line, .. }: &Function, image: &Image) -> Vec<Node> {
    let (path, namesakes) = (std::path::Path::new(file), image.binary.find_statics(name));
    if !namesakes.iter().any(|die| die.declared_at().is_some_and(|at| at.file.path == path)) {
        return Vec::new();
    }
    let file = path.file_name().filter(|_| namesakes.len() > 1).map(|it| it.display().to_string());
    let path = image.placer.source_path(path).display().to_string();
    let code = CodeSpan { path, line: *line, end_line: *line, ..CodeSpan::default() };
    let fields = image.binder.complete(&format!("{name}."), FileAddress(0)).into_iter();
    let places =
        [(name.clone(), 0)].into_iter().chain(fields.map(|it| (format!("{name}.{it}"), 1)));
    let node = |(place, depth)| {
        let text = NodeText { writes: Some(place), file: file.clone(), ..NodeText::default() };
        Node { text, code: code.clone(), depth, limit: String::new() }
    };
    places.map(node).collect()
}

/// A watch on a node that stands in no file.
fn watch_of(node: &NodeText) -> Watch {
    let span = SourceFile::new("step", "").span(0..0);
    let text =
        |text: &Option<String>| text.clone().map(|value| Located { value, span: span.clone() });
    let place =
        node.writes.as_ref().and_then(|it| Condition::parse_text(it, Context::default()).ok());
    let writes = place.map(|place| Box::new(model::Writes { place, since: None, until: None }));
    Watch::new(&model::Node {
        function: text(&node.function),
        at: text(&node.at),
        nth: node.nth.map(|value| Located { value, span: span.clone() }),
        file: text(&node.file),
        ..model::Node::new(span.clone(), writes.map(model::Trigger::Writes).unwrap_or_default())
    })
}

/// What the steps of a list have captured for the next one.
fn captures(watches: &[Watch]) -> Vec<Variable> {
    let mut captures = Vec::new();
    for (watch, earlier) in watches.iter().enumerate() {
        for (question, asked) in earlier.questions.iter().enumerate() {
            captures.extend(asked.label.strip_prefix("capture.").map(|name| Variable {
                name: name.to_owned(),
                kind: VariableKind::Capture { watch, question },
            }));
        }
    }
    captures
}
