//! The parameter types of a function, and whether they are those that a user wrote.

use super::query::Query;
use crate::binary::Die;
use crate::binary::dwarf::MAX_LINKS;
use crate::binary::names::{is_word, plain_path};

/// How many typedefs deep a type may be named by the user.
const MAX_TYPEDEFS: usize = 8;

/// How closely a written type must agree.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Strictness {
    /// In everything but white space and word order.
    Exact,
    /// Paths and template arguments may be missing.
    Unqualified,
    /// So may `const`, and the `&` of a reference.
    Loose,
}

pub(super) struct Signature<'b> {
    types: Vec<Die<'b>>,
    variadic: bool,
    /// Whether it is a `const` method.
    pub constant: bool,
}

impl<'b> Signature<'b> {
    pub fn of(function: Die<'b>) -> Self {
        let function = with_parameters(function);
        let mut signature = Self { types: Vec::new(), variadic: false, constant: false };
        for (position, child) in
            function.children().filter(|child| !is_template_parameter(*child)).enumerate()
        {
            match child.tag() {
                gimli::DW_TAG_formal_parameter if !child.flag(gimli::DW_AT_artificial) => {
                    signature.types.extend(child.type_of())
                }
                gimli::DW_TAG_formal_parameter if position == 0 => {
                    signature.constant = child
                        .type_of()
                        .is_some_and(|this| spell(Some(this), 0).contains(" const*"));
                }
                gimli::DW_TAG_GNU_formal_parameter_pack => {
                    signature.types.extend(child.children().filter_map(Die::type_of))
                }
                gimli::DW_TAG_unspecified_parameters => signature.variadic = true,
                _ => {}
            }
        }
        signature
    }

    pub fn count(&self) -> usize {
        self.types.len()
    }

    fn list(&self, text: impl Fn(Die<'b>) -> String) -> String {
        let all: Vec<_> = self
            .types
            .iter()
            .copied()
            .map(text)
            .chain(self.variadic.then(|| "...".to_owned()))
            .collect();
        all.join(", ")
    }

    /// As the source has it, and as a query accepts it.
    pub fn text(&self) -> String {
        format!(
            "({}){}",
            self.list(|die| spell(Some(die), 0)),
            if self.constant { " const" } else { "" }
        )
    }

    /// The same for all spellings of the same parameters.
    pub fn canonical(&self) -> String {
        self.list(|die| normalise(&spell(Some(die), usize::MAX), Strictness::Exact))
    }

    pub fn fits(&self, query: &Query, strictness: Strictness) -> bool {
        let Some(written) = &query.parameters else { return true };
        let written = match written.split_last() {
            Some((last, rest)) if last == "..." && self.variadic => rest,
            _ => written,
        };
        let same = |(written, actual): (&String, &Die<'_>)| {
            let written = normalise(written, strictness);
            (0..MAX_TYPEDEFS)
                .chain([usize::MAX])
                .any(|typedefs| normalise(&spell(Some(*actual), typedefs), strictness) == written)
        };
        (self.constant || !query.constant)
            && written.len() == self.types.len()
            && written.iter().zip(&self.types).all(same)
    }
}

/// gcc declares the methods of a class that lives in a type unit again, but without parameters.
fn with_parameters(method: Die<'_>) -> Die<'_> {
    let Some(class) = method.parent().filter(|class| class.has_own(gimli::DW_AT_signature)) else {
        return method;
    };
    let twins = class
        .behind_signature()
        .children()
        .filter(|twin| twin.linkage_name() == method.linkage_name());
    let mut described = [method]
        .into_iter()
        .chain(twins.filter(|twin| twin.name() == method.name()))
        .chain(method.completions());
    described.find(|die| die.children().next().is_some()).unwrap_or(method)
}

fn is_template_parameter(die: Die<'_>) -> bool {
    matches!(
        die.tag(),
        gimli::DW_TAG_template_type_parameter
            | gimli::DW_TAG_template_value_parameter
            | gimli::DW_TAG_GNU_template_parameter_pack
    )
}

/// A type as text, with `const` after what it qualifies, and that many typedefs seen through.
fn spell(die: Option<Die<'_>>, typedefs: usize) -> String {
    spell_within(die, typedefs, &mut { MAX_LINKS })
}

fn spell_within(die: Option<Die<'_>>, typedefs: usize, budget: &mut usize) -> String {
    let Some(die) = die.filter(|_| *budget > 0) else { return "void".to_owned() };
    *budget -= 1;
    let suffix = match die.tag() {
        gimli::DW_TAG_typedef
            if typedefs > 0
                && die.type_of().is_none_or(|it| it.name().is_some() || it.type_of().is_some()) =>
        {
            return spell_within(die.type_of(), typedefs - 1, budget);
        }
        _ if die.name().is_some() => return die.path(),
        gimli::DW_TAG_pointer_type => "*",
        gimli::DW_TAG_reference_type => "&",
        gimli::DW_TAG_rvalue_reference_type => "&&",
        gimli::DW_TAG_const_type => " const",
        gimli::DW_TAG_volatile_type => " volatile",
        gimli::DW_TAG_restrict_type => "",
        gimli::DW_TAG_array_type => "[]",
        gimli::DW_TAG_ptr_to_member_type => " ::*",
        gimli::DW_TAG_subroutine_type => {
            let parameters = die
                .children()
                .take(*budget)
                .map(|child| spell_within(child.type_of(), typedefs, budget));
            let parameters = parameters.collect::<Vec<_>>().join(", ");
            return format!("{}({parameters})", spell_within(die.type_of(), typedefs, budget));
        }
        _ => return die.path(),
    };
    spell_within(die.type_of(), typedefs, budget) + suffix
}

/// Whether two spellings name one type, their paths and generic arguments aside.
pub(super) fn same_outer_type(left: &str, right: &str) -> bool {
    normalise(left, Strictness::Unqualified) == normalise(right, Strictness::Unqualified)
}

/// One spelling for the ways to write a type.
fn normalise(text: &str, strictness: Strictness) -> String {
    // `void (*)(int)` is spelt `void(int)*`.
    let text = text
        .split_once("(*)")
        .map_or(text.to_owned(), |(result, parameters)| format!("{result}{parameters}*"));
    let mut depth = 0;
    let end = text.find(|character| {
        depth += i32::from(character == '<') - i32::from(character == '>');
        depth == 0 && "*&[(".contains(character)
    });
    let (head, tail) = text.split_at(end.unwrap_or(text.len()));
    let (named, arguments) = head
        .find('<')
        .zip(head.rfind('>'))
        .filter(|(open, close)| open < close)
        .map_or((head.to_owned(), ""), |(open, close)| {
            (format!("{}{}", &head[..open], &head[close + 1..]), &head[open..=close])
        });

    let mut words: Vec<_> = named
        .split(|character| !is_word(character) && character != ':')
        .filter(|word| !word.is_empty())
        .collect();
    let constant = words.contains(&"const");
    let character = words.contains(&"char");
    words.retain(|word| {
        !["const", "struct", "class", "enum", "union", "int"].contains(word)
            && (character || *word != "signed")
    });
    if words.is_empty() {
        words.push("int");
    }
    words.sort_unstable();

    let mut tail: String = tail.split_whitespace().collect();
    tail.truncate(tail.strip_suffix("const").unwrap_or(&tail).len());
    let constant = if constant && !tail.is_empty() { " const" } else { "" };
    let last_names =
        || words.iter().filter_map(|word| plain_path(word).pop()).collect::<Vec<_>>().join(" ");
    match strictness {
        Strictness::Exact => {
            format!("{}{}{constant}{tail}", words.join(" "), arguments.replace(' ', ""))
        }
        Strictness::Unqualified => format!("{}{constant}{tail}", last_names()),
        Strictness::Loose => last_names() + &tail.replace("const", "").replace('&', ""),
    }
}

#[cfg(test)]
mod tests {
    use super::Strictness::{Exact, Loose, Unqualified};
    use super::normalise;

    #[test]
    fn spellings_of_one_type_agree() {
        for (left, right, strictness) in [
            ("const char *", "char const* const", Exact),
            ("unsigned long", "long unsigned int", Exact),
            ("const int", "signed", Exact),
            ("void (*)(int)", "void(int)*", Exact),
            ("const vector<int>&", "std::vector<int, std::allocator<int> > const&", Unqualified),
            ("string", "std::string const&", Loose),
        ] {
            assert_eq!(normalise(left, strictness), normalise(right, strictness));
        }
        for (left, right) in
            [("int", "unsigned"), ("long", "long long"), ("char", "signed char"), ("char*", "char")]
        {
            assert_ne!(normalise(left, Loose), normalise(right, Loose));
        }
    }
}
