//! Pads: conditions compiled to x86-64, which a thread checks by itself as it passes a probe.
//!
//! A check is a transaction. If everything holds, it counts that in the thread's own memory. In
//! any other case it changes nothing and stops, and the probe is handled as a breakpoint. So a pad
//! never gives a verdict of its own but "true", and all else comes from the interpreter.

mod assembler;
pub(crate) mod check;
mod expression;
mod lane;
pub(crate) mod layout;
#[cfg(all(test, target_os = "linux", target_arch = "x86_64"))]
mod tests;

use std::rc::Rc;

pub(crate) use lane::AREA_SIZE;
pub use lane::{Conditions, Counts, Lane, Lanes, Open, Point};
pub use layout::Function;

use crate::address::Address;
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

    /// The lanes that run in an address space.
    fn lanes(&self, space: SpaceId) -> Vec<Rc<Lane>>;

    /// What each thread has counted since it was last asked, by [`Lane::id`], even if it has ended.
    fn take_counts(&mut self, whose: Threads<'_>) -> Vec<(ThreadId, usize, Counts)>;

    /// Takes over the executions that a stopped thread has entered in pads and not left yet.
    fn take_open(&mut self, thread: ThreadId) -> Vec<Open>;

    /// The executions that pads were following in those threads that are gone or let go.
    fn take_unfinished(&mut self, whose: Threads<'_>) -> Vec<Open>;

    /// Says for each lane the deepest frame in which the caller follows an execution of its node.
    /// From that frame up, the thread's pads leave the node to the caller.
    fn set_followed(&mut self, thread: ThreadId, deepest: &dyn Fn(&Lane) -> Option<Address>);
}
