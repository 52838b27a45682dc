//! Rust.

use super::Form::*;
use super::{Form, Language, Row, empty, holding, row};

const fn integer(spelling: &'static str, bits: u32, signed: bool) -> Row {
    row(spelling, "($v as #T)", Integer(bits, signed))
}

const fn text(spelling: &'static str) -> Row {
    row(spelling, "<#T>::from($v)", Text).through("$x", "&*$x")
}

const fn holder(spelling: &'static str, make: &'static str, program: &'static str) -> Row {
    row(spelling, make, Holder).through("$x", program)
}

const fn list(spelling: &'static str, form: Form) -> Row {
    row(spelling, "<#T>::from([$*])", form)
}

const LEN: &str = "$x.len()";
const INDEXED: Form = Sequence(None, LEN, "$x[$i]");
const SET: Form = Set(LEN, "$x.contains(&$i)");
const MAP: Form = Map(LEN, "$x.contains_key(&$i)", "$x[&$i]", "($0, $1)");
const FIRST: [&str; 2] = ["$x.0", "$x.0"];
const A: [&str; 2] = ["$x.a", "$x.a"];
const B: [&str; 2] = ["$x.b", "$x.b"];

#[rustfmt::skip]
const ROWS: &[Row] = &[
    integer("i8", 8, true),
    integer("u8", 8, false),
    integer("u16", 16, false),
    integer("i32", 32, true),
    integer("u32", 32, false),
    integer("i64", 64, true),
    integer("usize", 64, false),
    integer("i128", 128, true),
    row("f32", "$v", Float("f32", "f32")),
    row("f64", "$v", Float("f64", "f64")),
    row("bool", "$v", Named(&["false", "true"], "$v")).key(),
    row("char", "$v", Named(&["'a'", "'ß'", "'😀'"], "$v")).key(),
    row("Mode", "Mode::$v", Named(&["Off", "On"], "Mode::$v")).key(),
    row("&'static str", "$v", Text).key(),
    text("String").key(),
    text("Box<str>"),
    text("Rc<str>"),
    text("Arc<str>"),
    text("Cow<'static, str>"),
    text("PathBuf").through("$x", "$x.to_str().unwrap()").key(),
    text("OsString").through("$x", "$x.to_str().unwrap()"),
    row("&'static Path", "Path::new($v)", Text).through("$x", "$x.to_str().unwrap()"),
    row("CString", "CString::new($v).unwrap()", Text).through("$x", "$x.to_str().unwrap()"),
    row("Duration", "Duration::from_micros($v * 250)", Duration(250e3)),
    row("Instant", "(*START + Duration::from_millis($v))", Instant("steady")),
    row("SystemTime", "(SystemTime::UNIX_EPOCH + Duration::from_millis($v))", Instant("system")),
    row("Wrapping<u32>", "Wrapping($v as u32)", Integer(32, false)).through("$x", "$x.0"),
    row("Cell<i16>", "Cell::new($v as i16)", Integer(16, true)).through("$x", "$x.get()"),
    row("AtomicI32", "AtomicI32::new($v as i32)", Integer(32, true)).through("$x", "$x.load(Ordering::Relaxed)").without_equality(),
    row("Rounded", "Rounded($v as u8)", Integer(8, false)).through("$x.0", "$x.0"),
    holder("&'static #0", "&*leak($0)", "(*$x)"),
    holder("Box<#0>", "Box::new($0)", "(*$x)"),
    holder("Rc<#0>", "Rc::new($0)", "(*$x)"),
    holder("Arc<#0>", "Arc::new($0)", "(*$x)"),
    holder("Pin<Box<#0>>", "Box::pin($0)", "(*$x)"),
    holder("RefCell<#0>", "RefCell::new($0)", "(*$x.as_ptr())"),
    holder("Mutex<#0>", "Mutex::new($0)", "(*unlocked(&$x))").without_equality(),
    holder("RwLock<#0>", "RwLock::new($0)", "(*$x.read().unwrap())").without_equality(),
    row("NonNull<#0>", "NonNull::from(leak($0))", Holder).through("(*$x)", "(*$x.as_ptr())").outermost(),
    row("*const #0", "leak($0) as #T", Holder).through("(*$x)", "(*&*$x)").outermost(),
    list("Vec<#0>", INDEXED),
    list("Box<[#0]>", INDEXED),
    list("Rc<[#0]>", INDEXED),
    list("[#0; 3]", Sequence(Some(3), LEN, "$x[$i]")),
    list("LinkedList<#0>", Sequence(None, LEN, "(*$x.iter().nth($i).unwrap())")),
    row("&'static [#0]", "&*<Vec<#0>>::from([$*]).leak()", INDEXED),
    row("VecDeque<#0>", "shifted(<#T>::from([$*]))", INDEXED),
    list("BinaryHeap<#0>", Set(LEN, "$x.iter().any(|it| *it == $i)")).without_equality(),
    list("HashSet<#0>", SET),
    list("BTreeSet<#0>", SET),
    list("HashMap<#0, #1>", MAP),
    list("BTreeMap<#0, #1>", MAP),
    row("One<#0>", "One($0)", Fields(&[FIRST])),
    row("(#0, #1)", "($*)", Fields(&[FIRST, ["$x.1", "$x.1"]])),
    row("Cached<#0, #1>", "(Cached { a: $0, b: $1 })", Fields(&[A, B])),
    row("Three<#0, #1, #2>", "(Three { a: $0, b: $1, c: $2 })", Fields(&[A, B, ["$x.c", "$x.c"]])),
    row("Option<#0>", "$v", Cases(&[
        empty(["$x == None", "$x.is_none()"], "None"),
        holding(["$x is Some", "$x.is_some()"], "Some($0)", 0, ["$x.0", "(*Option::as_ref(&$x).unwrap())"]),
    ])),
    row("Result<#0, #1>", "$v", Cases(&[
        holding(["$x is Ok", "$x.is_ok()"], "Ok($0)", 0, ["$x.Ok.0", "(*Result::as_ref(&$x).ok().unwrap())"]),
        holding(["$x is Err", "$x.is_err()"], "Err($0)", 1, ["$x.Err.0", "(*Result::as_ref(&$x).err().unwrap())"]),
    ])),
    row("Shape<#0, #1>", "$v", Cases(&[
        empty(["$x == Dot", "matches!($x, Shape::Dot)"], "Shape::Dot"),
        holding(["$x is Line", "matches!($x, Shape::Line(_))"], "Shape::Line($0)", 0, ["$x.0", "(*$x.line())"]),
        holding(["$x is Ring", "matches!($x, Shape::Ring { .. })"], "(Shape::Ring { radius: $0 })", 1, ["$x.radius", "(*$x.radius())"]),
    ])),
];

pub const RUST: Language = Language {
    extension: "rs",
    flags: "-Awarnings -Adangerous_implicit_autorefs",
    prelude: include_str!("prelude.rs.txt"),
    rows: ROWS,
};

const fn collected(spelling: &'static str, form: Form) -> Row {
    row(spelling, "<#T>::from_iter([$*])", form)
}

/// The types of `test-targets/crates`, and a few to put into them.
#[rustfmt::skip]
const CRATE_ROWS: &[Row] = &[
    integer("u8", 8, false),
    integer("i64", 64, true),
    text("String").key(),
    row("bytes::Bytes", "<#T>::from(concat!(\"ab\", $v)).slice(2..)", Text).through("text($x)", "str::from_utf8(&$x).unwrap()"),
    row("bytes::BytesMut", "<#T>::from($v)", Text).through("text($x)", "str::from_utf8(&$x).unwrap()"),
    row("heapless::String<64>", "<#T>::try_from($v).unwrap()", Text).through("$x", "&*$x"),
    holder("parking_lot::Mutex<#0>", "<#T>::new($0)", "(*$x.data_ptr())").without_equality(),
    holder("parking_lot::RwLock<#0>", "<#T>::new($0)", "(*$x.data_ptr())").without_equality(),
    collected("smallvec::SmallVec<[#0; 2]>", INDEXED),
    collected("heapless::Vec<#0, 14>", INDEXED),
    row("heapless::Deque<#0, 14>", "turned([$*])", Sequence(None, LEN, "(*$x.iter().nth($i).unwrap())")),
    collected("indexmap::IndexSet<#0>", SET),
    collected("indexmap::IndexMap<#0, #1>", Map(LEN, "$x.contains_key(&$i)", "(*$x.get(&$i).unwrap())", "($0, $1)")),
    row("(#0, #1)", "($*)", Fields(&[FIRST, ["$x.1", "$x.1"]])),
];

pub const RUST_CRATES: Language = Language {
    prelude: concat!(
        include_str!("prelude.rs.txt"),
        "fn turned<T, const N: usize>(items: [T; N]) -> heapless::Deque<T, 14> {
            let mut ring = heapless::Deque::new();
            let mut items = Vec::from(items);
            items.split_off(N / 2).into_iter().for_each(|it| _ = ring.push_back(it));
            items.into_iter().rev().for_each(|it| _ = ring.push_front(it));
            ring
        }\n"
    ),
    rows: CRATE_ROWS,
    ..RUST
};
