//! Seeded random programs, each as a plain source and as a copy that logs its own nodes.
//!
//! A program is one function `run` and what it calls. It needs no library unless it unwinds, and
//! computes alike on any target, so a copy that runs here gives the truth for a chip too.
//! Most statements advance the global `TICKS`, which lets a condition tell when a probe fired.

mod c;
mod rust;
mod template;
mod truth;

pub use template::{Node, Program};
pub use truth::{Tally, Truth};

use template::Mark;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    C,
    Cpp,
    Rust,
    /// Its functions are `async`, and run as tasks that take turns, of which some are dropped.
    AsyncRust,
}

/// How many functions a program has beside its helpers.
const FUNCTIONS: usize = 5;
const DEEPEST: usize = 3;

/// With `unwinds`, the program also uses `longjmp`, exceptions or panics.
pub fn generate(language: Language, seed: u64, unwinds: bool) -> Program {
    roll(language, Dice::new(seed, unwinds, false))
}

/// A program that gives an optimiser more to do: small static functions, repeated statements that it
/// can merge, cheap branches that it can remove, and stores to the global `LEVEL`, which is not volatile.
pub fn generate_for_optimiser(language: Language, seed: u64) -> Program {
    Program { logs_values: true, ..roll(language, Dice::new(seed, false, true)) }
}

fn roll(language: Language, mut dice: Dice) -> Program {
    let template = match language {
        Language::Rust | Language::AsyncRust => {
            rust::program(&mut dice, language == Language::AsyncRust)
        }
        _ => c::program(&mut dice, language == Language::Cpp),
    };
    Program::new(if language == Language::AsyncRust { Language::Rust } else { language }, &template)
}

struct Dice {
    random: fastrand::Rng,
    serial: u32,
    unwinds: bool,
    tempts_optimiser: bool,
}

impl Dice {
    fn new(seed: u64, unwinds: bool, tempts_optimiser: bool) -> Self {
        Self { random: fastrand::Rng::with_seed(seed), serial: 100, unwinds, tempts_optimiser }
    }

    /// A number that occurs nowhere else, which makes the text around it unique.
    fn unique(&mut self) -> u32 {
        self.serial += 1;
        self.serial
    }

    fn below(&mut self, limit: usize) -> usize {
        self.random.usize(..limit)
    }

    fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    fn choose<'a>(&mut self, names: &'a [String]) -> &'a str {
        &names[self.below(names.len())]
    }

    /// Mostly a line break, so that some lines hold several statements.
    fn gap(&mut self) -> &'static str {
        ["\n", "\n", "\n\t", "\n    ", " "][self.below(5)]
    }

    /// Mostly a space, so that some statements take several lines.
    fn space(&mut self) -> &'static str {
        if self.one_in(8) { "\n  " } else { " " }
    }
}

/// What may be written at some point of a function.
#[derive(Clone, Default)]
struct Scope {
    /// The function's number. It may call itself and those before it.
    function: usize,
    depth: usize,
    variables: Vec<String>,
    can_await: bool,
    can_break: bool,
    can_continue: bool,
    /// Labels that a jump can reach.
    labels: Vec<String>,
}

impl Scope {
    fn function(function: usize) -> Self {
        Self { function, variables: vec!["a".to_owned(), "b".to_owned()], ..Self::default() }
    }

    fn nested(&self) -> Self {
        Self { depth: self.depth + 1, ..self.clone() }
    }

    fn in_loop(&self) -> Self {
        Self { can_break: true, can_continue: true, ..self.nested() }
    }

    fn in_closure(&self) -> Self {
        let labels = Vec::new();
        Self { can_await: false, can_break: false, can_continue: false, labels, ..self.nested() }
    }
}

fn statement(text: String) -> String {
    Mark::Statement.around("", &text)
}

fn expression(text: String) -> String {
    Mark::Expression.around("", &text)
}

/// A declaration or an assignment, after which `variable` is checked.
fn sets(variable: &str, text: String) -> String {
    Mark::Sets.around(variable, &text)
}

/// The inside of the body of a function whose first argument is `a`.
fn function(name: &str, text: String) -> String {
    Mark::Function.around(name, &text)
}
