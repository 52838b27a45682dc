//! Names a node that can be observed, for one that the optimiser has made impossible to observe.

use super::list::{is_worth_listing, selector_of};
use super::{PlaceError, Placement, Placer, Selector};
use crate::binary::Function;
use crate::source::Node;

/// No more nodes than this are tried.
const MOST_TRIED: usize = 6;

fn is_exact(placement: &Placement) -> bool {
    let mut instances = placement.instances.iter();
    placement.gaps.is_empty() && instances.all(|it| it.exits_unobservable.is_none())
}

impl Placer {
    /// Puts the nearest exact node, ready to paste, before the other remedies of `error`.
    pub(super) fn suggest(&self, error: &mut PlaceError, asked: &Selector, functions: &[Function]) {
        let PlaceError::Unobservable { help, location: Some(location), .. } = error else { return };
        let sources = functions.iter().filter_map(|function| self.annotated(function).ok());
        let mut sources =
            sources.filter(|it| it.host.code.optimised && it.file.compiled.path == location.path);
        let Some((source, start)) = sources.find_map(|source| {
            let start = source.file.text.offset(location.start)?;
            (asked.at.is_none() || source.syntax.span.contains(&start)).then_some((source, start))
        }) else {
            return;
        };
        let whole = Selector { at: None, nth: None, ..asked.clone() };
        let mut nodes: Vec<_> =
            source.syntax.root().same_frame().filter(|it| is_worth_listing(*it)).collect();
        nodes.retain(|node| node.kind() != crate::source::Kind::Callable);
        nodes.sort_by_key(|node: &Node<'_>| node.span().start.abs_diff(start));
        let near = nodes.into_iter().take(MOST_TRIED).filter_map(|node| selector_of(node, &whole));
        let is_observable = |selector: &Selector| {
            selector != asked && self.place_in(functions, selector).is_ok_and(|it| is_exact(&it))
        };
        if let Some(nearest) = near.chain([whole.clone()]).find(is_observable) {
            let quoted = |key: &str, text: &Option<String>| {
                text.as_ref().map(|it| format!("{key} = {it:?}"))
            };
            let nth = nearest.nth.map(|nth| format!("nth = {nth}"));
            let keys = [
                quoted("in", &nearest.function),
                quoted("file", &nearest.file),
                quoted("at", &nearest.at),
                nth,
            ];
            let keys = Vec::from_iter(keys.into_iter().flatten()).join(", ");
            let others =
                help.as_ref().map(|help| format!("; otherwise {help}")).unwrap_or_default();
            *help = Some(format!("the nearest node that can be observed is {{ {keys} }}{others}"));
        }
    }
}
