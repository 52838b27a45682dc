//! Compiles quantifiers over ranges, and look-ups in maps.

use super::{Class, Compiled, Compiler, GIVE_UP, MOST_TURNS};
use crate::pad::assembler::{Arithmetic, Flag, Forward, Operand, RAX, RCX};
use crate::plan::{Expr, Route, Search, Shape, Yield};

/// A loop over the entries of a search, whose body is being compiled.
pub(super) struct Turns {
    start: i32,
    /// The temporary that counts them.
    index: u16,
    exhausted: Forward,
    onward: Onward,
}

enum Onward {
    /// The temporary of a range's value.
    ByOne(u16),
    /// The temporary and the next value of each variable of a route, and the jump for a turn without an entry.
    ByRoute(Vec<(u16, Expr)>, Forward),
}

impl Compiler {
    pub(super) fn search(&mut self, search: &Search) -> Compiled {
        self.out.constant(RAX, 0);
        let count = Operand::Temporary(self.keep()?);
        let turns = self.begin_turns(search)?;
        let is_false = self.falsity(&search.condition)?;
        let to_next = self.out.jump_forward(Some(is_false));
        let (class, found) = match &search.yields {
            Yield::First(value, _) => (self.value(value)?, Some(self.out.jump_forward(None))),
            Yield::Whether => {
                self.out.constant(RAX, 1);
                (Class::Natural, Some(self.out.jump_forward(None)))
            }
            Yield::Count => {
                self.out.apply_constant(Arithmetic::Add, count, 1);
                (Class::Natural, None)
            }
        };
        self.out.land(to_next);
        self.end_turns(turns)?;
        match search.yields {
            Yield::First(..) => self.out.jump(None, GIVE_UP),
            Yield::Whether | Yield::Count => self.out.load(RAX, count),
        }
        found.into_iter().for_each(|jump| self.out.land(jump));
        Ok(class)
    }

    /// Begins a loop, in whose body the search's variables hold an entry.
    pub(super) fn begin_turns(&mut self, search: &Search) -> Compiled<Turns> {
        if std::mem::replace(&mut self.in_loop, true) {
            return Err("a condition has one quantifier or look-up inside another");
        }
        self.out.constant(RAX, 0);
        let index = self.keep()?;
        match search.route() {
            Some(route) => self.begin_route(route, search, index),
            None if search.walk.shape == Shape::Range => self.begin_range(search, index),
            None => Err("a condition goes through a whole list or map"),
        }
    }

    fn keep_signed(&mut self, plan: &Expr) -> Compiled<u16> {
        let class = self.value(plan)?;
        self.make_signed(RAX, class)?;
        self.keep()
    }

    fn limit_turns(&mut self, index: u16) {
        self.out.apply_constant(Arithmetic::Compare, Operand::Temporary(index), MOST_TURNS);
        self.give_up(Flag::EQUAL);
    }

    fn begin_range(&mut self, Search { walk, entry, .. }: &Search, index: u16) -> Compiled<Turns> {
        let (value, count) = (self.keep_signed(&walk.start)?, self.keep_signed(&walk.count)?);
        self.locals.extend([(entry[0], value, Class::Signed), (entry[1], index, Class::Natural)]);
        let start = self.out.here();
        self.out.load(RCX, Operand::Temporary(index));
        self.out.apply(Arithmetic::Compare, RCX, Operand::Temporary(count));
        let exhausted = self.out.jump_forward(Some(Flag::GREATER_OR_EQUAL));
        self.limit_turns(index);
        Ok(Turns { start, index, exhausted, onward: Onward::ByOne(value) })
    }

    fn begin_route(&mut self, route: Route, search: &Search, index: u16) -> Compiled<Turns> {
        let mut variables = Vec::new();
        for (local, first, next) in route.variables {
            let temporary = self.keep_signed(&first)?;
            self.locals.push((local, temporary, Class::Signed));
            variables.push((temporary, next));
        }
        let start = self.out.here();
        let is_false = self.falsity(&route.goes_on)?;
        let exhausted = self.out.jump_forward(Some(is_false));
        self.limit_turns(index);
        for (local, number) in search.entry.into_iter().zip(&route.entry) {
            let class = self.value(number)?;
            self.define(local, class)?;
        }
        let is_false = self.falsity(&route.has_entry)?;
        let without_entry = self.out.jump_forward(Some(is_false));
        Ok(Turns { start, index, exhausted, onward: Onward::ByRoute(variables, without_entry) })
    }

    /// Ends the loop. The code that follows runs when there are no more entries.
    pub(super) fn end_turns(&mut self, turns: Turns) -> Compiled<()> {
        match turns.onward {
            Onward::ByOne(value) => {
                self.out.apply_constant(Arithmetic::Add, Operand::Temporary(value), 1);
                self.give_up(Flag::OVERFLOW);
            }
            Onward::ByRoute(variables, without_entry) => {
                self.out.land(without_entry);
                let next = variables.iter().map(|(_, next)| self.keep_signed(next));
                for (next, (own, _)) in
                    next.collect::<Compiled<Vec<_>>>()?.into_iter().zip(variables)
                {
                    self.out.load(RAX, Operand::Temporary(next));
                    self.out.store(Operand::Temporary(own), RAX);
                }
            }
        }
        self.out.apply_constant(Arithmetic::Add, Operand::Temporary(turns.index), 1);
        self.out.jump(None, turns.start);
        self.out.land(turns.exhausted);
        self.in_loop = false;
        Ok(())
    }
}
