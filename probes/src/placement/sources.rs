//! Finds the source of a function, and makes sure that it is the one that was compiled.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::SystemTime;

use bstr::ByteSlice;

use super::error::Refusal;
use super::host::{Attribution, Host};
use crate::binary::{Binary, Compiler, Die, SourceFile, SourceLocation, SourceMap, written_name};
use crate::isa::Effect;
use crate::source::{Extent, Kind, Language, Node, Position, SourceSpan, SourceText, Syntax};

/// A host together with the syntax of the function that it was compiled from.
pub struct Annotated {
    pub host: Rc<Host>,
    pub syntax: Rc<Syntax>,
    pub file: Rc<File>,
    /// For each instruction, its position in the file, if that lies in the function.
    pub offsets: Vec<Option<usize>>,
}

pub struct File {
    pub compiled: Rc<SourceFile>,
    /// Where it was read.
    pub path: PathBuf,
    pub text: Rc<SourceText>,
    /// Set if it is a copy of which neither a checksum nor its age can tell that it is the same.
    pub is_unproven: bool,
}

type Loaded = Result<Rc<File>, Refusal>;

pub struct Sources {
    map: SourceMap,
    built: Option<SystemTime>,
    texts: RefCell<HashMap<PathBuf, Result<Rc<SourceText>, String>>>,
    files: RefCell<HashMap<Rc<SourceFile>, Loaded>>,
    /// By file and by where the function starts.
    syntaxes: RefCell<HashMap<(PathBuf, usize), Rc<Syntax>>>,
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|metadata| metadata.modified()).ok()
}

/// Git changes the line ends of a file between Windows and other hosts, which moves no line or column.
fn has_checksum(text: &[u8], sum: [u8; 16]) -> bool {
    let fits = |text: &[u8]| md5::compute(text).0 == sum;
    fits(text) || {
        let bare = text.replace(b"\r\n", b"\n");
        fits(&bare) || fits(&bare.replace(b"\n", b"\r\n"))
    }
}

impl Sources {
    pub fn new(binary: &Binary, map: &[(PathBuf, PathBuf)]) -> Self {
        let built = modified(binary.path());
        Self {
            map: SourceMap::new(map),
            built,
            texts: RefCell::default(),
            files: RefCell::default(),
            syntaxes: RefCell::default(),
        }
    }

    /// Where to read the file that was compiled as `path`.
    pub fn path(&self, path: &Path) -> PathBuf {
        self.map.locate(path)
    }

    pub fn text(&self, compiled: &Path) -> Result<Rc<SourceText>, String> {
        let read = || match self.path(compiled) {
            path if path.exists() && !path.is_file() => Err("it is not a regular file".to_owned()),
            path => std::fs::read(path)
                .map(|bytes| Rc::new(SourceText::new(bytes)))
                .map_err(|error| error.to_string()),
        };
        self.texts.borrow_mut().entry(compiled.to_owned()).or_insert_with(read).clone()
    }

    pub fn file(&self, compiled: &Rc<SourceFile>) -> Result<Rc<File>, Refusal> {
        let load = || {
            let path = self.path(&compiled.path);
            let text = self
                .text(&compiled.path)
                .map_err(|why| Refusal::SourceMissing { path: path.clone(), why })?;
            if compiled.md5.is_some_and(|sum| !has_checksum(text.bytes(), sum)) {
                return Err(Refusal::SourceDiffers {
                    path,
                    why: "its checksum differs".to_owned(),
                });
            }
            let is_unproven =
                compiled.md5.is_none() && self.built.is_some() && modified(&path) > self.built;
            // The age of a copy tells when it was copied.
            if is_unproven && path == compiled.path {
                return Err(Refusal::SourceNewer(path));
            }
            Ok(Rc::new(File { compiled: Rc::clone(compiled), path, text, is_unproven }))
        };
        self.files.borrow_mut().entry(Rc::clone(compiled)).or_insert_with(load).clone()
    }

    /// Whether a checksum or its age shows that the file which is read at `path` is the one that was compiled.
    pub fn is_as_compiled(&self, binary: &Binary, path: &Path) -> bool {
        match binary.source_files("").iter().find(|file| self.path(&file.path) == path) {
            Some(compiled) => self.file(compiled).is_ok_and(|file| !file.is_unproven),
            None => modified(path).is_some_and(|time| Some(time) <= self.built),
        }
    }

    /// Parses the function that `host` is a copy of.
    pub fn annotate(&self, binary: &Binary, host: &Rc<Host>) -> Result<Annotated, Refusal> {
        let die = binary.die(host.function.die).ok_or(Refusal::NoSource)?;
        let language = super::project::language_of(die.unit()).ok_or(Refusal::NoSource)?;
        let declared = host.function.declared_at.as_ref().ok_or(Refusal::NoSource)?;
        if die.flag(gimli::DW_AT_artificial) {
            return Err(Refusal::Generated);
        }
        let file = self.file(&declared.file)?;
        let locations = (0..host.code.len()).filter_map(|index| host.location(index));
        let rough = |location: &SourceLocation| {
            offset(
                &file,
                host,
                &SourceLocation { column: location.column.max(1), ..location.clone() },
            )
        };
        let mut positions: Vec<usize> = locations.filter_map(rough).collect();
        positions.sort_unstable();
        let count = |span: std::ops::Range<usize>| {
            positions.partition_point(|&at| at <= span.end)
                - positions.partition_point(|&at| at < span.start)
        };

        let name = if host.name.starts_with("operator")
            && !host.name[8..].starts_with(|c: char| c.is_alphanumeric() || c == '_')
        {
            "operator"
        } else {
            written_name(host.name.trim_start_matches('~'))
        };
        let extents =
            Extent::find(&file.text, language, name, declared.line, &|span| count(span) > 0);
        let extent = extents.iter().min_by_key(|extent| {
            (std::cmp::Reverse(count(extent.span.clone())), extent.span.len())
        });
        let missing = || Refusal::NoDefinition {
            path: file.path.clone(),
            name: host.name.clone(),
            line: declared.line,
        };
        let extent = extent.ok_or_else(|| {
            if Extent::is_left_to_compiler(&file.text, language, declared.line) {
                Refusal::Generated
            } else {
                missing()
            }
        })?;
        let key = (file.path.clone(), extent.span.start);
        let known = self.syntaxes.borrow().get(&key).cloned();
        let syntax = known
            .or_else(|| Syntax::parse(Rc::clone(&file.text), language, extent).map(Rc::new))
            .ok_or_else(missing)?;
        self.syntaxes.borrow_mut().insert(key, Rc::clone(&syntax));
        let annotated = Annotated::new(host, &syntax, &file);
        annotated.verify(die)?;
        Ok(annotated)
    }
}

fn offset(file: &File, host: &Host, location: &SourceLocation) -> Option<usize> {
    let counts_mark = host.code.compiler == Compiler::Clang && location.line == 1;
    let column =
        location.column.saturating_sub(if counts_mark { file.text.byte_order_mark() } else { 0 });
    file.text
        .offset(Position { line: location.line, column })
        .filter(|_| location.file.path == file.compiled.path)
}

impl Annotated {
    pub fn new(host: &Rc<Host>, syntax: &Rc<Syntax>, file: &Rc<File>) -> Self {
        let in_function = |at: &usize| (syntax.span.start..=syntax.span.end).contains(at);
        let offsets = (0..host.code.len())
            .map(|index| offset(file, host, host.location(index)?).filter(in_function));
        Self {
            host: Rc::clone(host),
            syntax: Rc::clone(syntax),
            file: Rc::clone(file),
            offsets: offsets.collect(),
        }
    }

    pub fn span(&self, node: Node<'_>) -> SourceSpan {
        let (text, span) = (&self.file.text, node.span());
        let path = self.file.compiled.path.clone();
        SourceSpan {
            path,
            start: text.position(span.start),
            end: text.position(span.end.saturating_sub(1)),
        }
    }

    /// The innermost node at an instruction's position.
    pub fn node(&self, index: usize) -> Option<Node<'_>> {
        self.syntax.node_at(self.offsets[index]?)
    }

    /// Where a position is in the file, if it is in this one.
    pub fn offset(&self, location: &SourceLocation) -> Option<usize> {
        offset(&self.file, &self.host, location)
    }

    /// The innermost node at a position.
    pub fn node_at(&self, location: &SourceLocation) -> Option<Node<'_>> {
        self.syntax.node_at(self.offset(location).filter(|_| location.column > 0)?)
    }

    pub fn is_in(&self, index: usize, node: Node<'_>) -> bool {
        self.offsets[index].is_some_and(|at| node.holds(at))
    }

    /// Whether the instruction only stores a name that a Rust pattern binds. rustc emits those stores
    /// where the value comes into being, which for a constant is the start of the function.
    ///
    /// Likewise, clang positions each load of a structured binding on the name that declares it.
    pub fn only_binds(&self, index: usize) -> bool {
        let code = &self.host.code;
        if code.compiler == Compiler::Clang && code.effect(index) == Effect::Registers {
            let is_list =
                |list: Node<'_>| list.kind() == Kind::Other && list.words().next() == Some(b"[");
            let name = self.node(index).filter(|name| name.kind() == Kind::Other);
            return name.and_then(Node::parent).is_some_and(is_list) && !code.is_branch(index);
        }
        let is_parameter = self.offsets[index].is_some_and(|at| at < self.syntax.body_start());
        self.syntax.language == Language::Rust
            && !code.is_branch(index)
            && (is_parameter || self.node(index).is_some_and(|node| node.kind() == Kind::Binding))
    }

    /// Whether the instruction may only fetch what a lambda captured. g++ positions every such load
    /// on the end of the lambda's head, or on the first use that implies the capture.
    pub fn only_loads_capture(&self, index: usize) -> bool {
        let code = &self.host.code;
        let is_capture = |node: Node<'_>| {
            let (lambda, name) = (node.callable(), self.syntax.bytes(&node.span()));
            let is_first_use = || {
                let before = self.syntax.bytes(&(self.syntax.span.start..lambda.span().start));
                let first = lambda.subtree().find(|other| {
                    other.children().next().is_none() && self.syntax.bytes(&other.span()) == name
                });
                first == Some(node)
                    && !name[0].is_ascii_digit()
                    && memchr::memmem::find(before, name).is_some()
            };
            let is_in_head =
                self.offsets[index] <= lambda.children().last().map(|body| body.span().start);
            is_in_head || node.kind() == Kind::Atom && is_first_use()
        };
        code.compiler == Compiler::Gcc
            && self.host.name.starts_with("operator()")
            && code.effect(index) == Effect::Registers
            && self.node(index).is_some_and(is_capture)
    }

    /// Without a checksum: every row and every variable must stand where the text has something for it.
    pub fn verify(&self, function: Die<'_>) -> Result<(), Refusal> {
        if self.file.compiled.md5.is_some() || !self.file.is_unproven && self.host.code.optimised {
            return Ok(());
        }
        let differs =
            |why: String| Err(Refusal::SourceDiffers { path: self.file.path.clone(), why });
        for site in &self.host.attributions {
            if let Attribution::At(location) = site
                && location.column > 0
                && location.file.path == self.file.compiled.path
                && !offset(&self.file, &self.host, location)
                    .is_some_and(|at| self.can_have_code(at))
            {
                return differs(format!(
                    "the program has code at {location}, where the text has none"
                ));
            }
        }
        let mut pending: Vec<_> = function.children().collect();
        while let Some(die) = pending.pop() {
            if die.tag() == gimli::DW_TAG_lexical_block {
                pending.extend(die.children());
            } else if let (gimli::DW_TAG_variable, Some(name), Some(location)) =
                (die.tag(), die.name(), die.declared_at())
                && location.file.path == self.file.compiled.path
                && !self.can_declare(name, location.line)
            {
                return differs(format!(
                    "the program declares `{name}` at {location}, and the text does not"
                ));
            }
        }
        Ok(())
    }

    fn can_have_code(&self, at: usize) -> bool {
        let bytes = self.file.text.bytes();
        let is_text = |at: usize| bytes.get(at).is_some_and(|byte| !byte.is_ascii_whitespace());
        // rustc positions a function's return just past its end.
        if self.syntax.language == Language::Rust
            && at.checked_sub(1).is_some_and(is_text)
            && !bytes.get(at).is_some_and(u8::is_ascii_alphanumeric)
        {
            return true;
        }
        match self.syntax.token_at(at) {
            Some(token) => at == token.start || at + 1 == token.end || bytes[token].contains(&b'"'),
            None => is_text(at),
        }
    }

    fn can_declare(&self, name: &str, line: u32) -> bool {
        let Some(line) = self.file.text.line(line) else { return false };
        // The signature, where Rust's patterns declare variables too, is not parsed.
        if line.start < self.syntax.body_start() {
            return true;
        }
        let words: Vec<&[u8]> =
            self.syntax.tokens_in(line).iter().map(|token| self.syntax.bytes(token)).collect();
        // Macros, and what Rust's own constructs expand to, declare names that the line does not show.
        let may_expand = |word: &&[u8]| match self.syntax.language {
            Language::Rust => matches!(*word, b"!" | b"?" | b"|" | b"in" | b"await" | b"async"),
            _ => *word == b"(" || word.first().is_some_and(u8::is_ascii_uppercase),
        };
        words.is_empty()
            || !self.syntax.declares(name)
            || words.contains(&name.as_bytes())
            || words.iter().any(may_expand)
    }
}
