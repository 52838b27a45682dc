//! `reqprobe run` under other test runners, set up as the manual says.

use std::fs;
use std::path::Path;

use crate::support::{Scratch, installed, test_target};

/// The manual's code block in this language.
fn from_manual(language: &str) -> String {
    let page =
        fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/testing.md")).unwrap();
    page.split_once(&format!("```{language}\n")).unwrap().1.split_once("```").unwrap().0.to_owned()
}

fn path_with_reqprobe() -> String {
    let folder = Path::new(env!("CARGO_BIN_EXE_reqprobe")).parent().unwrap();
    format!("{}:{}", folder.display(), std::env::var("PATH").unwrap())
}

#[test]
fn as_a_cargo_runner() {
    let scratch = Scratch::new();
    scratch.write("Cargo.toml", "[package]\nname = \"halves\"\nedition = \"2024\"\n");
    scratch.write(".cargo/config.toml", from_manual("toml"));
    scratch.write(
        "src/lib.rs",
        "pub fn half(n: u32) -> u32 { n / 2 }
        #[test] fn even() { assert_eq!(half(4), 2); }
        #[test] fn odd() { assert_eq!(half(5), 2); }
        #[test] fn mistaken() { assert_eq!(half(6), 2); }",
    );
    scratch.write("requirements/half.req.toml", "[[requirement]]\nid = \"exact\"\ncontract = [{ in = \"half\", post = \"$result * 2 == n\" }]");
    let test = |name| {
        let mut cargo = scratch.command(env!("CARGO"));
        scratch.execute(
            cargo
                .args(["test", "--lib", name])
                .env("PATH", path_with_reqprobe())
                .env_remove("CARGO_TARGET_DIR"),
        )
    };
    let (even, odd, mistaken) = (test("even"), test("odd"), test("mistaken"));
    assert_eq!(even.status, Some(0), "{}", even.stderr);
    assert!(
        odd.status != Some(0) && odd.stderr.contains("1 requirement: 1 failed"),
        "{}",
        odd.stderr
    );
    assert!(
        mistaken.status != Some(0) && mistaken.stderr.contains("1 requirement: 1 passed"),
        "{}",
        mistaken.stderr
    );
}

#[test]
fn under_ctest() {
    if !installed("cmake") {
        return;
    }
    let scratch = Scratch::new();
    scratch.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.20)\nproject(login C)\n".to_owned()
            + &from_manual("cmake"),
    );
    scratch.write("login.c", fs::read(test_target("login/login.c")).unwrap());
    let step = |program, arguments: &[&str]| {
        scratch.execute(scratch.command(program).args(arguments).env("PATH", path_with_reqprobe()))
    };
    for arguments in [["-B", "build"], ["--build", "build"]] {
        let output = step("cmake", &arguments);
        assert_eq!(output.status, Some(0), "{}", output.stderr);
    }
    for (label, passes) in [("User", true), ("Name", false)] {
        scratch.write("a.req.toml", format!("[[requirement]]\nid = \"R\"\ncontract = [{{ in = \"edit_field\", pre = 'label == \"{label}\"' }}]"));
        let output = step("ctest", &["--test-dir", "build", "--output-on-failure"]);
        assert_eq!(output.status == Some(0), passes, "{}", output.stdout);
        assert_eq!(output.stdout.contains("label = \"User\""), !passes, "{}", output.stdout);
    }
}
