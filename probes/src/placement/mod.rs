//! Turns a named source node into probes, or says why it cannot be observed exactly.
//!
//! The line table gives each instruction a position. Those positioned in a node form a region of the
//! control-flow graph, and the probes go on its edges. A region counts only if its shape agrees with the source.

mod awaits;
mod call;
mod callee;
mod closure;
mod code;
mod context;
mod coverage;
mod dropped;
mod edited;
mod effects;
mod error;
mod function;
mod future;
mod host;
mod kept;
mod line;
mod list;
mod markers;
mod memory;
mod moved;
mod nearest;
mod node;
mod probe;
mod project;
mod pure;
mod recursion;
mod references;
mod region;
mod remains;
mod removed;
mod resolvers;
mod select;
mod sources;
mod twins;
mod witnesses;

use std::cell::{OnceCell, RefCell};
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

pub use coverage::{Arm, Branch, CodeMap};
pub use error::{Key, PlaceError};
pub use list::{ListedNode, Variable};
pub use memory::Viewpoint;
pub use nearest::Observable;
pub use probe::{Future, Gap, Instance, Marked, Placement, Probe, Role};

pub(crate) use self::callee::Callees;
pub(crate) use self::code::Code;
use self::error::Refusal;
use self::host::Host;
use self::node::Subject;
use self::probe::Placed;
use self::sources::{Annotated, Sources};
use crate::address::FileAddress;
use crate::binary::{Binary, CloneKind, Compiler, DieId, Function, SourceFile, SourceLocation};
use crate::source::Node;
pub use crate::source::{Local, Position, SourceSpan};

/// The keys that name a node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Selector {
    /// `in`: a function, by a suffix of its path.
    pub function: Option<String>,
    /// `at`: the text of a statement or expression in it.
    pub at: Option<String>,
    /// Which match of `at`, from 1.
    pub nth: Option<usize>,
    /// A suffix of the function's source path.
    pub file: Option<String>,
    /// A suffix of a source path and a line, in place of the other keys.
    pub line: Option<(String, u32)>,
}

/// How to place nodes.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Place what optimisation keeps from being proven, and mark it approximate.
    pub trust_optimised: bool,
    /// Prefixes of compiled source paths, and what to read in their place.
    pub source_map: Vec<(PathBuf, PathBuf)>,
}

/// A selector, and the functions that it names.
type Asked = (Selector, Vec<DieId>);

type Cache<T> = RefCell<HashMap<DieId, Result<Rc<T>, Refusal>>>;

/// Places nodes in one binary. It decodes and parses each function once, when it is first needed.
pub struct Placer {
    binary: Rc<Binary>,
    trust_optimised: bool,
    sources: Sources,
    callees: Callees,
    codes: Cache<Code>,
    hosts: Cache<Host>,
    annotated: Cache<Annotated>,
    proofs: Cache<markers::Proof>,
    events: Cache<witnesses::Events>,
    /// By entry, whether a function does more than work out its result.
    effects: RefCell<HashMap<FileAddress, bool>>,
    /// By callee, whether each of its calls has a position.
    placed_calls: RefCell<HashMap<FileAddress, bool>>,
    constants: Cache<Rc<[String]>>,
    /// By origin, whether each call of an inlined function has left a trace.
    traced: Cache<()>,
    /// By origin, whether a function whose calls can vanish still has them all.
    called: Cache<()>,
    /// By origin, whether a function that keeps its calls has not been inlined without a trace.
    reduced: Cache<()>,
    kept: kept::Cache,
    pure: pure::Cache,
    merged: remains::Cache,
    inliners: markers::Inliners,
    recursions: Cache<bool>,
    /// Many requirements may share a node.
    placements: RefCell<HashMap<Asked, Result<Placement, PlaceError>>>,
    observables: RefCell<HashMap<Selector, Observable>>,
    memory: memory::Cache,
    outlines: RefCell<HashMap<PathBuf, Option<Rc<project::Outlined>>>>,
    projects: RefCell<HashMap<project::Key, Rc<project::Project>>>,
    references: OnceCell<references::References>,
    twins: RefCell<HashMap<DieId, Option<String>>>,
    /// By unit, or for the whole program, the functions of which gcc left no code.
    lost: RefCell<HashMap<Option<DieId>, Rc<[DieId]>>>,
    run_by_loader: OnceCell<HashSet<FileAddress>>,
    own_sources: OnceCell<Vec<Rc<SourceFile>>>,
}

fn cached<T>(
    cache: &Cache<T>,
    key: DieId,
    make: impl FnOnce() -> Result<T, Refusal>,
) -> Result<Rc<T>, Refusal> {
    cache.borrow_mut().entry(key).or_insert_with(|| make().map(Rc::new)).clone()
}

fn point(location: &SourceLocation) -> SourceSpan {
    let start = Position { line: location.line, column: location.column };
    SourceSpan { path: location.file.path.clone(), start, end: start }
}

fn declaration(function: &Function) -> SourceSpan {
    function.declared_at.as_ref().map(point).unwrap_or_default()
}

impl Placer {
    /// A placer that has read nothing yet.
    pub fn new(binary: Rc<Binary>, options: Options) -> Self {
        Self {
            sources: Sources::new(&binary, &options.source_map),
            binary,
            trust_optimised: options.trust_optimised,
            callees: Callees::default(),
            codes: Cache::default(),
            hosts: Cache::default(),
            annotated: Cache::default(),
            proofs: Cache::default(),
            events: Cache::default(),
            effects: RefCell::default(),
            placed_calls: RefCell::default(),
            constants: Cache::default(),
            traced: Cache::default(),
            called: Cache::default(),
            reduced: Cache::default(),
            kept: kept::Cache::default(),
            pure: pure::Cache::default(),
            merged: RefCell::default(),
            inliners: RefCell::default(),
            recursions: Cache::default(),
            placements: RefCell::default(),
            observables: RefCell::default(),
            memory: memory::Cache::default(),
            outlines: RefCell::default(),
            projects: RefCell::default(),
            references: OnceCell::new(),
            twins: RefCell::default(),
            lost: RefCell::default(),
            run_by_loader: OnceCell::new(),
            own_sources: OnceCell::new(),
        }
    }

    /// The probes of the node that `selector` names. It is an error if no copy can be observed.
    pub fn place(&self, selector: &Selector) -> Result<Placement, PlaceError> {
        self.place_among(selector, &[])
    }

    /// As [`Self::place`], with the program's other `files` to tell what its classes derive from.
    pub fn place_among(
        &self,
        selector: &Selector,
        files: &[Rc<Binary>],
    ) -> Result<Placement, PlaceError> {
        match selector {
            Selector { line: Some((file, line)), .. } => {
                self.place_line(self.line_span(file, *line)?)?.unless_empty()
            }
            Selector { function: Some(name), file, .. } => {
                let functions = self.functions(name, file.as_deref(), files)?;
                let key = (selector.clone(), functions.iter().map(|it| it.die).collect());
                let place = || self.place_with_help(&functions, selector);
                self.placements.borrow_mut().entry(key).or_insert_with(place).clone()
            }
            _ => Err(PlaceError::mistake(Key::In, "a node needs `in` or `line`", None)),
        }
    }

    /// `functions` are those that the selector's `in` names.
    fn place_in(
        &self,
        functions: &[Function],
        selector: &Selector,
    ) -> Result<Placement, PlaceError> {
        let mut placement = match &selector.at {
            Some(at) => self.place_nodes(functions, at, selector.nth)?,
            None => self.place_functions(functions),
        };
        let name = selector.function.as_deref().unwrap_or_default();
        self.add_lost(&mut placement, name, selector.file.as_deref(), functions);
        placement.unless_empty()
    }

    /// Whether the user vouches for what optimised code seems to do.
    pub fn trusts_optimised(&self) -> bool {
        self.trust_optimised
    }

    /// Where the file that was compiled as `path` is to be found.
    pub fn source_path(&self, path: &Path) -> PathBuf {
        self.sources.path(path)
    }

    /// Whether the file that is found at `path` is known not to have changed since it was compiled.
    pub fn is_as_compiled(&self, path: &Path) -> bool {
        self.sources.is_as_compiled(&self.binary, path)
    }

    /// A line of the file that was compiled as `path`, without its ending.
    pub fn source_line(&self, path: &Path, line: u32) -> Option<String> {
        let text = self.sources.text(path).ok()?;
        Some(text.text(text.line(line)?).trim_end_matches(['\r', '\n']).to_owned())
    }

    fn code(&self, function: &Function) -> Result<Rc<Code>, Refusal> {
        cached(&self.codes, function.die, || {
            Code::new(&self.binary, function.clone(), &self.callees).map(Code::join_polls)
        })
    }

    fn host(&self, function: &Function) -> Result<Rc<Host>, Refusal> {
        cached(&self.hosts, function.die, || {
            let outermost = if function.inlined {
                self.binary.function_at(function.entry)
            } else {
                Some(function.clone())
            };
            let code = self.code(&outermost.ok_or(Refusal::NoCode)?)?;
            Ok(Host::new(&self.binary, function.clone(), code))
        })
    }

    fn annotated(&self, function: &Function) -> Result<Rc<Annotated>, Refusal> {
        cached(&self.annotated, function.die, || {
            let annotated = self.sources.annotate(&self.binary, &self.host(function)?)?;
            self.check_text(&annotated)?;
            Ok(annotated)
        })
    }

    /// Whether the executions of `host` are those of its source function, and no others.
    fn check_copy(&self, host: &Host) -> Result<(), Refusal> {
        if host.code.optimised
            && (host.function.inlined || host.function.clone == Some(CloneKind::Part))
        {
            return Err(Refusal::Inlined(host.function.path.clone()));
        }
        self.check_twins(host)
    }

    fn check_twins(&self, host: &Host) -> Result<(), Refusal> {
        if let Some(other) = self.binary.folded_with(&host.code.function).into_iter().next() {
            return Err(Refusal::Folded(other));
        }
        let twin = host.code.optimised.then(|| self.lost_twin(&host.code.function)).flatten();
        twin.map_or(Ok(()), |twin| Err(Refusal::Merged(twin)))
    }

    /// Whether statements and inlined functions can be placed in the optimised `host`.
    fn shows_statements(&self, host: &Host) -> bool {
        self.uses_markers(host) || witnesses::apply_to(host)
    }

    fn place_statement(&self, source: &Annotated, node: Node<'_>) -> Result<Placed, Refusal> {
        match witnesses::apply_to(&source.host) {
            true => self.witness_statement(source, node),
            false => self.mark_statement(source, node),
        }
    }

    /// Adds the exact instance, else the one that markers or witnesses give or, where optimisation is in the way
    /// and the user allows it, the approximate one. A copy that has neither leaves a gap at `location`.
    fn add(
        &self,
        placement: &mut Placement,
        host: &Host,
        location: &SourceSpan,
        exact: impl FnOnce() -> Result<Instance, Refusal>,
        marked: impl FnOnce() -> Result<Placed, Refusal>,
        approximate: impl FnOnce() -> Result<Instance, Refusal>,
    ) {
        let optimised = host.code.optimised;
        let exact = || exact().and_then(|instance| self.follow_future(host, instance));
        let mut placed = self.check_copy(host).and_then(|()| exact()).map(|it| (it, None));
        let is_proven = placed.is_ok();
        if !is_proven && self.shows_statements(host) {
            placed = match (self.check_twins(host).and_then(|()| marked()), placed) {
                // Why a call is refused says more than that it is no statement.
                (
                    Err(Refusal::NoStatement),
                    first @ Err(Refusal::Unproven(_) | Refusal::Inlined(_)),
                ) => first,
                (marked, _) => marked,
            };
        }
        if matches!(placed, Err(Refusal::Optimised)) && self.is_at_measured_level(host) {
            placed = Err(Refusal::Unproven(
                "gcc's statement markers cannot be told from its other rows",
            ));
        }
        if optimised && self.trust_optimised && !is_proven {
            placement.approximate = true;
            placed = match placed {
                Ok((instance, None)) if instance.exits_unobservable.is_none() => {
                    Ok((instance, None))
                }
                _ => match approximate() {
                    Err(Refusal::NoCode) => return,
                    instance => instance.map(|it| (it, None)),
                },
            };
        }
        match placed {
            Ok((instance, gap)) => {
                placement.instances.push(instance);
                gap.into_iter()
                    .for_each(|it| placement.refuse(&host.function, it, location.clone()));
            }
            Err(refusal) => return placement.refuse(&host.function, refusal, location.clone()),
        }
        if self.is_run_by_loader(&host.code.function) {
            placement.refuse(&host.function, Refusal::RunsWhileLoading, location.clone());
        }
        placement.optimised |= optimised;
        if (optimised || self.is_pure_to_optimiser(host)) && !self.trust_optimised {
            let inlined = (optimised && self.may_be_inlined_without_trace(host))
                .then_some(Refusal::InlinedWithoutTrace);
            if let Some(refusal) = inlined.or_else(|| self.removed_call(host, location)) {
                placement.refuse(&host.function, refusal, location.clone());
            }
        }
    }

    fn place_functions(&self, functions: &[Function]) -> Placement {
        let mut placement =
            Placement::empty(functions.first().map(declaration).unwrap_or_default());
        // A part that gcc split off and then inlined back is no further copy.
        let is_rejoined = |part: &Function| {
            let host = self.binary.function_at(part.entry).filter(|_| part.inlined);
            part.clone == Some(CloneKind::Part)
                && host.is_some_and(|host| functions.iter().any(|it| it.die == host.die))
        };
        // A part that is called from marked copies alone is the rest of their executions.
        let is_continued = |part: &Function| {
            let is_marked =
                |it: &Function| self.host(it).is_ok_and(|host| self.uses_markers(&host));
            part.clone == Some(CloneKind::Part)
                && functions.iter().any(|it| it.inlined && it.clone.is_none())
                && functions.iter().all(is_marked)
        };
        for function in functions.iter().filter(|it| !is_rejoined(it) && !is_continued(it)) {
            if let Err(refusal) = self.add_function(&mut placement, function) {
                placement.refuse(function, refusal, declaration(function));
            }
        }
        placement
    }

    fn add_function(&self, placement: &mut Placement, function: &Function) -> Result<(), Refusal> {
        let host = self.host(function)?;
        if function::is_coroutine(&host) {
            return Err(Refusal::Coroutine);
        }
        let mut location = declaration(function);
        let lines = (0..host.code.len())
            .filter_map(|index| host.location(index))
            .filter(|at| at.file.path == location.path);
        location.end = Position {
            line: lines.map(|at| at.line).fold(location.start.line, u32::max),
            column: u32::MAX,
        };
        if let Some(polls) = self.poll_functions(function)? {
            let location = self.written_at(function);
            if placement.instances.is_empty() {
                placement.location = location.clone();
            }
            for poll in polls {
                let host = self.host(&poll)?;
                self.add_async_body(placement, &host, &location);
            }
            return Ok(());
        }
        let needs_source = host.code.optimised || host.code.compiler == Compiler::Rustc;
        let source = needs_source.then(|| self.annotated(function).ok()).flatten();
        let place = || match function.clone {
            Some(CloneKind::Part) => Err(Refusal::NoCode),
            _ if function.inlined => function::inlined(&host, location.clone()),
            _ => function::out_of_line(&host, source.as_deref(), location.clone()),
        };
        let known = placement.instances.len();
        let marked = || match function.inlined {
            true if witnesses::apply_to(&host) => self.witness_copy(&host, location.clone()),
            true => self.mark_copy(&host, location.clone()),
            false => self.check_copy(&host).and_then(|()| place()).map(|it| (it, None)),
        };
        self.add(placement, &host, &declaration(function), place, marked, place);
        // The outermost call is still seen, and is what it seems.
        let doubt = match source.as_deref() {
            _ if !host.code.optimised || placement.instances.len() == known => None,
            _ if placement.instances[known].marked.is_some() => None,
            Some(source) => self.may_recur_in_loop(source).then_some(Refusal::RecursionAsLoop),
            None => host.code.has_loop().then_some(Refusal::LoopWithoutSource),
        };
        placement.approximate |= doubt.is_some() && self.trust_optimised;
        doubt.filter(|_| !self.trust_optimised).map_or(Ok(()), Err)
    }

    fn place_nodes(
        &self,
        functions: &[Function],
        at: &str,
        nth: Option<usize>,
    ) -> Result<Placement, PlaceError> {
        let mut placement = Placement::empty(SourceSpan::default());
        let groups = self.by_source(functions, &mut placement)?;
        let chosen = match (select::choose(&groups, at, nth), placement.gaps.first()) {
            // The text may stand in a function whose source cannot be read.
            (Err(PlaceError::Mistake { not_here: true, .. }), Some(gap)) => {
                return Err(gap.error.clone());
            }
            (chosen, _) => chosen?,
        };
        placement.location =
            chosen.first().map(|(copies, node)| copies[0].span(*node)).unwrap_or_default();
        for (copies, node) in chosen {
            if let Err(refusal) = self.add_node(&mut placement, copies, node) {
                placement.refuse(&copies[0].host.function, refusal, copies[0].span(node));
            }
        }
        Ok(placement)
    }

    fn add_node(
        &self,
        placement: &mut Placement,
        copies: &[Rc<Annotated>],
        node: Node<'_>,
    ) -> Result<(), Refusal> {
        if let Some(body) = node.children().last().filter(|_| future::is_async_block(node)) {
            for source in self.hosts_of(body, copies)? {
                self.add_async_body(placement, &source.host, &source.span(node));
            }
            return Ok(());
        }
        for source in
            self.hosts_of(node, copies)?.iter().filter(|source| !node::is_discarded(source, node))
        {
            let subject = Subject::new(source, node);
            let exact = || {
                if source.host.code.optimised {
                    subject.in_optimised_code(self)
                } else {
                    subject.in_unoptimised_code()
                }
            };
            let (marked, location) = (|| self.place_statement(source, node), source.span(node));
            self.add(placement, &source.host, &location, exact, marked, || subject.approximately());
            if source.file.is_unproven {
                let path = source.file.path.display();
                placement.note(format!("{path} is newer than the program; its layout fits, but no checksum shows that it is the same"));
            }
        }
        Ok(())
    }
}
