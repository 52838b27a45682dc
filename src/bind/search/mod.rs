//! Which of a program's files hold a node, and what of it cannot be read.
//!
//! A library may hold further implementations of a method, further matches of a wildcard, and its
//! own copies of what a header defines. A contract that missed them would pass unjustly, so every
//! file gives either the copies that it has, or a doubt.

mod absent;
mod inlined;

use std::path::Path;
use std::rc::Rc;

use reqprobe_probes::binary::{Binary, LookupError, Sought, Unseen};
use reqprobe_probes::placement::{Key, PlaceError, Placement, Selector, SourceSpan};
use reqprobe_requirements::Diagnostic;
use reqprobe_requirements::model::Node;

pub(super) use self::inlined::UndescribedUnits;
use super::{File, Image, Program};

pub(super) type Placed = Result<Placement, PlaceError>;

/// What one file adds to a node.
pub(super) struct Finding {
    pub file: File,
    /// Its copies, if it was searched for them.
    pub placed: Option<Placed>,
    /// Why it may have others, each with the way out.
    pub doubts: Vec<String>,
}

/// The search for one node, which goes on in each library that is loaded.
#[derive(Clone, Default)]
pub(super) struct Search {
    sought: Sought,
    /// Where the copies that were found stand in the source.
    known: Vec<SourceSpan>,
    /// The files in which the node was placed, or was missed most nearly.
    homes: Vec<File>,
    visited: Vec<File>,
    is_absent: bool,
}

/// How much of a node one file has.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Presence {
    Nothing,
    /// It knows the function or the source file, but has no code for it.
    Declaration,
    /// It has such functions, but `at` matches in none of them.
    Function,
    Node,
}

/// A node, and all the files that have been opened.
struct Question<'a> {
    node: &'a Node,
    binaries: Vec<Rc<Binary>>,
}

impl Search {
    /// Places a node in each file that holds it. If none does, the result is the nearest miss.
    pub fn start(
        node: &Node,
        program: &mut Program,
        faults: &mut Vec<Diagnostic>,
    ) -> (Self, Vec<Finding>) {
        let mut search = Self { sought: sought(node), ..Self::default() };
        let files = match &node.module {
            Some(module) => Vec::from_iter(program.module(module, module.span.file().path())),
            None => program.files(),
        };
        let question = Question { node, binaries: program.images.binaries() };
        let may_lack = program.origins.is_some();
        if may_lack && !question.may_be_in(&files, program) {
            return search.without_node(&question, &files, program);
        }
        let (mut answers, is_found) = question.first_answers(&files);
        if !is_found {
            let nearest = answers.into_iter().rev().max_by_key(|(presence, ..)| *presence);
            if matches!(nearest, Some((Presence::Declaration, ..))) {
                search.is_absent = !question.may_be_in(&files, program);
            } else if may_lack {
                return search.without_node(&question, &files, program);
            }
            let lack = match nearest {
                Some((Presence::Nothing, ..)) if node.module.is_none() => {
                    question.lack_in_library(&search.sought, &files).or(program.lacks_debug_info())
                }
                _ => None,
            };
            if let Some(fault) = lack {
                faults.push(fault);
                return (search, Vec::new());
            }
            answers = Vec::from_iter(nearest);
        }
        let mut homes: Vec<_> =
            answers.into_iter().map(|(_, file, placed)| (file, placed)).collect();
        homes.iter().for_each(|(file, placed)| search.learn(&question, file, placed));
        let mut visit = |file: &File| {
            let home = homes.iter().position(|(home, _)| home.is_same(file));
            search.visit(&question, file, home.map(|index| homes.remove(index).1))
        };
        let findings: Vec<_> = files.iter().filter_map(&mut visit).collect();
        search.is_absent &= findings.iter().all(|finding| finding.doubts.is_empty());
        (search, findings)
    }

    /// Searches a library that has just been loaded, unless it was searched before.
    pub fn load(&mut self, node: &Node, library: &File, program: &Program) -> Option<Finding> {
        let is_home = node.module.as_ref().is_some_and(|module| library.is_named(module))
            || self.homes.iter().any(|home| home.soname() == library.soname());
        if node.module.is_some() && !is_home || self.visited.iter().any(|it| it.is_same(library)) {
            return None;
        }
        let question = Question { node, binaries: program.images.binaries() };
        let is_homeless = program.origins.is_some() && self.homes.is_empty();
        let placed = match is_homeless {
            true => question.may_be_in(std::slice::from_ref(library), program),
            false => is_home,
        };
        let placed = placed.then(|| question.place(library)).filter(|placed| {
            let presence = question.presence(library, placed);
            !is_homeless || matches!(presence, Presence::Node | Presence::Declaration)
        });
        placed.iter().for_each(|placed| self.learn(&question, library, placed));
        let finding = match placed {
            None if is_homeless => self.pass_by(&question, library, program),
            placed => self.visit(&question, library, placed),
        };
        self.is_absent &=
            finding.as_ref().is_none_or(|it| it.placed.is_none() && it.doubts.is_empty());
        finding
    }

    /// Whether no file has been searched for the node.
    pub fn is_unsearched(&self) -> bool {
        self.homes.is_empty()
    }

    fn learn(&mut self, question: &Question, file: &File, placed: &Placed) {
        self.homes.push(file.clone());
        self.known.extend(sources(placed).into_iter().cloned());
        let Some(Image { binary, .. }) = file.described().map(Rc::as_ref) else { return };
        self.sought.learn(binary, &question.binaries);
        if let (Some(_), Ok(placement)) = (&question.node.line, placed) {
            let functions = placement.instances.iter().filter_map(|it| binary.die(it.function));
            functions.for_each(|function| self.sought.learn_function(function));
        }
    }

    /// `placed` is what the file has, if that is known already.
    fn visit(
        &mut self,
        question: &Question,
        file: &File,
        placed: Option<Placed>,
    ) -> Option<Finding> {
        self.visited.push(file.clone());
        let (mut placed, mut doubts) = (placed, Vec::new());
        let image = match &file.image {
            Ok(image) => image,
            Err(why) => {
                // An upgrade replaces the system's libraries under every process that runs.
                let matters = match file.is_of_system() {
                    true => self.sought.has_overrides(),
                    false => self.sought.may_be_anywhere(),
                };
                let doubt = format!("{why}; restart the program, or attach as root");
                doubts.extend((matters && placed.is_none()).then_some(doubt));
                return Some(Finding { file: file.clone(), placed, doubts });
            }
        };
        let binary = &image.binary;
        let unseen = binary.unseen(&self.sought, &question.binaries, file.is_plugin);
        // Reading the debug information of the system's libraries takes long, and is rarely of use.
        if placed.is_none() && (!file.is_of_system() || unseen.is_some()) {
            match binary.require_debug_info() {
                Ok(()) => placed = question.further_copies(file, &self.known),
                Err(lack)
                    if lack.is_partial() && (unseen.is_some() || self.sought.may_be_anywhere()) =>
                {
                    doubts.push(format!("{lack}; {}", lack.help()));
                }
                Err(_) => {}
            }
            placed.iter().for_each(|placed| self.learn(question, file, placed));
        }
        doubts.extend(unseen.into_iter().flatten().map(|it| describe(file, &it)));
        if doubts.is_empty()
            && !file.is_of_system()
            && let Some(user) = image.undescribed_user(question.node, &self.known)
        {
            let why = format!("{user} has no debug information, and may have a copy inlined");
            doubts.push(format!("in {}, {why}; build that file with -g", file.name()));
        }
        (placed.is_some() || !doubts.is_empty()).then(|| Finding {
            file: file.clone(),
            placed,
            doubts,
        })
    }
}

impl Question<'_> {
    /// The files that have the node, and `true`; or all the misses. The first of `files` is asked
    /// first, then the program's own libraries, and the system's only for a name that none knows.
    fn first_answers<'f>(&self, files: &'f [File]) -> (Vec<(Presence, &'f File, Placed)>, bool) {
        let ask = |file: &'f File| {
            let placed = self.place(file);
            (self.presence(file, &placed), file, placed)
        };
        let libraries = |of_system: bool| {
            let libraries = files.iter().skip(1).filter(move |it| it.is_of_system() == of_system);
            libraries.filter(|file| file.described().is_some()).map(ask)
        };
        let mut answers = Vec::from_iter(files.first().map(ask));
        if answers.iter().all(|(presence, ..)| *presence != Presence::Node) {
            answers.extend(libraries(false));
        }
        if answers.iter().all(|(presence, ..)| *presence == Presence::Nothing) {
            answers.extend(libraries(true));
        }
        let is_found = answers.iter().any(|(presence, ..)| *presence == Presence::Node);
        answers.retain(|(presence, ..)| !is_found || *presence == Presence::Node);
        (answers, is_found)
    }

    /// Why a name cannot be found, if one of the program's libraries has it or cannot be read.
    fn lack_in_library(&self, sought: &Sought, files: &[File]) -> Option<Diagnostic> {
        let own = files.iter().skip(1).filter(|file| !file.is_of_system());
        own.into_iter().find_map(|file| {
            let error = match &file.image {
                Err(why) => Diagnostic::error(why).help("restart the program, or attach as root"),
                Ok(image) => {
                    let lack = image.binary.require_debug_info().err()?;
                    image.binary.unseen(sought, &self.binaries, file.is_plugin)?;
                    Diagnostic::error(lack.to_string()).help(lack.help())
                }
            };
            Some(error.at(&self.node.span))
        })
    }

    /// What a file with debug information adds to a node that has been found at the `known` places.
    fn further_copies(&self, file: &File, known: &[SourceSpan]) -> Option<Placed> {
        // Placing a name that a file lacks would search all its sources.
        if matches!(self.lookup(file), Some(Err(LookupError::NotFound { .. }))) {
            return None;
        }
        let placed = self.place(file);
        // A bare name or a line may well mean something else in a library.
        let is_wide = self.node.function.as_ref().is_some_and(|name| name.contains(['*', ':']));
        let is_known = |span: &SourceSpan| {
            known
                .iter()
                .any(|it| it.start.line == span.start.line && same_file(&it.path, &span.path))
        };
        let counts = match self.presence(file, &placed) {
            Presence::Node => is_wide || sources(&placed).into_iter().any(is_known),
            Presence::Declaration => file.described().is_some_and(|it| may_have_inlined(it, known)),
            Presence::Nothing | Presence::Function => false,
        };
        counts.then_some(placed)
    }

    fn place(&self, file: &File) -> Placed {
        let absent =
            |message, help| PlaceError::Mistake { key: Key::In, message, help, not_here: true };
        let image = file.image.as_ref().map_err(|why| absent(why.clone(), None))?;
        let lack = image.binary.require_debug_info();
        lack.map_err(|lack| absent(lack.to_string(), Some(lack.help())))?;
        image.placer.place_among(&selector(self.node), &self.binaries)
    }

    fn lookup(&self, file: &File) -> Option<Result<(), LookupError>> {
        let (name, source) = (self.node.function.as_ref()?, self.node.file.as_deref());
        let binary = &file.described()?.binary;
        Some(
            binary.find_functions_among(name, source.map(String::as_str), &self.binaries).map(drop),
        )
    }

    fn presence(&self, file: &File, placed: &Placed) -> Presence {
        let lacks_code = || match (self.node.line.as_deref(), file.described()) {
            (Some(at), Some(image)) => {
                image.binary.functions_in_lines(&at.file, at.line..=at.line).is_empty()
            }
            _ => matches!(self.lookup(file), Some(Err(_))),
        };
        match placed {
            Err(PlaceError::Mistake { key: Key::At, not_here: true, .. }) => Presence::Function,
            Err(PlaceError::Mistake { not_here: true, .. }) => Presence::Nothing,
            Err(PlaceError::Unobservable { .. }) if lacks_code() => Presence::Declaration,
            _ => Presence::Node,
        }
    }
}

fn selector(node: &Node) -> Selector {
    Selector {
        function: node.function.as_deref().cloned(),
        at: node.at.as_deref().cloned(),
        nth: node.nth.as_deref().copied(),
        file: node.file.as_deref().cloned(),
        line: node.line.as_deref().map(|line| (line.file.clone(), line.line)),
    }
}

fn sought(node: &Node) -> Sought {
    let file = node.file.as_deref().map(String::as_str);
    node.function.as_ref().map(|name| Sought::named(name, file)).unwrap_or_default()
}

fn describe(file: &File, unseen: &Unseen) -> String {
    let help = match file.name().as_str() {
        "rust_out" => "for doctests, set RUSTDOCFLAGS=-Cdebuginfo=2",
        _ => unseen.help(),
    };
    format!("in {}, {unseen}; {help}", file.name())
}

fn sources(placed: &Placed) -> Vec<&SourceSpan> {
    match placed {
        Ok(placement) => {
            let refused = placement.gaps.iter().filter_map(|gap| gap.error.location());
            placement.instances.iter().map(|instance| &instance.location).chain(refused).collect()
        }
        Err(error) => Vec::from_iter(error.location()),
    }
}

/// Whether an optimiser saw the node's source, and so may have left no trace of its executions.
fn may_have_inlined(image: &Image, known: &[SourceSpan]) -> bool {
    let was_compiled = |span: &SourceSpan| {
        let name = span.path.file_name().unwrap_or_default().to_string_lossy();
        image.binary.source_files(&name).iter().any(|file| same_file(&file.path, &span.path))
    };
    known.iter().any(was_compiled) && image.binary.has_optimised_code()
}

fn same_file(one: &Path, other: &Path) -> bool {
    one == other
        || one.canonicalize().is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other))
}
