//! Names as text: demangling, and taking paths apart.

/// Longer symbols are left mangled: demangling them can take very long.
const MAX_MANGLED_LENGTH: usize = 8192;

/// Longest first, so that none hides another.
const OPERATORS: [&str; 39] = [
    "<=>", "<<=", ">>=", "->*", "()", "[]", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "++",
    "--", "->", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<", ">", "+", "-", "*", "/", "%",
    "&", "|", "^", "~", "!", "=", ",",
];

/// The name that the source gives a symbol: with parameters in C++, without the hash in Rust.
pub fn demangle(raw: &str) -> String {
    demangle_rust(raw)
        .or_else(|| demangle_cpp(raw, &cpp_demangle::DemangleOptions::new()))
        .unwrap_or_else(|| raw.to_owned())
}

/// A symbol's path without generic arguments, parameters or the suffix of a clone.
///
/// `<T as Trait>::f` gives the path of `T`, then `f`.
pub fn symbol_path(raw: &str) -> Vec<String> {
    if let Some(text) = demangle_rust(raw) {
        return RustPath::parse(&text).by_type();
    }
    let raw = without_suffix(raw);
    let bare = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    demangle_cpp(raw, &bare).map_or_else(|| vec![raw.to_owned()], |text| plain_path(&text))
}

/// As [`symbol_path`], without the anonymous namespaces that the source cannot write.
pub(super) fn source_path(raw: &str) -> Vec<String> {
    let mut path = symbol_path(raw);
    path.retain(|name| name != "(anonymous namespace)");
    path
}

/// As [`demangle`], without the suffix of a clone. The variants of a constructor read the same.
pub(super) fn readable(raw: &str) -> String {
    demangle_rust(raw).unwrap_or_else(|| demangle(without_suffix(raw)))
}

/// The name that a function has in the source. Embassy's `#[task]` and `#[main]` give it another.
pub fn written_name(name: &str) -> &str {
    match name.strip_prefix("__").and_then(|rest| rest.strip_suffix("_task_inner_function")) {
        Some("__embassy_main") => "main",
        Some(task) => task,
        None => name,
    }
}

/// The last name of a path, without generic arguments.
pub fn short_name(path: &str) -> &str {
    split_path(path).into_iter().map(base_name).rfind(|name| !name.is_empty()).unwrap_or(path)
}

pub(super) fn demangle_rust(raw: &str) -> Option<String> {
    let symbol =
        rustc_demangle::try_demangle(raw).ok().filter(|_| raw.len() <= MAX_MANGLED_LENGTH)?;
    let text = format!("{symbol:#}");
    // A C++ variable such as `_ZN1a1bE` is also a valid Rust symbol, but one without a hash.
    (raw.starts_with("_R") || text != symbol.to_string()).then_some(text)
}

fn demangle_cpp(raw: &str, options: &cpp_demangle::DemangleOptions) -> Option<String> {
    if !raw.starts_with("_Z") || raw.len() > MAX_MANGLED_LENGTH {
        return None;
    }
    cpp_demangle::Symbol::new(raw).ok()?.demangle_with_options(options).ok()
}

/// A C or C++ symbol without the `.isra.0` or `.cold` that the compiler added.
pub(super) fn without_suffix(raw: &str) -> &str {
    raw.split_once('.').map_or(raw, |(name, _)| name)
}

/// The longest run of letters in a name, which every mangled form of it holds.
pub(super) fn fragment(name: &str) -> &str {
    let words = name.split(|character| !is_word(character) || !character.is_ascii());
    words.max_by_key(|word| word.len()).filter(|_| !is_operator(name)).unwrap_or_default()
}

pub(super) fn is_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

pub(super) fn is_operator(name: &str) -> bool {
    name.strip_prefix("operator")
        .is_some_and(|rest| rest.starts_with(|next| !is_word(next)) && !rest.starts_with("::"))
}

pub(super) fn same_but_for_spaces(left: &str, right: &str) -> bool {
    left.bytes().filter(|&byte| byte != b' ').eq(right.bytes().filter(|&byte| byte != b' '))
}

/// One name of a path, without its generic arguments.
pub(super) fn base_name(name: &str) -> &str {
    if !is_operator(name) {
        let is_end = |&(at, byte): &(usize, u8)| {
            byte == b'<' || byte == b'[' && name[at..].starts_with("[abi:")
        };
        let end = name.bytes().enumerate().find(is_end).map_or(name.len(), |(at, _)| at);
        return name[..end].trim_end();
    }
    let symbol = name["operator".len()..].trim_start();
    let arguments = OPERATORS.iter().filter_map(|operator| symbol.strip_prefix(operator));
    let mut arguments = arguments.filter(|rest| {
        rest.is_empty() || rest.trim_start().starts_with('<') && rest.ends_with('>')
    });
    arguments.next().map_or(name, |arguments| &name[..name.len() - arguments.len()])
}

/// The offsets of `separator` in `text` that no bracket encloses.
fn outer_offsets<'t>(text: &'t str, separator: &'t str) -> impl Iterator<Item = usize> + 't {
    let mut depth = 0_usize;
    let mut previous = ' ';
    text.char_indices().filter_map(move |(offset, character)| {
        let found = depth == 0 && text[offset..].starts_with(separator);
        match character {
            '<' | '(' | '[' | '{' => depth += 1,
            '>' if previous == '-' => {}
            '>' | ')' | ']' | '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        previous = character;
        found.then_some(offset)
    })
}

/// The pieces between those `separator`s that no bracket encloses.
pub(super) fn split_outer<'t>(text: &'t str, separator: &str) -> Vec<&'t str> {
    let mut pieces = Vec::new();
    let mut start = 0;
    for offset in outer_offsets(text, separator) {
        // A conversion operator's name may hold a path of its own.
        if offset >= start && !is_operator(text[start..].trim_start()) {
            pieces.push(text[start..offset].trim());
            start = offset + separator.len();
        }
    }
    pieces.push(text[start..].trim());
    pieces
}

pub(super) fn split_path(path: &str) -> Vec<&str> {
    split_outer(path, "::")
}

/// The names of a path, without generic arguments.
pub(super) fn plain_path(path: &str) -> Vec<String> {
    split_path(path)
        .into_iter()
        .map(base_name)
        .filter(|name| !name.is_empty())
        .map(str::to_owned)
        .collect()
}

/// A Rust path without generic arguments: `<self_type as trait_path>::rest`, or only `rest`.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct RustPath {
    pub self_type: Vec<String>,
    pub trait_path: Vec<String>,
    pub rest: Vec<String>,
}

impl RustPath {
    pub fn parse(text: &str) -> Self {
        let mut path = Self::default();
        for (position, component) in split_path(text).into_iter().enumerate() {
            let Some(inner) = component.strip_prefix('<').and_then(|inner| inner.strip_suffix('>'))
            else {
                path.rest.push(base_name(component).to_owned());
                continue;
            };
            let (self_type, trait_path) = match inner.strip_prefix("impl ") {
                Some(header) => match *split_outer(header, " for ") {
                    [trait_path, self_type] => (self_type, trait_path),
                    _ => (header, ""),
                },
                None if position > 0 => continue,
                None => match *split_outer(inner, " as ") {
                    [self_type, trait_path] => (self_type, trait_path),
                    _ => (inner, ""),
                },
            };
            let self_type = self_type.strip_prefix("dyn ").unwrap_or(self_type);
            path = Self {
                self_type: plain_path(self_type),
                trait_path: plain_path(trait_path),
                rest: Vec::new(),
            };
        }
        path
    }

    pub fn by_type(&self) -> Vec<String> {
        [self.self_type.as_slice(), &self.rest].concat()
    }

    pub fn by_trait(&self) -> Option<Vec<String>> {
        (!self.trait_path.is_empty()).then(|| [self.trait_path.as_slice(), &self.rest].concat())
    }

    pub fn text(&self) -> String {
        if self.trait_path.is_empty() {
            return self.by_type().join("::");
        }
        format!(
            "<{} as {}>::{}",
            self.self_type.join("::"),
            self.trait_path.join("::"),
            self.rest.join("::")
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn generic_arguments_are_told_from_operators() {
        for (name, base) in [
            ("max<a::B<int> >", "max"),
            ("operator<", "operator<"),
            ("operator<<", "operator<<"),
            ("operator<<int>", "operator<"),
            ("operator< <int>", "operator<"),
            ("operator<<<int>", "operator<<"),
            ("operator<=>", "operator<=>"),
            ("operator()<int>", "operator()"),
            ("operator bool", "operator bool"),
            ("operators<int>", "operators"),
        ] {
            assert_eq!(base_name(name), base);
        }
    }

    #[test]
    fn both_manglings_of_a_trait_method_give_one_path() {
        for text in [
            "<a::T<U> as b::Trait<fn() -> u8>>::f",
            "m::<impl b::Trait<u8> for a::T<U>>::f",
            "<a::T<i32> as b::Trait<u8>>::f::<c::V>",
        ] {
            assert_eq!(RustPath::parse(text).text(), "<a::T as b::Trait>::f");
        }
    }

    #[test]
    fn symbols_give_their_plain_paths() {
        assert_eq!(symbol_path("step.isra.0"), ["step"]);
        assert_eq!(symbol_path("_ZN4bank6LedgerIiE3addEi.cold"), ["bank", "Ledger", "add"]);
        assert_eq!(symbol_path("_Z4nameB5cxx11v"), ["name"]);
        assert_eq!(symbol_path("_ZN3app4main17h0123456789abcdefE"), ["app", "main"]);
        assert_eq!(short_name("a::B<c::D>::f<e::G>"), "f");
    }
}
