//! Arguments whose place the compiler describes wrongly.

use crate::support::{Scratch, installed, test_target};

#[test]
fn a_struct_is_not_read_from_a_register_that_it_has_left() {
    for compiler in ["g++", "g++-15"].into_iter().filter(|compiler| installed(compiler)) {
        let scratch = Scratch::new();
        let flags = ["-O2", "-fsanitize=address", "-static-libstdc++", "-static-libasan"];
        let program = scratch.compile(compiler, &test_target("conditions/reused.cpp"), &flags);
        let requirements = r#"
            [[requirement]]
            id = "on-entry"
            contract = [{ in = "compare", pre = "x.length == 5 && y.length == 6" }]
            [[requirement]]
            id = "stale"
            contract = [{ in = "compare", at = "mark(1)", pre = "x.length == 77 || y.length == 77" }]
        "#;
        let verified = scratch.verify(&program, requirements, &[]);
        assert_eq!(verified.requirement("on-entry")["verdict"], "passed");
        assert_ne!(verified.requirement("stale")["verdict"], "passed");
    }
}

fn the_address_of_an_argument_is_not_taken_for_it(compiler: &str) {
    let scratch = Scratch::new();
    let source = r#"
        struct Own { long n; Own(long n) : n(n) {} Own(const Own &it) : n(it.n) {} };
        [[gnu::noinline]] void keep(const void *address) { asm volatile("" : : "r"(address) : "memory"); }
        [[gnu::noinline]] void take(long a, long, long, long, long, long, Own seventh) { keep(&a); keep(&seventh); }
        int main() { take(1, 2, 3, 4, 5, 6, Own(7)); }
    "#;
    let program = scratch.compile(compiler, &scratch.write("seventh.cpp", source), &["-O1"]);
    let requirements = r#"
        [[requirement]]
        id = "address"
        contract = [{ in = "take", pre = "seventh.n != 7" }]
    "#;
    let verified = scratch.verify(&program, requirements, &[]);
    assert_ne!(verified.requirement("address")["verdict"], "passed");
}
each_compiler!(the_address_of_an_argument_is_not_taken_for_it: gxx, clangxx);

#[test]
fn the_address_of_a_large_rust_argument_is_not_taken_for_it() {
    let scratch = Scratch::new();
    let source = r#"
        use std::hint::black_box as keep;
        #[inline(never)]
        pub fn send(from: &str, to: &str, subject: &str, body: [usize; 4]) -> usize {
            keep((from, to, subject));
            keep(&body)[0]
        }
        fn main() { keep(send(keep("a"), keep("b"), keep("c"), keep([0; 4]))); }
    "#;
    let program = scratch.compile("rustc", &scratch.write("mail.rs", source), &["-O"]);
    let requirements =
        "requirement = { id = 'R', contract = { in = 'mail::send', pre = 'body[0] != 0' } }";
    assert_ne!(scratch.verify(&program, requirements, &[]).requirement("R")["verdict"], "passed");
}

/// clang returns such a struct in memory, and gcc in registers.
fn a_result_with_a_flexible_array_is_not_misread(compiler: &str) {
    let scratch = Scratch::new();
    let source = "struct series { double low, high, samples[]; };
        struct series header(double n) { struct series s; s.low = -n; s.high = -2 * n; return s; }
        int main(void) { return header(1).high > 0; }";
    let program = scratch.compile(compiler, &scratch.write("series.c", source), &[]);
    let requirements =
        "requirement = { id = 'R', contract = { in = 'header', post = '$result.high != -2' } }";
    assert_ne!(scratch.verify(&program, requirements, &[]).requirement("R")["verdict"], "passed");
}
each_compiler!(a_result_with_a_flexible_array_is_not_misread: gcc, clang);
