//! Firmware on simulated boards, and programs behind GDB servers.

mod bench;
mod chips;
mod conventions;
mod data;
mod doctor;
mod embassy;
mod events;
mod firmware;
mod gdbserver;
mod quirks;
mod resets;
mod rover;
mod servers;
mod terminal;
mod usage;
mod ways_out;
mod wine;
