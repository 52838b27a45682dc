//! The `reqprobe` command.

fn main() {}
