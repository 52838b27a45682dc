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
