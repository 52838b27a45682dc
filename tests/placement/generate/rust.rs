//! Random Rust, which needs only `core` unless it panics.

use super::{DEEPEST, Dice, FUNCTIONS, Scope, expression, function, sets, statement};

const ACTIONS: usize = 8;
const HELPERS: usize = 4;

const PRELUDE: &str = "
static mut TICKS: u32 = 0;
static mut LEVEL: u32 = 0;
static mut SPARE: u32 = 0;
static mut SINK: u32 = 0;
static mut FUEL: u32 = 0;
static mut STATE: u32 = 1;
static mut CANCELS: bool = false;
fn ticks() -> u32 { unsafe { TICKS } }
macro_rules! bump { ($n:expr) => { unsafe { TICKS += 1; } core::hint::black_box($n); }; }
#[inline(never)]
fn pick(n: u32) -> u32 {
    unsafe {
        TICKS += 1;
        if FUEL == 0 { return 0; }
        FUEL -= 1;
        STATE = STATE.wrapping_mul(1103515245).wrapping_add(12345 + n);
        core::hint::black_box((STATE >> 16) % 6)
    }
}
#[inline(never)]
fn maybe(n: u32) -> Option<u32> { Some(pick(n)).filter(|value| *value != 0) }
enum Shape { Dot, Line(u32), Pair(u32, u32), Arc, Ring, Star }
#[inline(never)]
fn shape(n: u32) -> Shape {
    match pick(n) { 0 => Shape::Dot, 1 => Shape::Line(n), 2 => Shape::Pair(n, 2), 3 => Shape::Arc, 4 => Shape::Ring, _ => Shape::Star }
}
struct Noisy(u32);
impl Noisy {
    #[inline(never)] fn new(n: u32) -> Self { Self(pick(n)) }
    #[inline(never)] fn get(&self, n: u32) -> u32 { pick(self.0 + n) }
}
impl Drop for Noisy { #[inline(never)] fn drop(&mut self) { unsafe { TICKS += 1; } } }
";

/// Polls the tasks in turn, and drops one now and then.
const EXECUTOR: &str = "
use std::{future::Future, pin::Pin, task::{Context, Poll, Waker}};
async fn wait(n: u32) -> u32 {
    let mut turns = pick(n) % 3;
    std::future::poll_fn(|_| if turns == 0 { Poll::Ready(()) } else { turns -= 1; Poll::Pending }).await;
    pick(n)
}
fn execute(mut tasks: Vec<Pin<Box<dyn Future<Output = Option<u32>>>>>) {
    while let Some(mut task) = tasks.pop() {
        let poll = std::panic::AssertUnwindSafe(|| task.as_mut().poll(&mut Context::from_waker(Waker::noop())));
        if matches!(std::panic::catch_unwind(poll), Ok(Poll::Pending)) && pick(0) != 4 {
            tasks.insert(0, task);
        } else {
            unsafe { CANCELS = true; drop(task); CANCELS = false; }
        }
    }
}
";

struct Writer<'d> {
    dice: &'d mut Dice,
    is_async: bool,
    /// How many helpers have been written.
    helpers: usize,
}

pub fn program(dice: &mut Dice, is_async: bool) -> String {
    let mut text = PRELUDE.to_owned() + if is_async { EXECUTOR } else { "" };
    if dice.unwinds {
        text += "#[inline(never)] fn risk(n: u32) { if pick(n) == 5 { std::panic::resume_unwind(Box::new(())) } }\n";
    }
    for n in 0..ACTIONS {
        text += &format!(
            "#[inline(never)] fn act{n}(x: u32) -> u32 {{ unsafe {{ TICKS += 1; }} core::hint::black_box(x + {n}) % 7 }}\n"
        );
    }
    let (mut writer, mut calls) = (Writer { dice, is_async, helpers: 0 }, String::new());
    for number in (0..HELPERS).filter(|_| writer.dice.tempts_optimiser).collect::<Vec<_>>() {
        text += &writer.helper(number);
    }
    for number in 0..FUNCTIONS {
        text += &writer.function(number);
        if is_async {
            let task = format!("Box::pin({}) as _", writer.callee(number, "n"));
            calls += &format!(
                "    unsafe {{ FUEL = 120; }} execute((0..4).map(|n| {task}).collect());\n"
            );
            continue;
        }
        let call =
            format!("core::hint::black_box({})", writer.callee(number, "core::hint::black_box(n)"));
        let call =
            if writer.dice.unwinds { format!("std::panic::catch_unwind(|| {call})") } else { call };
        calls += &format!("    for n in 0..4 {{ unsafe {{ FUEL = 25; }} let _ = {call}; }}\n");
    }
    if !writer.dice.tempts_optimiser {
        return text + &format!("fn run() {{\n{calls}}}\n");
    }
    text +=
        &format!("fn run() {{\n{calls}core::hint::black_box(unsafe {{ LEVEL ^ SPARE }});\n}}\n");
    with_atomic_ticks(&text).replace("mut a: u32", "a: u32")
}

/// An atomic counter can be read wherever an optimised node is placed.
fn with_atomic_ticks(text: &str) -> String {
    let head = "use core::sync::atomic::{AtomicU32, Ordering::Relaxed};\nstatic TICKS: AtomicU32 = AtomicU32::new(0);";
    text.replace("static mut TICKS: u32 = 0;", head)
        .replace("unsafe { TICKS }", "TICKS.load(Relaxed)")
        .replace("TICKS += 1;", "TICKS.store(ticks() + 1, Relaxed);")
}

impl Writer<'_> {
    /// The first is always inlined, the second may be, and the third is generic.
    fn function(&mut self, number: usize) -> String {
        let attribute = match number {
            _ if self.is_async => "async",
            0 => "#[inline(always)]",
            1 if self.dice.one_in(2) => "",
            _ => "#[inline(never)]",
        };
        let signature = match number {
            2 => "<const N: u32>(mut a: u32, mut b: u32)",
            3 => "(mut a: u32, (mut b, _): (u32, u32))",
            _ => "(mut a: u32, mut b: u32)",
        };
        let scope = Scope {
            depth: usize::from(number == 0),
            can_await: self.is_async,
            ..Scope::function(number)
        };
        let body = self.statements(&scope, 7);
        // The constant keeps the instances from being merged.
        let last = format!("act0({}{})", self.pure(&scope), if number == 2 { " + N" } else { "" });
        let end = expression(format!("Some({})", expression(last)));
        let gap = if self.is_async { " " } else { "\n" };
        format!(
            "{attribute}{gap}fn f{number}{signature} -> Option<u32> {{{}}}\n",
            function(&format!("f{number}"), format!("{body}{end}\n"))
        )
    }

    /// A small function that the optimiser may inline.
    fn helper(&mut self, number: usize) -> String {
        let scope = Scope { depth: DEEPEST - 1, variables: vec!["a".into()], ..Scope::default() };
        let (body, end) = (self.statements(&scope, 2), self.pure(&scope));
        let attribute = ["", "#[inline]", "#[inline(always)]"][self.dice.below(3)];
        self.helpers += 1;
        format!(
            "{attribute}\nfn h{number}(a: u32) -> Option<u32> {{{}}}\n",
            function(&format!("h{number}"), format!("{body}Some({end})\n"))
        )
    }

    /// Optimised code shows `a` only if it keeps its value.
    fn assignment(&mut self, scope: &Scope, sign: &str, value: &str) -> (String, String) {
        match self.dice.choose(&scope.variables) {
            "a" if self.dice.tempts_optimiser => {
                (String::new(), format!("*unsafe {{ &mut SPARE }} {sign} {value}"))
            }
            variable => (variable.to_owned(), format!("{variable} {sign} {value}")),
        }
    }

    /// A statement that is likely to have a twin, or to need no branch.
    fn temptation(&mut self, scope: &Scope) -> String {
        let (x, n) = (self.dice.choose(&scope.variables), self.dice.below(2));
        statement(match self.dice.below(10) {
            0 => format!("unsafe {{ LEVEL = {n}; }}"),
            1 => format!("unsafe {{ LEVEL = {}; }}", self.pure(scope)),
            2 => format!("unsafe {{ LEVEL ^= {x}; }}"),
            3 => format!("unsafe {{ SPARE = LEVEL | {n}; }}"),
            4 => format!("act{n}({n});"),
            5 => format!("unsafe {{ (&raw mut SINK).write_volatile({n}); }}"),
            6.. if self.helpers > 0 => format!("h{}({x});", self.dice.below(self.helpers)),
            _ => "TICKS += 1;".into(),
        })
    }

    fn callee(&mut self, number: usize, argument: &str) -> String {
        match number {
            2 => format!("f2::<{}>({argument}, 1)", self.dice.below(2)),
            3 => format!("f3({argument}, (1, 2))"),
            _ => format!("f{number}({argument}, 1)"),
        }
    }

    fn pure(&mut self, scope: &Scope) -> String {
        let (x, y, n) = (
            self.dice.choose(&scope.variables),
            self.dice.choose(&scope.variables),
            self.dice.unique(),
        );
        match self.dice.below(6) {
            0 => format!("{n}u32"),
            1 | 2 => format!("{x} % 1000 + {n}"),
            3 => format!("({x} ^ {y}) % {n}"),
            4 => format!("[1, 2, {n}u32][{x} as usize % 3]"),
            _ => format!("{x} & {n}"),
        }
    }

    fn call(&mut self, scope: &Scope, depth: usize) -> String {
        let argument = match self.dice.below(6) {
            0 if depth < 2 => expression(self.call(scope, depth + 1)),
            _ => self.pure(scope),
        };
        let space = self.dice.space().trim_start_matches(' ');
        match self.dice.below(10) {
            2..=5 if scope.can_await => format!("wait({argument}){space}.await"),
            0 => format!("pick({space}{argument})"),
            1 => format!("{}{space}.unwrap_or(1)", expression(format!("maybe({argument})"))),
            _ => format!("act{}({space}{argument})", self.dice.below(ACTIONS)),
        }
    }

    fn value(&mut self, scope: &Scope) -> String {
        let (call, space) = (expression(self.call(scope, 0)), self.dice.space());
        match self.dice.below(7) {
            0 | 1 => self.pure(scope),
            2 => format!("{call} +{space}{}", self.dice.unique()),
            3 => format!(
                "if {} {{{space}{call} }} else {{{space}{} }}",
                self.test(scope),
                self.pure(scope)
            ),
            _ => call,
        }
    }

    /// A test that is false once the fuel is used up.
    fn chance(&mut self) -> String {
        format!(
            "{} > {}",
            expression(format!("pick({})", self.dice.unique())),
            1 + self.dice.below(2)
        )
    }

    fn test(&mut self, scope: &Scope) -> String {
        if self.dice.tempts_optimiser && self.dice.one_in(2) {
            let (x, n) = (self.dice.choose(&scope.variables), self.dice.below(3));
            return match self.dice.one_in(2) {
                true => format!("{x} > {n}"),
                false => format!("{x} & {} != 0", n + 1),
            };
        }
        match self.dice.below(3) {
            0 => format!(
                "({} ^ {}) % 3 == 1",
                self.dice.choose(&scope.variables),
                self.dice.unique()
            ),
            _ => self.chance(),
        }
    }

    fn condition(&mut self, scope: &Scope) -> String {
        let (first, space) = (self.test(scope), self.dice.space());
        let text = match self.dice.below(7) {
            0 => format!("{first} &&{space}{}", expression(self.test(scope))),
            1 => format!("{} ||{space}{}", expression(first), self.test(scope)),
            2 => format!("!({first})"),
            _ => first,
        };
        if self.dice.one_in(2) { expression(text) } else { text }
    }

    fn statements(&mut self, scope: &Scope, most: usize) -> String {
        let (outer, mut scope, mut text) = (scope.variables.len(), scope.clone(), String::new());
        for _ in 0..=self.dice.below(most).max(most / 2) {
            text += self.dice.gap();
            let n = self.dice.unique();
            let name = format!("v{n}");
            let (declares, statement) = match self.dice.below(22) {
                0..=2 => {
                    (true, sets(&name, format!("let mut {name}: u32 = {};", self.value(&scope))))
                }
                3 => (
                    true,
                    sets("", format!("let mut {name} = {}?;", expression(format!("maybe({n})")))),
                ),
                4 => (
                    true,
                    sets(
                        "",
                        format!(
                            "let Some(mut {name}) = maybe({n}) else {{ {} }};",
                            self.leave(&Scope {
                                can_continue: false,
                                labels: Vec::new(),
                                ..scope.clone()
                            })
                        ),
                    ),
                ),
                5 => (
                    false,
                    sets(
                        "",
                        format!("let _noisy{n} = {};", expression(format!("Noisy::new({n})"))),
                    ),
                ),
                6 => {
                    let (sign, value) = (["=", "^="][self.dice.below(2)], self.value(&scope));
                    let (variable, text) = self.assignment(&scope, sign, &value);
                    (false, sets(&variable, text + ";"))
                }
                _ => (false, self.statement(&scope)),
            };
            scope.variables.extend(declares.then_some(name));
            text += &statement;
        }
        // A variable that nothing follows gets no debug information.
        if scope.variables.len() > outer {
            text += &format!(
                "{}{}",
                self.dice.gap(),
                statement(format!("pick({});", self.dice.unique()))
            );
        }
        text + self.dice.gap()
    }

    fn block(&mut self, scope: &Scope) -> String {
        format!("{{{}}}", self.statements(scope, 3))
    }

    fn simple(&mut self, scope: &Scope) -> String {
        if self.dice.tempts_optimiser && self.dice.one_in(2) {
            return self.temptation(scope);
        }
        let n = self.dice.unique();
        statement(match self.dice.below(30) {
            0..=3 if self.dice.tempts_optimiser => "TICKS += 1;".into(),
            0..=3 => format!("unsafe {{ TICKS += 1 + {n} % 2; }}"),
            4 => format!("bump!({n});"),
            5 | 6 => format!("assert!({} < {n}, \"{{}}\", {n});", expression(self.call(scope, 0))),
            7..=9 if self.dice.unwinds => format!("risk({n});"),
            10 | 11 => format!("Noisy::new({n}).get({});", self.pure(scope)),
            12 | 13 => {
                let value = self.pure(scope);
                self.assignment(scope, "=", &value).1 + ";"
            }
            14 | 15 if scope.function > 0 && scope.can_await => format!("f0({n}, 2).await;"),
            14 | 15 if scope.function > 0 && !self.is_async => format!("f0({n}, 2);"),
            _ => format!("{};", self.call(scope, 0)),
        })
    }

    fn leave(&mut self, scope: &Scope) -> String {
        statement(match self.dice.below(7) {
            0 | 1 if scope.can_break => "break;".into(),
            2 | 3 if scope.can_continue => "continue;".into(),
            4 if !scope.labels.is_empty() => format!(
                "{} {};",
                ["break", "continue"][self.dice.below(2)],
                self.dice.choose(&scope.labels)
            ),
            5 => "return None;".into(),
            _ => format!("return Some({});", self.value(scope)),
        })
    }

    fn statement(&mut self, scope: &Scope) -> String {
        if scope.depth >= DEEPEST {
            return self.simple(scope);
        }
        let (n, inner, gap) = (self.dice.unique(), scope.nested(), self.dice.gap());
        statement(match self.dice.below(25) {
            0 | 1 => format!("if {} {}", self.condition(scope), self.block(&inner)),
            2 | 3 => format!(
                "if {} {}{gap}else {}",
                self.condition(scope),
                self.block(&inner),
                self.block(&inner)
            ),
            4 => format!(
                "if {} {} else {}",
                self.condition(scope),
                self.block(&inner),
                statement(format!("if {} {}", self.chance(), self.block(&inner)))
            ),
            5 => format!("if {} {{{gap}{}{gap}}}", self.chance(), self.leave(scope)),
            6 => format!(
                "if {} {{{}{}{gap}}}",
                self.chance(),
                self.statements(&inner, 1),
                self.leave(scope)
            ),
            7 => format!(
                "if let Some(x{n}) = {} {}",
                expression(format!("maybe({n})")),
                self.block(&inner)
            ),
            8..=11 => self.repetition(scope),
            12 | 13 => self.choice(scope),
            14 if scope.function > 0 && scope.can_await == self.is_async => {
                let callee = self.dice.below(scope.function + 1);
                let call = self.callee(callee, &n.to_string());
                let call = if self.is_async { format!("Box::pin({call}).await") } else { call };
                format!(
                    "if {} {{ {} }}",
                    self.chance(),
                    statement(format!("{call}{};", ["", "?"][self.dice.below(2)]))
                )
            }
            16 if scope.can_await => {
                let body = self.statements(&Scope { can_await: true, ..scope.in_closure() }, 2);
                format!("async {{{body}{} }}.await;", expression(format!("Some({n}u32 ^ a)")))
            }
            15 | 16 => {
                let body = self
                    .statements(&Scope { variables: vec!["x".into()], ..scope.in_closure() }, 2);
                let closure = format!(
                    "|mut x: u32| -> Option<u32> {{{body}{} }}",
                    expression(format!("Some(x ^ {n})"))
                );
                match self.dice.below(3) {
                    0 => format!("(0..2).filter_map({closure}).count();"),
                    1 if self.dice.unwinds => {
                        format!("std::panic::catch_unwind(|| ({closure})({n}));")
                    }
                    _ => format!(
                        "{{ let run{n} = {closure}; {} {} }}",
                        statement(format!("run{n}(1);")),
                        statement(format!("run{n}(2);"))
                    ),
                }
            }
            18..=20 if self.dice.tempts_optimiser => {
                let (condition, first) = (self.condition(scope), self.temptation(&inner));
                format!("if {condition} {{ {first} }}{gap}else {{ {} }}", self.temptation(&inner))
            }
            17 => format!("{{ pick({n}); {}}}", self.statements(&inner, 2)),
            _ => return self.simple(scope),
        })
    }

    fn repetition(&mut self, scope: &Scope) -> String {
        let (n, mut inner, mut label) = (self.dice.unique(), scope.in_loop(), String::new());
        if self.dice.one_in(3) {
            inner.labels.push(format!("'l{n}"));
            label = format!("'l{n}: ");
        }
        label
            + &match self.dice.below(6) {
                0 | 1 => format!("for i{n} in 0..2 {}", self.block(&inner)),
                2 => format!("while {} {}", expression(self.chance()), self.block(&inner)),
                3 => format!(
                    "while let Some(2..) = {} {}",
                    expression(format!("maybe({n})")),
                    self.block(&inner)
                ),
                choice => {
                    let end = statement(format!(
                        "if !({}) {{ {} }}",
                        self.chance(),
                        statement("break;".into())
                    ));
                    let body = self.statements(&inner, 2);
                    if choice == 4 {
                        format!("loop {{{body}{end} }}")
                    } else {
                        format!("loop {{ {end}{body}}}")
                    }
                }
            }
    }

    fn choice(&mut self, scope: &Scope) -> String {
        let (n, inner) = (self.dice.unique(), Scope { depth: scope.depth + 2, ..scope.clone() });
        let (subject, patterns): (_, &[&str]) = match self.dice.below(3) {
            0 => (
                "shape",
                &[
                    "Shape::Dot",
                    "Shape::Line(p)",
                    "Shape::Pair(p, q)",
                    "Shape::Arc",
                    "Shape::Ring",
                    "Shape::Star",
                ],
            ),
            1 => ("pick", &["0", "1 | 2", "p if p % 2 == 1", "_"]),
            _ => ("maybe", &["Some(3)", "Some(p)", "None"]),
        };
        let mut text = format!("match {} {{", expression(format!("{subject}({n})")));
        for pattern in patterns {
            let arm = match self.dice.below(5) {
                0 => "{}".to_owned(),
                1 => {
                    let value = self.pure(scope);
                    expression(self.assignment(scope, "^=", &value).1)
                }
                _ => format!("{{{}}}", self.statements(&inner, 1)),
            };
            text += &format!("{}{pattern} => {arm},", self.dice.gap());
        }
        text + "\n}"
    }
}
