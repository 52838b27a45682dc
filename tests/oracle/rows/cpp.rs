//! C++, with any of its standard libraries.

use super::Form::*;
use super::{Form, Language, Row, empty, holding, row};

const fn integer(spelling: &'static str, bits: u32, signed: bool) -> Row {
    row(spelling, "#T($v)", Integer(bits, signed))
}

const fn list(spelling: &'static str, form: Form) -> Row {
    row(spelling, "#T{$*}", form)
}

const SIZE: &str = "$x.size()";
const INDEXED: Form = Sequence(None, SIZE, "$x[$i]");
const SET: Form = Set(SIZE, "$x.contains($i)");
const MAP: Form = Map(SIZE, "$x.contains($i)", "$x.find($i)->second", "{$0, $1}");
const TWO: Form = Fields(&[["$x.a", "$x.a"], ["$x.b", "$x.b"]]);
const POINTEE: [&str; 2] = ["(*$x)", "(*$x)"];

#[rustfmt::skip]
const ROWS: &[Row] = &[
    integer("int8_t", 8, true),
    integer("uint8_t", 8, false),
    integer("short", 16, true),
    integer("int", 32, true),
    integer("unsigned", 32, false),
    integer("long long", 64, true),
    integer("uint64_t", 64, false),
    row("float", "#T($v)", Float("f", "f")),
    row("double", "#T($v)", Float("", "")),
    row("long double", "#T($v)", Float("L", "")),
    row("bool", "$v", Named(&["false", "true"], "$v")),
    row("char32_t", "U$v", Named(&["'a'", "'ß'"], "U$v")),
    row("Mode", "Mode::$v", Named(&["Off", "On"], "Mode::$v")).key(),
    row("const char *", "$v", Text),
    row("std::string", "#T($v)", Text).key(),
    row("std::string_view", "#T($v)", Text).key(),
    row("std::array<char, 32>", "#T{$v}", Text).through("$x", "$x.data()"),
    row("std::chrono::nanoseconds", "#T($v)", Duration(1.0)),
    row("std::chrono::milliseconds", "#T($v)", Duration(1e6)),
    row("std::chrono::minutes", "#T($v)", Duration(6e10)),
    row("std::chrono::duration<unsigned, std::ratio<1, 32768>>", "#T($v)", Duration(1e9 / 32768.0)),
    row("std::chrono::duration<double>", "#T($v / 10.0)", Duration(1e8)),
    row("std::chrono::steady_clock::time_point", "#T(1ms * $v)", Instant("steady")),
    row("std::chrono::sys_seconds", "#T(1s * $v)", Instant("system")),
    row("std::chrono::system_clock::time_point", "#T(500ms * $v)", Instant("system")),
    row("Atomic<long>", "#T($v)", Integer(64, true)).through("$x.value", "$x.value.load()").without_equality(),
    list("std::vector<#0>", INDEXED),
    list("std::array<#0, 2>", Sequence(Some(2), SIZE, "$x[$i]")),
    list("std::array<#0, 0>", Sequence(Some(0), SIZE, "$x[$i]")),
    list("std::list<#0>", Sequence(None, SIZE, "(*std::next($x.begin(), $i))")),
    row("std::deque<#0>", "shifted(#T{$*})", INDEXED),
    row("std::span<const #0>", "#T(new #0[3]{$*}, 3)", Sequence(Some(3), SIZE, "$x[$i]")).without_equality(),
    row("std::queue<#0>", "#T(std::deque<#0>{$*})", Sequence(None, SIZE, "popped($x, $i).front()")),
    row("std::stack<#0>", "#T(std::deque<#0>{$*})", Sequence(None, SIZE, "popped($x, $x.size() - 1 - $i).top()")),
    list("std::set<#0>", SET),
    list("std::multiset<#0>", SET),
    list("std::unordered_set<#0>", SET),
    list("std::unordered_multiset<#0>", SET),
    list("std::map<#0, #1>", MAP),
    list("std::multimap<#0, #1, std::greater<>>", MAP),
    list("std::unordered_map<#0, #1>", MAP),
    list("std::unordered_multimap<#0, #1>", MAP),
    list("std::set<#0, ByHash>", SET),
    list("Two<#0, #1>", TWO),
    list("Cached<#0, #1>", TWO),
    list("Derived<#0, #1>", TWO),
    list("std::pair<#0, #1>", Fields(&[["$x.first", "$x.first"], ["$x.second", "$x.second"]])),
    list("std::tuple<#0, #1>", Fields(&[["$x.0", "std::get<0>($x)"], ["$x.1", "std::get<1>($x)"]])),
    row("std::reference_wrapper<#0>", "#T(*new #0($0))", Holder).through("$x", "$x.get()").without_equality().outermost(),
    row("std::optional<#0>", "$v", Cases(&[
        empty(["$x is None", "!$x.has_value()"], "#T()"),
        holding(["$x is Some", "$x.has_value()"], "#T(std::in_place, $0)", 0, ["$x.0", "(*$x)"]),
    ])),
    row("std::variant<int, std::pair<#0, char>>", "$v", Cases(&[
        empty(["$x is int", "$x.index() == 0"], "#T(7)"),
        holding(["$x is pair", "$x.index() == 1"], "#T(std::pair<#0, char>($0, 1))", 0, ["$x.pair.0.first", "std::get<1>($x).first"]),
    ])),
    row("std::shared_ptr<#0>", "$v", Cases(&[
        empty(["$x == null", "!$x"], "#T()"),
        holding(["$x != null", "!!$x"], "std::make_shared<#0>($0)", 0, POINTEE),
    ])),
    row("std::unique_ptr<#0>", "std::make_unique<#0>($0)", Holder).through(POINTEE[0], POINTEE[1]).outermost(),
];

pub const CPP: Language = Language {
    extension: "cpp",
    flags: "-w -std=c++20",
    prelude: concat!(include_str!("prelude.h"), include_str!("prelude.hpp")),
    rows: ROWS,
};

const fn eigen(spelling: &'static str, make: &'static str, ways: [&'static str; 2]) -> Row {
    row(spelling, make, Integer(32, true)).through(ways[0], ways[1]).without_equality()
}

const ELEMENT: [&str; 2] = ["$x[1]", "$x[1]"];
const CELL: [&str; 2] = ["$x[1][0]", "$x(1, 0)"];

/// The types that are slow to compile or need C++23, and a few to put into them.
#[rustfmt::skip]
const LIBRARY_ROWS: &[Row] = &[
    integer("int", 32, true),
    row("double", "#T($v)", Float("", "")),
    row("std::string", "#T($v)", Text).key(),
    list("std::vector<#0>", INDEXED),
    list("Two<#0, #1>", TWO),
    row("std::filesystem::path", "#T($v)", Text).through("text($x)", "$x.native()").without_equality(),
    row("std::bitset<5>", "#T(($v) << 3 | 4)", Named(&["false", "true"], "$v")).through("$x[3]", "$x.test(3)"),
    row("std::bitset<70>", "(#T($v) << 66)", Named(&["false", "true"], "$v")).through("$x[66]", "$x.test(66)"),
    eigen("Eigen::Vector3i", "#T(1, $v, 3)", ELEMENT),
    eigen("Eigen::RowVectorXi", "#T(Eigen::RowVector3i(1, $v, 3))", ELEMENT),
    eigen("Eigen::Matrix<int, 2, 3>", "#T({{1, 2, 3}, {int($v), 5, 6}})", CELL),
    eigen("Eigen::Matrix<int, -1, -1, Eigen::RowMajor>", "#T({{1, 2, 3}, {int($v), 5, 6}})", CELL),
    eigen("Eigen::ArrayXXi", "#T({{1, 2, 3}, {int($v), 5, 6}})", CELL),
    row("std::function<int()>", "$v", Cases(&[
        empty(["$x == null", "!$x"], "#T()"),
        empty(["$x != null", "!!$x"], "#T([] { return 1; })"),
    ])).without_equality(),
    row("std::expected<#0, #1>", "$v", Cases(&[
        holding(["$x is Ok", "$x.has_value()"], "#T(std::in_place, $0)", 0, ["$x.Ok.0", "(*$x)"]),
        holding(["$x is Err", "!$x.has_value()"], "#T(std::unexpect, $0)", 1, ["$x.Err.0", "$x.error()"]),
    ])).without_equality(),
    row("std::expected<void, #0>", "$v", Cases(&[
        empty(["$x is Ok", "$x.has_value()"], "#T()"),
        holding(["$x is Err", "!$x.has_value()"], "#T(std::unexpect, $0)", 0, ["$x.Err.0", "$x.error()"]),
    ])).without_equality(),
];

pub const CPP_LIBRARIES: Language = Language {
    flags: "-w -std=c++23 -I/usr/include/eigen3",
    prelude: concat!(
        "#include <Eigen/Core>\n#include <bitset>\n#include <expected>\n#include <filesystem>\n",
        include_str!("prelude.h"),
        include_str!("prelude.hpp")
    ),
    rows: LIBRARY_ROWS,
    ..CPP
};
