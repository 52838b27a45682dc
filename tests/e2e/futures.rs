//! Async functions, blocks and awaited statements.

use crate::support::{Scratch, crates, test_target, verify_fixture};

#[test]
fn each_future_is_followed_from_its_first_poll_to_its_end() {
    let verified = verify_fixture("rustc", "async/futures.rs", &[]);
    let evidence = verified.step("a-wrong-result")["evidence"].as_array().unwrap();
    let failure = evidence.iter().find(|it| it["outcome"] == "false").unwrap();
    assert_eq!(failure["backtrace"][0]["function"], "futures::handle");
}

#[test]
fn what_was_moved_or_freed_is_unknown() {
    verify_fixture("rustc", "async/stale.rs", &[]);
}

#[test]
fn a_tokio_service_with_attributes_and_select() {
    let crates = crates(None);
    verify_fixture("rustc", "async/service.rs", &Vec::from_iter(crates.iter().map(String::as_str)));
}

#[test]
fn optimised_async_functions_are_never_passed() {
    let scratch = Scratch::new();
    let program = scratch.compile("rustc", &test_target("async/futures.rs"), &["-Copt-level=1"]);
    let requirements = r#"
        [[requirement]]
        id = "FUNCTION" # unknown
        contract = { in = "futures::brittle", throws = false }
        [[requirement]]
        id = "STATEMENT" # unknown
        contract = { in = "futures::handle", at = "let first = ...", throws = false }"#;
    scratch.verify(&program, requirements, &[]).assert_as_commented(requirements);
}

#[test]
#[ignore = "takes half a minute"]
fn too_many_open_futures_are_unknown() {
    let scratch = Scratch::new();
    let program = scratch.compile("rustc", &test_target("async/futures.rs"), &[]);
    scratch.write(
        "a.req.toml",
        "[[requirement]]\nid = 'A'\ncontract = { in = 'endless', throws = false }",
    );
    let output = scratch
        .execute(scratch.reqprobe_command().env("FORGOTTEN", "65537").arg("run").arg(program));
    assert!(output.stderr.contains("more than 65536 executions wait"), "{}", output.stderr);
    assert_ne!(output.status, Some(0));
}

#[test]
fn resuming_is_no_branch_of_the_source() {
    let (scratch, source) = (Scratch::new(), test_target("async/futures.rs"));
    let requirement = "[[requirement]]\nid = 'A'\ncontract = { in = 'fetch', throws = 'true' }";
    scratch.verify(&scratch.compile("rustc", &source, &[]), requirement, &["--coverage", "lcov"]);
    let text = std::fs::read_to_string(source).unwrap();
    let header = 1 + text.lines().position(|it| it.starts_with("async fn fetch")).unwrap();
    let lcov = scratch.read("lcov");
    assert!(lcov.contains(&format!("BRDA:{},", header + 2)), "{lcov}");
    assert!(!lcov.contains(&format!("BRDA:{header},")), "{lcov}");
}
