//! Identical functions that an optimiser merged without leaving a symbol, and others that it left no record of.
//!
//! gcc and rustc keep one of two identical functions and send the other's calls to it. The one
//! that is kept then runs for both, and the other is *lost*: it is defined, and has no code.

use std::collections::HashSet;
use std::path::Path;

use super::error::Refusal;
use super::host::plain_name;
use super::project::Project;
use super::{Placement, Placer, SourceSpan};
use crate::address::FileAddress;
use crate::binary::{Compiler, Die, Function, SourceLocation, may_name, short_name};
use crate::source::{Definition, Language};

/// A reference to a function, with the source around it.
struct Use {
    /// Whether it is a call or a jump, rather than a use of the function's address.
    is_call: bool,
    /// The words on its line.
    line: Vec<Vec<u8>>,
    /// The words of the functions that it lies in, unless none of them has a source.
    around: Option<HashSet<Vec<u8>>>,
    /// The names of what is inlined into the function that holds it.
    inlined: HashSet<Vec<u8>>,
}

impl Use {
    fn names(&self, name: &[u8]) -> bool {
        self.line.iter().any(|word| word == name)
    }

    fn may_mean(&self, name: &[u8]) -> bool {
        self.around.as_ref().is_none_or(|words| words.contains(name))
    }
}

impl Placer {
    /// The name of a lost function whose calls may reach the optimised, out-of-line `function`.
    pub(super) fn lost_twin(&self, function: &Function) -> Option<String> {
        let find = || {
            let die = self.binary.die(function.die)?;
            match die.unit().compiler() {
                Compiler::Gcc => self.twin_by_gcc(die, function),
                Compiler::Rustc => self.twin_by_rustc(die, function),
                Compiler::Clang | Compiler::Other => None,
            }
        };
        self.twins.borrow_mut().entry(function.die).or_insert_with(find).clone()
    }

    /// Another function that the optimised code at `address` may run for.
    pub fn twin_at(&self, address: FileAddress) -> Option<String> {
        let function = self.binary.function_at(address).filter(|_| !self.trust_optimised)?;
        self.binary.die(function.die).filter(|die| die.is_optimised())?;
        self.binary.folded_with(&function).pop().or_else(|| self.lost_twin(&function))
    }

    /// gcc still describes a lost function. It is ruled out if no caller of this one names it.
    fn twin_by_gcc(&self, die: Die<'_>, function: &Function) -> Option<String> {
        let is_whole_program = die.unit() != die.origin().unit();
        let find = || die.lost_neighbours(is_whole_program).into_iter().map(Die::id).collect();
        let unit = (!is_whole_program).then(|| die.unit().root().id());
        let lost = self.lost.borrow_mut().entry(unit).or_insert_with(find).clone();
        let lost = lost.iter().filter_map(|&id| self.binary.die(id));
        let lost = lost.filter(|twin| die.looks_like(*twin) && !self.has_own_place(*twin, die));
        let lost: Vec<_> = lost.collect();
        lost.first()?;
        let (code, data): (Vec<_>, Vec<_>) =
            self.uses_of(function.entry).into_iter().partition(|&at| self.binary.is_code(at));
        let uses: Vec<_> = code.into_iter().map(|at| self.use_at(at)).collect();
        let name = plain_name(die).as_bytes();
        let is_unnamed = uses.iter().any(|it| it.is_call && !it.names(name));
        // gcc keeps the addresses of functions apart, but not those of virtual methods.
        let may_be_used = |twin: &Die<'_>| {
            !data.is_empty() && twin.attr(gimli::DW_AT_virtuality).is_some()
                || uses
                    .iter()
                    .any(|it| it.around.is_some() && it.may_mean(plain_name(*twin).as_bytes()))
                || (is_unnamed || uses.iter().any(|it| it.around.is_none()))
                    && self.does_other_work(*twin, function) != Some(true)
        };
        lost.into_iter().find(may_be_used).map(Die::function_path)
    }

    /// Whether the symbol of the `lost` function shows that gcc merged it with another than `function`.
    fn has_own_place(&self, lost: Die<'_>, function: Die<'_>) -> bool {
        let name = lost.linkage_name().or_else(|| lost.name()).unwrap_or_default();
        let symbol = self.binary.symbol(name).filter(|_| self.binary.is_only_function(lost));
        let kept = symbol.and_then(|it| self.binary.function_at(it.address));
        kept.and_then(|it| self.binary.die(it.die)).is_some_and(|it| {
            it.origin() != lost.origin() && it.declared_at() != function.declared_at()
        })
    }

    /// Whether the C source of the `lost` function does something else than the code of `function`:
    /// it calls only functions that this has no trace of, or it does nothing and this has an effect.
    fn does_other_work(&self, lost: Die<'_>, function: &Function) -> Option<bool> {
        let project = self.project(lost);
        let definition =
            self.definition(&project, lost).filter(|it| it.outline.language == Language::C)?;
        let (host, words) =
            (self.host(function).ok()?, with_expansions(&project, definition.body()));
        let copies = |name: &[u8]| self.binary.functions_called(&String::from_utf8_lossy(name));
        let is_traced = |name: &[u8]| {
            host.inlined_names.iter().any(|it| it.as_bytes() == name)
                || (0..host.code.len()).any(|index| host.code.callee_name(index) == Some(name))
        };
        let leaves_trace = |name: &[u8]| {
            let mut codes = copies(name).into_iter().filter_map(|it| self.host(&it).ok());
            codes.any(|it| self.code_has_effect(&it.code))
        };
        let called: Vec<_> = words.iter().filter(|word| !copies(word).is_empty()).collect();
        if !called.is_empty() {
            return Some(called.iter().all(|name| !is_traced(name) && leaves_trace(name)));
        }
        let body: Vec<_> = definition.body().collect();
        let is_idle = !words
            .iter()
            .any(|word| matches!(&word[..], b"=" | b"++" | b"--" | b"*" | b"." | b">" | b"["))
            && body.windows(2).all(|it| {
                let is_name = it[0][0].is_ascii_alphabetic() || it[0][0] == b'_';
                it[1] != b"("
                    || !is_name
                    || it[0] == b"assert"
                    || project.macros(it[0]).next().is_some()
            });
        Some(is_idle && self.code_has_effect(&host.code))
    }

    /// rustc leaves nothing of a lost function, so only the source shows one.
    fn twin_by_rustc(&self, die: Die<'_>, function: &Function) -> Option<String> {
        let (project, name) = (self.project(die), plain_name(die).as_bytes());
        let (code, data): (Vec<_>, Vec<_>) =
            self.uses_of(function.entry).into_iter().partition(|&at| self.binary.is_code(at));
        let uses: Vec<_> = code.into_iter().map(|at| self.use_at(at)).collect();
        if let Some(other) = self.other_implementor(die, &data) {
            return Some(other);
        }
        let is_shared = uses.len() + data.len() > 1;
        if is_shared && has_scalar_argument(die) {
            return Some(format!("{}, for another type", function.path));
        }
        let Some(own) = self.definition(&project, die) else {
            // Without its source nothing can be compared, so every use must name it.
            let is_named = data.is_empty() && uses.iter().all(|it| it.is_call && it.names(name));
            return (is_shared && !is_named && !die.is_standard())
                .then(|| "a function without source".to_owned());
        };
        let owner = die.self_type().unwrap_or_default();
        let is_qualified = |it: &Use| {
            let path = [owner.as_bytes(), b":", b":", name];
            it.is_call && it.line.windows(path.len()).any(|words| words == path)
        };
        if is_shared
            && own.context().any(|it| it == b"macro_rules")
            && !uses.iter().all(is_qualified)
        {
            return Some(format!("{}, from another use of its macro", function.path));
        }
        // An operator, an alias or a macro may call a function that the source does not show by name.
        let is_implicit = self.is_called_implicitly(function);
        let is_alias = |word: &[u8]| project.files.iter().any(|it| it.outline.renames(name, word));
        let is_stranger = |it: &Use| {
            it.is_call
                && !it.line.is_empty()
                && !it.names(name)
                && !it.line.iter().any(|it| is_alias(it))
        };
        let has_stranger =
            uses.iter().any(is_stranger) && !self.may_be_pointed_at(name, &project.files);
        if has_stranger && is_shared && !is_implicit {
            return Some("a function that is called by another name".to_owned());
        }
        let is_anonymous =
            !data.is_empty() || has_stranger || uses.iter().any(|it| it.around.is_none());
        let may_be_meant = |other: &[u8]| {
            if other == name {
                return !data.is_empty() || !uses.iter().all(is_qualified);
            }
            uses.iter().filter(|it| it.around.is_some()).any(|it| {
                match it.is_call && !it.line.is_empty() {
                    true => it.names(other) && (!it.names(name) || !it.inlined.contains(other)),
                    false => it.may_mean(other) && !it.inlined.contains(other),
                }
            })
        };
        project.files.iter().find_map(|file| {
            let mut others =
                file.outline.definitions_where(|other| is_anonymous || may_be_meant(other));
            let twin = others.find(|other| {
                let is_meant = may_be_meant(other.name());
                let is_alike = if is_meant { may_be_identical } else { is_written_alike };
                is_alike(&own, other) && {
                    let copies = self.copies_of(&file.path, other);
                    // Elsewhere than at its own name, a function that was inlined is likelier meant than merged.
                    let is_named = other.name() != name
                        && uses.iter().any(|it| it.names(other.name()) && !it.names(name));
                    copies.iter().all(|copy| copy.inlined && is_named)
                        && is_compiled(&project, &file.path, other, self)
                }
            })?;
            let place = file.path.file_name().unwrap_or_default().display();
            Some(format!(
                "{}` at `{place}:{}",
                String::from_utf8_lossy(twin.name()),
                twin.lines().start()
            ))
        })
    }

    /// A type other than the method's own whose virtual table holds it, or a second method of its own.
    fn other_implementor(&self, method: Die<'_>, slots: &[FileAddress]) -> Option<String> {
        let (own, mut seen) = (method.self_type()?, HashSet::new());
        let mut tables = slots.iter().filter_map(|&slot| self.binary.rust_table_at(slot));
        // A blanket implementation names a parameter in place of its type.
        let is_generic = method.name().is_some_and(|name| name.contains('<'));
        let other = tables.find(|(table, implementor)| {
            !seen.insert(*table) || !is_generic && short_name(implementor) != own
        });
        other.map(|(_, implementor)| format!("a method of {implementor}"))
    }

    fn use_at(&self, at: FileAddress) -> Use {
        let scopes = self.binary.scopes_at(at);
        let words_at = |place: SourceLocation, function: Die<'_>| {
            let project = self.project(function);
            let file =
                self.outlined(&place.file.path, super::project::language_of(function.unit())?)?;
            let line = file.outline.words(file.outline.text.line(place.line)?);
            Some(with_expansions(&project, line))
        };
        let line = self
            .binary
            .location(at)
            .zip(scopes.first())
            .and_then(|(place, it)| words_at(place, *it));
        let inlined = scopes.first().into_iter().flat_map(|function| function.inlined_copies());
        let inlined: Vec<_> = inlined.collect();
        // A call that stands for several has no line, and lies in the scope that all of them share.
        let merged = inlined.iter().filter(|_| line.is_none());
        let mut around = None;
        for function in scopes.iter().chain(merged).filter_map(|scope| scope.named_function()) {
            let project = self.project(function);
            if let Some(definition) = self.definition(&project, function) {
                around
                    .get_or_insert_with(HashSet::new)
                    .extend(with_expansions(&project, definition.body()));
            }
        }
        Use {
            is_call: crate::isa::of(self.binary.architecture())
                .is_some_and(|it| it.is_branch(&*self.binary, at)),
            line: line.unwrap_or_default(),
            around,
            inlined: inlined.into_iter().map(|copy| plain_name(copy).into()).collect(),
        }
    }

    /// Adds a gap for each function that `name` covers and that the optimiser left no code of.
    pub(super) fn add_lost(
        &self,
        placement: &mut Placement,
        name: &str,
        file: Option<&str>,
        found: &[Function],
    ) {
        if self.trust_optimised {
            return;
        }
        for die in self.binary.lost_functions(name, file) {
            let location = die.declared_at().as_ref().map(super::point).unwrap_or_default();
            placement
                .gaps
                .push(Refusal::Lost(die.function_path()).gap(die.function_path(), location));
        }
        let mut dies = found.iter().filter_map(|function| self.binary.die(function.die));
        let Some(first) =
            dies.find(|die| die.unit().compiler() == Compiler::Rustc && die.is_optimised())
        else {
            return;
        };
        let project = self.project(first);
        for source in project
            .files
            .iter()
            .filter(|it| file.is_none_or(|file| crate::binary::path_ends_with(&it.path, file)))
        {
            let fits = |own: &[u8]| may_name(name, first, &String::from_utf8_lossy(own), None);
            for definition in source.outline.definitions_where(fits) {
                let own = String::from_utf8_lossy(definition.name()).into_owned();
                let folders = source.path.with_extension("");
                let context = definition.context().map(String::from_utf8_lossy);
                let context: Vec<_> =
                    context.chain(folders.iter().map(|it| it.to_string_lossy())).collect();
                if may_name(name, first, &own, Some(&context))
                    && self.copies_of(&source.path, &definition).is_empty()
                    && is_compiled(&project, &source.path, &definition, self)
                {
                    let start = source.outline.text.position(definition.extent.span.start);
                    let location = SourceSpan { path: source.path.clone(), start, end: start };
                    let refusal = Refusal::Lost(format!("{own}` at `{location}"));
                    placement.gaps.push(refusal.gap(own, location));
                }
            }
        }
    }
}

/// `words`, and then those that the macros among them stand for.
fn with_expansions<'p>(
    project: &'p Project,
    words: impl Iterator<Item = &'p [u8]>,
) -> Vec<Vec<u8>> {
    let (words, mut expanded) = (Vec::from_iter(words), HashSet::new());
    HashSet::<&[u8]>::from_iter(words.iter().copied())
        .into_iter()
        .for_each(|it| project.expand(it, &mut expanded));
    words.into_iter().chain(expanded).map(<[u8]>::to_vec).collect()
}

/// Whether it is an instance of a generic for a number or a `bool`. Such instances often differ only
/// in what their bits mean.
fn has_scalar_argument(function: Die<'_>) -> bool {
    let parameters = function.origin().children().chain(function.children());
    let mut types = parameters.filter(|it| it.tag() == gimli::DW_TAG_template_type_parameter);
    types.any(|it| {
        it.type_of()
            .is_some_and(|ty| ty.tag() == gimli::DW_TAG_base_type && ty.name() != Some("()"))
    })
}

/// LLVM merges only functions that have the same attributes.
fn may_be_identical(one: &Definition<'_>, other: &Definition<'_>) -> bool {
    let attributes = |definition: &Definition<'_>| {
        [&b"inline"[..], b"never", b"cold"]
            .map(|wanted| definition.head().any(|word| word == wanted))
    };
    one.extent.span != other.extent.span
        && one.parameter_count() == other.parameter_count()
        && attributes(one) == attributes(other)
}

/// Whether the two differ in nothing but names.
fn is_written_alike(one: &Definition<'_>, other: &Definition<'_>) -> bool {
    let is_name = |word: &[u8]| word[0].is_ascii_alphabetic() || word[0] == b'_';
    let mut pairs = one.body().zip(other.body());
    one.body().count() == other.body().count()
        && pairs.all(|(own, theirs)| own == theirs || is_name(own) && is_name(theirs))
        && may_be_identical(one, other)
}

/// What stands under a `cfg` was compiled if a function under the same blocks has code.
fn is_compiled(
    project: &Project,
    path: &Path,
    definition: &Definition<'_>,
    placer: &Placer,
) -> bool {
    let file = project.files.iter().find(|file| file.path == path);
    let mut all = file.into_iter().flat_map(|file| file.outline.definitions_where(|_| true));
    !definition.is_conditional()
        || !definition.head().any(|word| word == b"cfg")
            && all.any(|other| {
                other.context().eq(definition.context())
                    && !placer.copies_of(path, &other).is_empty()
            })
}
