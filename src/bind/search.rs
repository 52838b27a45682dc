//! Which of a program's files hold a node.
//!
//! A library may hold further implementations of a method, further matches of a wildcard, and its
//! own copies of what a header defines. A contract that missed them would pass unjustly.

use std::path::Path;
use std::rc::Rc;

use reqprobe_probes::binary::LookupError;
use reqprobe_probes::placement::{Key, PlaceError, Placement, Selector, SourceSpan};
use reqprobe_requirements::Diagnostic;
use reqprobe_requirements::model::Node;

use super::{Image, Program};

pub(super) type Placed = Result<Placement, PlaceError>;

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

/// Places a node in each file that holds it. If none does, the result is the nearest miss.
pub(super) fn at_start(
    node: &Node,
    program: &mut Program,
    faults: &mut Vec<Diagnostic>,
) -> Vec<(Rc<Image>, Placed)> {
    let ask = |image: Rc<Image>| {
        let placed = place(node, &image);
        (presence(node, &image, &placed), image, placed)
    };
    if let Some(module) = &node.module {
        let image = program.module(module, module.span.file().path());
        return image.into_iter().map(ask).map(|(_, image, placed)| (image, placed)).collect();
    }
    let mut answers = vec![ask(program.main.clone())];
    let is_in_program = answers[0].0 == Presence::Node;
    if !is_in_program {
        answers.extend(program.libraries(false).into_iter().map(ask));
    }
    if answers.iter().all(|(presence, ..)| *presence == Presence::Nothing) {
        answers.extend(program.libraries(true).into_iter().map(ask));
    }
    let (found, missed): (Vec<_>, Vec<_>) =
        answers.into_iter().partition(|(presence, ..)| *presence == Presence::Node);
    if found.is_empty() {
        let nearest = missed.into_iter().rev().max_by_key(|(presence, ..)| *presence);
        return match (nearest, program.lacks_debug_info()) {
            (Some((Presence::Nothing, ..)), Some(fault)) => {
                faults.push(fault);
                Vec::new()
            }
            (nearest, _) => nearest.into_iter().map(|(_, image, placed)| (image, placed)).collect(),
        };
    }

    let mut found: Vec<_> = found.into_iter().map(|(_, image, placed)| (image, placed)).collect();
    let known: Vec<_> = found.iter().flat_map(|(_, placed)| sources(placed)).cloned().collect();
    let inliners = missed.into_iter().filter(|(presence, image, _)| {
        *presence == Presence::Declaration && may_have_inlined(image, &known)
    });
    found.extend(inliners.map(|(_, image, placed)| (image, placed)));
    if is_in_program {
        let libraries = program.libraries(false).into_iter();
        found.extend(libraries.filter_map(|image| {
            further_copies(node, &image, &known).map(|placed| (image, placed))
        }));
    }
    found
}

/// What a library adds to a node that has been found at the `known` places.
pub(super) fn further_copies(node: &Node, image: &Image, known: &[SourceSpan]) -> Option<Placed> {
    // Placing a name that a file lacks would search all its sources.
    if image.binary.require_debug_info().is_err()
        || matches!(lookup(node, image), Some(Err(LookupError::NotFound { .. })))
    {
        return None;
    }
    let placed = place(node, image);
    // A bare name or a line may well mean something else in a library.
    let is_wide = node.function.as_ref().is_some_and(|name| name.contains(['*', ':']));
    let is_known = |span: &SourceSpan| {
        known.iter().any(|it| it.start.line == span.start.line && same_file(&it.path, &span.path))
    };
    let counts = match presence(node, image, &placed) {
        Presence::Node => is_wide || sources(&placed).into_iter().any(is_known),
        Presence::Declaration => may_have_inlined(image, known),
        Presence::Nothing | Presence::Function => false,
    };
    counts.then_some(placed)
}

pub(super) fn place(node: &Node, image: &Image) -> Placed {
    if let Err(lack) = image.binary.require_debug_info() {
        return Err(PlaceError::Mistake {
            key: Key::In,
            message: lack.to_string(),
            help: Some(lack.help()),
            not_here: true,
        });
    }
    image.placer.place(&Selector {
        function: node.function.as_deref().cloned(),
        at: node.at.as_deref().cloned(),
        nth: node.nth.as_deref().copied(),
        file: node.file.as_deref().cloned(),
        line: node.line.as_deref().map(|line| (line.file.clone(), line.line)),
    })
}

fn lookup(node: &Node, image: &Image) -> Option<Result<(), LookupError>> {
    let file = node.file.as_deref().map(String::as_str);
    Some(image.binary.find_functions(node.function.as_ref()?, file).map(drop))
}

fn presence(node: &Node, image: &Image, placed: &Placed) -> Presence {
    let lacks_code = || match node.line.as_deref() {
        Some(at) => image.binary.functions_in_lines(&at.file, at.line..=at.line).is_empty(),
        None => matches!(lookup(node, image), Some(Err(_))),
    };
    match placed {
        Err(PlaceError::Mistake { key: Key::At, not_here: true, .. }) => Presence::Function,
        Err(PlaceError::Mistake { not_here: true, .. }) => Presence::Nothing,
        Err(PlaceError::Unobservable { .. }) if lacks_code() => Presence::Declaration,
        _ => Presence::Node,
    }
}

fn sources(placed: &Placed) -> Vec<&SourceSpan> {
    match placed {
        Ok(placement) => placement.instances.iter().map(|instance| &instance.location).collect(),
        Err(PlaceError::Unobservable { location, .. }) => location.iter().collect(),
        Err(PlaceError::Mistake { .. }) => Vec::new(),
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
