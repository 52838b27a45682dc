//! Which instructions show that a part of the source has made its last store to a place.

use super::assignments::target;
use super::calls::Target;
use super::flow::Access;
use super::order::Check;
use super::pointer::Root;
use crate::source::{Kind, Language, Node};

impl Check<'_> {
    /// The instructions positioned in `node` that together write all of the place, or else none.
    pub(super) fn writers_in(&self, node: Node<'_>) -> Vec<usize> {
        let (flow, memory) = (self.flow, self.memory);
        let whole = memory.with_its_array(flow, self.index, self.place);
        let stores = flow
            .stores
            .iter()
            .filter(|it| self.source.is_in(it.index, node) && whole.overlaps(&it.place));
        let may_store_twice = self.may_store_twice(node);
        let calls: Vec<_> = flow
            .calls()
            .filter(|&call| call != self.index && self.source.is_in(call, node))
            .collect();
        let is_last = |store: &&Access| {
            !self.may_be_filling(store) && !calls.iter().any(|&it| flow.precedes(store.index, it))
        };
        let stores: Vec<_> = stores.filter(|it| !may_store_twice || is_last(it)).collect();
        if whole.is_covered_by(stores.iter().map(|store| &store.place))
            && !memory.is_judged_by_bits(flow, self.index, self.place)
        {
            return stores.iter().map(|store| store.index).collect();
        }
        let may_be_followed = |call: usize| {
            may_store_twice && matches!(memory.target(flow, call), Target::Known { .. })
                || self.hides_statements(node)
        };
        let settles = |&call: &usize| {
            !may_be_followed(call)
                && (memory.call_must_write(flow, call, self.place)
                    || memory.call_may_read(flow, call, self.place))
        };
        calls.into_iter().filter(settles).collect()
    }

    /// Whether `node` runs an inlined function or a macro.
    fn hides_statements(&self, node: Node<'_>) -> bool {
        let is_macro = |word: &[u8]| self.project.macros(word).any(|it| it.contains(&&b";"[..]));
        let mut code = (0..self.flow.code.len()).filter(|&it| self.source.is_in(it, node));
        node.words().any(is_macro) || code.any(|it| self.source.host.is_inlined(it))
    }

    /// Whether a store of `node` may be left from before its last one, as when it clears an object first.
    pub(super) fn may_store_twice(&self, node: Node<'_>) -> bool {
        let words: Vec<_> = node.words().collect();
        let is_cleared = node.syntax.language == Language::C
            && words.iter().filter(|it| **it == b"=").count() == 1
            && matches!(
                words[..],
                [.., b"{", b"}", b";"] | [.., b"{", b"0", b"}", b";"] | [.., b"{", b"0", b"}"]
            );
        let sets_whole = |it: Node<'_>| match it.kind() {
            Kind::Declaration => self.shape.names.len() > 1 || self.shape.array.is_some(),
            Kind::Effect => !self.is_to_member(it),
            _ => false,
        };
        let may_construct = node.syntax.language != Language::Rust
            && !is_cleared
            && node.same_frame().any(sets_whole);
        may_construct || self.hides_statements(node)
    }

    /// Whether the store may have been kept for its other bytes, while a later one to the place is gone.
    fn may_be_filling(&self, store: &Access) -> bool {
        let shift = self.place.start.offset.saturating_sub(store.place.start.offset).max(0);
        let is_zero = |value: i64| {
            let bytes = value.to_le_bytes().into_iter().skip(shift as usize);
            bytes.take(self.place.size as usize).all(|it| it == 0)
        };
        let is_plain_value = store.value.as_ref().is_some_and(|value| match value.root {
            Root::Fixed if !value.is_indexed => !is_zero(value.offset),
            Root::Unknown => false,
            _ => store.place.size <= self.place.size,
        });
        !is_plain_value && !self.assigns_member(store.index)
    }

    /// Whether the instruction comes from an assignment to one member that holds no others.
    fn assigns_member(&self, index: usize) -> bool {
        let (binary, code) = (self.memory.binary, &self.flow.code);
        let scopes = binary.scopes_at(code.instructions[index].address);
        let function = scopes.iter().rev().find_map(|it| binary.function(it.id()));
        let source = function.and_then(|it| self.memory.placer.annotated(&it).ok());
        let node = source.as_ref().and_then(|it| it.node(index));
        let effect = node.and_then(|it| it.lineage().find(|it| it.kind() == Kind::Effect));
        effect.is_some_and(|it| self.is_to_member(it))
    }

    fn is_to_member(&self, effect: Node<'_>) -> bool {
        let (last, holders) = self
            .shape
            .names
            .split_last()
            .map_or((None, &[][..]), |(last, rest)| (Some(last.as_bytes()), rest));
        let is_plain = match target(effect)[..] {
            [.., b"." | b">", member] => holders.iter().all(|it| it.as_bytes() != member),
            [b"*", ..] => last.is_none(),
            ref words => words.iter().any(|it| Some(*it) == last),
        };
        is_plain && effect.words().all(|word| word != b"{")
    }
}
