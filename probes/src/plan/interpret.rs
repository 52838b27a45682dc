//! Runs plans against a stopped thread.

use std::collections::HashMap;
use std::rc::Rc;

use super::cut_off::is_cut_off;
use super::downcast::Downcast;
use super::snapshot::{Reading, Snapshot};
use super::{
    Call, Context, Encoding, EntryPlan, EntryState, Evaluated, Expr, Extended, Fact, Local, Op,
};
use super::{
    MAX_ENTRIES, MAX_TEXT, NOT_COPIED, Reason, Route, Scalar, Search, Shape, Walk, When, Yield,
    arithmetic, walk,
};
use crate::address::Address;
use crate::binary::demangle;
use crate::machine::Register;

/// The work that one evaluation may do, in steps.
const FUEL: u64 = 24 * MAX_ENTRIES;
/// The steps that one reading of memory counts as, and the bytes that count as one more.
const READ_COST: u64 = 4;
const BYTES_PER_STEP: u64 = 4;
/// The steps that one query counts as.
const CALL_COST: u64 = 2_000;
/// After so many steps, an evaluation asks whether it is still wanted.
const STEPS_BETWEEN_LOOKS: u64 = 1 << 12;
/// No way to a key of a sound map has more turns.
const LONGEST_ROUTE: usize = 1 << 16;
/// Terminated text is read in aligned blocks of this size, so that none crosses the end of a mapping.
const TEXT_BLOCK: u64 = 64;

/// Evaluates plans at one stop.
pub struct Interpreter<'a> {
    context: &'a mut dyn Context,
    inputs: &'a [Option<Scalar>],
    entry: Entry<'a>,
    locals: Vec<(Local, Evaluated)>,
    /// Queries and other readings that must not be repeated.
    done: HashMap<Reading, Evaluated<Vec<u128>>>,
    /// Never zero.
    fuel: u64,
    is_cut_off: bool,
}

/// Where the entry state is.
enum Entry<'a> {
    /// In the target, which is entering the node.
    Live {
        slots: Vec<Evaluated>,
        recording: Option<Snapshot>,
    },
    Saved(&'a EntryState),
}

fn not_copied() -> Reason {
    NOT_COPIED.into()
}

impl<'a> Interpreter<'a> {
    /// One that takes [`Op::Input`] from `inputs`, and the entry state from `entry`.
    pub fn new(
        context: &'a mut dyn Context,
        inputs: &'a [Option<Scalar>],
        entry: &'a EntryState,
    ) -> Self {
        Self::with(context, inputs, Entry::Saved(entry))
    }

    fn with(context: &'a mut dyn Context, inputs: &'a [Option<Scalar>], entry: Entry<'a>) -> Self {
        let (locals, done) = Default::default();
        Self { context, inputs, entry, locals, done, fuel: FUEL, is_cut_off: false }
    }

    pub(super) fn enter(
        plan: &EntryPlan,
        context: &'a mut dyn Context,
        inputs: &'a [Option<Scalar>],
    ) -> EntryState {
        let recording = (!plan.copies.is_empty()).then(Snapshot::default);
        let mut this = Self::with(context, inputs, Entry::Live { slots: Vec::new(), recording });
        for slot in &plan.slots {
            let value = this.evaluate(slot);
            if let Entry::Live { slots, .. } = &mut this.entry {
                slots.push(value);
            }
        }
        this.touch(&plan.copies);
        match this.entry {
            Entry::Live { slots, recording } => {
                EntryState { slots, snapshot: recording.map(Rc::new) }
            }
            Entry::Saved(state) => state.clone(),
        }
    }

    /// Gives `local` a value for all later evaluations.
    pub fn define(&mut self, local: Local, value: Evaluated) {
        self.locals.push((local, value));
    }

    /// Whether `plan` yields an integer that is not zero.
    pub fn truth(&mut self, plan: &Expr) -> Evaluated<bool> {
        Ok(self.integer(plan)? != 0)
    }

    /// The integer that `plan` yields.
    pub fn integer(&mut self, plan: &Expr) -> Evaluated<i128> {
        self.evaluate(plan)?.integer()
    }

    /// The address that `plan` yields.
    pub fn address(&mut self, plan: &Expr) -> Evaluated<u64> {
        let value = self.integer(plan)?;
        u64::try_from(value).map_err(|_| format!("{value} is no address").into())
    }

    /// The first `limit` entries of `walk`.
    pub fn entries(&mut self, walk: &Walk, limit: usize) -> Evaluated<Vec<[i128; 2]>> {
        Ok(self.walk(walk)?.take(limit).collect())
    }

    /// What `plan` yields.
    pub fn evaluate(&mut self, plan: &Expr) -> Evaluated {
        use Scalar::Integer;
        self.spend(1)?;
        match plan.op() {
            Op::Integer(value) => Ok(Integer(*value)),
            Op::Float(bits) => Ok(Scalar::Float(f64::from_bits(*bits))),
            Op::Extended(bits) => Ok(Scalar::Extended(Extended::from_bits(*bits))),
            Op::Text(text) => Ok(Scalar::Text(text.clone())),
            Op::Unknown(reason) => Err(reason.clone()),
            Op::Input(index) => self
                .inputs
                .get(*index)
                .cloned()
                .flatten()
                .ok_or_else(|| "a `$` value is not known".into()),
            Op::Slot(index) => self.slot(*index),
            Op::Local(local) => self.local(*local),
            Op::Address(address) => Ok(Integer(self.context.bias().loaded(*address).0.into())),
            Op::Function(symbol) => {
                let found = self.context.function(symbol);
                let address = found.ok_or_else(|| {
                    format!("no loaded code has `{}`: it is inlined or unused", demangle(symbol))
                })?;
                Ok(Integer(address.0.into()))
            }
            Op::ThreadLocal(offset) => Ok(Integer(self.context.thread_local(*offset)?.0.into())),
            Op::Register { when, depth, register } => self.register(*when, *depth, *register),
            Op::Load { when, address, size, signed } => {
                let at = self.address(address)?;
                let value = match address.is_fixed_address() {
                    true => self.load_named(*when, at, *size)?,
                    false => Integer(self.load(*when, at, *size)?),
                };
                if *signed {
                    arithmetic::bits(&value, 0, size.saturating_mul(8), true)
                } else {
                    Ok(value)
                }
            }
            Op::Bits { value, shift, width, signed } => {
                arithmetic::bits(&self.evaluate(value)?, *shift, *width, *signed)
            }
            Op::Ask { when, fact } => self.ask(*when, *fact),
            Op::IsCopyOf { when, .. } if self.past(*when)?.is_some() => Err(not_copied()),
            Op::IsCopyOf { thread, .. } => {
                let thread = self.integer(thread)? as u32;
                Ok(self.context.is_copy_of(thread)?.into())
            }
            Op::Unary(op, value) => arithmetic::unary(*op, &self.evaluate(value)?),
            Op::Binary(op, left, right) => {
                arithmetic::binary(*op, &self.evaluate(left)?, &self.evaluate(right)?)
            }
            Op::And(left, right) => self.either(false, left, right),
            Op::Or(left, right) => self.either(true, left, right),
            Op::Select { condition, then, otherwise } => {
                let chosen = if self.truth(condition)? { then } else { otherwise };
                self.evaluate(chosen)
            }
            Op::NonNull { pointer, reason } => match self.integer(pointer)? {
                0 => Err(reason.clone()),
                pointer => Ok(Integer(pointer)),
            },
            Op::Within { index, length } => {
                arithmetic::within(self.integer(index)?, self.integer(length)?)
            }
            Op::Let { local, value, body } => {
                let value = self.evaluate(value);
                self.locals.push((*local, value));
                let result = self.evaluate(body);
                self.locals.pop();
                result
            }
            Op::ReadText { when, address, length, encoding } => {
                self.text(*when, address, length, *encoding)
            }
            Op::Bytes(bytes, encoding) => self.bytes(bytes, *encoding),
            Op::Search(search) => self.search(search),
            Op::Call(call) => self.call(call),
            Op::Reserve { when, id, bytes } => self.reserve(*when, *id, bytes),
            Op::Downcast { when, object, table, class, word } => {
                let (object, table) = (self.address(object)?, self.address(table)?);
                let search = Downcast { interpreter: self, when: *when, word: *word, class };
                Ok(Integer(search.run(object, table)?.into()))
            }
            Op::Touch(plans) => {
                self.touch(plans);
                Ok(Integer(0))
            }
        }
    }

    fn spend(&mut self, steps: u64) -> Evaluated<()> {
        let before = self.fuel;
        self.fuel = before.saturating_sub(steps);
        if (before - 1) / STEPS_BETWEEN_LOOKS == self.fuel.wrapping_sub(1) / STEPS_BETWEEN_LOOKS {
            return Ok(());
        }
        self.is_cut_off |= is_cut_off();
        if self.fuel > 0 && !self.is_cut_off {
            return Ok(());
        }
        // The next step comes here again.
        self.fuel = 1;
        Err(match self.is_cut_off {
            true => "the run was ended while the condition was being evaluated".into(),
            false => "the condition takes too much work to evaluate".into(),
        })
    }

    fn slot(&self, index: usize) -> Evaluated {
        let (Entry::Live { slots, .. } | Entry::Saved(EntryState { slots, .. })) = &self.entry;
        slots
            .get(index)
            .cloned()
            .unwrap_or_else(|| Err("the entering of the node was not seen".into()))
    }

    fn local(&self, local: Local) -> Evaluated {
        let found = self.locals.iter().rev().find(|(name, _)| *name == local);
        found.map_or_else(|| Err("a variable has no value here".into()), |(_, value)| value.clone())
    }

    fn touch(&mut self, plans: &[Expr]) {
        for plan in plans {
            // What cannot be read now is reported if it is ever needed.
            let _ = self.evaluate(plan);
        }
    }

    /// `decisive` if either side is that, whatever the other is.
    fn either(&mut self, decisive: bool, left: &Expr, right: &Expr) -> Evaluated {
        let left = self.truth(left);
        if left == Ok(decisive) {
            return Ok(decisive.into());
        }
        let right = self.truth(right);
        if right == Ok(decisive) { Ok(decisive.into()) } else { left.and(right).map(Scalar::from) }
    }

    /// The snapshot, if `when` can no longer be read from the target.
    fn past(&self, when: When) -> Evaluated<Option<&'a Snapshot>> {
        match (when, &self.entry) {
            (When::Entry, &Entry::Saved(state)) => {
                state.snapshot.as_deref().map(Some).ok_or_else(not_copied)
            }
            _ => Ok(None),
        }
    }

    fn recording(&mut self) -> Option<&mut Snapshot> {
        if let Entry::Live { recording, .. } = &mut self.entry { recording.as_mut() } else { None }
    }

    pub(super) fn read(&mut self, when: When, address: u64, buffer: &mut [u8]) -> Evaluated<()> {
        self.spend(READ_COST + buffer.len() as u64 / BYTES_PER_STEP)?;
        if buffer.is_empty() {
            return Ok(());
        }
        if let Some(snapshot) = self.past(when)? {
            return snapshot.read(address, buffer).ok_or_else(not_copied);
        }
        self.context.read(Address(address), buffer).map_err(|error| error.to_string())?;
        if let Some(snapshot) = self.recording() {
            snapshot.write(address, buffer);
        }
        Ok(())
    }

    pub(super) fn load(&mut self, when: When, address: u64, size: u8) -> Evaluated<i128> {
        let mut bytes = [0; 16];
        self.read(when, address, &mut bytes[..usize::from(size).min(16)])?;
        Ok(i128::from_le_bytes(bytes))
    }

    /// A load that may be of a peripheral register, which reading can change.
    fn load_named(&mut self, when: When, address: u64, size: u8) -> Evaluated {
        if self.past(when)?.is_some() {
            return self.load(when, address, size).map(Scalar::Integer);
        }
        let length = usize::from(size).min(16);
        let value = self.once(when, Reading::Named(address, size), 0, |context| {
            let mut bytes = [0; 16];
            context
                .read_named(Address(address), &mut bytes[..length])
                .map_err(|error| error.to_string())?;
            Ok(vec![u128::from_le_bytes(bytes)])
        })?;
        if let Some(snapshot) = self.recording() {
            snapshot.write(address, &value.integer()?.to_le_bytes()[..length]);
        }
        Ok(value)
    }

    /// Makes a reading once, and yields the number at `index` in it.
    fn once(
        &mut self,
        when: When,
        reading: Reading,
        index: usize,
        make: impl FnOnce(&mut dyn Context) -> Result<Vec<u128>, String>,
    ) -> Evaluated {
        let values = match self.past(when)? {
            Some(snapshot) => snapshot.readings.get(&reading).ok_or_else(not_copied)?.clone(),
            None => {
                let entry = self.done.entry(reading.clone());
                let values =
                    entry.or_insert_with(|| make(self.context).map_err(Reason::from)).clone();
                if let Some(snapshot) = self.recording() {
                    snapshot.readings.insert(reading, values.clone());
                }
                values
            }
        };
        Ok(Scalar::Integer(values?.get(index).map_or(0, |value| value.cast_signed())))
    }

    fn register(&mut self, when: When, depth: usize, register: Register) -> Evaluated {
        let read = |context: &mut dyn Context| {
            let bits = match depth {
                0 => context.register(register),
                _ => context.caller_register(depth, register),
            };
            bits.map_err(|error| error.to_string())
        };
        if depth == 0 && self.past(when)?.is_none() && self.recording().is_none() {
            return Ok(Scalar::Integer(read(self.context)?.cast_signed()));
        }
        self.once(when, Reading::Register(depth, register), 0, |context| Ok(vec![read(context)?]))
    }

    fn ask(&mut self, when: When, fact: Fact) -> Evaluated {
        if self.past(when)?.is_some() {
            return Err(not_copied());
        }
        Ok(match fact {
            Fact::Time => Scalar::Float(self.context.time()?.as_secs_f64()),
            Fact::ThreadName => Scalar::Text(self.context.thread_name()?.into_bytes().into()),
            Fact::CallerName => Scalar::Text(self.context.caller_name()?.into_bytes().into()),
        })
    }

    fn call(&mut self, call: &Call) -> Evaluated {
        let function = self.address(&call.function)?;
        let arguments = call.arguments.iter();
        let arguments = arguments
            .map(|(register, value)| Ok((*register, self.integer(value)?.cast_unsigned())));
        let arguments = arguments.collect::<Evaluated<Vec<_>>>()?;
        let reading = Reading::Call(function, arguments.clone());
        if !self.done.contains_key(&reading) {
            self.spend(CALL_COST)?;
        }
        self.once(call.when, reading, call.result, |context| {
            let results = context.call(Address(function), &arguments, &call.results);
            results.map_err(|why| format!("the query `{}` gave no answer: {why}", call.name))
        })
    }

    fn reserve(&mut self, when: When, id: Local, bytes: &[u8]) -> Evaluated {
        self.once(when, Reading::Reservation(id), 0, |context| {
            Ok(vec![context.reserve(bytes)?.0.into()])
        })
    }

    fn bytes(&mut self, plans: &[Expr], encoding: Encoding) -> Evaluated {
        let mut text = Vec::new();
        for plan in plans {
            match self.integer(plan)? as u8 {
                0 if encoding == Encoding::Terminated => break,
                byte => text.push(byte),
            }
        }
        Ok(Scalar::Text(text.into()))
    }

    fn text(&mut self, when: When, address: &Expr, length: &Expr, encoding: Encoding) -> Evaluated {
        let too_long = || Reason::from(format!("the text is longer than {MAX_TEXT} bytes"));
        let address = self.address(address)?;
        let length =
            u64::try_from(self.integer(length)?).map_err(|_| "the text is not initialised")?;
        let mut text = Vec::new();
        if encoding == Encoding::Terminated {
            while (text.len() as u64) < length {
                let (start, at) = (text.len(), address.wrapping_add(text.len() as u64));
                if start as u64 > MAX_TEXT {
                    return Err(too_long());
                }
                text.resize(
                    start + (TEXT_BLOCK - at % TEXT_BLOCK).min(length - start as u64) as usize,
                    0,
                );
                self.read(when, at, &mut text[start..])?;
                if let Some(end) = memchr::memchr(0, &text[start..]) {
                    text.truncate(start + end);
                    break;
                }
            }
            return Ok(Scalar::Text(text.into()));
        }
        let size = length.saturating_mul(if encoding == Encoding::Utf16 { 2 } else { 1 });
        if size > MAX_TEXT {
            return Err(too_long());
        }
        text.resize(size as usize, 0);
        self.read(when, address, &mut text)?;
        if encoding == Encoding::Utf16 {
            let units: Vec<_> =
                text.as_chunks().0.iter().map(|unit| u16::from_le_bytes(*unit)).collect();
            text = String::from_utf16(&units).map_err(|_| "the text is not UTF-16")?.into_bytes();
        }
        Ok(Scalar::Text(text.into()))
    }

    fn walk(&mut self, walk: &Walk) -> Evaluated<Box<dyn Iterator<Item = [i128; 2]>>> {
        if walk.shape != Shape::Range {
            return Ok(Box::new(walk::entries(self, walk)?.into_iter()));
        }
        let (start, count) = (self.integer(&walk.start)?, self.integer(&walk.count)?);
        Ok(Box::new((0..count).map(move |index| [start.saturating_add(index), index])))
    }

    /// Whether the route leads to an entry for which the condition holds. Its variables then stay defined.
    fn follow(&mut self, route: &Route, search: &Search) -> Evaluated<bool> {
        let outside = self.locals.len();
        for turn in 0..LONGEST_ROUTE {
            let values = route.variables.iter().map(|(local, first, next)| {
                Ok((*local, Ok(self.evaluate(if turn == 0 { first } else { next })?)))
            });
            let values = values.collect::<Evaluated<Vec<_>>>()?;
            self.locals.truncate(outside);
            self.locals.extend(values);
            if !self.truth(&route.goes_on)? {
                return Ok(false);
            }
            for (local, number) in search.entry.into_iter().zip(&route.entry) {
                let number = self.evaluate(number);
                self.locals.push((local, number));
            }
            if self.truth(&route.has_entry)? && self.truth(&search.condition)? {
                return Ok(true);
            }
        }
        Err(walk::inconsistent())
    }

    fn search(&mut self, search: &Search) -> Evaluated {
        let outside = self.locals.len();
        if let Some(route) = search.route() {
            let result = self.follow(&route, search).and_then(|is_found| match &search.yields {
                Yield::First(value, _) if is_found => self.evaluate(value),
                Yield::First(_, reason) => Err(reason.clone()),
                Yield::Whether | Yield::Count => Ok(is_found.into()),
            });
            self.locals.truncate(outside);
            return result;
        }
        let (mut doubt, mut count) = (None, 0);
        for (turn, entry) in (0..).zip(self.walk(&search.walk)?) {
            self.spend(1)?;
            if turn == MAX_ENTRIES {
                return Err(format!("there are more than {MAX_ENTRIES} values to try").into());
            }
            self.locals.extend(
                search.entry.into_iter().zip(entry.map(|value| Ok(Scalar::Integer(value)))),
            );
            let result = match (self.truth(&search.condition), &search.yields) {
                (Ok(true), Yield::First(value, _)) => Some(self.evaluate(value)),
                (Ok(true), Yield::Whether) => Some(Ok(true.into())),
                (Ok(holds), _) => {
                    count += i128::from(holds);
                    None
                }
                (Err(reason), _) => {
                    doubt.get_or_insert(reason);
                    None
                }
            };
            self.locals.truncate(outside);
            if let Some(result) = result {
                return result;
            }
        }
        match (doubt, &search.yields) {
            (Some(reason), _) => Err(reason),
            (None, Yield::First(_, reason)) => Err(reason.clone()),
            (None, Yield::Whether | Yield::Count) => Ok(Scalar::Integer(count)),
        }
    }
}
