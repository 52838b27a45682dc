//! Looks a key up in a map or a set.

use super::{Collation, Entries, Kind, Object, View};
use crate::plan::{BinaryOp, Encoding, Expr, Op, Reason, Search, When, Yield};

/// How a container finds a key without looking at the others.
#[derive(Clone)]
pub enum Finder {
    /// It is a tree whose keys rise from left to right.
    Rising,
    /// They fall.
    Falling,
    /// It is a hash table of libstdc++, in which an integer is its own hash. All nodes form one list.
    Buckets {
        /// The address of a pointer for each bucket: null, or the node before the bucket's first.
        table: Expr,
        /// How many buckets there are.
        count: Expr,
    },
}

/// The key that a look-up wants, in the forms that it has.
pub struct Wanted {
    /// Whether the key of the entry at hand is it.
    pub is_it: Expr,
    /// Its value, if it is an integer.
    pub integer: Option<Expr>,
    /// Its value, if it is text.
    pub text: Option<Expr>,
}

impl Entries {
    /// The key at hand and the wanted one, if they are of a type that the program cannot give another order.
    fn comparable(&self, wanted: &Wanted) -> Option<(Expr, Expr)> {
        let ty = &self.key.ty;
        if matches!(ty.kind(), Kind::Integer { .. }) {
            return Some((self.key.number(), wanted.integer.clone()?));
        }
        let is_string = ty.is_standard(&["basic_string"]) || ty.family() == "alloc::string::String";
        let (_, View::Sequence(text)) = self.key.held() else { return None };
        let is_plain = text.text == Some(Encoding::Counted) && text.collation == Collation::Bytes;
        text.contents().filter(|_| is_string && is_plain).zip(wanted.text.clone())
    }

    /// Gives `search` a guide, if the way to the key is known.
    fn guide(&self, search: &mut Search, wanted: &Wanted) -> Option<()> {
        let finder = self.finder.as_ref().filter(|_| !self.keys.repeat && !self.keys.are_custom)?;
        let (own, key) = self.comparable(wanted)?;
        let (when, word) = (self.walk.when, self.walk.pointer_size);
        search.guide = Some(match finder {
            Finder::Rising => own.binary(BinaryOp::Less, key),
            Finder::Falling => key.binary(BinaryOp::Less, own),
            // The copy for `old` has no buckets.
            Finder::Buckets { .. } if when == When::Entry || wanted.integer.is_none() => {
                return None;
            }
            Finder::Buckets { table, count } => {
                let bucket = |key: Expr| {
                    key.bits(0, 8 * word, false).binary(BinaryOp::Remainder, count.clone())
                };
                let before = table.clone().indexed(bucket(key.clone()), word.into());
                let before = before.load(when, word, false);
                search.walk.start =
                    before.clone().select(before.load(when, word, false), Expr::integer(0));
                bucket(own).equals(bucket(key))
            }
        });
        Some(())
    }

    fn look_up(&self, wanted: &Wanted, yields: Yield) -> Expr {
        let (walk, entry, condition) = (self.walk.clone(), self.entry, wanted.is_it.clone());
        let mut search = Search { walk, entry, condition, guide: None, yields };
        self.guide(&mut search, wanted);
        Expr::new(Op::Search(search))
    }

    /// Whether some entry has the key.
    pub fn has(&self, wanted: &Wanted) -> Expr {
        self.look_up(wanted, Yield::Whether)
    }

    /// `part` of the first entry that has the key.
    pub fn find(&self, part: &Object, wanted: &Wanted, none: &Reason) -> Object {
        let at_first = |plan: Expr| self.look_up(wanted, Yield::First(plan, none.clone()));
        Object { place: part.place.map(&at_first), ..part.clone() }
    }
}
