//! Plans: small programs of register reads, loads and arithmetic that compute a condition.
//!
//! A plan is a tree of [`Op`]s that names no variable and no type. Each node yields a [`Scalar`],
//! or is unknown with a [`Reason`]. Truth is an integer that is not zero.

mod arithmetic;
mod build;
mod cut_off;
mod downcast;
mod entry;
mod extended;
mod interpret;
mod op;
mod route;
mod snapshot;
#[cfg(test)]
mod tests;
mod walk;

use std::rc::Rc;
use std::time::Duration;

pub use cut_off::{cut_off_after, is_cut_off};
pub use entry::{EntryPlan, EntryState};
pub use extended::Extended;
pub use interpret::Interpreter;
pub use op::{
    BinaryOp, Call, Encoding, Expr, Fact, FloatFormat, Local, Op, Search, UnaryOp, When, Yield,
};
pub use route::Route;
pub use walk::{BTreeLayout, Shape, Walk};

use crate::address::{Address, LoadBias};
use crate::machine::{Machine, ReadError, Register};

/// The longest text that a plan reads, in bytes.
pub const MAX_TEXT: u64 = 1 << 20;
/// The most entries of a container, or turns of a quantifier, that a plan visits.
pub const MAX_ENTRIES: u64 = 1 << 20;

/// The reason for a reading of the entry state that has neither a slot nor a copy.
pub const NOT_COPIED: &str =
    "the old value was not copied: it is too large, too deep, or could not be read";

/// Why a value is unknown.
pub type Reason = Rc<str>;

/// What a plan computes.
#[derive(Clone, Debug, PartialEq)]
pub enum Scalar {
    /// An exact integer, which also serves for truth, characters and addresses.
    Integer(i128),
    /// A floating-point number.
    Float(f64),
    /// A `long double` of the x87.
    Extended(Extended),
    /// Text, as bytes that need not be UTF-8.
    Text(Rc<[u8]>),
}

/// A scalar, or the reason why there is none.
pub type Evaluated<T = Scalar> = Result<T, Reason>;

/// A stopped thread, with all that a plan may ask beyond its registers and memory.
///
/// Each error is the reason why the answer is unknown.
pub trait Context: Machine {
    /// The load bias of the module that the plan was made for.
    fn bias(&self) -> LoadBias;

    /// The address of this thread's copy of what lies at an offset in that module's TLS block.
    fn thread_local(&mut self, _offset: u64) -> Result<Address, String> {
        Err("there are no threads".into())
    }

    /// The thread's name.
    fn thread_name(&mut self) -> Result<String, String> {
        Err("there are no threads".into())
    }

    /// Whether `fork` has made this thread as a copy of the one with the id `thread`.
    fn is_copy_of(&mut self, _thread: u32) -> Result<bool, String> {
        Err("there are no threads".into())
    }

    /// The target's clock.
    fn time(&mut self) -> Result<Duration, String> {
        Err("there is no clock".into())
    }

    /// The name of the function in the calling frame, without its path.
    fn caller_name(&mut self) -> Result<String, String> {
        Err("there is no caller".into())
    }

    /// A register of the frame so many above this one. [`Register::PC`] is the return address.
    fn caller_register(&mut self, _depth: usize, register: Register) -> Result<u128, ReadError> {
        Err(ReadError::Register(register))
    }

    /// The function that some loaded module exports as `symbol`.
    fn function(&mut self, _symbol: &str) -> Option<Address> {
        None
    }

    /// Runs `function` with `arguments` set, gives the values of `results`, and restores the thread.
    fn call(
        &mut self,
        function: Address,
        arguments: &[(Register, u128)],
        results: &[Register],
    ) -> Result<Vec<u128>, String>;

    /// Puts `bytes` on the thread's stack, 16-aligned, where the calls of this stop leave them alone.
    fn reserve(&mut self, _bytes: &[u8]) -> Result<Address, String> {
        Err("this target cannot pass memory to a query".to_owned())
    }
}

/// What a stub writes into the target.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Effect {
    /// Registers and their new bits.
    pub registers: Vec<(Register, u128)>,
    /// Those of `registers` that get their old bits back when the function returns.
    pub borrowed: Vec<Register>,
    /// Addresses and their new bytes.
    pub memory: Vec<(Address, Vec<u8>)>,
}
