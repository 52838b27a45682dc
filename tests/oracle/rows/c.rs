//! C. Each value is made in braces, so that it also serves as a compound literal.

use super::Form::*;
use super::{Language, Row, empty, holding, row};

const fn integer(spelling: &'static str, bits: u32, signed: bool) -> Row {
    row(spelling, "{$v}", Integer(bits, signed))
}

const A: [&str; 2] = ["$x.a", "$x.a"];
const B: [&str; 2] = ["$x.b", "$x.b"];

#[rustfmt::skip]
const ROWS: &[Row] = &[
    integer("signed char", 8, true),
    integer("unsigned char", 8, false),
    integer("short", 16, true),
    integer("uint16_t", 16, false),
    integer("int", 32, true),
    integer("unsigned", 32, false),
    integer("long", 64, true),
    integer("size_t", 64, false),
    integer("__int128", 128, true),
    row("float", "{$v}", Float("f", "f")),
    row("double", "{$v}", Float("", "")),
    row("long double", "{$v}", Float("L", "")),
    row("bool", "{$v}", Named(&["false", "true"], "$v")),
    row("char", "{$v}", Named(&["'a'", "'\\0'", "'\\xb8'"], "$v")),
    row("enum gear", "{$v}", Named(&["REVERSE", "NEUTRAL", "DRIVE"], "$v")),
    row("const char *", "{$v}", Text),
    row("struct { char text[32]; }", "{$v}", Text).through("$x.text", "$x.text"),
    row("struct { unsigned low : 3; int bits : 7; }", "{5, $v}", Integer(7, true)).through("$x.bits", "$x.bits"),
    row("struct { char low; uint64_t bits : 41; }", "{1, $v}", Integer(41, false)).through("$x.bits", "$x.bits"),
    row("union { #0 used; char unused; }", "{$0}", Holder).through("$x.used", "$x.used").without_equality(),
    row("struct { #0 a; }", "{$*}", Fields(&[A])),
    row("struct { #0 a; #1 b; }", "{$*}", Fields(&[A, B])),
    row("struct { #0 a; struct { #1 b; #2 c; }; }", "{$0, {$1, $2}}", Fields(&[A, B, ["$x.c", "$x.c"]])),
    row("struct __attribute__((packed)) { #0 a; #1 b; }", "{$*}", Fields(&[A, B])),
    row("struct { #0 a; _Alignas(32) #1 b; }", "{$*}", Fields(&[A, B])),
    row("struct { #0 items[3]; }", "{{$*}}", Sequence(Some(3), "3", "$x[$i]")).through("$x.items", "$x.items"),
    row("#0 *", "$v", Cases(&[
        empty(["$x == null", "!$x"], "{0}"),
        holding(["$x != null", "!!$x"], "{leak(&(#0)$0, sizeof(#0))}", 0, ["(*$x)", "(*$x)"]),
    ])),
];

pub const C: Language =
    Language { extension: "c", flags: "-w", prelude: include_str!("prelude.h"), rows: ROWS };
