//! Any bytes can come from a GDB server.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| reqprobe_probes::fuzz::receive(bytes));
