//! Functions whose callers may drop, move and merge calls whatever the body does: those that are
//! declared to have no effect, and those that the compiler knows by their names.

use std::cell::{OnceCell, RefCell};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::Placer;
use super::error::Refusal;
use super::host::{Host, plain_name};
use super::project::{Outlined, language_of};
use crate::address::FileAddress;
use crate::binary::{Compiler, Die, DieId, Unit};

/// Compilers leave out an allocation whose memory they can do without.
const ALLOCATORS: &str = "malloc calloc realloc aligned_alloc free _Znwm _Znwj _Znam _Znaj _ZdlPv \
    _ZdlPvm _ZdlPvj _ZdaPv _ZdaPvm _ZdaPvj";
/// They work out the results of these, or call one in place of another or of a loop.
const LIBRARY: &str = "abs labs bcmp bzero memchr memcmp memcpy memmove mempcpy memset stpcpy strcat \
    strchr strcmp strcpy strlen strncat strncmp strncpy strnlen strrchr strstr fprintf fputc fputs fwrite \
    printf putchar puts snprintf sprintf isdigit tolower toupper ceil ceilf cos cosf fabs fabsf floor \
    floorf pow powf sin sinf sqrt sqrtf";
/// They call these even when they are told to assume no library.
const ALWAYS_KNOWN: &str = "memcmp memcpy memmove memset";

#[derive(Default)]
pub(super) struct Cache {
    answers: RefCell<HashMap<DieId, bool>>,
    has_optimised_unit: OnceCell<bool>,
    /// By entry, the program's own functions that are known by name or serve one, with that name.
    known: OnceCell<HashMap<FileAddress, String>>,
}

/// Whether these words of a declaration have gcc's attribute `pure` or `const`, or give it to a macro.
fn says_pure(words: &[&[u8]]) -> bool {
    words.windows(3).any(|it| {
        matches!(
            it,
            [
                b"(" | b"," | b":",
                b"pure" | b"__pure__" | b"const" | b"__const__",
                b")" | b"," | b"]"
            ]
        )
    })
}

/// Whether it is named like a macro for one of those attributes.
fn sounds_pure(word: &[u8]) -> bool {
    let is_macro = word.starts_with(b"_") || !word.iter().any(u8::is_ascii_lowercase);
    let mut parts = word.split(|&it| it == b'_');
    is_macro
        && parts.any(|it| it.eq_ignore_ascii_case(b"pure") || it.eq_ignore_ascii_case(b"const"))
}

fn is_optimised_c(unit: Unit<'_>) -> bool {
    unit.is_optimised() && unit.compiler() != Compiler::Rustc && !unit.root().is_standard()
}

impl Placer {
    /// Whether a declaration says that the function has no effect. Its callers rely on that, true or not.
    pub(super) fn is_pure_by_attribute(&self, function: DieId) -> bool {
        let Some(die) =
            self.binary.die(function).filter(|it| it.unit().compiler() != Compiler::Rustc)
        else {
            return false;
        };
        let find = || self.has_pure_declaration(die);
        *self.pure.answers.borrow_mut().entry(die.origin().id()).or_insert_with(find)
    }

    fn has_pure_declaration(&self, function: Die<'_>) -> bool {
        let (project, name) = (self.project(function), plain_name(function).as_bytes());
        let mut files = project.files.clone();
        if function.flag(gimli::DW_AT_external) && !function.is_standard() {
            files.extend(self.files_that_declare(function));
        }
        files.iter().any(|file| {
            let texts = |word: &[u8]| {
                let own = file.outline.macros(word).iter();
                let own = own.map(|it| file.outline.words(it.clone()).collect::<Vec<_>>());
                own.map(|it| says_pure(&it) || it.iter().any(|it| sounds_pure(it)))
                    .reduce(|a, b| a || b)
            };
            let is_pure = |words: Vec<&[u8]>| {
                let mut all = HashSet::from_iter(words.iter().copied());
                words.iter().for_each(|word| project.expand(word, &mut all));
                let means_pure = |word: &[u8]| match project.macros(word).next() {
                    Some(_) => project.macros(word).any(|it| says_pure(&it)),
                    None => word != name && texts(word).unwrap_or_else(|| sounds_pure(word)),
                };
                says_pure(&words) || all.into_iter().any(means_pure)
            };
            // A macro that is given the name may write the whole declaration.
            let by_macros = || file.outline.outer_takers(name).map(|it| vec![it]);
            file.outline.declarations(name).chain(by_macros()).any(is_pure)
        })
    }

    /// The files in which other units declare the external `function`, as far as they record that.
    fn files_that_declare(&self, function: Die<'_>) -> Vec<Rc<Outlined>> {
        let declarations = self.binary.declarations_called(plain_name(function));
        let files = declarations.filter_map(|it| Some((it.declared_at()?.file, it.unit())));
        files.filter_map(|(file, unit)| self.outlined(&file.path, language_of(unit)?)).collect()
    }

    /// The same for a function that is not optimised itself, in a program of which other parts are.
    pub(super) fn is_pure_to_optimiser(&self, host: &Host) -> bool {
        *self.pure.has_optimised_unit.get_or_init(|| self.binary.units().any(is_optimised_c))
            && self.is_pure_by_attribute(host.function.die)
    }

    /// Why `host` may run more or less often than the source calls it, if it replaces a function of the library.
    pub(super) fn known_by_name(&self, host: &Host) -> Option<Refusal> {
        let known = self.pure.known.get_or_init(|| self.find_known());
        known.get(&host.code.function.entry).cloned().map(Refusal::KnownByName)
    }

    fn find_known(&self) -> HashMap<FileAddress, String> {
        let is_freestanding = |unit: Unit<'_>| {
            unit.producer().split(' ').any(|it| matches!(it, "-ffreestanding" | "-fno-builtin"))
        };
        let is_own = |entry: FileAddress| {
            let die = self.binary.scopes_at(entry).first().copied();
            die.is_some_and(|it| !it.is_standard() && it.unit().compiler() != Compiler::Rustc)
        };
        let is_among = |names: &str, name: &str| names.split(' ').any(|it| it == name);
        let mut known = HashMap::new();
        for symbol in self.binary.symbols().filter(|it| it.name.len() <= "aligned_alloc".len()) {
            let allocates = is_among(ALLOCATORS, symbol.name);
            let is_assumed = |unit| {
                is_optimised_c(unit)
                    && (!is_freestanding(unit)
                        || symbol.name.starts_with("_Z")
                        || is_among(ALWAYS_KNOWN, symbol.name))
            };
            if !(allocates || is_among(LIBRARY, symbol.name))
                || !is_own(symbol.address)
                || !self.binary.units().any(is_assumed)
            {
                continue;
            }
            let function = self.binary.function_at(symbol.address);
            let code = function.filter(|_| allocates).and_then(|it| self.code(&it).ok());
            let callees = code.iter().flat_map(|it| it.callees.iter().flatten());
            for entry in callees.filter_map(|it| it.entry).chain([symbol.address]) {
                known.entry(entry).or_insert_with(|| crate::binary::demangle(symbol.name));
            }
        }
        known.retain(|&entry, _| is_own(entry));
        known
    }
}
