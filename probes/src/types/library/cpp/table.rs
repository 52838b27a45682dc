//! The layouts of libstdc++ and of libc++.
//!
//! A type has the first layout of its name whose members it has. The two libraries name those
//! differently, so they need not be told apart. To add a type, add a row.

use super::layout::Layout::{self, *};
use super::layout::{End, NodeLayout};
use super::special;
use crate::types::Link::{Owned, Shared};

const ORDERED: &[&str] = &["map", "multimap", "set", "multiset"];
const HASHED: &[&str] =
    &["unordered_map", "unordered_multimap", "unordered_set", "unordered_multiset"];

/// The names of types within `std`, each with a layout.
pub const LAYOUTS: &[(&[&str], Layout)] = &[
    // libstdc++
    (&["basic_string"], Text("_M_p", "_M_string_length", Owned)),
    (&["basic_string_view"], Text("_M_str", "_M_len", Shared)),
    (
        &["vector"],
        Bits("_M_start._M_p", End::Pointer("_M_finish._M_p"), Some("_M_finish._M_offset")),
    ),
    (&["vector"], Run("_M_start", End::Pointer("_M_finish"), Owned)),
    (&["array"], Array("_M_elems")),
    (&["span"], Run("_M_ptr", End::Length("_M_extent_value"), Shared)),
    (&["span"], Run("_M_ptr", End::Extent, Shared)),
    (&["initializer_list"], Run("_M_array", End::Length("_M_len"), Shared)),
    (&["deque"], Special(special::gnu_deque)),
    (&["list"], List("_M_node", "_M_node._M_size", NodeLayout::chain(0, 2))),
    (ORDERED, Keyed("_M_header._M_parent", "_M_node_count", NodeLayout::tree(2, 3, 4, 0))),
    (HASHED, Keyed("_M_before_begin._M_nxt", "_M_element_count", NodeLayout::chain(0, 1))),
    (&["optional"], Optional("_M_engaged", "_M_value")),
    (
        &["variant"],
        Variant { index: "_M_index", union: "_M_u", first: "_M_first", rest: "_M_rest" },
    ),
    (&["expected"], Expected("_M_has_value", "_M_val", "_M_unex")),
    (&["filesystem::path"], FilePath("_M_pathname")),
    (&["bitset"], FixedBits("_M_w")),
    (&["tuple"], Special(special::gnu_tuple)),
    (&["unique_ptr"], Special(special::gnu_unique_pointer)),
    (&["shared_ptr"], Pointer("_M_ptr")),
    (&["reference_wrapper"], Refers("_M_data")),
    (&["atomic", "atomic_flag"], Holds("_M_i|_M_p|_M_fp")),
    // libc++. Before version 20, a member next to an allocator is the `__value_` of a pair.
    (&["basic_string"], Special(special::short_string)),
    (&["basic_string_view"], Text("__data_|__data", "__size_|__size", Shared)),
    (&["vector"], Bits("__begin_", End::Length("__size_"), None)),
    (&["vector"], Run("__begin_", End::Pointer("__end_"), Owned)),
    (&["array"], Array("__elems_")),
    (&["span"], Run("__data_|__data", End::Length("__size_|__size"), Shared)),
    (&["span"], Run("__data_|__data", End::Extent, Shared)),
    (&["initializer_list"], Run("__begin_", End::Length("__size_"), Shared)),
    (&["deque"], Special(special::llvm_deque)),
    (&["list"], List("__end_", "__size_alloc_.__value_|__size_", NodeLayout::chain(1, 2))),
    (ORDERED, Keyed("__tree_.__left_", "__pair3_.__value_|__size_", NodeLayout::tree(0, 1, 3, 1))),
    (HASHED, Keyed("__table_.__next_", "__p2_.__value_|__size_", NodeLayout::chain(0, 2))),
    (&["optional"], Optional("__engaged_", "__val_")),
    (&["variant"], Variant { index: "__index", union: "__data", first: "__head", rest: "__tail" }),
    (&["expected"], Expected("__has_val_", "__val_", "__unex_")),
    (&["filesystem::path", "__fs::filesystem::path"], FilePath("__pn_")),
    (&["bitset"], FixedBits("__first_")),
    (&["tuple"], Special(special::llvm_tuple)),
    (&["unique_ptr", "shared_ptr"], Pointer("__ptr_.__value_|__ptr_")),
    (&["reference_wrapper"], Refers("__f_")),
    (&["atomic", "atomic_flag"], Holds("__a_value")),
    // fmt, which spdlog uses too, has a type of the same name.
    (&["basic_string_view"], Text("data_", "size_", Shared)),
    // The standard fixes these.
    (&["stack", "queue", "priority_queue"], Holds("c")),
    (&["chrono::duration"], Special(special::duration)),
    (&["chrono::time_point"], Special(special::time_point)),
];
