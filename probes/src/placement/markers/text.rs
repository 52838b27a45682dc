//! What the text of one statement or condition may do, macros included.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use crate::placement::callee::is_built_in;
use crate::placement::code::Code;
use crate::placement::project::Project;
use crate::source::{Kind, Language, Lexer, Node, Part, Syntax};

/// Words that a parenthesis follows, and that call nothing that could be taken for another call.
const NO_CALLS: &str = "if for while switch return sizeof assert offsetof typeof __typeof__ asm __asm \
    __asm__ volatile __volatile__ __attribute__ va_arg va_start va_end __builtin_expect";
/// Functions whose calls gcc turns into one another's.
const INTERCHANGED: &str = "printf puts putchar fprintf fputs fputc fwrite";
/// A call is followed through so many macros.
const MAX_MACROS: usize = 8;

#[derive(Clone, Default)]
pub struct Text {
    /// The functions that it calls by name, and that are not inlined.
    pub calls: Vec<Box<[u8]>>,
    /// Whether each of its executions makes a call that no optimiser can remove.
    pub always_calls: bool,
    /// Whether it may make other calls than those in `calls`.
    pub hides_calls: bool,
    /// Whether those may be others than its callees' sources have.
    pub is_opaque: bool,
    pub assigns: bool,
    /// The last name in what each assignment changes, or an empty one if that may be anything.
    pub targets: Vec<Box<[u8]>>,
    /// Whether it has `&&`, `||` or `?:`, and so may take several branches to come to one decision.
    pub chooses: bool,
    /// Whether a macro in it may leave it by a jump.
    pub may_jump: bool,
    pub has_macro: bool,
}

/// Reads texts in the light of what one machine function calls.
pub struct Reader<'c> {
    /// By name, whether a call has an effect for certain.
    called: HashMap<&'c [u8], bool>,
    inlined: HashSet<&'c [u8]>,
    macros: HashMap<Box<[u8]>, Option<Rc<Text>>>,
}

fn is_among(words: &str, word: &[u8]) -> bool {
    words.split(' ').any(|it| it.as_bytes() == word)
}

/// Whether gcc may call the function where the source calls another, or none.
pub fn may_be_made_up(name: &[u8]) -> bool {
    is_among(INTERCHANGED, name)
        || is_built_in(&String::from_utf8_lossy(name))
        || ["mem", "str", "stp", "__"].iter().any(|it| name.starts_with(it.as_bytes()))
}

fn is_name(word: &[u8]) -> bool {
    word[0].is_ascii_alphabetic() || word[0] == b'_'
}

/// In C++ a name by itself may be a reference.
fn target_name(effect: Node<'_>) -> &[u8] {
    let target = effect.children().find(|it| it.part() != Part::Assigned);
    match Vec::from_iter(target.into_iter().flat_map(|it| it.core().words()))[..] {
        [b"*", ..] => b"",
        [.., b"." | b">", member] => member,
        [name] if effect.syntax.language == Language::C => name,
        _ => b"",
    }
}

/// Whether a macro's text is a member, such as a pointer in a table of functions.
fn is_member(body: &[&[u8]]) -> bool {
    matches!(body, [_, b".", _] | [_, b"-", b">", _])
}

impl Text {
    pub fn add(&mut self, other: &Self) {
        self.calls.extend(other.calls.iter().cloned());
        self.always_calls |= other.always_calls;
        self.hides_calls |= other.hides_calls;
        self.is_opaque |= other.is_opaque;
        self.assigns |= other.assigns;
        self.targets.extend(other.targets.iter().cloned());
        self.chooses |= other.chooses;
        self.may_jump |= other.may_jump;
        self.has_macro |= other.has_macro;
    }

    /// Whether the two may start with the same call or store.
    pub fn is_like(&self, other: &Self) -> bool {
        let hides_target = |it: &Self| {
            it.assigns
                && (it.has_macro
                    || it.targets.is_empty()
                    || it.targets.iter().any(|it| it.is_empty()))
        };
        let may_imitate = |own: &Self, other: &Self| {
            own.hides_calls && other.has_effects() || hides_target(own) && other.assigns
        };
        may_imitate(self, other)
            || may_imitate(other, self)
            || self.calls.iter().any(|it| other.calls.contains(it))
            || self.targets.iter().any(|it| other.targets.contains(it))
    }

    pub fn has_effects(&self) -> bool {
        self.assigns || self.hides_calls || !self.calls.is_empty()
    }
}

impl<'c> Reader<'c> {
    pub fn new(code: &'c Code, inlined: &'c [String]) -> Self {
        let callees = code.callees.iter().flatten();
        Self {
            called: callees.map(|it| (it.name.as_bytes(), !it.may_be_pure)).collect(),
            inlined: inlined.iter().map(String::as_bytes).collect(),
            macros: HashMap::new(),
        }
    }

    /// Whether the call is made on each execution of `whole`, and only once.
    pub fn is_unconditional(&mut self, project: &Project, call: Node<'_>, whole: Node<'_>) -> bool {
        let is_macro = |it: Node<'_>| it.callee().is_some_and(|(name, _)| name == b"assert");
        call.lineage().take_while(|it| whole.contains(*it)).all(|it| {
            (it == whole || it.part() != Part::Branch)
                && it.kind() != Kind::Block
                && !is_macro(it)
                && it.callee().is_none_or(|(name, _)| self.of_macro(project, name).is_none())
        })
    }

    /// What `whole` may do, apart from the calls of the functions that are `expanded` in its place.
    pub fn read(&mut self, project: &Project, whole: Node<'_>, expanded: &[&str]) -> Text {
        let mut text = Text::default();
        for node in whole.same_frame() {
            match node.kind() {
                Kind::Effect => {
                    text.assigns = true;
                    text.targets.push(target_name(node).into());
                }
                Kind::Choice => text.chooses = true,
                Kind::Jump(_) => text.may_jump |= node != whole,
                Kind::Call => match node.callee() {
                    Some((name, _)) if expanded.iter().any(|it| it.as_bytes() == name) => {}
                    Some((name, _)) => {
                        let mut around = node.parent().filter(|_| node != whole).into_iter();
                        text.always_calls |= self.is_sure_call(project, name, MAX_MACROS)
                            && (node == whole || node.part() != Part::Branch)
                            && around.all(|it| self.is_unconditional(project, it, whole));
                        self.add_call(project, name, &mut text);
                    }
                    None => text.hides_calls = true,
                },
                _ => {}
            }
        }
        for word in whole.words().filter(|word| is_name(word)) {
            self.of_macro(project, word).inspect(|it| text.add(it));
        }
        text
    }

    /// Whether `name` is a function that is called here and has an effect, or a macro that is nothing but a call of one.
    fn is_sure_call(&self, project: &Project, name: &[u8], depth: usize) -> bool {
        let is_one_call = |body: Vec<&[u8]>| {
            let list = body.iter().position(|it| *it == b")").filter(|_| body[0] == b"(");
            let (parameters, text) = body.split_at(list.map_or(0, |end| end + 1));
            let [callee, b"(", arguments @ .., b")"] = text else { return false };
            let mut open = arguments.iter().scan(0, |open, word| {
                *open += i32::from(*word == b"(") - i32::from(*word == b")");
                Some(*open)
            });
            list.is_some()
                && open.all(|it| it >= 0)
                && !parameters.contains(callee)
                && self.is_sure_call(project, callee, depth - 1)
        };
        let is_sure = self.called.get(name) == Some(&true) && !self.inlined.contains(name);
        match project.macros(name).next() {
            Some(_) if self.is_function(project, name) => {
                is_sure && project.macros(name).all(|it| is_member(&it))
            }
            Some(_) => depth > 0 && project.macros(name).all(is_one_call),
            None => is_sure,
        }
    }

    /// A macro of the same name may stand in a branch of `#if` that was left out.
    fn is_function(&self, project: &Project, name: &[u8]) -> bool {
        self.called.contains_key(name)
            || self.inlined.contains(name)
            || project.definitions(name).next().is_some()
    }

    fn add_call(&mut self, project: &Project, name: &[u8], text: &mut Text) {
        let is_macro = project.macros(name).next().is_some();
        if is_among(NO_CALLS, name) || is_macro && !self.is_function(project, name) {
            text.hides_calls |= project.macros(name).any(|it| is_member(&it));
            return;
        }
        let is_called = self.called.contains_key(name);
        // A macro whose header was not found can do anything.
        if !is_called && project.lacks_files && name[0].is_ascii_uppercase() {
            (text.may_jump, text.chooses, text.assigns) = (true, true, true);
            (text.hides_calls, text.is_opaque, text.has_macro) = (true, true, true);
        } else if !is_called || self.inlined.contains(name) || is_among(INTERCHANGED, name) {
            // What is not called by its name may have been inlined, or be a pointer that was resolved.
            text.hides_calls = true;
        }
        text.calls.push(name.into());
    }

    fn of_macro(&mut self, project: &Project, name: &[u8]) -> Option<Rc<Text>> {
        if let Some(known) = self.macros.get(name) {
            return known.clone();
        }
        // A macro is not expanded within itself.
        self.macros.insert(name.into(), None);
        let mut text = None;
        for body in project.macros(name) {
            let text = text.get_or_insert(Text { has_macro: true, ..Text::default() });
            for (at, &word) in body.iter().enumerate() {
                match (word, body.get(at + 1).copied().unwrap_or_default()) {
                    (b"return" | b"goto" | b"break" | b"continue", _) => text.may_jump = true,
                    (b"&", b"&") | (b"|", b"|") | (b"?", _) => text.chooses = true,
                    (b"=", b"=") => {}
                    (b"=", _) if at > 0 && matches!(body[at - 1], b"=" | b"!") => {}
                    (b"=" | b"++" | b"--" | b"asm" | b"__asm" | b"__asm__", _) => {
                        text.assigns = true
                    }
                    (_, b"(") if word == name => (text.hides_calls, text.is_opaque) = (true, true),
                    ([b'#', ..], _) => text.is_opaque = true,
                    (_, b"(") if is_name(word) => self.add_call(project, word, text),
                    // The macro is another name for a function, and its arguments follow it.
                    (_, b"")
                        if self.called.contains_key(word)
                            || project.definitions(word).next().is_some() =>
                    {
                        self.add_call(project, word, text)
                    }
                    _ => {}
                }
                if is_name(word) {
                    self.of_macro(project, word).inspect(|it| text.add(it));
                }
            }
            text.calls.sort();
            text.calls.dedup();
        }
        let text = text.map(Rc::new);
        self.macros.insert(name.into(), text.clone());
        text
    }
}

/// The names in a function that are never assigned to, given to a macro or taken the address of.
/// In C++ a reference can be bound anywhere, so only a name that is plainly read stays one.
/// `is_only_read` may vouch for further uses of a name.
pub fn constants(
    project: &Project,
    syntax: &Syntax,
    is_only_read: impl Fn(Node<'_>) -> bool,
) -> Vec<String> {
    let (root, mut changed) = (syntax.root(), HashSet::new());
    let head =
        Lexer::new(syntax.bytes(&(0..syntax.body_start())), syntax.span.start, syntax.language);
    let words: Vec<_> = head.map(|token| syntax.bytes(&token)).chain(root.words()).collect();
    if syntax.language == Language::Rust {
        let is_mutable = |it: &&[&[u8]]| it[1] == b"mut" && it[0] != b"&";
        changed.extend(words.windows(3).filter(is_mutable).map(|it| it[2]));
        return names_except(&words, |word| changed.contains(word));
    }
    let mut expanded = HashSet::new();
    for word in root.words().filter(|word| is_name(word)).collect::<HashSet<_>>() {
        project.expand(word, &mut expanded);
    }
    let is_macro = |call: Node<'_>| {
        call.callee().is_some_and(|(name, _)| {
            let mut words = HashSet::new();
            project.expand(name, &mut words);
            let may_change = |word: &&[u8]| {
                matches!(*word, b"=" | b"++" | b"--" | b"&" | b"asm" | b"__asm" | b"__asm__")
            };
            match project.macros(name).next() {
                Some(_) => syntax.language == Language::Cpp || words.iter().any(may_change),
                None => name.starts_with(b"va_") || name[0].is_ascii_uppercase(),
            }
        })
    };
    for name in root.subtree().filter(|node| node.kind() == Kind::Atom) {
        let whole = name.lineage().take_while(|it| it.core() == name && !it.is_statement()).last();
        let Some((whole, parent)) = whole.and_then(|it| it.parent().map(|parent| (it, parent)))
        else {
            continue;
        };
        let is_first = parent.children().next() == Some(whole);
        let sign = parent.words().nth(whole.words().count()).filter(|_| is_first);
        let is_read = match parent.kind() {
            Kind::Effect => whole.part() == Part::Assigned,
            Kind::Expression if parent.words().next() == Some(b"&") || sign == Some(b".") => false,
            Kind::Expression | Kind::If | Kind::Switch | Kind::Loop | Kind::Jump(_) => true,
            _ => syntax.language == Language::C,
        };
        let is_obscure = |it: Node<'_>| {
            is_macro(it)
                || it.kind() == Kind::Error
                || it.words().next().is_some_and(|it| it.ends_with(b"asm") || it == b"__asm__")
        };
        if !(is_read || is_only_read(whole)) || name.lineage().any(is_obscure) {
            changed.extend(name.words());
        }
    }
    let mut names = names_except(&words, |it| changed.contains(it) || expanded.contains(it));
    names.push("this".to_owned());
    names
}

fn names_except(words: &[&[u8]], is_changed: impl Fn(&[u8]) -> bool) -> Vec<String> {
    let names: HashSet<_> = words.iter().filter(|it| is_name(it) && !is_changed(it)).collect();
    names.into_iter().map(|name| String::from_utf8_lossy(name).into_owned()).collect()
}
