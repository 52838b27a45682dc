//! The names of types.

use gimli::constants as dw;

use super::{Kind, MAX_NESTING};
use crate::binary::{Binary, Die};
use crate::plan::FloatFormat;

/// The arguments of a template with a longer name are left out.
const MAX_NAME: usize = 60;

/// The name of a type as its source might write it, without paths.
pub(crate) fn spell(mut die: Option<Die>) -> String {
    let mut suffix = String::new();
    for _ in 0..MAX_NESTING {
        let Some(current) = die else { break };
        if let Some(name) = current.name() {
            return without_paths(name) + &suffix;
        }
        let mark = match current.tag() {
            dw::DW_TAG_pointer_type => " *",
            dw::DW_TAG_reference_type | dw::DW_TAG_rvalue_reference_type => " &",
            dw::DW_TAG_array_type => "[]",
            dw::DW_TAG_subroutine_type => return format!("function{suffix}"),
            dw::DW_TAG_structure_type | dw::DW_TAG_class_type => return format!("struct{suffix}"),
            dw::DW_TAG_union_type => return format!("union{suffix}"),
            dw::DW_TAG_enumeration_type => return format!("enum{suffix}"),
            _ => "",
        };
        suffix.insert_str(0, mark);
        die = current.type_of();
    }
    format!("void{suffix}")
}

/// `Vec<alloc::string::String, alloc::alloc::Global>` as `Vec<String>`.
fn without_paths(name: &str) -> String {
    let mut short = String::new();
    let mut pieces = name.split("::");
    while let Some(piece) = pieces.next() {
        let is_qualifier =
            |c: char| pieces.clone().next().is_some() && (c.is_alphanumeric() || c == '_');
        short.push_str(piece.trim_end_matches(is_qualifier));
    }
    let short = short
        .replace(", Global>", ">")
        .replace("basic_string<char, char_traits<char>, allocator<char> >", "string");
    match short.split_once('<') {
        Some((template, _)) if short.len() > MAX_NAME => format!("{template}<…>"),
        _ => short,
    }
}

pub(super) fn family(die: Die) -> String {
    let mut depth = 0usize;
    let mut path = die.path();
    path.retain(|c| {
        let outside = depth == 0 && c != '<';
        match c {
            '<' => depth += 1,
            '>' => depth = depth.saturating_sub(1),
            _ => {}
        }
        outside
    });
    let inline = ["::__cxx1998::", "::__cxx11::", "::__1::"];
    inline.into_iter().fold(path, |path, namespace| path.replace(namespace, "::"))
}

/// The types that a cast can name in any program.
pub(super) fn primitive(name: &str, binary: &Binary) -> Option<(Kind, u64)> {
    let word = u64::from(binary.address_size());
    let (signed, unsigned) = (Kind::Integer { signed: true }, Kind::Integer { signed: false });
    Some(match name {
        "void" => (Kind::Void, 0),
        "bool" => (Kind::Bool, 1),
        "char" => (Kind::Character { signed: binary.architecture().abi().is_char_signed }, 1),
        "f32" | "float" => (Kind::Float(FloatFormat::Single), 4),
        "f64" | "double" => (Kind::Float(FloatFormat::Double), 8),
        "long double" if binary.architecture().abi().has_x87 => {
            (Kind::Float(FloatFormat::Extended), 16)
        }
        "i8" | "int8_t" | "signed char" => (signed, 1),
        "i16" | "int16_t" | "short" | "short int" => (signed, 2),
        "i32" | "int32_t" | "int" => (signed, 4),
        "i64" | "int64_t" | "long long" => (signed, 8),
        "i128" => (signed, 16),
        "isize" | "intptr_t" | "ssize_t" | "long" | "long int" => (signed, word),
        "u8" | "uint8_t" | "unsigned char" => (unsigned, 1),
        "u16" | "uint16_t" | "unsigned short" => (unsigned, 2),
        "u32" | "uint32_t" | "unsigned" | "unsigned int" => (unsigned, 4),
        "u64" | "uint64_t" | "unsigned long long" => (unsigned, 8),
        "u128" => (unsigned, 16),
        "usize" | "uintptr_t" | "size_t" | "unsigned long" => (unsigned, word),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_lose_their_paths() {
        let name = "&mut alloc::vec::Vec<(u8, alloc::string::String), alloc::alloc::Global>";
        assert_eq!(super::without_paths(name), "&mut Vec<(u8, String)>");
    }
}
