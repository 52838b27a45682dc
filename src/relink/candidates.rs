//! The nodes of a program that are nearest to one that it lacks.

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;

use reqprobe_probes::binary::{FunctionListing, LookupError, SourceLocation};
use reqprobe_probes::placement::{PlaceError, Selector};
use reqprobe_requirements::Located;
use reqprobe_requirements::model::Node;
use reqprobe_requirements::monitor::Watch;
use reqprobe_requirements::report::NodeText;

use crate::bind::{Image, Program, Scope};

/// How many functions are looked into, nearest name first.
const SEARCHED: usize = 200;
const OFFERED: usize = 3;
/// The least likeness, from 0 to 1, at which two names or texts may be the same thing.
const ALIKE: f64 = 0.45;
/// What it counts for that a link's conditions fit the candidate, in units of likeness.
const FITS: f64 = 0.45;
/// How far behind the best a candidate may lie.
const SPREAD: f64 = 0.35;

/// A node that a broken link may mean.
pub(crate) struct Candidate {
    pub node: NodeText,
    location: String,
    /// Whether the link's conditions can be evaluated there as they are written.
    fits: bool,
    score: f64,
}

impl Candidate {
    /// Whether `help` already offers it.
    pub(super) fn is_named_in(&self, help: &str) -> bool {
        let quoted = || format!("`{}`", self.node.function.as_deref().unwrap_or_default());
        help.contains(&format!("{} ", self.location)) || help.contains(&quoted())
    }
}

impl fmt::Display for Candidate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let misfit = if self.fits { "" } else { "; the conditions need changes too" };
        write!(formatter, "{} ({}{misfit})", self.node, self.location)
    }
}

/// The functions of each file that was searched. Listing them reads all of its debug information.
pub(super) type Listings = HashMap<PathBuf, Vec<FunctionListing>>;

/// The few best candidates for the node of `watch`, best first.
pub(super) fn nearest(
    watch: &Watch,
    scope: &Scope,
    program: &mut Program,
    listings: &mut Listings,
) -> Vec<Candidate> {
    let node = &watch.node;
    let Some(name) = node.function.as_deref() else { return Vec::new() };
    let images = match &node.module {
        Some(module) => Vec::from_iter(
            program.module(module, module.span.file().path()).and_then(|file| file.image.ok()),
        ),
        None => program.own_images(),
    };
    let mut candidates = Vec::new();
    for image in &images {
        let listing = listings.entry(image.binary.path().to_owned());
        let listing = listing.or_insert_with(|| image.binary.function_names());
        for (selector, likeness) in guesses(node, name, image, listing) {
            let Some(location) = location(image, &selector) else { continue };
            let moved = Watch { node: with_keys(node, selector), ..watch.clone() };
            let node = moved.node.text();
            let fits = super::faults(moved, scope, program).is_empty();
            let score = likeness + if fits && !watch.questions.is_empty() { FITS } else { 0.0 };
            candidates.push(Candidate { node, location, fits, score });
        }
    }
    candidates.sort_by(|a, b| b.score.total_cmp(&a.score));
    let least = candidates.first().map_or(ALIKE, |best| ALIKE.max(best.score - SPREAD));
    candidates.retain(|candidate| candidate.score >= least);
    candidates.truncate(OFFERED);
    candidates
}

/// Selectors that `node` may have become, each with its likeness to it.
fn guesses(
    node: &Node,
    name: &str,
    image: &Image,
    listing: &[FunctionListing],
) -> Vec<(Selector, f64)> {
    let functions = functions_like(name, node.file.as_deref().map(String::as_str), image, listing);
    let Some(at) = node.at.as_deref() else { return functions };
    let nth = node.nth.as_deref().copied();
    let mut guesses = Vec::new();
    for (function, name_likeness) in functions {
        // The same text says much, even where the name says nothing.
        let same_text = Selector { at: Some(at.clone()), nth, ..function.clone() };
        if image.placer.place(&same_text).is_ok() {
            guesses.push((same_text, (2.0 + name_likeness) / 3.0));
        } else if name_likeness >= ALIKE {
            let listed = image
                .placer
                .nodes(function.function.as_deref().unwrap_or(name), function.file.as_deref());
            guesses.extend(listed.into_iter().flatten().filter_map(|listed| {
                let text_likeness = likeness(at, listed.selector.at.as_ref()?);
                (text_likeness >= ALIKE).then_some((listed.selector, text_likeness * name_likeness))
            }));
        }
    }
    guesses
}

/// The functions whose names are nearest to `name`, each named as shortly as is unambiguous.
fn functions_like(
    name: &str,
    file: Option<&str>,
    image: &Image,
    listing: &[FunctionListing],
) -> Vec<(Selector, f64)> {
    let depth = bare(name).split("::").count();
    let mut functions: Vec<_> = listing
        .iter()
        .map(|function| (likeness(bare(name), suffix(bare(&function.path), depth)), function))
        .collect();
    functions.sort_by(|a, b| b.0.total_cmp(&a.0));
    let named = functions.into_iter().take(SEARCHED).filter_map(|(likeness, function)| {
        let file = file.filter(|file| function.file.as_ref().is_some_and(|it| it.ends_with(file)));
        let own_file = function.file.as_ref().and_then(|it| it.path.file_name()?.to_str());
        let (path, short) = (function.path.as_str(), suffix(bare(&function.path), depth));
        let is_there = |at: &SourceLocation| {
            at.line == function.line && Some(&at.file) == function.file.as_ref()
        };
        for (name, file) in [(short, file), (path, file), (short, own_file), (path, own_file)] {
            match image.binary.find_functions(name, file) {
                Ok(found) if found.iter().flat_map(|it| &it.declared_at).any(is_there) => {
                    let (function, file) = (Some(name.to_owned()), file.map(str::to_owned));
                    return Some((Selector { function, file, ..Selector::default() }, likeness));
                }
                Ok(_) | Err(LookupError::Ambiguous { .. }) => {}
                // A narrower name would miss too, and a miss searches every name for suggestions.
                Err(_) => break,
            }
        }
        None
    });
    named.collect()
}

/// A function's name without its parameters.
fn bare(name: &str) -> &str {
    name.split('(').next().unwrap_or(name)
}

/// The last `depth` parts of a path.
fn suffix(path: &str, depth: usize) -> &str {
    let start = path.rmatch_indices("::").nth(depth - 1).map_or(0, |(at, _)| at + 2);
    &path[start..]
}

/// From 0 to 1. Shared pairs of letters count, so that adding or reordering words costs little.
fn likeness(a: &str, b: &str) -> f64 {
    let [a, b] = [a, b].map(|text| text.replace(['_', ';'], "").to_lowercase());
    strsim::sorensen_dice(&a, &b)
}

/// Where `selector` leads, if the program has that node.
fn location(image: &Image, selector: &Selector) -> Option<String> {
    match image.placer.place(selector) {
        Ok(placement) => Some(placement.location.to_string()),
        Err(PlaceError::Unobservable { location, .. }) => Some(location?.to_string()),
        Err(PlaceError::Mistake { .. }) => None,
    }
}

fn with_keys(node: &Node, Selector { function, at, nth, file, .. }: Selector) -> Node {
    let here = |value| Located { value, span: node.span.clone() };
    Node {
        function: function.map(here),
        at: at.map(here),
        nth: nth.map(|value| Located { value, span: node.span.clone() }),
        file: file.map(here),
        ..node.clone()
    }
}
