//! What an instruction does to one register, as far as following a function's result needs it.

use super::Flow;
use crate::address::FileAddress;
use crate::machine::Register;

/// One instruction, seen from one register.
#[derive(Clone, Debug)]
pub struct Usage {
    /// Where it passes control.
    pub flow: Flow,
    /// Whether it may go on to the next instruction instead.
    pub is_conditional: bool,
    /// The address after it.
    pub next: FileAddress,
    /// Whether it uses the register's value.
    pub reads: bool,
    /// Whether it changes the register.
    pub writes: bool,
    /// What it then puts there, if it does not compute that.
    pub given: Option<Given>,
}

/// A value that is not computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Given {
    /// This constant.
    Number(u64),
    /// This address, or the constant that lies there.
    At(u64),
    /// What this register holds, which may be an argument.
    Argument(Register),
}
