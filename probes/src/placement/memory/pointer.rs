//! Addresses in terms of where they come from.

use std::rc::Rc;

use crate::machine::Register;

/// A chain of more loads than this is not followed.
const MAX_LOADS: usize = 6;

/// What an address is counted from, as one function sees it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Root {
    /// Zero: the offset is an address in the file, or a plain number.
    Fixed,
    /// The thread pointer.
    Thread,
    /// The function's canonical frame address.
    Frame,
    /// What the register held when the function was entered.
    Argument(Register),
    /// The pointer that is stored there.
    Loaded(Rc<Pointer>),
    /// Any pointer that can be found from there, as on a walk through a container.
    Reached(Rc<Pointer>),
    /// What the instruction of that index gave the register: a call's result, or one of several values.
    Made(usize, Register),
    /// Nothing that can be followed.
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pointer {
    pub root: Root,
    pub offset: i64,
    /// Whether something that is not known is added too, such as the index into an array.
    pub is_indexed: bool,
}

/// Some bytes of memory.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub start: Pointer,
    pub size: u64,
}

impl From<Root> for Pointer {
    fn from(root: Root) -> Self {
        Self { root, offset: 0, is_indexed: false }
    }
}

impl Pointer {
    pub fn fixed(offset: i64) -> Self {
        Self::from(Root::Fixed).plus(offset)
    }

    pub fn plus(&self, offset: i64) -> Self {
        Self { offset: self.offset.wrapping_add(offset), ..self.clone() }
    }

    pub fn indexed(&self) -> Self {
        Self { is_indexed: true, ..self.clone() }
    }

    /// Its offset, if it is exactly that far from `root`.
    pub fn exactly_from(&self, root: &Root) -> Option<i64> {
        (self.root == *root && !self.is_indexed).then_some(self.offset)
    }

    /// The pointer that is stored here.
    pub fn loaded(&self) -> Self {
        match &self.root {
            Root::Unknown => Root::Unknown,
            Root::Reached(_) => self.root.clone(),
            _ if self.chain().count() > MAX_LOADS => Root::Reached(Rc::new(self.clone())),
            _ => Root::Loaded(Rc::new(self.clone())),
        }
        .into()
    }

    /// Any pointer that can be found from here.
    pub fn reached(&self) -> Self {
        match self.root {
            Root::Unknown | Root::Reached(_) => self.root.clone().into(),
            _ => Root::Reached(Rc::new(self.clone())).into(),
        }
    }

    /// This pointer, then the address that its root was loaded from, and so on.
    pub fn chain(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |pointer| match &pointer.root {
            Root::Loaded(from) | Root::Reached(from) => Some(from),
            _ => None,
        })
    }

    /// The end of its chain.
    pub fn origin(&self) -> &Self {
        self.chain().last().unwrap_or(self)
    }

    /// The same address, where `from` is called `to`. `None` unless its chain has the root of `from`.
    pub fn rebase(&self, from: &Self, to: &Self) -> Option<Self> {
        let root = match &self.root {
            Root::Unknown => return None,
            root if *root == from.root => {
                let is_indexed = self.is_indexed || from.is_indexed || to.is_indexed;
                return Some(Self { is_indexed, ..to.plus(self.offset.wrapping_sub(from.offset)) });
            }
            Root::Loaded(inner) => inner.rebase(from, to)?.loaded().root,
            Root::Reached(inner) => inner.rebase(from, to)?.reached().root,
            _ => return None,
        };
        Some(Self { root, ..self.clone() })
    }
}

impl Place {
    pub fn at(&self, start: Pointer) -> Self {
        Self { start, size: self.size }
    }

    /// The offsets of its bytes from its root.
    pub fn bytes(&self) -> std::ops::Range<i64> {
        self.start.offset..self.start.offset.saturating_add_unsigned(self.size)
    }

    /// Whether the two certainly share a byte.
    pub fn overlaps(&self, other: &Self) -> bool {
        let (own, theirs) = (self.bytes(), other.bytes());
        self.start.root != Root::Unknown
            && !self.start.is_indexed
            && other.start.exactly_from(&self.start.root).is_some()
            && own.start < theirs.end
            && theirs.start < own.end
    }

    /// Whether `parts` together certainly hold all of it.
    pub fn is_covered_by<'p>(&self, parts: impl Iterator<Item = &'p Self>) -> bool {
        let mut parts: Vec<_> = parts.filter(|part| self.overlaps(part)).map(Self::bytes).collect();
        parts.sort_by_key(|part| part.start);
        let reach = |end: i64, part: std::ops::Range<i64>| {
            if part.start <= end { end.max(part.end) } else { end }
        };
        parts.into_iter().fold(self.start.offset, reach) >= self.bytes().end && self.size > 0
    }
}
