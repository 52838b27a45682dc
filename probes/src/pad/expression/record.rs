//! Compiles code that logs a plan's value, or else all that the interpreter will read for it.

use super::{Class, Compiled, Compiler, FIRST_VECTOR, MOST_NODES, TOO_COMPLEX};
use crate::machine::Register;
use crate::pad::assembler::{Arithmetic, Flag, Forward, Operand, RAX, RCX, RDX, Shift};
use crate::pad::log::{DETAIL_SHIFT, Kind, THREAD_BLOCK, WORDS_SHIFT};
use crate::plan::{Encoding, Expr, Fact, Op, Shape, Yield};

/// The temporaries that say where in the area the record goes on, and where no item may begin.
#[derive(Clone, Copy)]
pub struct Cursor {
    pub next: u16,
    pub end: u16,
}

impl Compiler {
    /// Points `rcx` at room for an item, and gives the temporary that is to be moved behind it.
    fn find_room(&mut self) -> Compiled<u16> {
        let Cursor { next, end } = self.cursor.ok_or(TOO_COMPLEX)?;
        self.out.load(RCX, Operand::Temporary(next));
        self.out.apply(Arithmetic::Compare, RCX, Operand::Temporary(end));
        self.give_up(Flag::ABOVE_OR_EQUAL);
        Ok(next)
    }

    /// Logs the header of an item, at which `rcx` then points. Gives the cursor's temporary.
    pub fn begin_item(&mut self, kind: Kind, words: usize, detail: usize) -> Compiled<u16> {
        let header = kind.header(words, detail).try_into().map_err(|_| TOO_COMPLEX)?;
        let next = self.find_room()?;
        self.out.store_constant(Operand::Record(0), header);
        self.out.apply_constant(Arithmetic::Add, Operand::Temporary(next), 8 + 8 * words as i32);
        Ok(next)
    }

    /// Logs an item whose payload is `rax`.
    pub fn log_word(&mut self, kind: Kind, detail: usize) -> Compiled<()> {
        self.begin_item(kind, 1, detail)?;
        self.out.store(Operand::Record(8), RAX);
        Ok(())
    }

    /// Logs that `rax` was loaded from the address in `rdx`.
    pub(super) fn log_load(&mut self, size: u8) -> Compiled<()> {
        self.begin_item(Kind::Memory, 2, size.into())?;
        self.out.store(Operand::Record(8), RDX);
        self.out.store(Operand::Record(16), RAX);
        Ok(())
    }

    /// Logs the text of `rdx` bytes that ends at `rax`, with its zero if it is shorter than the
    /// limit in `rcx`. It keeps `rax` and `rdx`.
    pub(super) fn log_text(&mut self, encoding: Encoding) -> Compiled<()> {
        let kind = if encoding == Encoding::Terminated { Kind::Text } else { Kind::Memory };
        let [rax, rcx, rdx] = [RAX, RCX, RDX].map(Operand::Register);
        let end = Operand::Temporary(self.keep()?);
        self.out.load(RAX, rdx);
        let length = Operand::Temporary(self.keep()?);
        self.out.apply(Arithmetic::Compare, RDX, rcx);
        self.out.set(RCX, Flag::NOT_EQUAL);
        self.out.apply(Arithmetic::Add, RAX, rcx);
        let size = Operand::Temporary(self.keep()?);
        let next = Operand::Temporary(self.find_room()?);

        // The payload's words are the address and the bytes. In bytes, they are in place for the header.
        const { assert!(1 << WORDS_SHIFT == 8) };
        let out = &mut self.out;
        out.load(RDX, rax);
        out.apply_constant(Arithmetic::Add, rdx, 15);
        out.apply_constant(Arithmetic::And, rdx, -8);
        out.shift(Shift::Left, DETAIL_SHIFT);
        out.apply(Arithmetic::Or, RAX, rdx);
        out.apply_constant(Arithmetic::Or, rax, kind as i32);
        out.store(Operand::Record(0), RAX);
        out.apply(Arithmetic::Add, RDX, rcx);
        out.apply_constant(Arithmetic::Add, rdx, 8);
        out.store(next, RDX);
        out.load(RAX, end);
        out.apply(Arithmetic::Subtract, RAX, length);
        out.store(Operand::Record(8), RAX);

        let turn = out.here();
        out.apply_constant(Arithmetic::Subtract, size, 1);
        let is_copied = out.jump_forward(Some(Flag::BELOW));
        out.encode(&[], false, &[0x0f, 0xb6], RDX, Operand::Pointee(0));
        out.encode(&[], false, &[0x88], RDX, Operand::Record(16));
        out.apply_constant(Arithmetic::Add, rax, 1);
        out.apply_constant(Arithmetic::Add, rcx, 1);
        out.jump(None, turn);
        out.land(is_copied);
        out.load(RAX, end);
        out.load(RDX, length);
        Ok(())
    }

    /// Begins the readings of a question, with the registers that its `plans` may read.
    pub fn log_registers<'a>(
        &mut self,
        question: usize,
        plans: impl IntoIterator<Item = &'a Expr>,
    ) -> Compiled<()> {
        self.begin_item(Kind::Question, 0, question)?;
        let mut registers = std::collections::BTreeSet::new();
        for plan in plans {
            plan.for_each(&mut |op| match op {
                Op::Register { when, depth: 0, register } if self.is_present(*when) => {
                    registers.insert(*register);
                }
                Op::ThreadLocal(_) => drop(registers.insert(THREAD_BLOCK)),
                _ => {}
            });
        }
        registers.into_iter().try_for_each(|register| self.log_register(register))
    }

    fn log_register(&mut self, register: Register) -> Compiled<()> {
        let is_block = register == THREAD_BLOCK;
        if Class::Low != if is_block { self.thread_local(0)? } else { self.register(register)? } {
            return self.log_word(Kind::Register, register.0.into());
        }
        self.begin_item(Kind::Register, 2, register.0.into())?;
        let vector = (register.0 - FIRST_VECTOR) as u8;
        self.out.encode(&[], false, &[0x0f, 0x11], vector, Operand::Record(8));
        Ok(())
    }

    /// Leaves no code behind if `compile` fails.
    fn undoing(&mut self, compile: impl FnOnce(&mut Self) -> Compiled) -> Compiled {
        let (start, temporaries, locals) = (self.out.here(), self.temporaries, self.locals.len());
        let (in_loop, uses_floats) = (self.in_loop, self.uses_floats);
        compile(self).inspect_err(|_| {
            self.out.take_back(start);
            self.locals.truncate(locals);
            (self.temporaries, self.in_loop, self.uses_floats) =
                (temporaries, in_loop, uses_floats);
        })
    }

    /// As [`Self::value`], but leaves no code behind if the plan does not compile.
    pub fn attempt(&mut self, plan: &Expr) -> Compiled {
        self.undoing(|this| this.value(plan))
    }

    /// The same for a plan that must yield an integer.
    pub fn attempt_integer(&mut self, plan: &Expr) -> Compiled {
        self.undoing(|this| this.value(plan)?.integer())
    }

    /// Logs all that the interpreter may read for `plan`. If the pad can work the value out too, it
    /// is in `rax` then, and has the class that this gives.
    pub fn record(&mut self, plan: &Expr) -> Compiled<Option<Class>> {
        if plan.nodes() > MOST_NODES {
            return Err(TOO_COMPLEX);
        }
        if let Op::Unknown(_) = plan.op() {
            return Ok(None);
        }
        let obstacle = match self.attempt(plan) {
            Ok(class) => return Ok(class.whole().ok()),
            Err(obstacle) => obstacle,
        };
        let (temporaries, locals) = (self.temporaries, self.locals.len());
        self.record_parts(plan)?.then_some(()).ok_or(obstacle)?;
        self.temporaries = temporaries;
        self.locals.truncate(locals);
        Ok(None)
    }

    /// Records `plan`. If the pad can tell its truth, the code that follows is for when that is
    /// `wanted`, and ends with the jump that this gives.
    fn record_test(&mut self, plan: &Expr, wanted: bool) -> Compiled<Option<Forward>> {
        let is_known = self.record(plan)?.is_some_and(|class| class.integer().is_ok());
        Ok(is_known.then(|| {
            self.out.test(RAX);
            self.out.jump_forward(Some(if wanted { Flag::EQUAL } else { Flag::NOT_EQUAL }))
        }))
    }

    /// For a plan that does not compile as a whole. Says whether its own step can be left to the interpreter.
    fn record_parts(&mut self, plan: &Expr) -> Compiled<bool> {
        let op = plan.op();
        let is_copied = op.reads().is_some_and(|when| !self.is_present(when));
        match op {
            Op::And(left, right) | Op::Or(left, right) => {
                let decided = self.record_test(left, matches!(op, Op::And(..)))?;
                self.record(right)?;
                decided.into_iter().for_each(|jump| self.out.land(jump));
            }
            Op::Select { condition, then, otherwise } => {
                let to_otherwise = self.record_test(condition, true)?;
                self.record(then)?;
                let to_end = to_otherwise.map(|jump| {
                    let to_end = self.out.jump_forward(None);
                    self.out.land(jump);
                    to_end
                });
                self.record(otherwise)?;
                to_end.into_iter().for_each(|jump| self.out.land(jump));
            }
            Op::Let { local, value, body } => {
                if let Some(class) = self.record(value)? {
                    self.define(*local, class)?;
                }
                self.record(body)?;
            }
            Op::Search(search) if search.walk.shape == Shape::Range => {
                let turns = self.begin_turns(search)?;
                self.record(&search.condition)?;
                if let Yield::First(value, _) = &search.yields {
                    self.record(value)?;
                }
                self.end_turns(turns)?;
            }
            Op::ReadText { .. } if !is_copied => self.find_text_end(plan)?,
            Op::Load { when, address, size, .. } if !is_copied => {
                let length = Expr::integer(*size);
                self.find_text_end(&address.clone().read_text(*when, length, Encoding::Counted))?;
            }
            Op::Ask { fact: Fact::Time, .. } => {}
            Op::Integer(_) | Op::Extended(_) | Op::Text(_) => {}
            Op::Input(_) | Op::Slot(_) | Op::Local(_) | Op::Register { depth: 0, .. } => {}
            Op::Load { .. }
            | Op::ReadText { .. }
            | Op::Bits { .. }
            | Op::Unary(..)
            | Op::Binary(..)
            | Op::NonNull { .. }
            | Op::Within { .. }
            | Op::Bytes(..)
            | Op::Touch(_) => {
                let mut operands = Vec::new();
                op.for_each_operand(|operand| operands.push(operand.clone()));
                operands.iter().try_for_each(|operand| self.record(operand).map(drop))?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}
