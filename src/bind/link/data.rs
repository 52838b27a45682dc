//! The link of a watch whose node is no code: the writes of a place, samples, or resets.

use std::rc::Rc;

use reqprobe_probes::address::LoadBias;
use reqprobe_probes::binary::{Binary, DieId, SymbolKind};
use reqprobe_probes::placement::{Position, Role, SourceSpan};
use reqprobe_requirements::Diagnostic;
use reqprobe_requirements::condition::{Condition, Context, Expr, ExprKind, Special, UnaryOp};
use reqprobe_requirements::model::{Node, Writes};
use reqprobe_requirements::monitor::{Moment, Question, Wants, Watch};

use super::{BoundNode, Link, Scope, diagnose};
use crate::bind::condition::{Bound, Environment, ValueType, WatchedPlace, first_name};
use crate::bind::search::Search;
use crate::bind::{File, Image, Origin, Program};

/// The most values that are plotted for one node.
const MAX_PLOTS: usize = 4;

/// A watch's questions, bound to the statics of one file.
pub(crate) struct BoundData {
    pub image: Rc<Image>,
    /// Those on a write take [`Writes::VARIABLES`] before the variables of their monitor.
    pub questions: Vec<Bound>,
    /// The numbers that are plotted, each with its name.
    pub plotted: Vec<(String, Bound)>,
    /// The place that is watched, and what shows its value.
    pub place: Option<(WatchedPlace, Bound)>,
}

/// Where the watching of an object begins or ends.
///
/// The first question there is for the place's address. Any others are for pointers to its object.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Edge {
    Since,
    Until,
}

/// Binds what is asked of one node.
struct Binding<'a> {
    image: &'a Image,
    viewpoint: Option<DieId>,
    environment: Environment<'a>,
    moment: Moment,
}

impl Link {
    /// Whether the node is `since` or `until` here, rather than the watch's own.
    pub fn edge_of(&self, node: &Rc<BoundNode>) -> Option<Edge> {
        let has_it = |link: &Self| link.nodes.iter().any(|own| Rc::ptr_eq(own, node));
        self.edges.iter().find(|(.., link)| has_it(link)).map(|&(edge, ..)| edge)
    }

    /// Whether its nodes are those of `since` and `until`.
    pub fn has_edges(&self) -> bool {
        !self.edges.is_empty()
    }

    pub(super) fn of_data(
        watch: &Watch,
        scope: &Scope,
        variables: Vec<(String, ValueType)>,
        program: &mut Program,
        faults: &mut Vec<Diagnostic>,
    ) -> Self {
        let (mut link, known) = (Self::default(), faults.len());
        if let Some(writes) = watch.node.writes() {
            link.edges
                .extend(writes.since.iter().map(|it| since(it, writes, scope, program, faults)));
            link.edges
                .extend(writes.until.iter().map(|it| until(it, writes, scope, program, faults)));
            link.join_edges();
        }
        if program.origins.is_some() && link.is_lacking(watch, program) {
            let doubts = undescribed_statics(watch, program);
            let search = if doubts.is_empty() { Search::of_absent() } else { Search::default() };
            return Self { search, doubts, ..Self::default() };
        }
        if faults.len() == known {
            match link.bind_data(watch, scope, variables, program) {
                Ok(data) => link.data = data.map(Rc::new),
                Err(errors) => faults.extend(errors),
            }
        }
        link
    }

    /// Whether one of a suite's programs has nothing of the watch.
    fn is_lacking(&self, watch: &Watch, program: &mut Program) -> bool {
        if let Some((.., since)) = self.edges.iter().find(|(edge, ..)| *edge == Edge::Since) {
            return since.is_absent();
        }
        let images = program.own_images();
        !naming(watch).any(|it| images.iter().any(|image| image.binder.has_static_of(it)))
    }

    /// Looks for the data in a `library` that one of a suite's programs has loaded since it began.
    pub(super) fn load_data(
        &mut self,
        watch: &Watch,
        scope: &Scope,
        variables: Vec<(String, ValueType)>,
        library: &File,
        program: &mut Program,
    ) -> Option<usize> {
        if watch.node.module.as_ref().is_some_and(|module| !library.is_named(module)) {
            return None;
        } else if self.is_absent() {
            let mut faults = Vec::new();
            *self = Self::of_data(watch, scope, variables, program, &mut faults);
            faults.iter().for_each(|fault| self.doubt(fault.to_string()));
            return (!self.is_absent()).then_some(0);
        }
        let image = library.image.as_ref().ok()?;
        let is_watched = self.data.as_ref().is_some_and(|data| Rc::ptr_eq(&data.image, image));
        naming(watch).find(|it| !is_watched && defines_static(image, it))?;
        self.doubt(format!(
            "{} has a static of the same name; choose a file with `module`",
            library.name()
        ));
        Some(self.nodes.len())
    }

    pub(super) fn load_edges(
        &mut self,
        scope: &Scope,
        library: &File,
        program: &Program,
    ) -> Option<usize> {
        let (known, mut has_grown) = (self.nodes.len(), false);
        for (_, watch, link) in &mut self.edges {
            has_grown |=
                Self::load(std::slice::from_mut(link), 0, watch, scope, library, program).is_some();
        }
        self.join_edges();
        has_grown.then_some(known)
    }

    /// Takes over the nodes and the doubts of `since` and `until`.
    fn join_edges(&mut self) {
        let mut doubts = Vec::new();
        for (.., link) in &self.edges {
            let is_new = |node: &&Rc<_>| self.nodes.iter().all(|own| !Rc::ptr_eq(own, node));
            let new: Vec<_> = link.nodes.iter().filter(is_new).cloned().collect();
            self.nodes.extend(new);
            doubts.extend(link.doubts.iter().cloned());
        }
        let places: Vec<_> = self.since().filter_map(|node| place_at(node)).collect();
        if places.iter().any(|place| !place.is_like(&places[0])) {
            doubts.push(
                "the place has different types in the copies of `since`; name one of them"
                    .to_owned(),
            );
        }
        doubts.into_iter().for_each(|doubt| self.doubt(doubt));
    }

    fn since(&self) -> impl Iterator<Item = &Rc<BoundNode>> {
        let links = self.edges.iter().filter(|(edge, ..)| *edge == Edge::Since);
        links.flat_map(|(.., link)| &link.nodes)
    }

    /// There is none if `since` cannot be observed.
    fn bind_data(
        &mut self,
        watch: &Watch,
        scope: &Scope,
        mut variables: Vec<(String, ValueType)>,
        program: &mut Program,
    ) -> Result<Option<BoundData>, Vec<Diagnostic>> {
        let (node, writes) = (&watch.node, watch.node.writes());
        let at_since = self.since().find_map(|node| Some((node.clone(), place_at(node)?)));
        let (image, viewpoint) = match &at_since {
            Some((since, _)) => {
                since.image.locate(&since.instance.location, &mut self.placed);
                self.placed.optimised = since.instance.optimised;
                (since.image.clone(), Some(since.instance.function))
            }
            None if writes.is_some_and(|writes| writes.since.is_some()) => {
                self.doubt("the code of `since` was not found before the run; give its library's path as `module`".to_owned());
                return Ok(None);
            }
            None => self.find_statics(watch, program).map_err(|fault| vec![fault])?,
        };
        let environment = scope.environment(&[]);
        let binding = Binding { image: &image, viewpoint, environment, moment: Moment::Enter };
        let place = match (at_since, writes) {
            (Some((_, place)), _) => Some(place),
            (None, Some(writes)) => Some(binding.static_place(&writes.place)?),
            (None, None) => None,
        };
        if let Some(place) = &place {
            let names = Writes::VARIABLES.map(str::to_owned).into_iter();
            variables.splice(..0, names.zip([place.value_type(), ValueType::text()]));
        }
        // The state before a write is to its conditions what that on entering is to a `post`.
        let moment = if place.is_some() { Moment::Leave } else { Moment::Enter };
        let binding = Binding { environment: scope.environment(&variables), moment, ..binding };
        let (mut questions, mut faults) = (Vec::new(), Vec::new());
        for question in &watch.questions {
            match binding.question(node, question) {
                Ok(bound) => questions.push(bound),
                Err(errors) => faults.extend(errors),
            }
        }
        if !faults.is_empty() {
            return Err(faults);
        }
        questions.iter().flat_map(Bound::unknowns).for_each(|it| self.note(it.clone()));
        let (plotted, shown) = (binding.plotted(watch), binding.part("$value", None));
        Ok(Some(BoundData { image, questions, plotted, place: place.zip(shown) }))
    }

    /// The file that has the first static that the watch names, and a function beside that.
    fn find_statics(
        &mut self,
        watch: &Watch,
        program: &mut Program,
    ) -> Result<(Rc<Image>, Option<DieId>), Diagnostic> {
        let node = &watch.node;
        let images = match &node.module {
            None => program.own_images(),
            Some(module) => {
                let file = program.module(module, module.span.file().path());
                let lack = || {
                    let error = Diagnostic::error(format!(
                        "no library `{}` with debug information was found",
                        **module
                    ));
                    error.at(&module.span).help("give its path, from this file or from the program")
                };
                vec![file.as_ref().and_then(File::described).ok_or_else(lack)?.clone()]
            }
        };
        let file = node.file.as_deref().map(String::as_str);
        let found = naming(watch).find_map(|condition| {
            images
                .iter()
                .find_map(|image| Some((image, image.binder.first_static(condition, file)?)))
        });
        let (image, first) = found.map_or((&images[0], None), |(image, die)| (image, Some(die)));
        if let Some(lack) =
            program.lacks_debug_info().filter(|_| first.is_none() && node.module.is_none())
        {
            return Err(lack);
        }
        if let Some(file) = node.file.as_ref().filter(|it| image.binary.source_files(it).is_empty())
        {
            let error = Diagnostic::error(format!("no source file ends in `{}`", **file));
            return Err(error.at(&file.span).help("give the file that defines the static"));
        }
        let name = first.and_then(|die| die.linkage_name().or(die.name()));
        let is_exported =
            |binary: &Binary| name.and_then(|it| binary.symbol(it)).is_some_and(|it| it.global);
        // The loader gives all files the first that it finds.
        let files = program.files();
        let is_earlier = |file: &&File| !file.image.as_ref().is_ok_and(|it| Rc::ptr_eq(it, image));
        let has_copy = |file: &&File| file.image.as_ref().is_ok_and(|it| is_exported(&it.binary));
        let other = files.iter().take_while(is_earlier).find(has_copy);
        if let Some(other) = other.filter(|_| is_exported(&image.binary)) {
            let message = format!("{} has its own copy of this static of a library", other.name());
            return Err(Diagnostic::error(message)
                .at(&node.span)
                .help("build its code that uses the static with -g and -fPIC"));
        }
        if let Some((die, at)) = first.and_then(|die| Some((die, die.declared_at()?))) {
            let start = Position { line: at.line, column: at.column };
            image.locate(
                &SourceSpan { path: at.file.path.clone(), start, end: start },
                &mut self.placed,
            );
            self.placed.optimised = die.unit().is_optimised();
        }
        Ok((image.clone(), image.binder.viewpoint(file, first)))
    }
}

/// The conditions whose statics tell which file a watch is about.
fn naming(watch: &Watch) -> impl Iterator<Item = &Condition> {
    let place = watch.node.writes().map(|writes| &writes.place);
    let asked = watch.questions.iter().map(|it| &it.condition).filter(move |_| place.is_none());
    place.into_iter().chain(asked)
}

/// Whether the file has a symbol for a static that `condition` names.
fn defines_static(image: &Image, condition: &Condition) -> bool {
    let is_data =
        |name: &str| image.binary.symbol(name).is_some_and(|it| it.kind == SymbolKind::Data);
    first_name(condition, is_data).is_some() || image.binder.first_static(condition, None).is_some()
}

/// A doubt for each of the project's libraries in which only a symbol shows the watch's statics.
fn undescribed_statics(watch: &Watch, program: &mut Program) -> Vec<String> {
    let files = program.files();
    let doubt = |file: &File| {
        let image = file.image.as_ref().ok().filter(|_| program.origin(file) == Origin::Project)?;
        let lack = image.binary.require_debug_info().err()?;
        naming(watch)
            .any(|it| defines_static(image, it))
            .then(|| format!("{lack}; {}", lack.help()))
    };
    files.iter().filter_map(doubt).collect()
}

fn place_at(node: &BoundNode) -> Option<WatchedPlace> {
    node.questions.first()?.as_ref().ok()?.place()
}

/// The link of `node`, with questions for the place and for the objects that have these `names`.
fn link_edge(
    (node, place): (&Node, &Condition),
    names: &[&str],
    scope: &Scope,
    program: &mut Program,
    faults: &mut Vec<Diagnostic>,
) -> (Watch, Link) {
    let mut watch = Watch::new(node);
    watch.ask("writes", place, Moment::Enter, Wants::Address);
    for name in names.iter().filter_map(|name| Condition::parse_text(name, Context::default()).ok())
    {
        watch.ask("object", &name, Moment::Enter, Wants::Identity);
    }
    let mut found = Vec::new();
    let link = Link::all(std::slice::from_ref(&watch), scope, program, &mut found).pop();
    // A name that cannot stand for an object is no fault of the file's.
    let file = node.span.place().file;
    faults
        .extend(found.into_iter().filter(|it| it.place.as_ref().is_none_or(|it| it.file == file)));
    (watch, link.unwrap_or_default())
}

fn since(
    node: &Node,
    writes: &Writes,
    scope: &Scope,
    program: &mut Program,
    faults: &mut Vec<Diagnostic>,
) -> (Edge, Watch, Link) {
    let root = Vec::from_iter(first_name(&writes.place, |_| true));
    let (watch, link) = link_edge((node, &writes.place), &root, scope, program, faults);
    (Edge::Since, watch, link)
}

/// Where the place's own names mean nothing, any pointer in scope may lead to its object.
fn until(
    node: &Node,
    writes: &Writes,
    scope: &Scope,
    program: &mut Program,
    faults: &mut Vec<Diagnostic>,
) -> (Edge, Watch, Link) {
    let mut misfits = Vec::new();
    let (watch, link) = link_edge((node, &writes.place), &[], scope, program, &mut misfits);
    if misfits.is_empty() || link.nodes.is_empty() {
        faults.extend(misfits);
        return (Edge::Until, watch, link);
    }
    let BoundNode { image, instance, .. } = &*link.nodes[0];
    let entry = instance.probes.iter().find(|probe| probe.role == Role::Enter);
    let names = entry.map(|it| image.binder.complete("", it.address)).unwrap_or_default();
    let objects: Vec<_> = names
        .iter()
        .flat_map(|name| image.binder.objects_behind(name, &instance.location))
        .collect();
    let names: Vec<_> = objects.iter().map(String::as_str).collect();
    let (watch, link) = link_edge((node, &writes.place), &names, scope, program, &mut Vec::new());
    let mut bound = link.nodes.iter().flat_map(|node| node.questions.iter().flatten());
    if !bound.any(|bound| bound.value_type().is_pointer()) {
        let error =
            Diagnostic::error(format!("`until` sees neither `{}` nor any pointer", writes.place));
        faults.push(error.at(&node.span).help("name code that has the object in its scope"));
    }
    (Edge::Until, watch, link)
}

impl Binding<'_> {
    fn bind(&self, question: &Question, wants: Option<Wants>) -> Result<Bound, Vec<Diagnostic>> {
        let question = Question { moment: self.moment, ..question.clone() };
        let bound =
            self.image.binder.bind_to_data(&question, wants, self.viewpoint, &self.environment);
        bound.map_err(|mistakes| diagnose(&question, &mistakes))
    }

    fn static_place(&self, condition: &Condition) -> Result<WatchedPlace, Vec<Diagnostic>> {
        let bound = self.bind(&asking(condition.clone()), Some(Wants::Address))?;
        let place = bound.place().map(|place| place.in_own_copy(&self.image.binary));
        place.filter(|place| place.fixed_address(LoadBias::default()).is_some()).ok_or_else(|| {
            let error =
                Diagnostic::error("this place has no fixed address").at(&condition.text.span);
            vec![error.help("say where it is worked out, as in since = { in = \"pump_start\" }")]
        })
    }

    fn question(&self, node: &Node, question: &Question) -> Result<Bound, Vec<Diagnostic>> {
        let fault = |message: &str, help: &str| {
            Err(vec![Diagnostic::error(message).at(&question.condition.text.span).help(help)])
        };
        let is_caller =
            |it: &Expr| matches!(it.kind, ExprKind::Caller(_) | ExprKind::Special(Special::Caller));
        if question.condition.expr.any(&mut |part| is_caller(part)) {
            return fault(
                "only code has a caller",
                "of a write, `$writer` names the function that made it",
            );
        }
        match self.bind(question, Some(question.wants.clone()))? {
            bound if node.interval().is_some() && bound.needs_thread() => fault(
                "a sample stops no thread, so it has no thread, register, thread-local or query",
                "use statics alone, or a contract on code",
            ),
            bound => Ok(bound),
        }
    }

    /// A part of a condition, bound by itself.
    fn part(&self, text: &str, wants: Option<Wants>) -> Option<Bound> {
        let variables: Vec<_> = self.environment.variables.iter().map(|it| it.0.clone()).collect();
        let context = Context { variables: &variables, ..Context::default() };
        self.bind(&asking(Condition::parse_text(text, context).ok()?), wants).ok()
    }

    /// The watched place if it is a number, or else the variables that the conditions read.
    fn plotted(&self, watch: &Watch) -> Vec<(String, Bound)> {
        let number =
            |text: &str| self.part(text, Some(Wants::Value)).filter(|it| !it.is_constant());
        let place = watch.node.writes().map(|writes| writes.place.to_string());
        if let Some(whole) = place.clone().zip(number("$value")) {
            return vec![whole];
        }
        let mut texts = Vec::new();
        watch.questions.iter().for_each(|it| paths(&it.condition, &it.condition.expr, &mut texts));
        let name = |text: &str| text.replace("$value", place.as_deref().unwrap_or_default());
        texts
            .into_iter()
            .filter_map(|text| Some((name(text), number(text)?)))
            .take(MAX_PLOTS)
            .collect()
    }
}

fn asking(condition: Condition) -> Question {
    Question { label: String::new(), condition, moment: Moment::Enter, wants: Wants::Value }
}

/// Adds the text of each whole variable, field or element in `expr` that is read as it is now.
fn paths<'a>(condition: &'a Condition, expr: &Expr, found: &mut Vec<&'a str>) {
    use ExprKind::{Field, Index, Name, Old, Unary};
    match &expr.kind {
        Name(_) | Field { .. } | Index { .. } | Unary { op: UnaryOp::Deref, .. } => {
            found.extend(Some(condition.quote(expr)).filter(|text| !found.contains(text)))
        }
        Old(_) => {}
        _ => expr.children().into_iter().for_each(|child| paths(condition, child, found)),
    }
}
