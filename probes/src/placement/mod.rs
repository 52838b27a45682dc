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
mod copies;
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
use self::sources::{Annotated, Sources};
use crate::address::FileAddress;
use crate::binary::{Binary, DieId, Function, SourceFile, SourceLocation};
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
    remains: remains::Cache,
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
            remains: remains::Cache::default(),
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
}
