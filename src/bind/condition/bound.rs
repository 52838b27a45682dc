//! A question that is ready to be asked at a node's probes.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use reqprobe_probes::address::{Address, FileAddress};
use reqprobe_probes::machine::{ReadError, Register};
use reqprobe_probes::plan::{
    Context, Effect, EntryPlan, EntryState, Evaluated, Expr, Interpreter, NOT_COPIED, Scalar,
};
use reqprobe_probes::types::{Kind, Renderer};
use reqprobe_requirements::monitor::{Datum, Moment, Outcome};

use super::program::{Ending, Program, Request};
use super::term::Class;
use super::{Kept, Mistake, ValueType, WatchedPlace};

/// The most parts that explain one outcome.
const MAX_PARTS: usize = 24;

/// The index of a site, and the return addresses of the frames above it.
type Approach = (usize, Vec<FileAddress>);

/// A question, bound to one copy of a node.
pub struct Bound {
    request: Request,
    /// One for each of the request's sites.
    programs: Vec<Rc<Program>>,
    /// Those that depend on the caller, made when each is first needed.
    by_callers: RefCell<HashMap<Approach, Rc<Program>>>,
    unknowns: Vec<String>,
}

/// What a question keeps from the entering of a node until its end.
#[derive(Clone, Default)]
pub struct Saved {
    program: Option<Rc<Program>>,
    state: EntryState,
}

fn inputs(variables: &[Option<Datum>]) -> Vec<Option<Scalar>> {
    variables.iter().map(|variable| variable.as_ref().map(input)).collect()
}

fn input(datum: &Datum) -> Scalar {
    match datum {
        Datum::Integer(value) => Scalar::Integer(*value),
        Datum::Float(bits) => Scalar::Float(f64::from_bits(*bits)),
        Datum::Bool(value) => (*value).into(),
        Datum::Text(text) => Scalar::Text(text.as_bytes().into()),
        Datum::Address(address) | Datum::Object(_, address) => Scalar::Integer((*address).into()),
        Datum::Timed { most, .. } => input(most),
    }
}

/// What an integer of the type `ty` is to a monitor.
#[inline]
fn integer_as(ty: &ValueType) -> fn(i128) -> Datum {
    match &ty.0 {
        Some(Kept::Plain(Class::Bool)) => |value| Datum::Bool(value != 0),
        Some(Kept::Typed(ty)) if matches!(ty.kind(), Kind::Pointer(_)) => {
            |value| Datum::Address(value as u64)
        }
        _ => Datum::Integer,
    }
}

impl Bound {
    /// Stands for the probe at which a function returns whose body was skipped.
    pub const RETURNED: usize = usize::MAX;

    pub(super) fn new(request: Request) -> Result<Self, Vec<Mistake>> {
        let programs: Vec<_> =
            request.sites.iter().map(|site| Rc::new(request.lower(site, &[]))).collect();
        if let Some(faulty) = programs.iter().find(|program| !program.mistakes.is_empty()) {
            return Err(faulty.mistakes.clone());
        }
        let mut unknowns: Vec<_> = programs
            .iter()
            .flat_map(|program| &program.unknowns)
            .map(ToString::to_string)
            .collect();
        unknowns.dedup();
        Ok(Self { request, programs, by_callers: RefCell::default(), unknowns })
    }

    /// The type of what [`Self::value`] gives.
    pub fn value_type(&self) -> ValueType {
        self.programs.first().map_or_else(ValueType::any, |program| program.value_type())
    }

    /// The place that it names, if it was asked for one's address.
    pub fn place(&self) -> Option<WatchedPlace> {
        WatchedPlace::of(&self.programs.first()?.ending(0)?.whole).ok()
    }

    /// Why parts of the condition will never be known.
    pub fn unknowns(&self) -> &[String] {
        &self.unknowns
    }

    /// Whether it reads optimised memory that only the user vouches for.
    pub fn is_trusting(&self) -> bool {
        self.programs.iter().any(|program| program.is_trusting)
    }

    /// The program for a thread that stands at the entering probe `probe`.
    fn program(&self, probe: usize, context: &mut dyn Context) -> Option<Rc<Program>> {
        let (index, site) =
            self.request.sites.iter().enumerate().find(|(_, site)| site.probe == probe)?;
        let mut program = self.programs.get(index)?.clone();
        let mut callers = Vec::new();
        while program.needs_caller {
            let Ok(back) = context.caller_register(callers.len() + 1, Register::PC) else { break };
            let back = context.bias().in_file(Address(back as u64));
            // All callers in other modules are alike, which also bounds the cache.
            callers.push(if self.request.module.binary().is_code(back) {
                back
            } else {
                FileAddress(0)
            });
            let lower = || Rc::new(self.request.lower(site, &callers));
            program = self
                .by_callers
                .borrow_mut()
                .entry((index, callers.clone()))
                .or_insert_with(lower)
                .clone();
        }
        Some(program)
    }

    /// What [`Self::save`] runs at the probe `entry`, and what [`Self::test`] then runs at `probe`,
    /// unless they depend on the caller.
    pub fn plans(&self, entry: usize, probe: usize) -> Option<(&EntryPlan, &Expr)> {
        let program = self.fixed_program(entry)?;
        Some((&program.entry, &program.ending(probe)?.plan))
    }

    /// What [`Self::save`] would have kept, from the `state` that its plan gave in the target.
    pub fn saved(&self, entry: usize, state: EntryState) -> Saved {
        Saved { program: self.fixed_program(entry).cloned(), state }
    }

    fn fixed_program(&self, entry: usize) -> Option<&Rc<Program>> {
        let index = self.request.sites.iter().position(|site| site.probe == entry)?;
        self.programs.get(index).filter(|program| !program.needs_caller)
    }

    /// Keeps what the node's end needs. The thread stands at the entering probe `probe`.
    pub fn save(
        &self,
        probe: usize,
        context: &mut dyn Context,
        variables: &[Option<Datum>],
    ) -> Saved {
        let Some(program) = self.program(probe, context) else { return Saved::default() };
        Saved { state: program.entry.run(context, &inputs(variables)), program: Some(program) }
    }

    fn run<T>(
        &self,
        probe: usize,
        saved: &Saved,
        context: &mut dyn Context,
        variables: &[Option<Datum>],
        run: impl for<'a> FnOnce(&'a Program, &'a Ending, Interpreter<'a>) -> Evaluated<T>,
    ) -> Result<T, String> {
        let program = match self.request.question.moment {
            Moment::Enter => self.program(probe, context),
            _ => saved.program.clone(),
        };
        let program = program.ok_or("the entering of the node was not seen")?;
        let ending = program.ending(probe).ok_or("the node was left in a way that has no probe")?;
        let inputs = inputs(variables);
        run(&program, ending, Interpreter::new(context, &inputs, &saved.state))
            .map_err(|reason| reason.to_string())
    }

    /// Whether the condition holds at `probe`.
    pub fn test(
        &self,
        probe: usize,
        saved: &Saved,
        context: &mut dyn Context,
        variables: &[Option<Datum>],
    ) -> Outcome {
        match self.run(probe, saved, context, variables, |_, ending, mut interpreter| {
            interpreter.truth(&ending.plan)
        }) {
            Ok(true) => Outcome::True,
            Ok(false) => Outcome::False,
            Err(reason) => Outcome::Unknown(reason),
        }
    }

    /// The value to keep at `probe`.
    pub fn value(
        &self,
        probe: usize,
        saved: &Saved,
        context: &mut dyn Context,
        variables: &[Option<Datum>],
    ) -> Result<Datum, String> {
        self.run(probe, saved, context, variables, |_, ending, mut interpreter| {
            Ok(match interpreter.evaluate(&ending.plan)? {
                Scalar::Integer(value) => integer_as(&ending.value_type)(value),
                Scalar::Float(value) => Datum::Float(value.to_bits()),
                Scalar::Extended(value) => Datum::Float(
                    value
                        .as_double()
                        .ok_or("the `long double` has too many digits to be kept")?
                        .to_bits(),
                ),
                Scalar::Text(text) => Datum::Text(
                    String::from_utf8(text.to_vec()).map_err(|_| "the text is not UTF-8")?,
                ),
            })
        })
    }

    /// Makes what [`Self::value`] would give at the probe `entry`, of an integer that its plan has yielded in the target.
    #[inline]
    pub fn integer_as(&self, entry: usize) -> Option<fn(i128) -> Datum> {
        Some(integer_as(&self.fixed_program(entry)?.ending(entry)?.value_type))
    }

    /// What a stub writes, for a thread that stands at the entering probe `probe`.
    pub fn effect(
        &self,
        probe: usize,
        context: &mut dyn Context,
        variables: &[Option<Datum>],
    ) -> Result<Effect, String> {
        self.run(probe, &Saved::default(), context, variables, |_, ending, mut interpreter| {
            ending.writes.evaluate(&mut interpreter)
        })
    }

    /// The telling parts of the condition, each with its value. Those within a quantifier are
    /// shown for the index that decided it.
    pub fn explain(
        &self,
        probe: usize,
        saved: &Saved,
        context: &mut dyn Context,
        variables: &[Option<Datum>],
    ) -> Vec<(String, String)> {
        let explained =
            self.run(probe, saved, context, variables, |program, ending, interpreter| {
                let mut renderer = Renderer::new(interpreter, &program.entry);
                let (mut shown, mut decided) = (Vec::<(String, String)>::new(), HashMap::new());
                for part in &ending.parts {
                    let is_decided = part.witnesses.iter().all(|(local, witness)| {
                        *decided.entry(*local).or_insert_with(|| {
                            renderer
                                .evaluate(witness)
                                .map(|index| renderer.define(*local, index))
                                .is_ok()
                        })
                    });
                    if !is_decided
                        || shown.len() == MAX_PARTS
                        || shown.iter().any(|(text, _)| *text == part.text)
                    {
                        continue;
                    }
                    match part.term.show(&mut renderer) {
                        Ok(value) => shown.push((part.text.clone(), value)),
                        Err(reason) if &*reason == NOT_COPIED => {}
                        Err(reason) if *reason == ReadError::NotLogged.to_string() => {}
                        Err(_) => shown.push((part.text.clone(), "unknown".to_owned())),
                    }
                }
                Ok(shown)
            });
        explained.unwrap_or_default()
    }

    /// The value of the whole condition, as text.
    pub fn show(
        &self,
        probe: usize,
        saved: &Saved,
        context: &mut dyn Context,
        variables: &[Option<Datum>],
    ) -> String {
        let shown = self.run(probe, saved, context, variables, |program, ending, interpreter| {
            ending.whole.show(&mut Renderer::new(interpreter, &program.entry))
        });
        shown.unwrap_or_else(|reason| format!("unknown: {reason}"))
    }
}
