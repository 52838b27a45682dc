//! A function's arguments as it was called with them.

use reqprobe_probes::binary::{Compiler, Die};
use reqprobe_probes::plan::{Op, When};
use reqprobe_probes::types::{Era, Frame, Object, Place, Signature, Stage, Storage, Variable};

use super::Module;
use super::globals::last_segment;

impl Module {
    /// Where the calling convention puts `parameter` at the function's first instruction.
    fn passed(&self, function: Die, parameter: &Variable, when: When) -> Option<Place> {
        let signature = Signature::of(&self.types, function);
        let index = signature.position(parameter)?;
        let place = self.by_convention(function, |convention| {
            Ok(convention.places(&signature, when).into_iter().nth(index).flatten())
        });
        place.ok()?
    }

    /// `described`, which the debug information gives for `parameter` at the first instruction, made right.
    ///
    /// Unoptimised code has stored nothing yet. In optimised code, a statement that takes no
    /// instruction, such as `n = 0`, already shows there.
    pub fn as_called(
        &self,
        function: Die,
        parameter: &Variable,
        described: Object,
        when: When,
    ) -> Object {
        let passed = self.passed(function, parameter, when);
        // One place in memory for the whole function is the caller's, which the compiler knows best.
        if matches!(described.place, Place::Memory(..)) && !parameter.moves() {
            return described;
        }
        if !function.is_optimised() {
            return Object { place: passed.unwrap_or(described.place), ..described };
        }
        let Some(entry) = self.binary().function(function.id()).map(|it| it.entry) else {
            return described;
        };
        let size = described.ty.size().unwrap_or(0);
        let is_as_passed =
            passed.as_ref().is_some_and(|place| agree(&described.place, place, size));
        let is_unchanged = self.sources.may_assign(function, parameter.name) == Some(false);
        // gcc renames a function whose arguments it changes; LLVM may pass nothing for an unused one.
        let is_by_gcc = function.unit().compiler() == Compiler::Gcc;
        if let Some(place) = passed.clone().filter(|_| is_by_gcc)
            && (is_as_passed || !is_unchanged || described.is_missing())
        {
            return Object { place, ..described };
        }
        // The convention binds a C function that others can call, whatever register LLVM names.
        let is_bound =
            function.unit().compiler() == Compiler::Clang && !self.is_private_to_llvm(function);
        if let Some(place) = passed.filter(|_| is_bound && is_unchanged && !is_as_passed)
            && parameter.registers_at_both(entry, entry).len() == 1
        {
            return Object { place, ..described };
        }
        if is_as_passed || is_unchanged || matches!(described.place, Place::Memory(..)) {
            return described;
        }
        let reason = format!(
            "`{}` may already be changed at the first instruction of the optimised function",
            parameter.name
        );
        if described.is_missing() {
            described
        } else {
            Object { place: Place::missing(reason), ..described }
        }
    }

    /// Whether the function is known to take its arguments where the convention puts them.
    ///
    /// LLVM is free to change that for a function of which it sees all calls, and does not always say so.
    pub fn takes_arguments_as_declared(&self, function: Die) -> bool {
        let Some(entry) = self.binary().function(function.id()).map(|function| function.entry)
        else {
            return false;
        };
        if !self.is_private_to_llvm(function) {
            return true;
        }
        let frame = Frame { stage: Stage::Called, ..Frame::at(entry, When::Now) };
        let mut parameters = Variable::of_function(function)
            .into_iter()
            .filter(|variable| variable.storage == Storage::Parameter);
        parameters.all(|parameter| {
            let described = parameter.object(&self.types, &frame, Era::Present);
            let passed = self.passed(function, &parameter, When::Now);
            passed.is_some_and(|place| {
                agree(&described.place, &place, described.ty.size().unwrap_or(0))
            })
        })
    }

    /// The names that a trait or a class gives the parameters of its method `path`, of which
    /// `function` is an implementation, each with the parameter that stands in its place.
    pub fn interface_parameters<'b>(
        &self,
        path: &str,
        function: Die<'b>,
        variables: &[Variable<'b>],
    ) -> Vec<(String, Variable<'b>)> {
        let Some((owner, method)) =
            path.split('(').next().and_then(|path| path.trim().rsplit_once("::"))
        else {
            return Vec::new();
        };
        let owner = last_segment(owner.split('<').next().unwrap_or(owner));
        if function.path().split("::").any(|segment| segment == owner) {
            return Vec::new();
        }
        let signature = Signature::of(&self.types, function);
        // The future of an `async fn` holds its arguments in their order.
        let position = |index, variable: &Variable| match function.name().unwrap_or_default() {
            _ if !function.is_async_body() => signature.position(variable),
            name => (name.starts_with("{async_fn") && variable.storage == Storage::Captured)
                .then_some(index),
        };
        let mut own: Vec<_> = (variables.iter().enumerate())
            .filter_map(|(index, variable)| Some((position(index, variable)?, *variable)))
            .collect();
        own.retain(|(_, variable)| !matches!(variable.name, "this" | "self" | "_task_context"));
        own.sort_by_key(|(position, _)| *position);
        let names = self
            .sources
            .method_parameters(self.binary(), function, owner, method, own.len())
            .unwrap_or_default();
        names
            .into_iter()
            .zip(own)
            .filter_map(|(name, (_, variable))| Some((name?, variable)))
            .collect()
    }
}

/// Whether `described` has some of its bytes, and each of those just where `passed` has it.
fn agree(described: &Place, passed: &Place, size: u64) -> bool {
    let sources = |place: &Place, byte: u64| {
        let plan = place.slice(8 * byte, 8).integer(0, 8, false);
        let (mut registers, mut is_plain) = (Vec::new(), true);
        plan.for_each(&mut |op| match op {
            Op::Register { register, .. } => registers.push(*register),
            Op::Bits { .. } => {}
            _ => is_plain = false,
        });
        (!matches!(plan.op(), Op::Unknown(_))).then_some((registers, is_plain))
    };
    let mut each = (0..size.min(32))
        .filter_map(|byte| Some(sources(described, byte)? == sources(passed, byte)?))
        .peekable();
    size == 0 || (each.peek().is_some() && each.all(|is_same| is_same))
}
