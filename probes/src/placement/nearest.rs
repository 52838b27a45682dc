//! Names a node that can be observed, for one that the optimiser has made impossible to observe.

use super::list::{is_worth_listing, selector_of};
use super::{PlaceError, Placement, Placer, Selector};
use crate::binary::Function;
use crate::source::{Kind, Position, SourceSpan};

/// No more nodes of the same function than this are tried.
const MOST_TRIED: usize = 8;

/// How much of a node can be observed, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Observable {
    /// Every entry and every exit.
    Exactly,
    /// Every entry, but not every exit.
    Entries,
    /// Some of its executions.
    InPart,
    /// Nothing.
    Never,
}

impl Placement {
    fn observable(&self) -> Observable {
        match self.instances.iter().any(|it| it.exits_unobservable.is_some()) {
            _ if !self.gaps.is_empty() => Observable::InPart,
            true => Observable::Entries,
            false => Observable::Exactly,
        }
    }
}

impl Placer {
    /// How much can be observed of the node that `in` and `at` name.
    pub fn observable(&self, selector: &Selector) -> Observable {
        if let Some(&known) = self.observables.borrow().get(selector) {
            return known;
        }
        let name = selector.function.as_deref().unwrap_or_default();
        let functions = self.functions(name, selector.file.as_deref(), &[]);
        let placed = functions.and_then(|functions| self.place_in(&functions, selector));
        let found = placed.map_or(Observable::Never, |it| it.observable());
        self.observables.borrow_mut().insert(selector.clone(), found);
        found
    }

    /// Places a node in `functions`, and names a neighbour if it is refused or seen in part.
    pub(super) fn place_with_help(
        &self,
        functions: &[Function],
        asked: &Selector,
    ) -> Result<Placement, PlaceError> {
        let mut placed = self.place_in(functions, asked);
        let seen = placed.as_ref().map_or(Observable::Never, Placement::observable);
        self.observables.borrow_mut().insert(asked.clone(), seen);
        let refusal = match &mut placed {
            Ok(placement) => placement.gaps.first_mut().map(|it| &mut it.error),
            Err(error) => Some(error),
        };
        refusal.into_iter().for_each(|error| self.suggest(error, seen, asked, functions));
        placed
    }

    /// Puts the nearest node of which more than `seen` can be observed, ready to paste, before the other remedies of `error`.
    fn suggest(
        &self,
        error: &mut PlaceError,
        seen: Observable,
        asked: &Selector,
        functions: &[Function],
    ) {
        let PlaceError::Unobservable { help, location: Some(location), .. } = error else { return };
        let mut best = (seen, None);
        for selector in self.neighbours(location, asked, functions) {
            let found = self.observable(&selector);
            if found < best.0 {
                best = (found, Some(selector));
            }
            if found == Observable::Exactly {
                break;
            }
        }
        let (found, Some(nearest)) = best else { return };
        let quoted =
            |key: &str, text: &Option<String>| text.as_ref().map(|it| format!("{key} = {it:?}"));
        let keys = [
            quoted("in", &nearest.function),
            quoted("file", &nearest.file),
            quoted("at", &nearest.at),
            nearest.nth.map(|nth| format!("nth = {nth}")),
        ];
        let keys = Vec::from_iter(keys.into_iter().flatten()).join(", ");
        let how = match found {
            Observable::Entries => "whose entries can all be observed",
            Observable::InPart => "that can be seen in part",
            _ => "that can be observed",
        };
        let others = help.as_ref().map(|help| format!("; otherwise {help}")).unwrap_or_default();
        *help = Some(format!("the nearest node {how} is {{ {keys} }}{others}"));
    }

    /// In optimised code: the nodes around `location`, their function, and the one that this is inlined into.
    fn neighbours(
        &self,
        location: &SourceSpan,
        asked: &Selector,
        functions: &[Function],
    ) -> Vec<Selector> {
        let sources = functions.iter().filter_map(|function| self.annotated(function).ok());
        let mut sources =
            sources.filter(|it| it.host.code.optimised && it.file.compiled.path == location.path);
        let Some((source, start)) = sources.find_map(|source| {
            let start = source
                .file
                .text
                .offset(Position { column: location.start.column.max(1), ..location.start })?;
            (asked.at.is_none() || source.syntax.span.contains(&start)).then_some((source, start))
        }) else {
            return Vec::new();
        };
        let whole = Selector { at: None, nth: None, ..asked.clone() };
        let mut nodes: Vec<_> = source.syntax.root().same_frame().collect();
        nodes.retain(|node| is_worth_listing(*node) && node.kind() != Kind::Callable);
        nodes.sort_by_key(|node| node.span().start.abs_diff(start));
        let near = nodes.into_iter().take(MOST_TRIED).filter_map(|node| selector_of(node, &whole));
        let outer = Some(&source.host.code.function).filter(|_| source.host.function.inlined);
        let outer =
            outer.map(|it| Selector { function: Some(it.path.clone()), ..Selector::default() });
        near.chain([whole.clone()]).chain(outer).filter(|it| it != asked).collect()
    }
}
