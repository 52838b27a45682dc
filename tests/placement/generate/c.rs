//! Random C and C++. No two operands that may be evaluated in either order both have effects.

use super::{DEEPEST, Dice, FUNCTIONS, Scope, expression, function, sets, statement};

const ACTIONS: usize = 8;
const HELPERS: usize = 4;

const PRELUDE: &str = "
#define OPAQUE __attribute__((noinline))
#define BUMP(n) do { TICKS = TICKS + 1; sink = (n); } while (0)
#define SPIN(n) while (pick(n) > 1) sink = (n)
#define EITHER(n) if (pick(n) & 1) TICKS = TICKS + 1; else TICKS = TICKS + 2
#define LARGER(x, y) ((x) > (y) ? (x) : (y))
#define CHECK(holds) do { if (!(holds)) return 9; } while (0)
#define FOREVER for (;;)
volatile unsigned TICKS, sink, fuel, state = 1, cells[4];
unsigned LEVEL, spare;
OPAQUE unsigned pick(unsigned n) {
    TICKS = TICKS + 1;
    if (fuel == 0) return 0;
    fuel = fuel - 1;
    state = state * 1103515245u + 12345u + n;
    return (state >> 16) % 6;
}
";

const CPP_PRELUDE: &str = "
struct Noisy {
    unsigned value;
    OPAQUE explicit Noisy(unsigned n) : value(n) { TICKS = TICKS + 1; }
    OPAQUE ~Noisy() { TICKS = TICKS + 1; }
    OPAQUE unsigned get(unsigned n) const { return pick(value + n); }
};
";

struct Writer<'d> {
    dice: &'d mut Dice,
    is_cpp: bool,
    returns_value: bool,
    /// How many helpers have been written.
    helpers: usize,
}

pub fn program(dice: &mut Dice, is_cpp: bool) -> String {
    let mut text = format!("{PRELUDE}{}", if is_cpp { CPP_PRELUDE } else { "" });
    if dice.unwinds && is_cpp {
        text += "OPAQUE void risk(unsigned n) { if (pick(n) == 4) throw 1; if (pick(n) == 5) throw 'c'; }\n";
    } else if dice.unwinds {
        text += "#include <setjmp.h>\njmp_buf rescue;\nOPAQUE void risk(unsigned n) { if (pick(n) == 5) longjmp(rescue, 1); }\n";
    }
    for n in 0..ACTIONS {
        text += &format!(
            "OPAQUE unsigned act{n}(unsigned x) {{ TICKS = TICKS + 1; sink = {n}; return x % 7; }}\n"
        );
    }
    text += "unsigned (*volatile indirect)(unsigned) = act0;\n";
    let mut writer = Writer { dice, is_cpp, returns_value: true, helpers: 0 };
    let (rescue, mut calls) = (writer.rescue(), String::new());
    for number in (0..HELPERS).filter(|_| writer.dice.tempts_optimiser).collect::<Vec<_>>() {
        text += &writer.helper(number);
    }
    for number in 0..FUNCTIONS {
        text += &writer.function(number);
        calls += &format!(
            "    for (volatile unsigned n = 0; n < 4; n = n + 1) {{ fuel = 25; {} }}\n",
            rescue.replace("CALL", &format!("f{number}(n)"))
        );
    }
    text + &format!("void run(void) {{\n{calls}}}\n")
}

impl Writer<'_> {
    fn rescue(&self) -> &'static str {
        match (self.dice.unwinds, self.is_cpp) {
            (true, true) => "try { CALL; } catch (...) {}",
            (true, false) => "if (!setjmp(rescue)) CALL;",
            _ => "CALL;",
        }
    }

    /// The first is always inlined, the second may be, and in C++ the third is a template.
    fn function(&mut self, number: usize) -> String {
        self.returns_value = number != 3;
        let head = match number {
            0 => "static inline __attribute__((always_inline))",
            1 if self.dice.one_in(2) => "static",
            2 if self.is_cpp => "template <typename T = unsigned> OPAQUE",
            _ => "OPAQUE",
        };
        let scope = Scope { depth: usize::from(number == 0), ..Scope::function(number) };
        // Without a first declaration, a function may start with a loop.
        let (start, scope) = match self.dice.one_in(2) {
            true => (
                format!("\n{}", sets("b", format!("unsigned b = a + {};", self.dice.unique()))),
                scope,
            ),
            false => (String::new(), Scope { variables: vec!["a".into()], ..scope }),
        };
        let body = self.statements(&scope, 7);
        let last = self.call(&scope, 0);
        let end = statement(if self.returns_value {
            format!("return {};", expression(last))
        } else {
            format!("{last};")
        });
        let result = if self.returns_value { "unsigned" } else { "void" };
        format!(
            "{head} {result} f{number}(unsigned a) {{{}}}\n",
            function(&format!("f{number}"), format!("{start}{body}{end}\n"))
        )
    }

    /// Optimised code shows `a` only if it keeps its value.
    fn assigned(&mut self, scope: &Scope) -> String {
        match self.dice.choose(&scope.variables) {
            "a" if self.dice.tempts_optimiser => "spare".into(),
            other => other.into(),
        }
    }

    /// A small function that the optimiser may inline.
    fn helper(&mut self, number: usize) -> String {
        let scope = Scope { depth: DEEPEST - 1, variables: vec!["a".into()], ..Scope::default() };
        let body = self.statements(&scope, 2);
        let end = statement(format!("return {};", self.pure(&scope)));
        let head = ["static", "static inline", "static inline __attribute__((always_inline))"]
            [self.dice.below(3)];
        self.helpers += 1;
        format!(
            "{head} unsigned h{number}(unsigned a) {{{}}}\n",
            function(&format!("h{number}"), format!("{body}{end}\n"))
        )
    }

    /// A statement that is likely to have a twin, or to need no branch.
    fn temptation(&mut self, scope: &Scope) -> String {
        let (x, n) = (self.dice.choose(&scope.variables), self.dice.below(2));
        statement(match self.dice.below(11) {
            0 => format!("LEVEL = {n};"),
            1 => format!("LEVEL = {};", self.pure(scope)),
            2 => format!("LEVEL += {x};"),
            3 => format!("spare = LEVEL + {n};"),
            4 => format!("act{n}({n});"),
            5 => format!("sink = {n};"),
            6 if x != "a" => format!("{x} = {n};"),
            7 if self.returns_value => format!("CHECK(pick({n}) != 4);"),
            8.. if self.helpers > 0 => format!("spare = h{}({x});", self.dice.below(self.helpers)),
            _ => "TICKS = TICKS + 1;".into(),
        })
    }

    fn pure(&mut self, scope: &Scope) -> String {
        let (x, y, n) = (
            self.dice.choose(&scope.variables),
            self.dice.choose(&scope.variables),
            self.dice.unique(),
        );
        match self.dice.below(6) {
            0 => format!("{n}"),
            1 => format!("{x} + {n}"),
            2 => format!("({x} ^ {y}) % {n}"),
            3 => format!("cells[{x} % 4] + {n}"),
            4 => format!("LARGER({x}, {n})"),
            _ => format!("({x} & 1 ? {y} : {n})"),
        }
    }

    fn call(&mut self, scope: &Scope, depth: usize) -> String {
        let argument = match self.dice.below(6) {
            0 if depth < 2 => expression(self.call(scope, depth + 1)),
            _ => self.pure(scope),
        };
        let space = self.dice.space().trim_start_matches(' ');
        match self.dice.below(12) {
            0 => format!("indirect({argument})"),
            1 | 2 => format!("pick({space}{argument})"),
            _ => format!("act{}({space}{argument})", self.dice.below(ACTIONS)),
        }
    }

    fn value(&mut self, scope: &Scope) -> String {
        let (call, space) = (expression(self.call(scope, 0)), self.dice.space());
        match self.dice.below(7) {
            0 | 1 => self.pure(scope),
            2 => format!("{call} +{space}{}", self.dice.unique()),
            3 => format!("{} ?{space}{call} :{space}{}", self.test(scope), self.pure(scope)),
            4 => format!("{} &&{space}{call}", self.test(scope)),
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
            return match self.dice.below(4) {
                0 if self.helpers > 0 => format!("h{}({x}) & 1", self.dice.below(self.helpers)),
                1 => format!("LEVEL > {n}"),
                2 => format!("{x} & {}", n + 1),
                _ => format!("{x} > {n}"),
            };
        }
        match self.dice.below(3) {
            0 => format!(
                "({} + {}) % 3 == 1",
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
        let (mut scope, mut text) = (scope.clone(), String::new());
        for _ in 0..=self.dice.below(most).max(most / 2) {
            text += self.dice.gap();
            let n = self.dice.unique();
            text += &match self.dice.below(14) {
                0 | 1 => {
                    let declaration =
                        sets(&format!("v{n}"), format!("unsigned v{n} = {};", self.value(&scope)));
                    scope.variables.push(format!("v{n}"));
                    declaration
                }
                2 => {
                    let variable = self.assigned(&scope);
                    sets(
                        &variable,
                        format!(
                            "{variable} {} {} + {n};",
                            ["=", "+=", "^="][self.dice.below(3)],
                            expression(self.call(&scope, 0))
                        ),
                    )
                }
                4 if self.dice.tempts_optimiser => match self.dice.one_in(2) {
                    true => format!(
                        "\n#ifdef NEVER\nif (pick({n}) > 9) {{ act0({n}); LEVEL = {n}; }}\n#endif\n"
                    ),
                    false => format!("\n#ifndef NEVER\n{}\n#endif\n", self.statement(&scope)),
                },
                3 if self.is_cpp => sets("", format!("Noisy noisy{n}({n});")),
                _ => self.statement(&scope),
            };
        }
        text + self.dice.gap()
    }

    fn block(&mut self, scope: &Scope) -> String {
        let text = format!("{{{}}}", self.statements(scope, 3));
        if self.dice.one_in(3) { statement(text) } else { text }
    }

    fn body(&mut self, scope: &Scope) -> String {
        if self.dice.one_in(3) {
            format!("{}{}", self.dice.gap(), self.simple(scope))
        } else {
            self.block(scope)
        }
    }

    fn simple(&mut self, scope: &Scope) -> String {
        if self.dice.tempts_optimiser && self.dice.one_in(2) {
            return self.temptation(scope);
        }
        let n = self.dice.unique();
        statement(match self.dice.below(14) {
            0 | 1 => format!("TICKS = TICKS + 1 + {n} % 2;"),
            2 => format!("BUMP({n});"),
            3 => format!("SPIN({n});"),
            4 => format!("cells[{n} % 4] = {};", self.value(scope)),
            5 | 6 if self.dice.unwinds => format!("risk({n});"),
            7 if self.is_cpp => format!("Noisy({n}).get({});", self.pure(scope)),
            8 => format!("{} = {};", self.assigned(scope), self.pure(scope)),
            9 if scope.function > 0 => format!("sink = {};", expression(format!("f0({n})"))),
            _ => format!("{};", self.call(scope, 0)),
        })
    }

    fn jump(&mut self, scope: &Scope) -> String {
        statement(match self.dice.below(7) {
            0 | 1 if scope.can_break => "break;".into(),
            2 | 3 if scope.can_continue => "continue;".into(),
            4 if !scope.labels.is_empty() => format!("goto {};", self.dice.choose(&scope.labels)),
            5 if self.is_cpp && self.dice.unwinds => format!("throw {};", self.dice.unique()),
            _ if self.returns_value => format!("return {};", self.value(scope)),
            _ => "return;".into(),
        })
    }

    fn statement(&mut self, scope: &Scope) -> String {
        if scope.depth >= DEEPEST {
            return self.simple(scope);
        }
        let (n, inner, gap) = (self.dice.unique(), scope.nested(), self.dice.gap());
        statement(match self.dice.below(26) {
            0 | 1 => format!("if ({}) {}", self.condition(scope), self.body(&inner)),
            2 | 3 => format!(
                "if ({}) {}{gap}else {}",
                self.condition(scope),
                self.body(&inner),
                self.body(&inner)
            ),
            4 => format!(
                "if ({}) {} else {}",
                self.condition(scope),
                self.block(&inner),
                self.statement(&inner)
            ),
            5 | 6 => format!("if ({}){gap}{}", self.chance(), self.jump(scope)),
            7 => format!(
                "if ({}) {{{}{}{gap}}}",
                self.chance(),
                self.statements(&inner, 1),
                self.jump(scope)
            ),
            8..=11 => self.repetition(scope),
            12 => self.switch(scope),
            13 => format!("EITHER({n});"),
            14 if scope.function > 0 => {
                let callee = self.dice.below(scope.function + 1);
                let generic =
                    if callee == 2 && self.is_cpp && self.dice.one_in(2) { "<char>" } else { "" };
                format!("if ({}) {}", self.chance(), statement(format!("f{callee}{generic}({n});")))
            }
            15 => {
                let inner = Scope {
                    labels: [scope.labels.clone(), vec![format!("out{n}")]].concat(),
                    ..inner
                };
                format!("{{ {} out{n}: {} }}", self.block(&inner), self.simple(scope))
            }
            16 => {
                let again = statement(format!(
                    "if ({}) {}",
                    self.chance(),
                    statement(format!("goto again{n};"))
                ));
                format!("{{ again{n}: {}{gap}{again} }}", self.statement(&inner))
            }
            17 | 18 if self.is_cpp && self.dice.unwinds => {
                let other = if self.dice.one_in(3) {
                    format!(" catch (...) {{{}}}", self.statements(&inner, 1))
                } else {
                    String::new()
                };
                let risk = statement(format!("risk({n});"));
                format!(
                    "try {{{}{risk}}}{gap}catch (int) {{{}}}{other}",
                    self.statements(&inner, 2),
                    self.statements(&inner, 1)
                )
            }
            20..=22 if self.dice.tempts_optimiser => {
                let (condition, first) = (self.condition(scope), self.temptation(&inner));
                format!(
                    "if ({condition}) {{ {first}{gap}{} }}",
                    if self.dice.one_in(2) { self.jump(scope) } else { String::new() }
                )
            }
            19 if self.is_cpp && !self.dice.tempts_optimiser => {
                let outer = std::mem::replace(&mut self.returns_value, false);
                let variables = vec!["x".into(), "a".into()];
                let body = self.statements(&Scope { variables, ..scope.in_closure() }, 2);
                self.returns_value = outer;
                let capture = ["&", "&a"][self.dice.below(2)];
                let parameter = if self.dice.one_in(2) { "auto" } else { "unsigned" };
                format!(
                    "{{ auto run{n} = [{capture}]({parameter} x) {{{body}}}; {} {} }}",
                    statement(format!("run{n}(1u);")),
                    statement(format!("run{n}(2u);"))
                )
            }
            _ => return self.simple(scope),
        })
    }

    fn repetition(&mut self, scope: &Scope) -> String {
        let (n, inner, gap) = (self.dice.unique(), scope.in_loop(), self.dice.gap());
        match self.dice.below(if self.is_cpp { 8 } else { 7 }) {
            0 | 1 => format!(
                "for (unsigned i{n} = 0; {}; {}) {}",
                expression(format!("i{n} < 2")),
                expression(format!("i{n}++")),
                self.body(&inner)
            ),
            2 | 3 => format!("while ({}) {}", expression(self.chance()), self.body(&inner)),
            4 => format!("do {}{gap}while ({});", self.body(&inner), self.chance()),
            5 | 6 => {
                let head = ["for (;;)", "while (1)", "FOREVER"][self.dice.below(3)];
                let end =
                    statement(format!("if (!({})) {}", self.chance(), statement("break;".into())));
                match self.dice.one_in(2) {
                    true => format!("{head} {{{}{end} }}", self.statements(&inner, 2)),
                    false => format!("{head} {{ {end}{}}}", self.statements(&inner, 2)),
                }
            }
            _ => format!(
                "for (unsigned i{n} : cells) {{ if (pick(i{n} + {n}) < 2) {}{}}}",
                statement("break;".into()),
                self.statements(&inner, 2)
            ),
        }
    }

    fn switch(&mut self, scope: &Scope) -> String {
        let inner = Scope { can_break: true, depth: scope.depth + 2, ..scope.clone() };
        let mut text =
            format!("switch ({}) {{\n", expression(format!("pick({})", self.dice.unique())));
        for case in 0..[2, 3, 6][self.dice.below(3)] {
            let end = if self.dice.one_in(4) { String::new() } else { statement("break;".into()) };
            text += &format!("case {case}: {}{}{end}\n", self.statement(&inner), self.dice.gap());
        }
        if self.dice.one_in(2) {
            text += &format!("default: {}\n", self.simple(&inner));
        }
        text + "}"
    }
}
