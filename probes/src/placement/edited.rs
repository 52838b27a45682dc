//! Finds an edit that kept every position, by comparing what the code uses with what the text names.

use super::Placer;
use super::call;
use super::error::Refusal;
use super::project::Project;
use super::sources::Annotated;
use crate::binary::{Die, SymbolKind, symbol_path};
use crate::isa::{self, Step};
use crate::source::{Kind, Language, Node};

/// What compilers call in place of the library function that the source names.
const SUBSTITUTES: [&str; 9] =
    ["puts", "putchar", "fputs", "fputc", "fwrite", "mem", "str", "stp", "bcmp"];

impl Placer {
    /// Refuses a source without a checksum whose text contradicts unoptimised code. In optimised
    /// code only calls are placed, and those by their names.
    pub(super) fn check_text(&self, source: &Annotated) -> Result<(), Refusal> {
        let needs_check = source.file.compiled.md5.is_none() && !source.host.code.optimised;
        let function = self.binary.die(source.host.function.die).filter(|_| needs_check);
        match function.and_then(|function| self.contradiction(source, function)) {
            Some(why) => Err(Refusal::SourceDiffers { path: source.file.path.clone(), why }),
            None => Ok(()),
        }
    }

    fn contradiction(&self, source: &Annotated, function: Die<'_>) -> Option<String> {
        (0..source.offsets.len()).filter(|&index| !source.host.is_inlined(index)).find_map(
            |index| {
                let node = source.node(index)?;
                let statement =
                    node.lineage().find(|it| it.is_statement()).unwrap_or(node.callable());
                let (used, written) = match source.host.code.callees[index].is_some() {
                    true => self.other_callee(source, index, statement, function)?,
                    false => self.other_static(source, index, statement, function)?,
                };
                let place = source.host.location(index)?;
                Some(format!(
                    "the program uses `{used}` at {place}, where the text has `{written}`"
                ))
            },
        )
    }

    /// The function that the instruction calls, and the one that the text calls there instead.
    fn other_callee(
        &self,
        source: &Annotated,
        index: usize,
        statement: Node<'_>,
        function: Die<'_>,
    ) -> Option<(String, String)> {
        let callee = source.host.code.callees[index].as_ref()?;
        let call = source.node(index)?.lineage().find(|node| node.kind() == Kind::Call)?;
        let (written, _) = call.callee()?;
        let (used, text) = (callee.name.as_str(), String::from_utf8_lossy(written));
        let is_mentioned = statement.words().any(|word| word == used.as_bytes());
        if is_mentioned
            || used.contains(&*text)
            || is_implicit(&callee.symbol, source.syntax.language)
        {
            return None;
        }
        // The written call may have an instruction of its own, and this one an argument's conversion.
        let is_carried_out = (0..source.offsets.len()).any(|other| {
            source.is_in(other, call.outermost_call())
                && (source.host.is_inlined(other)
                    || source.host.code.is_call(other)
                        && source.host.code.callee_name(other).is_none_or(|name| name == written))
        });
        if is_carried_out
            || !call::instructions_of(source, call).is_empty()
            || is_variable(source, function, &text)
        {
            return None;
        }
        let is_own = |name: &str| self.binary.has_function_called(name);
        let project = self.project(function);
        let is_function = is_own(&text) || self.binary.imports().any(|name| name == text);
        let is_substitute =
            SUBSTITUTES.iter().any(|start| used.starts_with(start)) && !is_own(&text);
        // A name that the program does not know is a macro or a type, unless nothing defines one.
        let is_new = is_own(used) && !project.lacks_files && written[0].is_ascii_lowercase();
        let is_type = || !self.binary.find_types(&text).is_empty();
        ((is_function || is_new) && !is_substitute && !has_macro(&project, statement) && !is_type())
            .then(|| (used.to_owned(), text.into_owned()))
    }

    /// The static that the instruction uses, and the one that the text has there instead.
    fn other_static(
        &self,
        source: &Annotated,
        index: usize,
        statement: Node<'_>,
        function: Die<'_>,
    ) -> Option<(String, String)> {
        let binary = &*self.binary;
        let steps = isa::of(binary.architecture())?
            .steps(binary, source.host.code.instructions[index].address);
        let address = steps.iter().find_map(|step| match step {
            Step::Store { to, .. } => to.fixed_address(),
            _ => None,
        })?;
        let symbol = binary.symbol_at(address).filter(|it| it.kind == SymbolKind::Data)?;
        let used = symbol_path(symbol.name).pop()?;
        let assignment = source.node(index)?.lineage().find(|node| node.kind() == Kind::Effect)?;
        let written = String::from_utf8_lossy(assignment.words().next()?).into_owned();
        // Statics in functions, aliases and references have symbols of other names.
        let is_plain_static = |name: &str| {
            matches!(binary.find_statics(name)[..], [only] if only.type_of().is_some_and(|ty| {
                !matches!(ty.tag(), gimli::DW_TAG_reference_type | gimli::DW_TAG_pointer_type | gimli::DW_TAG_const_type)
            }))
        };
        let aliases = binary.symbols_starting_at(symbol.address);
        (aliases.len() == 1
            && !statement.words().any(|word| word == used.as_bytes())
            && symbol.name.split('.').all(|part| part != written)
            && is_plain_static(&used)
            && is_plain_static(&written)
            && !has_macro(&self.project(function), statement))
        .then_some((used, written))
    }
}

fn has_macro(project: &Project, statement: Node<'_>) -> bool {
    statement.words().any(|word| project.macros(word).next().is_some())
        || statement.same_frame().any(|node| node.kind() == Kind::Macro)
}

/// Whether a compiler calls it where the source has no call by that name.
fn is_implicit(symbol: &str, language: Language) -> bool {
    let path = symbol_path(symbol);
    let (first, mut names) = (path.first().map_or("", String::as_str), path.iter().rev());
    let (last, class) = (names.next().map_or("", String::as_str), names.next());
    last.starts_with(['_', '~', '{'])
        || last.starts_with("operator")
        || class.is_some_and(|class| class == last)
        || path.len() > 1 && matches!(first, "std" | "core" | "alloc")
        || language == Language::Rust
            && matches!(last, "deref" | "deref_mut" | "drop" | "call" | "call_mut" | "call_once")
}

/// Whether a call by that name goes through a variable, which the compiler may know the value of.
fn is_variable(source: &Annotated, function: Die<'_>, name: &str) -> bool {
    let signature = source.syntax.bytes(&(source.syntax.span.start..source.syntax.body_start()));
    source.syntax.declares(name)
        || signature
            .split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_')
            .skip(1)
            .any(|it| it == name.as_bytes())
        || !function.binary().find_statics(name).is_empty()
}
