//! Firmware on simulated boards, and programs behind GDB servers.

mod bench;
mod chips;
mod conventions;
mod events;
mod firmware;
mod gdbserver;
mod rover;
mod terminal;
mod usage;
mod ways_out;
