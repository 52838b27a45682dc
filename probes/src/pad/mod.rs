//! Pads: conditions compiled to x86-64, which a thread checks by itself as it passes a probe.
//!
//! A check is a transaction. It counts that everything holds, or logs what it has read, in the
//! thread's own memory. In any other case it changes nothing and stops, and the probe is handled as
//! a breakpoint. So a pad never gives a verdict of its own but "true", and all else comes from the
//! monitors and the interpreter.

mod assembler;
pub(crate) mod callers;
pub(crate) mod check;
mod expression;
pub(crate) mod lane;
pub(crate) mod layout;
pub(crate) mod log;
#[cfg(all(test, target_os = "linux", target_arch = "x86_64"))]
mod tests;

use std::rc::Rc;

pub use callers::{CallerRule, MOST_FRAMES};
pub use lane::{Conditions, Counts, Exit, Lane, Lanes, Open, Point, Question, Work};
pub use layout::Function;
pub use log::{Log, Passage, Readings, Record};

use crate::address::{Address, LoadBias};
use crate::target::{SpaceId, TargetError, Thread, ThreadId};

/// Why a probe stays a breakpoint.
pub type Obstacle = &'static str;

/// The threads that a question is about.
#[derive(Clone, Copy)]
pub struct Threads<'a> {
    /// Without it, all in the spaces.
    pub only: Option<ThreadId>,
    /// Which address spaces run the asker's lanes. The same ids mean other lanes elsewhere.
    pub spaces: &'a dyn Fn(SpaceId) -> bool,
}

/// A target that can run pads.
pub trait Pads {
    /// Gives a function one pad for `lanes`, in place of the one that it had. `thread` is stopped.
    ///
    /// A probe in a pad is reported like a breakpoint whenever its check does not go through, and
    /// always while a breakpoint is set there too. After an obstacle the function has no pad.
    fn install(
        &mut self,
        thread: Thread,
        function: &Function,
        lanes: &[Rc<Lane>],
    ) -> Result<Result<(), Obstacle>, TargetError>;

    /// The lanes that run in an address space, or in one of its functions.
    fn lanes(&self, space: SpaceId, function: Option<&Function>) -> Vec<Rc<Lane>>;

    /// Says that the clock may be read, so that it has to leave out the time spent in pads. To be
    /// called before the first pad is installed.
    fn time_checks(&mut self);

    /// Why no pad can do its work in this space, if that is known without trying.
    fn obstacle(&self, space: SpaceId) -> Option<Obstacle>;

    /// Why no lane can log, if none can.
    fn obstacle_to_logs(&self) -> Option<Obstacle>;

    /// How far a module's thread-locals lie from the thread pointer, if that is the same in all threads.
    fn thread_block(&mut self, space: SpaceId, module: LoadBias) -> Option<i64>;

    /// Makes `log` what the threads of these `spaces` have logged since it was last asked.
    ///
    /// It has all that came before the stop at hand. While there is more, [`Stop::Woken`](crate::target::Stop::Woken) comes soon.
    fn take_log(&mut self, spaces: &dyn Fn(SpaceId) -> bool, log: &mut Log);

    /// If a thread has stopped at `probe` because a pad could not find its callers, lets pads find them from now on.
    fn learn_callers(
        &mut self,
        thread: Thread,
        probe: Address,
        rule_at: &dyn Fn(Address) -> Option<CallerRule>,
    );

    /// Makes each thread of the space stop at its next check.
    fn ask_for_stops(&mut self, space: SpaceId);

    /// What each thread has counted since it was last asked, by [`Lane::id`], even if it has ended.
    fn take_counts(&mut self, whose: Threads<'_>) -> Vec<(ThreadId, usize, Counts)>;

    /// The same for some lanes only.
    fn take_counts_of(
        &mut self,
        spaces: &dyn Fn(SpaceId) -> bool,
        lanes: &[&Lane],
    ) -> Vec<(ThreadId, usize, Counts)>;

    /// Takes over the executions of lanes that run no more, in each thread of the space.
    fn take_abandoned(&mut self, space: SpaceId, lanes: &[Rc<Lane>]) -> Vec<(ThreadId, Vec<Open>)>;

    /// Takes over the executions that a stopped thread has entered in pads and not left yet.
    fn take_open(&mut self, thread: ThreadId) -> Vec<Open>;

    /// The executions that pads were following in those threads that are gone or let go.
    fn take_unfinished(&mut self, whose: Threads<'_>) -> Vec<Open>;

    /// Says for each lane the deepest frame in which the caller follows an execution of its node.
    /// From that frame up, the thread's pads leave the node to the caller.
    fn set_followed(&mut self, thread: ThreadId, deepest: &dyn Fn(&Lane) -> Option<Address>);
}
