//! Random programs. Each function gets values in various ways, and has a twin that is given the
//! same values and prints the truth of each condition.

use std::fmt::Write;
use std::mem::discriminant;
use std::rc::Rc;

use fastrand::Rng;

use crate::conditions::{Place, Twins, Writer};
use crate::rows::Language;
use crate::values::{Type, Types, Value, choose};

/// How a function comes by a pair of values.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Passing {
    ByValue,
    ByReference,
    Global,
    /// It has a pointer to the first, and stores the second there.
    Changed,
    /// It returns the first.
    Returned,
    Local,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Shape {
    Plain,
    Inlined,
    Variadic,
    Method,
    /// Its statement follows an `await`.
    Async,
}

struct Variable {
    /// Its two values are called this with `a` and `b`.
    name: String,
    ty: Rc<Type>,
    values: [Value; 2],
    passing: Passing,
}

struct Function {
    language: &'static Language,
    number: usize,
    shape: Shape,
    /// Whether the node is a statement in it.
    has_statement: bool,
    variables: Vec<Variable>,
}

/// The parts of a function and of its caller.
#[derive(Default)]
struct Text {
    globals: String,
    parameters: Vec<String>,
    before: String,
    after: String,
    result: Option<(String, String)>,
    preparation: String,
    arguments: Vec<String>,
}

pub struct Program {
    pub source: String,
    /// In the order in which the program prints their truths.
    pub contracts: Vec<String>,
}

impl Program {
    pub fn generate(
        language: &'static Language,
        seed: u64,
        functions: usize,
        conditions: usize,
        calls: usize,
    ) -> Self {
        let (mut rng, mut types) = (Rng::with_seed(seed), Types::new(language));
        let (mut code, mut main, mut contracts) = (String::new(), String::new(), Vec::new());
        for number in 0..functions {
            let function = Function::random(&mut rng, &mut types, number);
            let variables: Vec<_> =
                function.variables.iter().map(|it| it.twins(language)).collect();
            let mut writer = Writer { language, rng: &mut rng, variables: &variables };
            let (own, programs): (Vec<_>, Vec<_>) =
                (0..conditions).map(|_| writer.condition().into()).unzip();
            contracts.extend(own.iter().map(|condition| function.contract(&mut rng, condition)));
            code += &function.code(&mut rng, &programs);
            main += &format!(
                "    truth{number}();\n{}",
                format!("    call{number}();\n").repeat(calls)
            );
        }
        let head = if language.is_rust() { "fn main()" } else { "int main(void)" };
        let source =
            format!("{}\n{}\n{code}{head} {{\n{main}}}\n", language.prelude, types.definitions);
        Self { source, contracts }
    }

    pub fn requirements(&self) -> String {
        let each = self.contracts.iter().enumerate();
        each.map(|(id, it)| format!("[[requirement]]\nid = \"{id}\"\ncontract = {{ {it} }}\n"))
            .collect()
    }
}

impl Variable {
    fn names(&self) -> [String; 2] {
        ["a", "b"].map(|side| format!("{}{side}", self.name))
    }

    fn twins(&self, language: &Language) -> Twins<'_> {
        let [a, b] = self.names();
        let ways = match self.passing {
            // Rust's `*` takes a reference off before it follows a raw pointer.
            Passing::ByReference if language.is_c() || language.is_rust() => {
                [&a, &b].map(|name| Some(format!("(*{name})")))
            }
            Passing::Global if language.is_rust() => {
                [&a, &b].map(|name| Some(format!("G{name}.0")))
            }
            Passing::Global => [&a, &b].map(|name| Some(format!("G{name}"))),
            Passing::Changed => [Some(format!("old(*{a})")), Some(format!("(*{a})"))],
            Passing::Returned => [Some("$result".to_owned()), None],
            _ => [Some(a.clone()), Some(b.clone())],
        };
        let mut places =
            ways.into_iter().zip([a, b]).zip(&self.values).map(|((own, name), value)| {
                Some(Place { ways: [own?, name], ty: &self.ty, value })
            });
        (places.next().flatten().unwrap(), places.next().flatten())
    }
}

impl Function {
    fn random(rng: &mut Rng, types: &mut Types, number: usize) -> Self {
        use Passing::*;
        let language = types.language;
        let special = match language.is_rust() {
            true => [Shape::Async, Shape::Method],
            false => [Shape::Variadic, if language.is_c() { Shape::Plain } else { Shape::Method }],
        };
        let shape = match rng.usize(..10) {
            0 => Shape::Inlined,
            index => special.get((index - 1) / 2).copied().unwrap_or(Shape::Plain),
        };
        let has_statement = shape == Shape::Async || rng.u8(..4) == 0;
        let mut variables: Vec<Variable> = Vec::new();
        for index in 0..rng.usize(1..=4) {
            // Values of one form but of different types should meet now and then.
            let like = variables
                .last()
                .map(|it| discriminant(&it.ty.row.form))
                .filter(|_| rng.u8(..3) == 0);
            let depth = if like.is_some() { 1 } else { rng.usize(..4) };
            let ty = types
                .random(rng, depth, &|row| like.is_none_or(|it| it == discriminant(&row.form)));
            let passing = match *choose(
                rng,
                &[ByValue, ByValue, ByValue, ByReference, Global, Changed, Returned],
            ) {
                Changed | Returned if has_statement => Local,
                Returned
                    if shape == Shape::Inlined
                        || variables.iter().any(|it| it.passing == Returned) =>
                {
                    ByValue
                }
                passing => passing,
            };
            let first = ty.random(rng);
            let values = [first.clone(), ty.twin(rng, &first)];
            variables.push(Variable { name: format!("v{number}_{index}"), ty, values, passing });
        }
        Self { language, number, shape, has_statement, variables }
    }

    fn contract(&self, rng: &mut Rng, condition: &str) -> String {
        let number = self.number;
        let at =
            if self.has_statement { format!(", at = \"mark({number})\"") } else { String::new() };
        let is_late = condition.contains("$result")
            || self
                .variables
                .iter()
                .any(|it| it.passing == Passing::Changed && condition.contains(&it.name));
        let key = if is_late || rng.u8(..3) == 0 { "post" } else { "pre" };
        format!("in = \"f{number}\"{at}, {key} = {}", serde_json::json!(condition))
    }

    /// A function's definition.
    fn define(&self, name: &str, parameters: &str, result: Option<&str>, body: &str) -> String {
        match self.language.is_rust() {
            true => format!(
                "fn {name}({parameters}) -> {} {{ unsafe {{\n{body}}} }}\n",
                result.unwrap_or("()")
            ),
            false => {
                let parameters = if parameters.is_empty() { "void" } else { parameters };
                format!("{} {name}({parameters}) {{\n{body}}}\n", result.unwrap_or("void"))
            }
        }
    }

    fn declare(&self, name: &str, ty: &str, value: &str) -> String {
        match self.language.is_rust() {
            true => format!("    let mut {name}: {ty} = {value};\n"),
            false => format!("    {ty} {name} = {value};\n"),
        }
    }

    /// Adds what it takes to bring the value `name` of `variable` into the function.
    fn pass(&self, rng: &mut Rng, variable: &Variable, name: &str, text: &mut Text) {
        let (is_rust, ty) = (self.language.is_rust(), &variable.ty.name);
        let (made, kept) = (format!("make_{name}()"), format!("    keep(&{name});\n"));
        let mut parameter = |rust: &str, other: &str, argument: &str| {
            let declared =
                if is_rust { format!("{name}: {rust}{ty}") } else { format!("{ty} {other}{name}") };
            text.parameters.push(declared);
            text.arguments.push(argument.replace("$x", name));
        };
        let is_first = name.ends_with('a');
        match variable.passing {
            Passing::ByValue => parameter("", "", &made),
            Passing::ByReference if is_rust || self.language.is_c() => parameter("&", "*", "&$x"),
            Passing::ByReference => parameter("", "const &", "$x"),
            Passing::Changed if is_first => {
                parameter("&mut ", "*", if is_rust { "&mut $x" } else { "&$x" })
            }
            Passing::Changed => text.after += &format!("    *{}a = {made};\n", variable.name),
            Passing::Returned if is_first => text.result = Some((ty.clone(), made.clone())),
            Passing::Returned => {}
            Passing::Local => text.before += &(self.declare(name, ty, &made) + &kept),
            Passing::Global if is_rust => {
                text.globals += &format!("static mut G{name}: Option<{ty}> = None;\n");
                text.preparation += &format!("    G{name} = Some({made});\n    keep(&G{name});\n");
            }
            Passing::Global => {
                let first = if self.language.is_c() { String::new() } else { format!(" = {made}") };
                text.globals += &format!("{ty} G{name}{first};\n");
                text.preparation += &format!("    G{name} = {made};\n    keep(&G{name});\n");
            }
        }
        if variable.passing == Passing::ByReference
            || (variable.passing == Passing::Changed && is_first)
        {
            text.preparation += &(self.declare(name, ty, &made) + &kept);
        }
        // An argument whose address is not taken can stay in its register, and one that is not used can vanish.
        let is_scalar = variable.ty.arguments.is_empty();
        text.after += &match (variable.passing, rng.u8(..8)) {
            (Passing::ByValue | Passing::ByReference | Passing::Local, 0) => String::new(),
            (Passing::ByValue, 1..=3) if is_rust => format!("    black_box({name});\n"),
            (Passing::ByValue, 1..=3) if is_scalar => {
                self.declare(&format!("{name}_copy"), ty, name)
                    + &format!("    keep(&{name}_copy);\n")
            }
            (Passing::ByValue | Passing::ByReference | Passing::Local, _) => kept,
            _ => String::new(),
        };
    }

    /// The function, its caller, and the twin that computes `conditions`.
    fn code(&self, rng: &mut Rng, conditions: &[String]) -> String {
        let (number, is_rust) = (self.number, self.language.is_rust());
        let (mut code, mut truth, mut text) = (String::new(), String::new(), Text::default());
        for variable in &self.variables {
            let ty = &variable.ty.name;
            for (name, value) in variable.names().iter().zip(&variable.values) {
                let body = self.declare("value", ty, &variable.ty.make(self.language, value));
                let body = body + "    keep(&value);\n    return value;\n";
                code += &self.define(&format!("make_{name}"), "", Some(ty), &body);
                truth += &self.declare(name, ty, &format!("make_{name}()"));
                self.pass(rng, variable, name, &mut text);
            }
        }
        conditions.iter().for_each(|condition| writeln!(truth, "    say({condition});").unwrap());
        code += &self.define(&format!("truth{number}"), "", None, &truth);
        code += &text.globals;

        let mut call = format!("f{number}");
        let (mut open, mut close) =
            (if is_rust { "#[inline(never)]\n" } else { "OPAQUE " }.to_owned(), "");
        match self.shape {
            Shape::Plain => {}
            Shape::Inlined => {
                open = if is_rust { "#[inline(always)]\n" } else { "INLINED " }.to_owned()
            }
            Shape::Variadic => {
                text.parameters.push("int last, ...".to_owned());
                text.arguments.push("1, 2.5, 3".to_owned());
            }
            Shape::Method if is_rust => {
                (open, close) =
                    (format!("struct Owner{number}(u8);\nimpl Owner{number} {{\n{open}"), "}\n");
                text.parameters.insert(0, "&self".to_owned());
                call = format!("Owner{number}(1).{call}");
            }
            Shape::Method => {
                (open, close) = (format!("struct Owner{number} {{\n{open}"), "};\n");
                call = format!("Owner{number}().{call}");
            }
            Shape::Async => {
                open = "async ".to_owned();
                text.before += "    pause().await;\n";
            }
        }
        let (result, last) = text.result.map_or((None, String::new()), |(ty, made)| {
            (Some(ty), format!("    return {made};\n"))
        });
        let body = format!("{}    mark({number});\n{}{last}", text.before, text.after);
        code += &(open
            + &self.define(
                &format!("f{number}"),
                &text.parameters.join(", "),
                result.as_deref(),
                &body,
            )
            + close);

        let call = format!("{call}({})", text.arguments.join(", "));
        let call = match &result {
            Some(ty) => self.declare("result", ty, &call) + "    keep(&result);\n",
            None if self.shape == Shape::Async => format!("    finish({call});\n"),
            None => format!("    {call};\n"),
        };
        let changed = self.variables.iter().filter(|it| it.passing == Passing::Changed);
        let kept: String = changed.map(|it| format!("    keep(&{}a);\n", it.name)).collect();
        code + &self.define(&format!("call{number}"), "", None, &(text.preparation + &call + &kept))
            + "\n"
    }
}
