//! Source text with its nodes marked, and the two programs made of it.

use std::ops::Range;

use super::Language;

const OPEN: char = '\u{1}';
const TEXT: char = '\u{2}';
const CLOSE: char = '\u{3}';

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    Function,
    Statement,
    /// A statement that declares, and so cannot be put in braces.
    Sets,
    Expression,
}

const MARKS: [Mark; 4] = [Mark::Function, Mark::Statement, Mark::Sets, Mark::Expression];

impl Mark {
    pub fn around(self, name: &str, text: &str) -> String {
        format!("{OPEN}{}{name}{TEXT}{text}{CLOSE}", self as usize)
    }
}

#[derive(Clone, Debug)]
pub struct Node {
    pub mark: Mark,
    /// The function that holds it, or that it is.
    pub function: String,
    /// The variable that it sets, if that can be checked.
    pub variable: Option<String>,
    /// Where it stands in the plain source.
    pub span: Range<usize>,
}

pub struct Program {
    pub language: Language,
    /// Defines `run`, which takes and returns nothing.
    pub plain: String,
    /// The same with a `main`, printing `e` or `l`, a node's number, `TICKS` and a value for each entry and each exit that is no throw.
    pub guarded: String,
    pub nodes: Vec<Node>,
    /// Whether `LEVEL`, which ends each line of a log, and the argument `a` are worth checking.
    pub logs_values: bool,
}

const C_GUARD: &str = r#"
#include <stdio.h>
#include <stdlib.h>
extern volatile unsigned TICKS;
extern unsigned LEVEL;
static int entered(int node, unsigned value) {
    static int count;
    if (++count > 100000) { puts("endless"); exit(0); }
    printf("e %d %u %u %u\n", node, TICKS, value, LEVEL);
    return node;
}
static void left_with(int node, unsigned value) { printf("l %d %u %u %u\n", node, TICKS, value, LEVEL); }
#ifdef __cplusplus
#include <exception>
struct Guard { int node; ~Guard() { if (!std::uncaught_exceptions()) left_with(node, 0); } };
#define GUARD(node, value) Guard guard##node{entered(node, value)}
#else
static void left(int *node) { left_with(*node, 0); }
#define GUARD(node, value) int guard##node __attribute__((cleanup(left))) = entered(node, value)
#endif
"#;

const RUST_GUARD: &str = r#"
struct Guard(usize, u32);
fn entered(node: usize, value: u32) -> Guard { println!("e {node} {} {value} {}", ticks(), unsafe { LEVEL }); Guard(node, 0) }
impl Guard { fn left_with(mut self, value: u32) { self.1 = value; } }
impl Drop for Guard {
    fn drop(&mut self) { if !std::thread::panicking() && !unsafe { CANCELS } { println!("l {} {} {} {}", self.0, ticks(), self.1, unsafe { LEVEL }); } }
}
"#;

impl Program {
    pub(super) fn new(language: Language, template: &str) -> Self {
        let guard = if language == Language::Rust { RUST_GUARD } else { C_GUARD };
        let mut program = Self {
            language,
            plain: String::new(),
            guarded: guard.to_owned(),
            nodes: Vec::new(),
            logs_values: false,
        };
        let (mut open, mut function) = (Vec::new(), String::new());
        let mut characters = template.chars();
        while let Some(character) = characters.next() {
            if character == OPEN {
                let head: String = characters.by_ref().take_while(|&next| next != TEXT).collect();
                let (mark, name) =
                    (MARKS[head[..1].parse::<usize>().unwrap()], head[1..].to_owned());
                if mark == Mark::Function {
                    function.clone_from(&name);
                }
                let variable = (mark == Mark::Sets && !name.is_empty()).then_some(name);
                let (number, start) = (program.nodes.len(), program.plain.len());
                program.nodes.push(Node {
                    mark,
                    function: function.clone(),
                    variable,
                    span: start..start,
                });
                program.guarded += &program.guard(number).0;
                open.push(number);
            } else if character == CLOSE {
                let number = open.pop().unwrap();
                program.nodes[number].span.end = program.plain.len();
                program.guarded += &program.guard(number).1;
            } else {
                program.plain.push(character);
                program.guarded.push(character);
            }
        }
        program.guarded += program.main();
        program
    }

    /// What makes a hosted program of [`Self::plain`].
    pub fn main(&self) -> &'static str {
        match self.language {
            Language::Rust => {
                "fn main() { std::panic::set_hook(Box::new(|_| {})); run(); println!(\"end {}\", ticks()); }\n"
            }
            _ => "#include <stdio.h>\nint main(void) { run(); printf(\"end %u\\n\", TICKS); }\n",
        }
    }

    /// What goes before and after a node.
    fn guard(&self, n: usize) -> (String, String) {
        let value = self.nodes[n].variable.as_deref().unwrap_or("0");
        match (self.language, self.nodes[n].mark) {
            (Language::Rust, Mark::Function) => {
                (format!("let _guard = entered({n}, a);"), String::new())
            }
            (Language::Rust, Mark::Statement) => {
                (format!("{{ let _guard = entered({n}, 0); "), " }".into())
            }
            (Language::Rust, Mark::Sets) => (
                format!("let guard{n} = entered({n}, 0); "),
                format!(" guard{n}.left_with({value});"),
            ),
            (Language::Rust, Mark::Expression) => {
                (format!("({{ let _guard = entered({n}, 0); "), " })".into())
            }
            (_, Mark::Function) => (format!("GUARD({n}, a);"), String::new()),
            (_, Mark::Statement) => (format!("{{ GUARD({n}, a); "), " }".into()),
            (_, Mark::Sets) => (format!("entered({n}, a); "), format!(" left_with({n}, {value});")),
            (_, Mark::Expression) => (format!("({{ GUARD({n}, 0); "), "; })".into()),
        }
    }

    pub fn text(&self, node: &Node) -> &str {
        &self.plain[node.span.clone()]
    }

    /// The line and the column at which a node starts.
    pub fn position(&self, node: &Node) -> (usize, usize) {
        let before = &self.plain[..node.span.start];
        (
            before.matches('\n').count() + 1,
            before.len() - before.rfind('\n').map_or(0, |at| at + 1) + 1,
        )
    }

    /// The keys that name a node.
    pub fn selector(&self, node: &Node) -> String {
        if node.mark == Mark::Function {
            return format!("in = \"{}\"", node.function);
        }
        // Directives are no part of a node's text.
        let pattern = |node: &Node| {
            let lines = self.text(node).lines().filter(|line| !line.starts_with('#'));
            lines.collect::<Vec<_>>().join("\n")
        };
        let bare = |node: &Node| {
            pattern(node).trim_end_matches(';').split_whitespace().collect::<String>()
        };
        let text = bare(node);
        let is_twin = |other: &&Node| {
            other.function == node.function
                && other.span.start <= node.span.start
                && other.mark != Mark::Function
                && bare(other) == text
        };
        format!(
            "in = \"{}\", at = {:?}, nth = {}",
            node.function,
            pattern(node),
            self.nodes.iter().filter(is_twin).count()
        )
    }

    /// Whether the node is a statement without branches that has a line to itself.
    pub fn fills_a_line(&self, node: &Node) -> bool {
        let line = self.plain.lines().nth(self.position(node).0 - 1).unwrap();
        node.mark != Mark::Function
            && line.trim() == self.text(node)
            && line.ends_with(';')
            && !line.contains(['{', '}'])
    }
}
