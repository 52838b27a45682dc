//! Places a function as a whole.

use std::rc::Rc;

use super::code::members;
use super::error::Refusal;
use super::host::{Attribution, Host};
use super::region::{self, Class, Growth, Region};
use super::sources::Annotated;
use super::{Instance, Probe, Role};
use crate::binary::Binary;
use crate::isa::{Effect, Flow};
use crate::source::SourceSpan;
use crate::types::Stores;

/// An out-of-line function. Its source, where there is one, sharpens the entry in Rust.
pub fn out_of_line(
    host: &Host,
    source: Option<&Annotated>,
    location: SourceSpan,
) -> Result<Instance, Refusal> {
    let code = &host.code;
    let mut probes =
        if code.optimised { at_first_instruction(host)? } else { after_prologue(host, source)? };
    // Every return counts, also one that only an unknown edge leads to.
    let exits = (0..code.len())
        .filter_map(|index| Some(code.guarded_probe(index, code.final_role(index)?)));
    let exits: Result<Vec<Probe>, Refusal> = exits.collect();
    probes.extend(exits.iter().flatten());
    Ok(Instance {
        is_function: true,
        entry: Some(host.function.entry),
        exits_unobservable: exits.err().map(|refusal| refusal.to_string()),
        ..host.instance(location, probes, &vec![true; code.len()])
    })
}

fn at_first_instruction(host: &Host) -> Result<Vec<Probe>, Refusal> {
    let code = &host.code;
    let loop_back = |&from: &usize| match code.instructions[from].flow {
        Flow::Jump(_) => code.guarded_probe(from, Role::LoopBack),
        _ => Err(Refusal::IndirectJump),
    };
    std::iter::once(code.probe(code.entry, Role::Enter))
        .chain(code.predecessors[code.entry].iter().map(loop_back))
        .collect()
}

/// Unoptimised code has its arguments in their described places only after the prologue.
fn after_prologue(host: &Host, source: Option<&Annotated>) -> Result<Vec<Probe>, Refusal> {
    let code = &host.code;
    let mut body = code.body().unwrap_or(code.entry);
    // rustc stores the parts of an argument's pattern after the end of the prologue.
    let mut cursor = body;
    while let (Some(source), &[next]) = (source, &code.successors[cursor][..])
        && next > cursor
        && (source.only_binds(cursor)
            || matches!(host.attributions[cursor], Attribution::Nowhere)
                && code.effect(cursor) <= Effect::Frame)
    {
        body = if source.only_binds(cursor) { next } else { body };
        cursor = next;
    }
    let prefers_first_instruction = || {
        let stores = Stores::new(&code.binary, Rc::clone(code))?;
        Some(stores.prefers_first_instruction(code.binary.die(host.function.die)?, body))
    };
    if body == code.entry || prefers_first_instruction() == Some(true) {
        return at_first_instruction(host);
    }
    let prologue = code.forward([code.entry], false, |index| index != body);
    if !prologue[body]
        || members(&prologue).any(|index| index != body && code.final_role(index).is_some())
    {
        return Err(Refusal::Prologue);
    }
    let mut probes = vec![code.probe(body, Role::Enter)?];
    if code.has_unknown_edges || code.is_in_cycle(body, |_| true) {
        if !code.predecessors[code.entry].is_empty() {
            return Err(Refusal::SharedLoopHeader);
        }
        probes.push(code.probe(code.entry, Role::Approach)?);
    }
    Ok(probes)
}

/// An inlined copy: exactly in unoptimised code, and otherwise as well as its ranges allow.
pub fn inlined(host: &Host, location: SourceSpan) -> Result<Instance, Refusal> {
    let code = &host.code;
    let class = |index: usize| match host.attributions[index] {
        _ if code.is_loosely_positioned(index) => Class::Neutral,
        Attribution::Nowhere => Class::Neutral,
        Attribution::Outside => Class::Foreign,
        Attribution::At(_) | Attribution::Inlined(_) => Class::Own,
    };
    let classes: Vec<Class> = (0..code.len()).map(class).collect();
    let region = if code.optimised {
        Region::span(code, classes, Growth::default())?
    } else {
        let head = region::only_head(code, &classes)?;
        let region = Region::grow(
            code,
            classes,
            vec![head],
            Growth { loops: true, catches: true, completes: false },
        );
        // If a return led back to the head, every return would, and there would be no exit.
        if region.repeats_head() && region.exits().is_empty() {
            return Err(Refusal::SharedLoopHeader);
        }
        if region.detached().iter().any(|&index| code.effect(index) > Effect::Registers) {
            return Err(Refusal::Pieces);
        }
        region
    };
    let mut probes = region.probes(|_| false, |_| false)?;
    // The copy may begin with the code that stores its arguments.
    let is_plain = !code.optimised && probes.iter().all(|probe| probe.role != Role::Approach);
    for probe in probes.iter_mut().filter(|probe| is_plain && probe.role == Role::Enter) {
        let after_arguments = || {
            let (copy, head) = (code.binary.die(host.function.die)?, code.index(probe.address)?);
            Stores::new(&code.binary, Rc::clone(code))?.after_arguments(copy, head, &region.inside)
        };
        if let Some(index) = after_arguments().filter(|_| probe.guard.is_none()) {
            *probe = code.probe(index, Role::Enter)?;
        }
    }
    Ok(Instance { is_function: true, ..host.instance(location, probes, &region.inside) })
}

/// Whether the function starts a C++ coroutine.
pub fn is_coroutine(host: &Host) -> bool {
    const START: &str = "get_return_object";
    let starts = |index: usize| host.code.callee_name(index) == Some(START.as_bytes());
    (0..host.code.len()).any(starts) || host.inlined_names.iter().any(|name| name == START)
}

/// Whether it is one of the functions into which the compiler moved the body of a C++ coroutine.
pub fn resumes_coroutine(binary: &Binary, host: &Host) -> bool {
    let is_part = |word: &str| matches!(word, "actor" | "resume" | "destroy" | "cleanup");
    let symbols = binary.symbols_starting_at(host.code.function.entry);
    symbols.iter().any(|it| it.name.starts_with("_Z") && it.name.split('.').skip(1).any(is_part))
}
