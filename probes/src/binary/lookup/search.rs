//! From the name in a requirement to every copy of the function that it means.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use super::candidate::Candidate;
use super::function::{Function, distinct};
use super::parameters::Strictness;
use super::pattern::{is_wildcard, name_matches, steps};
use super::query::Query;
use super::variants::mark_delegating;
use crate::binary::{Binary, Die, DieId, LookupError, SourceFile, Symbol, SymbolKind, symbol_path};

const MAX_SUGGESTIONS: usize = 3;
const MIN_SIMILARITY: f64 = 0.6;
/// Suggestions take a look at every function, so only this many missing names get them.
const MOST_MISSING: usize = 24;
const MAX_LISTED: usize = 20;

/// One of the program's own functions.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FunctionListing {
    /// A name for `in`: its path, with the parameters if it is overloaded.
    pub path: String,
    /// The file that defines it.
    pub file: Option<Rc<SourceFile>>,
    /// The line of its name there.
    pub line: u32,
}

/// Whether a source file came with the system or as a dependency, or Qt's tools wrote it.
pub fn is_installed(path: &std::path::Path) -> bool {
    let text = path.to_string_lossy();
    !super::is_own_source(path) || ["_autogen/", "/moc_"].iter().any(|it| text.contains(it))
}

impl Binary {
    /// Every copy of the function that `name` means, as the key `in` of a requirement gives it.
    ///
    /// `file` is a suffix of the path of its source. The result is never empty.
    pub fn find_functions(
        &self,
        name: &str,
        file: Option<&str>,
    ) -> Result<Vec<Function>, LookupError> {
        self.find_functions_among(name, file, &[])
    }

    /// As [`Self::find_functions`], with the program's other `files` to tell what its classes derive from.
    pub fn find_functions_among(
        &self,
        name: &str,
        file: Option<&str>,
        files: &[Rc<Binary>],
    ) -> Result<Vec<Function>, LookupError> {
        let query = Query::parse(name);
        let mut fitting = self.candidates(&query, file, files);
        let is_indirect = |symbol: Symbol<'_>| {
            symbol.kind == SymbolKind::Indirect
                && query.path.matches(&steps(symbol_path(symbol.name)))
        };
        if fitting.iter().all(|candidate| candidate.definition.is_none())
            && !query.path.has_wildcard()
            && self.symbols().any(is_indirect)
        {
            return Err(LookupError::Indirect { name: name.to_owned() });
        }
        let Some(first) = fitting.first() else { return Err(self.explain_missing(name, &query)) };
        if fitting.iter().all(|candidate| candidate.definition.is_none()) {
            return Err(match self.has_symbol_for(&query) {
                true => LookupError::NoDebugInfo { name: name.to_owned() },
                false => {
                    LookupError::NoCode { name: name.to_owned(), declared_at: first.location() }
                }
            });
        }
        fitting.retain(|candidate| candidate.definition.is_some());
        if !query.path.has_wildcard() && !is_one_family(&fitting) {
            return Err(LookupError::Ambiguous {
                name: name.to_owned(),
                candidates: describe(&fitting),
            });
        }
        let copies =
            fitting.iter().flat_map(|candidate| &candidate.copies).filter(|copy| !copy.is_thunk());
        let mut functions = distinct(self, copies.map(|copy| copy.id()).collect());
        if functions.is_empty() {
            let declared_at = fitting.first().and_then(Candidate::location);
            return Err(LookupError::NoCode { name: name.to_owned(), declared_at });
        }
        mark_delegating(self, &mut functions);
        Ok(functions)
    }

    /// The program's own functions that have code, by path.
    pub fn function_names(&self) -> Vec<FunctionListing> {
        let declarations = self.declarations(self.index().functions.all().map(|(_, id)| id));
        let own = declarations
            .into_iter()
            .filter(|die| !die.is_standard() && !die.is_unnamed_in_source())
            .map(Candidate::new);
        let mut namesakes: BTreeMap<String, Vec<Candidate<'_>>> = BTreeMap::new();
        for candidate in
            own.filter(|candidate| candidate.copies.iter().any(|copy| !copy.ranges().is_empty()))
        {
            namesakes.entry(candidate.name()).or_default().push(candidate);
        }
        let mut listing = Vec::new();
        for (name, candidates) in namesakes {
            let overloaded = candidates.len() > 1 && !is_one_family(&candidates);
            listing.extend(candidates.iter().map(|candidate| {
                let (file, line) =
                    candidate.location().map_or((None, 0), |place| (Some(place.file), place.line));
                FunctionListing {
                    path: if overloaded { candidate.name_with_parameters() } else { name.clone() },
                    file,
                    line,
                }
            }));
        }
        listing.sort();
        listing.dedup_by(|a, b| {
            (&a.path, a.line, a.file.as_ref().map(|it| &it.path))
                == (&b.path, b.line, b.file.as_ref().map(|it| &it.path))
        });
        listing
    }

    /// The functions that fit, with or without code: the program's own, or else the standard library's.
    pub(super) fn candidates<'b>(
        &'b self,
        query: &Query,
        file: Option<&str>,
        files: &'b [Rc<Binary>],
    ) -> Vec<Candidate<'b>> {
        let own = self.candidates_from(false, query, file, files);
        if own.is_empty() { self.candidates_from(true, query, file, files) } else { own }
    }

    /// Those of the standard library if `is_standard`, and else the program's own.
    pub(super) fn candidates_from<'b>(
        &'b self,
        is_standard: bool,
        query: &Query,
        file: Option<&str>,
        files: &'b [Rc<Binary>],
    ) -> Vec<Candidate<'b>> {
        let dies = self.declarations_for(query).into_iter();
        let dies = dies.filter(|die| die.is_standard() == is_standard);
        choose(dies.map(|die| Candidate::among(die, files)), query, file)
    }

    /// The first declarations of those entries, each once.
    fn declarations(&self, ids: impl Iterator<Item = DieId>) -> Vec<Die<'_>> {
        let origins: BTreeSet<_> = ids.filter_map(|id| Some(self.die(id)?.origin().id())).collect();
        origins.into_iter().filter_map(|id| self.die(id)).collect()
    }

    /// The functions whose own name fits, whatever their path.
    pub(super) fn declarations_for(&self, query: &Query) -> Vec<Die<'_>> {
        let (names, last) = (&self.index().functions, query.path.last());
        if !is_wildcard(last) {
            return self.declarations(names.named(last));
        }
        let mut found = self.declarations(
            names.all().filter(|(name, _)| name_matches(last, name)).map(|(_, id)| id),
        );
        found.retain(|die| !die.is_unnamed_in_source());
        found
    }

    /// Whether a function without debug information, here or in a library, fits.
    fn has_symbol_for(&self, query: &Query) -> bool {
        let fragment =
            query.path.last().split(['*', '~']).max_by_key(|piece| piece.len()).unwrap_or_default();
        let code = self
            .symbols()
            .filter(|symbol| matches!(symbol.kind, SymbolKind::Function | SymbolKind::Indirect));
        let undescribed = code.filter(|symbol| {
            symbol.name.contains(fragment) && self.scopes_at(symbol.address).is_empty()
        });
        let imported = self.imports().filter(|name| name.contains(fragment));
        undescribed
            .map(|symbol| symbol.name)
            .chain(imported)
            .any(|name| query.path.matches(&steps(symbol_path(name))))
    }

    fn explain_missing(&self, name: &str, query: &Query) -> LookupError {
        if self.has_symbol_for(query) {
            return LookupError::NoDebugInfo { name: name.to_owned() };
        }
        let mut known = self.index().suggestions.borrow_mut();
        if known.len() < MOST_MISSING && !known.contains_key(name) {
            known.insert(name.to_owned(), self.suggestions(query));
        }
        let suggestions = known.get(name).cloned().unwrap_or_default();
        LookupError::NotFound { name: name.to_owned(), suggestions }
    }

    fn suggestions(&self, query: &Query) -> Vec<String> {
        let wanted = query.path.last().to_lowercase();
        let names = self.index().functions.distinct();
        let length = |name: &str| name.chars().count() as f64;
        let is_near = |name: &&str| {
            (MIN_SIMILARITY..=1.0 / MIN_SIMILARITY).contains(&(length(name) / length(&wanted)))
        };
        let scored = names.into_iter().filter(is_near).map(|name| {
            (strsim::normalized_damerau_levenshtein(&wanted, &name.to_lowercase()), name)
        });
        let mut similar: Vec<_> = scored.filter(|&(score, _)| score >= MIN_SIMILARITY).collect();
        similar.sort_by(|a, b| b.0.total_cmp(&a.0));

        let mut suggestions = Vec::new();
        for (_, similar) in similar {
            let own = self
                .declarations(self.index().functions.named(similar))
                .into_iter()
                .filter(|die| !die.is_standard());
            let defined =
                own.map(Candidate::new).filter(|candidate| candidate.definition.is_some());
            let spell = |it: Candidate<'_>| {
                if query.parameters.is_some() { it.name_with_parameters() } else { it.name() }
            };
            suggestions.extend(defined.map(spell).collect::<BTreeSet<_>>());
            if suggestions.len() >= MAX_SUGGESTIONS
                || similar == query.path.last() && !suggestions.is_empty()
            {
                break;
            }
        }
        suggestions.truncate(MAX_SUGGESTIONS);
        suggestions
    }
}

/// Those of `candidates` that fit the query's path, `file`, and its parameters most closely.
fn choose<'b>(
    candidates: impl Iterator<Item = Candidate<'b>>,
    query: &Query,
    file: Option<&str>,
) -> Vec<Candidate<'b>> {
    let mut named: Vec<_> = candidates
        .filter(|it| query.names(it) && file.is_none_or(|file| it.is_in_file(file)))
        .collect();
    let Some(parameters) = &query.parameters else { return named };
    let closest = [Strictness::Exact, Strictness::Unqualified, Strictness::Loose].into_iter().find(
        |&strictness| named.iter().any(|candidate| candidate.signature().fits(query, strictness)),
    );
    match closest {
        Some(strictness) => named.retain(|candidate| candidate.signature().fits(query, strictness)),
        // `run()` is also how people write a function whose parameters do not matter to them.
        None if parameters.is_empty() && !query.constant => {}
        None => named.clear(),
    }
    named
}

fn is_one_family(candidates: &[Candidate<'_>]) -> bool {
    let keys: Vec<_> = candidates.iter().map(Candidate::family_keys).collect();
    let mut holders: HashMap<&str, Vec<usize>> = HashMap::new();
    for (index, own) in keys.iter().enumerate() {
        own.iter().for_each(|key| holders.entry(key).or_default().push(index));
    }
    let mut reached = BTreeSet::from([0]);
    let mut pending = vec![0];
    while let Some(own) = pending.pop().and_then(|index| keys.get(index)) {
        let related = own.iter().filter_map(|key| holders.remove(key.as_str())).flatten();
        pending.extend(related.filter(|&index| reached.insert(index)));
    }
    reached.len() >= candidates.len()
}

fn describe(candidates: &[Candidate<'_>]) -> Vec<String> {
    let line = |candidate: &Candidate<'_>| match candidate.location() {
        Some(place) => format!(
            "{} at {}:{}",
            candidate.name_with_parameters(),
            place.file.path.display(),
            place.line
        ),
        None => candidate.name_with_parameters(),
    };
    let mut lines: Vec<_> =
        candidates.iter().map(line).collect::<BTreeSet<_>>().into_iter().collect();
    if lines.len() > MAX_LISTED {
        let more = lines.len() - MAX_LISTED;
        lines.truncate(MAX_LISTED);
        lines.push(format!("and {more} more"));
    }
    lines
}
