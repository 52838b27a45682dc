//! The matrix of compilers and flags, and the running of one program.

use std::fmt;
use std::path::Path;

use crate::program::Program;
use crate::rows::{self, Language};
use crate::support::{Scratch, crates};
use crate::tally::Tally;

/// Each compiler, with the flags that choose its library.
const TOOLCHAINS: [(&str, &str); 15] = [
    ("gcc", ""),
    ("g++", ""),
    ("rustc", ""),
    ("clang", ""),
    ("clang++", ""),
    ("gcc-15", ""),
    ("g++-15", "-static-libstdc++ -static-libgcc"),
    ("rustc", ""),
    ("clang-22", ""),
    ("clang++-22", ""),
    ("clang++-22", "-stdlib=libc++ -static-libstdc++"),
    ("g++", "-D_GLIBCXX_DEBUG"),
    ("rustc", ""),
    ("g++-15", "-static-libstdc++ -static-libgcc -D_GLIBCXX_DEBUG"),
    ("clang++-22", "-stdlib=libc++ -static-libstdc++ -fstandalone-debug"),
];

const HARDENING: &str = "-fstack-protector-all -fstack-clash-protection -fcf-protection -D_FORTIFY_SOURCE=2 -D_GLIBCXX_ASSERTIONS";

const OPTIONS: [&str; 11] = [
    "",
    "-fsanitize=address",
    "-finstrument-functions",
    HARDENING,
    "-flto",
    "-gsplit-dwarf",
    "-pg",
    "-fsanitize=undefined",
    "-gdwarf-4 -fomit-frame-pointer",
    "--coverage -no-pie -fno-pie",
    "-fsanitize=safe-stack",
];

const RUST_OPTIONS: [&str; 7] = [
    "",
    "-Clto",
    "-Csplit-debuginfo=unpacked",
    "-Cinstrument-coverage",
    "-Cpanic=abort -Cforce-frame-pointers",
    "-Cdwarf-version=5 -Crelocation-model=static",
    "-Csplit-debuginfo=packed",
];

pub struct Build {
    pub seed: u64,
    pub compiler: &'static str,
    pub flags: String,
    /// Whether each function has one condition, which is checked in the process where it can be.
    pub has_pads: bool,
    /// Whether it has the types of further libraries, in place of the usual ones.
    pub has_libraries: bool,
}

impl Build {
    pub fn new(seed: u64, compiler: &'static str, flags: &str) -> Self {
        Self { seed, compiler, flags: flags.to_owned(), has_pads: false, has_libraries: false }
    }

    /// Seeds go through the toolchains, options and levels at paces that bring each to meet each.
    pub fn of_matrix(seed: u64) -> Self {
        let (round, toolchain) =
            (seed as usize / TOOLCHAINS.len(), seed as usize % TOOLCHAINS.len());
        let (compiler, library) = TOOLCHAINS[toolchain];
        let level = [0, 2, 0, 1][(round + round / OPTIONS.len() * 2 + toolchain) % 4];
        let flags = match compiler {
            "rustc" => {
                format!(
                    "-Copt-level={level} {}",
                    RUST_OPTIONS[(round + toolchain) % RUST_OPTIONS.len()]
                )
            }
            _ => format!("-O{level} {library} {}", OPTIONS[round % OPTIONS.len()]),
        };
        let flags = match compiler {
            // gcc has no safe stack.
            _ if compiler.starts_with('g') => flags.replace("safe-stack", "address,undefined"),
            // clang 14 cannot link the hooks of what libstdc++ always inlines.
            "clang++" => {
                flags.replace("-finstrument-functions", "-finstrument-functions-after-inlining")
            }
            _ => flags,
        };
        Self { has_pads: seed % 16 == 15, ..Self::new(seed, compiler, &flags) }
    }

    fn language(&self) -> &'static Language {
        match self.compiler {
            "rustc" if self.has_libraries => &rows::RUST_CRATES,
            _ if self.has_libraries => &rows::CPP_LIBRARIES,
            "rustc" => &rows::RUST,
            compiler if compiler.contains("++") => &rows::CPP,
            _ => &rows::C,
        }
    }

    /// How often each function is called. A pad takes over from the second call on.
    pub fn calls(&self) -> usize {
        if self.has_pads { 3 } else { 1 }
    }

    pub fn is_optimised(&self) -> bool {
        !self.flags.starts_with("-O0") && !self.flags.starts_with("-Copt-level=0")
    }

    pub fn run(&self, tally: &mut Tally) {
        let (scratch, language) = (Scratch::new(), self.language());
        let (functions, conditions) = if self.has_pads { (40, 1) } else { (16, 24) };
        let program = Program::generate(language, self.seed, functions, conditions, self.calls());
        let name = format!("seed{}.{}", self.seed, language.extension);
        if let Some(folder) = std::env::var_os("REQPROBE_KEEP") {
            let kept = Path::new(&folder).join(&name);
            std::fs::write(&kept, &program.source).unwrap();
            std::fs::write(kept.with_extension("req.toml"), program.requirements()).unwrap();
        }
        println!("{self}");
        let crates =
            if self.has_libraries && language.is_rust() { crates(None) } else { Vec::new() };
        let flags = language.flags.split(' ').chain(self.flags.split_whitespace());
        let flags: Vec<_> = flags.chain(crates.iter().map(String::as_str)).collect();
        let built = scratch.compile(self.compiler, &scratch.write(&name, &program.source), &flags);
        let options: &[&str] = if self.has_pads { &["--probes", "pads"] } else { &[] };
        let verified = scratch.verify(&built, &program.requirements(), options);
        let truths: Vec<_> = verified.output.stdout.lines().map(|line| line == "1").collect();
        assert_eq!(truths.len(), program.contracts.len(), "{self}: {}", verified.output.stderr);
        let has_pad = verified.report.to_string().contains("by a pad");
        assert_eq!(has_pad, self.has_pads, "{self}");
        for (id, (contract, truth)) in program.contracts.iter().zip(truths).enumerate() {
            tally.count(self, contract, truth, verified.requirement(&id.to_string()));
        }
    }
}

impl fmt::Display for Build {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pads = if self.has_pads { ", with pads" } else { "" };
        write!(f, "seed {}: {} {}{pads}", self.seed, self.compiler, self.flags)
    }
}
