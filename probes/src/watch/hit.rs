//! What one breakpoint hit means for the nodes at its address.

use super::futures::Suspended;
use super::nodes::{NodeProbe, Nodes};
use super::space::{Loaded, Space};
use super::stack::{Arrival, Execution, Stack, TailCall};
use super::unwinding::{self, Hook};
use super::{Event, Exit, Observer};
use crate::address::Address;
use crate::binary::CallerFrame;
use crate::isa;
use crate::machine::{Machine, ReadError, Register};
use crate::placement::Role;
use crate::target::{Stopped, Target, TargetError, Thread};

const ABANDONED: &str = "its place on the stack was used again although no exit from it was seen, \
    as when a task is deleted in the middle of it";

pub(super) struct Hit<'a, O: Observer> {
    pub target: &'a mut dyn Target,
    pub thread: Thread,
    pub nodes: &'a Nodes,
    pub space: &'a mut Space,
    pub stack: &'a mut Stack<O::Kept>,
    pub suspended: &'a mut Suspended<O::Kept>,
    pub observer: &'a mut O,
}

impl<O: Observer> Hit<'_, O> {
    pub fn handle(mut self, address: Address) -> Result<(), TargetError> {
        let Some(module) = Loaded::holding(self.space.modules(), address).cloned() else {
            return Ok(());
        };
        match self.in_order(&module, address) {
            // The thread was killed while it stood here; the next stop says so.
            Err(TargetError::Access(ReadError::Gone)) => Ok(()),
            result => result,
        }
    }

    fn in_order(&mut self, module: &Loaded, address: Address) -> Result<(), TargetError> {
        let sites = self.nodes.sites(&module.binary, module.bias.in_file(address));
        if !self.stack.is_empty() {
            self.land(module, address)?;
            self.return_from_tail_calls(module, address)?;
            self.return_from_polls(module, address)?;
            for &site in sites.iter().rev() {
                match self.nodes.probe(site).role {
                    Role::Leave { .. } => self.leave(site, &Exit::Left)?,
                    Role::Unwound => self.leave(site, &Exit::Threw)?,
                    _ => None,
                };
            }
        }
        for &site in sites {
            if matches!(self.nodes.probe(site).role, Role::Resume | Role::Drop) {
                self.resume(site, module, address)?;
            }
        }
        for &site in sites {
            if self.nodes.probe(site).role == Role::Enter && !self.enter(site, module, address)? {
                return Ok(());
            }
        }
        self.depart(sites, module, address)?;
        match self.space.hook(address) {
            Some(Hook::Switch) => Ok(()),
            Some(hook) if !self.stack.is_empty() => self.start_unwinding(hook, module),
            _ => Ok(()),
        }
    }

    pub fn machine(&mut self) -> Stopped<'_> {
        Stopped { target: self.target, thread: self.thread }
    }

    pub fn stack_pointer(&mut self, module: &Loaded) -> Result<Address, ReadError> {
        let register = module.binary.architecture().abi().stack_pointer;
        Ok(Address(self.machine().register(register)? as u64))
    }

    /// The frame in which the probe fires, unless its guard says that it does not.
    pub fn frame(&mut self, site: NodeProbe) -> Result<Option<Address>, ReadError> {
        let (probe, machine) = (self.nodes.probe(site), &mut self.machine());
        if let Some(guard) = &probe.guard
            && !guard.holds(machine)?
        {
            return Ok(None);
        }
        probe.frame.frame(machine).map(Some)
    }

    pub fn caller(&mut self, module: &Loaded, address: Address) -> Option<CallerFrame> {
        let caller =
            module.binary.unwind(&mut self.machine(), module.bias.in_file(address), false).ok()?;
        (!caller.interrupted).then_some(caller)
    }

    /// Returns whether the thread is still here, rather than back in the caller of a skipped function.
    fn enter(
        &mut self,
        site: NodeProbe,
        module: &Loaded,
        address: Address,
    ) -> Result<bool, TargetError> {
        let (node, bias) = (&self.nodes[site.node], module.bias);
        let Some(frame) = self.frame(site)? else { return Ok(true) };
        if self.is_later_poll(site)? {
            return Ok(true);
        }
        match self.stack.arrive(frame, site.node, node.epoch) {
            Some(Arrival::ByBackEdge) => return Ok(true),
            None if node.has(Role::Approach) => return Ok(true),
            _ => {}
        }
        let stale = self.stack.take(frame, |execution| execution.node == site.node);
        self.lose(stale, ABANDONED);

        let (target, thread, modules) = (&mut *self.target, self.thread, self.space.modules());
        let entering = self.observer.entered(Event {
            target,
            thread,
            node: site.node,
            probe: site.probe,
            bias,
            modules,
        });
        if let Some(kept) = entering.follow {
            let execution = Execution::new(site.node, bias, site.probe, kept);
            self.space.open(&execution, self.nodes);
            match &node.instance.exits_unobservable {
                Some(reason) if entering.skip.is_none() => self.lose(vec![execution], reason),
                _ => self.begin(frame, execution, module, address)?,
            }
        }
        match entering.skip {
            Some(result) => Ok(!self.skip(site, frame, module, address, &result)?),
            None => Ok(true),
        }
    }

    /// Returns from the function as its epilogue would. False if its caller cannot be found.
    fn skip(
        &mut self,
        site: NodeProbe,
        frame: Address,
        module: &Loaded,
        address: Address,
        result: &[(Register, u128)],
    ) -> Result<bool, TargetError> {
        let Some(caller) = self.caller(module, address) else {
            self.observer.blinded(
                site.node,
                "its body cannot be skipped, because it has no caller to return to",
            );
            return Ok(false);
        };
        let mut changes = Vec::new();
        let abi = module.binary.architecture().abi();
        for register in (0..abi.general_registers).chain(abi.preserved_floats.clone()).map(Register)
        {
            let restored = caller.on(&mut self.machine()).register(register);
            if restored != self.machine().register(register) {
                changes.extend(restored.map(|value| (register, value)));
            }
        }
        for &(register, value) in
            changes.iter().chain(result).chain(&[(Register::PC, caller.pc.0.into())])
        {
            self.target.set_register(self.thread.id, register, value)?;
        }
        for execution in self.stack.take(frame, |_| true) {
            self.close(execution.entry, execution, Exit::Skipped);
        }
        Ok(true)
    }

    fn leave(&mut self, site: NodeProbe, exit: &Exit) -> Result<Option<Address>, ReadError> {
        let Some(frame) = self.frame(site)? else { return Ok(None) };
        for execution in self.stack.take(frame, |execution| execution.node == site.node) {
            self.close(site.probe, execution, exit.clone());
        }
        Ok(Some(frame))
    }

    /// Handles the probes that speak of the instruction that is about to run.
    fn depart(
        &mut self,
        sites: &[NodeProbe],
        module: &Loaded,
        address: Address,
    ) -> Result<(), ReadError> {
        let mut ending_frame = None;
        for &site in sites.iter().rev() {
            match self.nodes.probe(site).role {
                Role::Approach => self.expect(site, Arrival::FromOutside)?,
                Role::LoopBack => self.expect(site, Arrival::ByBackEdge)?,
                Role::Return => ending_frame = self.leave(site, &Exit::Left)?.or(ending_frame),
                Role::TailCall => self.tail_call(site, module, address)?,
                _ => {}
            }
        }
        if let Some(frame) = ending_frame {
            let forgotten = self.stack.take(frame, |execution| execution.poll.is_none());
            self.lose(forgotten, "its function returned although no exit from it was seen");
        }
        Ok(())
    }

    fn expect(&mut self, site: NodeProbe, arrival: Arrival) -> Result<(), ReadError> {
        let node = &self.nodes[site.node];
        if node.needs_entry()
            && let Some(frame) = self.frame(site)?
        {
            self.stack.expect(frame, site.node, node.epoch, arrival);
        }
        Ok(())
    }

    fn tail_call(
        &mut self,
        site: NodeProbe,
        module: &Loaded,
        address: Address,
    ) -> Result<(), ReadError> {
        let Some(frame) = self.frame(site)? else { return Ok(()) };
        for mut execution in self.stack.take(frame, |execution| execution.node == site.node) {
            let caller = self.caller(module, address).map(|caller| caller.pc);
            match caller.zip(caller.and_then(|pc| Loaded::holding(self.space.modules(), pc))) {
                Some((returns_to, Loaded { binary, bias })) => {
                    let call = isa::of(binary.architecture())
                        .and_then(|isa| isa.call_before(&**binary, bias.in_file(returns_to)));
                    let called_at = call.map(|call| bias.loaded(call));
                    let tail_call = TailCall { probe: site.probe, returns_to, called_at };
                    execution.tail_call = Some(tail_call);
                    self.space.wait(site.node, tail_call, self.nodes);
                    self.stack.push(frame, execution);
                }
                None => self
                    .lose(vec![execution], "it ends in a tail call that returns to no known code"),
            }
        }
        Ok(())
    }

    /// Once a frame has returned, the stack pointer is that frame's address.
    fn return_from_tail_calls(
        &mut self,
        module: &Loaded,
        address: Address,
    ) -> Result<(), ReadError> {
        let frame = self.stack_pointer(module)?;
        let abandoned = self.stack.take_waiting(frame, |call| call.called_at == Some(address));
        self.lose(abandoned, ABANDONED);
        for execution in self.stack.take_waiting(frame, |call| call.returns_to == address) {
            self.close(
                execution.tail_call.map_or(execution.entry, |call| call.probe),
                execution,
                Exit::Left,
            );
        }
        Ok(())
    }

    fn start_unwinding(&mut self, hook: Hook, module: &Loaded) -> Result<(), TargetError> {
        let machine = &mut Stopped { target: self.target, thread: self.thread };
        match unwinding::landing(hook, module.binary.architecture(), machine, self.space.modules())
        {
            Ok(Some(landing)) => {
                self.space.retain(landing.address);
                let slot = match hook {
                    Hook::EndThread => &mut self.stack.last_landing,
                    _ => &mut self.stack.landing,
                };
                if let Some(superseded) = slot.replace(landing) {
                    self.space.release(superseded.address);
                }
            }
            Err(ReadError::Gone) => {}
            Ok(None) | Err(_) => {
                let all = self.stack.take_frames(Address(0)..=Address(u64::MAX));
                self.lose(all, "an exception or a longjmp began whose destination cannot be found");
            }
        }
        Ok(())
    }

    /// Closes what an exception or `longjmp` that arrives here has left.
    fn land(&mut self, module: &Loaded, address: Address) -> Result<(), ReadError> {
        let slots = [&mut self.stack.landing, &mut self.stack.last_landing];
        let arrived = slots.map(|slot| slot.take_if(|landing| landing.address == address));
        arrived.iter().flatten().for_each(|_| self.space.release(address));
        let Some(landing) = arrived.into_iter().flatten().next() else { return Ok(()) };
        let stack_pointer = self.stack_pointer(module)?;
        // A jump downwards comes from another stack, such as a signal handler's.
        let deepest = if landing.from <= stack_pointer { landing.from } else { Address(0) };
        let mut thrown = self.stack.take_frames(deepest..=stack_pointer);

        let here = module.bias.in_file(address);
        if let Some(rule) = module.binary.frame_rule(here) {
            let (frame, nodes) = (rule.frame(&mut self.machine())?, self.nodes);
            if landing.callers.is_some_and(|callers| !callers.contains(&frame)) {
                self.lose(thrown, "a longjmp went to another stack, as between coroutines");
                return Ok(());
            }
            let holds_landing =
                |node| nodes[node].instance.code.iter().any(|range| range.contains(&here));
            thrown.extend(self.stack.take(frame, |execution| !holds_landing(execution.node)));
        }
        for execution in thrown {
            self.close(execution.entry, execution, Exit::Threw);
        }
        Ok(())
    }

    pub fn lose(&mut self, executions: Vec<Execution<O::Kept>>, reason: &str) {
        for execution in executions {
            self.close(execution.entry, execution, Exit::Lost(reason.to_owned()));
        }
    }

    pub fn close(&mut self, probe: usize, execution: Execution<O::Kept>, exit: Exit) {
        self.space.close(&execution, self.nodes);
        let Execution { node, bias, kept, .. } = execution;
        let (target, thread, modules) = (&mut *self.target, self.thread, self.space.modules());
        self.observer.exited(Event { target, thread, node, probe, bias, modules }, kept, exit);
    }
}
