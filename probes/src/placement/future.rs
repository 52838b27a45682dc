//! Places the nodes that outlast a poll: async functions, async blocks, and what has an `await`.

use gimli::constants as dw;

use super::closure::{self, nesting};
use super::code::Code;
use super::error::Refusal;
use super::host::Host;
use super::{Future, Instance, Placement, Placer, Role, SourceSpan, declaration};
use crate::binary::{Die, Function};
use crate::source::{Kind, Node};
use crate::types::{Stores, Variable};

/// Whether `node` is `async { … }` or `async move { … }`.
pub fn is_async_block(node: Node<'_>) -> bool {
    let mut words = node.words().filter(|word| *word != b"move");
    node.kind() == Kind::Callable && words.next() == Some(b"async") && words.next() == Some(b"{")
}

impl Placer {
    /// Embassy's `#[task]` leaves the name to a function that only makes the task. This is the one that was written.
    pub(super) fn written_function(&self, function: Function) -> Vec<Function> {
        let task = || {
            let die = self.binary.die(function.die)?;
            die.type_of()?.name()?.contains("SpawnToken<").then_some(())?;
            let (module, name) = function.path.rsplit_once("::")?;
            self.binary
                .find_functions(
                    &format!("{module}::__{name}_task::__{name}_task_inner_function"),
                    None,
                )
                .ok()
        };
        task().unwrap_or_else(|| vec![function])
    }

    /// Where a function stands. For an async one that is all of its text, which an attribute may have
    /// given its own line.
    pub(super) fn written_at(&self, function: &Function) -> SourceSpan {
        match self.annotated(function) {
            Ok(source) if source.syntax.is_async() => source.span(source.syntax.root()),
            _ => declaration(function),
        }
    }

    /// The copies of the poll function that runs the body of `function`, if that is an `async fn`.
    pub(super) fn poll_functions(
        &self,
        function: &Function,
    ) -> Result<Option<Vec<Function>>, Refusal> {
        let die = self.binary.die(function.die).ok_or(Refusal::NoCode)?;
        if die.unit().language() != crate::binary::Language::Rust {
            return Ok(None);
        }
        let is_boxed = die.type_of().and_then(Die::name).is_some_and(|name| {
            name.starts_with("Pin<alloc::boxed::Box<")
                && name.contains("dyn core::future::future::Future")
        });
        let found = match (self.annotated(function), die.type_of()) {
            (Ok(source), _) if !source.syntax.is_async() => return Ok(None),
            (_, Some(future)) if closure::is_async(&self.binary, function) => {
                self.binary.poll_functions(future)
            }
            // An attribute such as `async_trait` has moved the body into a block.
            (Ok(source), _) => {
                let SourceSpan { path, start, end } = source.span(source.syntax.root());
                let mut within =
                    self.binary.functions_in_lines(&path.to_string_lossy(), start.line..=end.line);
                let is_body =
                    |it: Die<'_>| it.is_async_body() && nesting(it) == (1, Some(&source.host.name));
                within.retain(|it| self.binary.die(it.die).is_some_and(is_body));
                within
            }
            // Only the source tells whether this is an `async fn` under such an attribute.
            (Err(refusal), _) if is_boxed => return Err(refusal),
            (Err(_), _) => return Ok(None),
        };
        match found.is_empty() {
            true if die.is_optimised() => Err(Refusal::OptimisedFuture),
            true => Err(Refusal::NeverPolled),
            false => Ok(Some(found)),
        }
    }

    /// Adds a poll function as a node that is entered at a future's first poll and left at its completion.
    pub(super) fn add_async_body(
        &self,
        placement: &mut Placement,
        host: &Host,
        location: &SourceSpan,
    ) {
        if placement.instances.iter().any(|known| known.function == host.function.die) {
            return;
        }
        let place = || {
            let code = &host.code;
            let awaits = match &code.awaits {
                _ if code.optimised => return Err(Refusal::OptimisedFuture),
                Some(awaits) if !host.function.inlined => awaits,
                _ => return Err(Refusal::Awaits),
            };
            let end = awaits.completion.map(|end| code.probe(end, Role::Leave { early: false }));
            let probes = std::iter::once(code.probe(awaits.dispatch, Role::Enter)).chain(end);
            let instance = host.instance(
                location.clone(),
                probes.collect::<Result<_, _>>()?,
                &vec![true; code.len()],
            );
            self.follow_future(host, Instance { is_function: true, ..instance })
        };
        match self.check_copy(host).and_then(|()| place()) {
            Ok(instance) => placement.instances.push(instance),
            Err(_) if host.code.optimised => {
                placement.refuse(&host.function, Refusal::OptimisedFuture, location.clone())
            }
            Err(refusal) => placement.refuse(&host.function, refusal, location.clone()),
        }
        let die = self.binary.die(host.function.die);
        let word = die.and_then(Die::source_name).unwrap_or_default();
        if self.binary.has_undescribed_copy(&[&host.function], word) {
            placement.refuse(&host.function, Refusal::UndescribedCopy, declaration(&host.function));
        }
    }

    /// `instance` with the probes that follow it from poll to poll, if it can be suspended.
    pub(super) fn follow_future(
        &self,
        host: &Host,
        mut instance: Instance,
    ) -> Result<Instance, Refusal> {
        let code = &host.code;
        let Some(awaits) = &code.awaits else { return Ok(instance) };
        let is_inside = |&index: &usize| {
            instance.code.iter().any(|range| range.contains(&code.instructions[index].address))
        };
        let is_whole = instance.is_function && !host.function.inlined;
        if !is_whole && !awaits.suspensions.iter().any(is_inside) {
            return Ok(instance);
        }
        let mut entries = instance.probes.iter().filter(|probe| probe.role == Role::Enter);
        if entries.any(|probe| code.index(probe.address).is_some_and(|index| awaits.polling[index]))
        {
            return Err(Refusal::Awaits);
        }
        let die = self.binary.die(code.function.die).ok_or(Refusal::NoCode)?;
        let (parameter, ty) = die.polled_future().ok_or(Refusal::Awaits)?;
        let dispatch = code.probe(awaits.dispatch, Role::Resume)?;
        let parameter = Variable::of_function(die).into_iter().find(|it| it.die() == parameter);
        let stores = Stores::new(&self.binary, code.clone()).zip(parameter);
        let address =
            stores.and_then(|(stores, it)| stores.pointer_in_frame(&it, dispatch.address));
        let (address, (state_offset, state_size)) =
            address.zip(state(ty)).ok_or(Refusal::Awaits)?;
        instance.future = Some(Future { address, state_offset, state_size });
        if awaits.suspensions.is_empty() {
            return Ok(instance);
        }
        instance.probes.push(dispatch);
        match self.drop_functions(die, ty) {
            Ok(drops) => {
                for code in drops {
                    instance.probes.push(code.probe(code.entry, Role::Drop)?);
                }
            }
            Err(why) => {
                instance.exits_unobservable = Some(format!("the code that drops its future {why}"))
            }
        }
        Ok(instance)
    }

    /// All that drop the futures of the type `ty`, which `poll` polls, or what is wrong with them.
    fn drop_functions(
        &self,
        poll: Die<'_>,
        ty: Die<'_>,
    ) -> Result<Vec<std::rc::Rc<Code>>, &'static str> {
        let found = self.binary.drop_functions(ty);
        let word = poll.source_name().unwrap_or_default();
        if found.is_empty()
            || self.binary.has_undescribed_copy(&found.iter().collect::<Vec<_>>(), word)
        {
            return Err("has no debug information; build every crate that uses it with that");
        }
        let code = |function: &Function| match self.code(function) {
            Ok(code) if !code.optimised && !function.inlined => Ok(code),
            _ => Err("is optimised; build every crate that uses it without optimisation"),
        };
        found.iter().map(code).collect()
    }
}

/// The offset and size of the number that says how far a future of the type `ty` has come.
fn state(ty: Die<'_>) -> Option<(i64, u8)> {
    let member = ty.children().find_map(|part| part.reference(dw::DW_AT_discr))?;
    let size = member.type_of()?.unsigned(dw::DW_AT_byte_size).filter(|size| *size <= 8)?;
    Some((member.unsigned(dw::DW_AT_data_member_location)?.try_into().ok()?, size as u8))
}
