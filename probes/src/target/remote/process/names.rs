//! What gdbserver calls the registers of each architecture.

use crate::architecture::Architecture;
use crate::machine::Register;

/// The names under which a server may have the register.
pub fn of(architecture: Architecture, register: Register) -> Vec<String> {
    match architecture {
        Architecture::X86_64 => Vec::from_iter(x86_64(register)),
        Architecture::Aarch64 => aarch64(register),
        Architecture::Arm => Vec::new(),
    }
}

fn x86_64(register: Register) -> Option<String> {
    const FIRST: [&str; 8] = ["rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp"];
    Some(match register {
        Register::PC | Register(16) => "rip".to_owned(),
        Register::FLAGS | Register(49) => "eflags".to_owned(),
        Register(number @ 8..=15) => format!("r{number}"),
        Register(number @ 17..=32) => format!("xmm{}", number - 17),
        Register(number @ 33..=40) => format!("st{}", number - 33),
        Register(58) => "fs_base".to_owned(),
        Register(number) => (*FIRST.get(usize::from(number))?).to_owned(),
    })
}

fn aarch64(register: Register) -> Vec<String> {
    let name = match register {
        Register(number @ 0..=30) => &format!("x{number}"),
        Register(31) => "sp",
        Register::PC | Register(32) => "pc",
        Register::FLAGS => "cpsr",
        Register(36) => "tpidr",
        Register::SIGNATURE_BITS => "pauth_cmask",
        // With the scalable extension, each vector register is the low end of a longer one.
        Register(number @ 64..=95) => {
            return ['v', 'z'].map(|it| format!("{it}{}", number - 64)).into();
        }
        _ => return Vec::new(),
    };
    vec![name.to_owned()]
}
