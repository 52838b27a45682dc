//! Whether a function that an optimiser can remove or merge still has all its calls, each in its place.

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use super::error::Refusal;
use super::host::{Host, plain_name};
use super::markers::Written;
use super::project::Outlined;
use super::{Placer, SourceSpan, cached, moved};
use crate::binary::{CloneKind, Compiler, Die, Function};
use crate::source::{Definition, Language};

/// The methods of Rust's library traits that operators, loops and the library itself call.
const IMPLICIT_METHODS: &str = "add sub mul div rem neg not shl shr bitand bitor bitxor eq ne cmp \
    partial_cmp lt le gt ge deref deref_mut index index_mut drop next into_iter from try_from clone \
    default hash";

/// How the executions of a function can go unseen.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Loss {
    /// They do nothing that lasts, and are left out or moved.
    Removed,
    /// An inlined copy shares all its code with another statement.
    Merged,
    /// The same for a function that shows no such copy, as where a constant argument left one store of it.
    Reduced,
}

/// `name`, and the macros that stand for one call of it. `None` if one may stand for more.
fn spellings<'f>(name: &'f [u8], files: &'f [Rc<Outlined>]) -> Option<Vec<&'f [u8]>> {
    let (mut names, mut bodies) = (vec![name], HashSet::new());
    let mut done = 0;
    while let Some(&name) = names.get(done) {
        done += 1;
        for file in files {
            for (user, body) in file.outline.macro_uses(name) {
                let text = &file.outline.text.bytes()[body.clone()];
                let is_like_function = text.starts_with(b"(") || text.trim_ascii() == name;
                if !is_like_function || !bodies.insert((&file.path, body.start)) {
                    return None;
                }
                names.extend((!names.contains(&&**user)).then_some(&**user));
            }
        }
    }
    Some(names)
}

impl Placer {
    /// Why the source may run the node at `location` more often than its code runs: a call of its
    /// function can vanish, and a caller does without one or has moved it.
    pub(super) fn removed_call(&self, host: &Host, location: &SourceSpan) -> Option<Refusal> {
        let die = self.binary.die(host.function.die).filter(|it| !it.is_standard())?;
        let source = self.annotated(&host.function);
        let offset = source.as_ref().ok().and_then(|it| {
            it.file.text.offset(location.start).filter(|&at| at >= it.syntax.body_start())
        });
        if self.is_kept(host, offset.unwrap_or(0)) {
            let is_whole =
                die.was_left_whole() || self.is_never_inlined(host) || host.function.inlined;
            let check = || self.check_calls(die, host, Loss::Reduced);
            let is_lost = !is_whole && cached(&self.reduced, die.origin().id(), check).is_err();
            return is_lost.then_some(Refusal::InlinedWithoutTrace);
        }
        if let Err(missing @ Refusal::SourceMissing { .. }) = source {
            return (!self.always_acts(host)).then_some(missing);
        }
        cached(&self.called, die.origin().id(), || self.check_calls(die, host, Loss::Removed)).err()
    }

    /// Why a function that is inlined here may also run where nothing shows it.
    pub(super) fn untraced_call(&self, host: &Host) -> Option<Refusal> {
        let die = self.binary.die(host.function.die).filter(|_| host.function.inlined)?;
        let checked =
            cached(&self.traced, die.origin().id(), || self.check_calls(die, host, Loss::Merged));
        checked.is_err().then_some(Refusal::InlinedWithoutTrace)
    }

    /// A call is lost with that of its caller, so the callers that can be lost are checked in turn.
    fn check_calls(&self, die: Die<'_>, host: &Host, loss: Loss) -> Result<(), Refusal> {
        // A declaration can say that it has no effect, and so tell the other units too.
        let is_idle = !host.function.inlined && !self.code_has_effect(&host.code);
        let files = self.possible_callers(die, is_idle);
        let mut copies = self.binary.functions_called(&host.name);
        copies.retain(|it| it.declared_at == host.function.declared_at);
        copies.push(host.function.clone());
        let (mut pending, mut seen) = (vec![(host.name.as_bytes(), copies)], HashSet::new());
        while let Some((name, copies)) = pending.pop() {
            let callee = || String::from_utf8_lossy(name).into_owned();
            let lost_in = |it: &Function| Refusal::CallRemoved(callee(), it.path.clone());
            let names = spellings(name, &files)
                .filter(|_| !files.iter().any(|it| it.outline.has_stray_call(name)))
                .filter(|names| !names.iter().any(|it| self.may_be_pointed_at(it, &files)))
                .filter(|_| !copies.iter().any(|it| self.is_called_implicitly(it)))
                .or_else(|| {
                    (loss != Loss::Removed
                        && (loss == Loss::Reduced || host.code.compiler == Compiler::Gcc)
                        && !self.may_have_remains(host, &files))
                    .then(|| vec![name])
                })
                .ok_or_else(|| Refusal::CallsHidden(callee()))?;
            let mut movable = copies.iter().filter(|_| loss == Loss::Removed);
            if let Some(caller) = movable.find_map(|it| self.caller_that_moved(it)) {
                return Err(lost_in(&caller));
            }
            let by_pointer = host.code.compiler != Compiler::Gcc
                || copies.iter().filter_map(|it| self.binary.die(it.die)).any(is_virtual);
            let written = Written { name, spellings: &names, by_pointer };
            let can_be_lost = |copies: &[Function]| match loss {
                Loss::Removed => !copies.iter().any(|it| self.keeps_calls_in(it, &written)),
                Loss::Merged | Loss::Reduced => {
                    copies.is_empty() || copies.iter().any(|it| it.inlined)
                }
            };
            for file in &files {
                let callers = names.iter().flat_map(|it| file.outline.callers(it));
                let callers: BTreeMap<_, Definition<'_>> =
                    callers.map(|it| (it.extent.span.start, it)).collect();
                for (start, caller) in callers {
                    let (name, copies) = self.caller_copies(file, &caller);
                    if let Some(copy) = self.copy_without_call(host, &copies, &written, loss) {
                        return Err(lost_in(copy));
                    }
                    // gcc describes each function that it compiled, also one without code.
                    let is_left_out = copies.is_empty()
                        && host.code.compiler == Compiler::Gcc
                        && !self.binary.defines_function(&String::from_utf8_lossy(name));
                    if !is_left_out && !seen.contains(&(&file.path, start)) && can_be_lost(&copies)
                    {
                        seen.insert((&file.path, start));
                        pending.push((name, copies));
                    }
                }
            }
        }
        Ok(())
    }

    /// The name and the copies of a caller. A macro in its head may have been taken for its name.
    fn caller_copies<'a>(
        &'a self,
        file: &Outlined,
        caller: &Definition<'a>,
    ) -> (&'a [u8], Vec<Function>) {
        let mut copies = self.copies_of(&file.path, caller);
        if !copies.is_empty() {
            return (caller.name(), copies);
        }
        let lines = caller.lines();
        copies = self.binary.functions_in_lines(&file.path.to_string_lossy(), lines.clone());
        copies.retain(|copy| {
            let declared = copy.declared_at.as_ref();
            declared.is_some_and(|at| at.file.path == file.path && lines.contains(&at.line))
        });
        let first = copies.first().and_then(|it| self.binary.die(it.die));
        (first.map_or(caller.name(), |it| plain_name(it).as_bytes()), copies)
    }

    /// Whether the compiler may have resolved a call through a pointer to the function `name`. It
    /// cannot follow an address that C only hands to a function which it does not see.
    pub(super) fn may_be_pointed_at(&self, name: &[u8], files: &[Rc<Outlined>]) -> bool {
        let is_unseen = |taker: &[u8]| {
            let is_in = |file: &Rc<Outlined>| {
                !file.outline.macros(taker).is_empty()
                    || file.outline.definitions(taker).next().is_some()
            };
            let taker = String::from_utf8_lossy(taker);
            self.is_linked(&taker)
                && !files.iter().any(is_in)
                && self.binary.functions_called(&taker).iter().all(|it| !it.inlined)
        };
        // Rust names a method only by a path, so the word alone is a variable.
        let is_method = LazyCell::new(|| {
            let mut definitions = files.iter().flat_map(|it| it.outline.definitions(name));
            definitions.all(|it| it.context().any(|word| matches!(word, b"impl" | b"trait")))
        });
        files.iter().any(|file| {
            file.outline.bare_uses(name).iter().any(|bare| match file.outline.language {
                Language::C => !bare.taker.as_deref().is_some_and(is_unseen),
                Language::Cpp => true,
                Language::Rust => bare.may_be_qualified || !*is_method,
            })
        })
    }

    /// Whether it is an operator, a constructor, a closure or the like, whose calls do not name it.
    pub(super) fn is_called_implicitly(&self, function: &Function) -> bool {
        let Some(die) = self.binary.die(function.die) else { return true };
        let name = plain_name(die);
        if die.unit().compiler() != Compiler::Rustc {
            let class = die.origin().parent().map(plain_name);
            let is_operator = name.strip_prefix("operator").is_some_and(|rest| {
                !rest.starts_with(|it: char| it.is_alphanumeric() || it == '_')
            });
            return is_operator || name.starts_with('~') || class == Some(name);
        }
        let implements_trait = || {
            let project = self.project(die);
            self.definition(&project, die).is_none_or(|it| it.context().any(|it| it == b"for"))
        };
        let stem = name.trim_end_matches("_assign");
        name.starts_with('{')
            || IMPLICIT_METHODS.split(' ').any(|it| it == stem) && implements_trait()
    }

    /// The optimised copy of one caller that lacks a call. A part that gcc split off serves them all.
    fn copy_without_call<'f>(
        &self,
        host: &Host,
        copies: &'f [Function],
        written: &Written<'_>,
        loss: Loss,
    ) -> Option<&'f Function> {
        let (parts, wholes): (Vec<_>, Vec<_>) =
            copies.iter().partition(|it| it.clone == Some(CloneKind::Part));
        wholes.into_iter().find(|copy| {
            self.binary.die(copy.die).is_some_and(Die::is_optimised)
                && self.has_every_call(copy, &parts, written) != Some(true)
                && (loss != Loss::Reduced
                    || self.may_have_merged(copy, written.name) != Some(false))
                && (loss == Loss::Removed || self.may_do_the_same(copy, host))
        })
    }

    /// Whether each execution of `caller` that makes such a call is kept.
    fn keeps_calls_in(&self, caller: &Function, written: &Written<'_>) -> bool {
        self.annotated(caller).is_ok_and(|source| {
            written.calls(&source).all(|it| self.is_kept(&source.host, it.span().start))
        })
    }

    /// An optimised function that has moved a call of the out-of-line `function`.
    fn caller_that_moved(&self, function: &Function) -> Option<Function> {
        if function.inlined || self.code(function).is_ok_and(|it| self.has_lasting_effect(&it)) {
            return None;
        }
        let callers = self.uses_of(function.entry).into_iter();
        let callers: BTreeMap<_, _> =
            callers.filter_map(|at| self.binary.function_at(at)).map(|it| (it.entry, it)).collect();
        callers.into_values().find(|caller| {
            self.code(caller).is_ok_and(|code| {
                let entry = |index: usize| code.callees[index].as_ref()?.entry;
                let mut calls = (0..code.len()).filter(|&it| entry(it) == Some(function.entry));
                code.optimised && calls.any(|index| moved::has_moved(self, &code, index))
            })
        })
    }
}

fn is_virtual(function: Die<'_>) -> bool {
    function.attr(gimli::DW_AT_virtuality).is_some()
}
