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
