//! Source files as they are saved, moved and edited.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::support::{Scratch, Verified};

const C: &str = "volatile int a, b; void once(void) { a += 1; b += 2; }\n\
    int main(void) {\n\tonce();\n\t/* é */ if (a) b += 3; else b += 4;\n\treturn 0;\n}\n";
const RUST: &str = "fn once(a: &mut u8, b: &mut u8) { *a += 1; *b += 2; }\n\
    fn main() {\n\tlet (mut a, mut b) = (0, 0); once(&mut a, &mut b);\n\t/* é */ if a > 0 { b += 3; } else { b += 4; }\n\tassert!(b > 0);\n}\n";

fn build(
    scratch: &Scratch,
    compiler: &str,
    save: impl Fn(&str) -> Vec<u8>,
    flags: &[&str],
) -> (PathBuf, PathBuf) {
    let (name, text) =
        if compiler == "rustc" { ("my sources/main.rs", RUST) } else { ("my sources/main.c", C) };
    let source = scratch.write(name, save(text));
    (scratch.compile(compiler, &source, flags), source)
}

fn verify(scratch: &Scratch, program: &Path, options: &[&str]) -> Verified {
    let requirements = r#"
        [[requirement]]
        id = "first-line"
        contract = [{ in = "once", at = "...b += 2", pre = "a == 1", post = "b == 2" }]
        [[requirement]]
        id = "branch"
        contract = [{ in = "main", at = "b += 3", post = "b == 5" }]
        [[requirement]]
        id = "function"
        contract = [{ in = "once" }]"#;
    let verified = scratch.verify(program, requirements, options);
    assert_eq!(verified.requirement("function")["verdict"], "passed");
    verified
}

fn assert_passed(verified: &Verified) {
    assert_eq!(verified.output.status, Some(0), "{}", verified.output.stderr);
}

fn assert_unknown(verified: &Verified, because: &str) {
    let step = verified.step("branch");
    assert!(
        step["verdict"] == "unknown" && step["reason"].as_str().unwrap().contains(because),
        "{step}"
    );
}

fn rewrite(source: &Path, old: &str, new: &str, modified: SystemTime) {
    fs::write(source, fs::read_to_string(source).unwrap().replace(old, new)).unwrap();
    File::options().write(true).open(source).unwrap().set_modified(modified).unwrap();
}

fn later() -> SystemTime {
    SystemTime::now() + Duration::from_secs(60)
}

fn a_byte_order_mark_and_crlf_change_nothing(compiler: &str) {
    let scratch = Scratch::new();
    let (program, _) = build(
        &scratch,
        compiler,
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        &[],
    );
    assert_passed(&verify(&scratch, &program, &[]));
}

fn latin_1_changes_nothing(compiler: &str) {
    let scratch = Scratch::new();
    let (program, _) = build(
        &scratch,
        compiler,
        |text| text.chars().map(|character| character as u8).collect(),
        &[],
    );
    assert_passed(&verify(&scratch, &program, &[]));
}

fn moved_sources_need_a_source_map(compiler: &str) {
    let scratch = Scratch::new();
    let (program, source) = build(&scratch, compiler, |text| text.into(), &[]);
    rewrite(&source, "", "", later());
    fs::rename(scratch.path("my sources"), scratch.path("moved")).unwrap();
    assert_unknown(&verify(&scratch, &program, &[]), "--source-map");
    let map = format!("{}=moved", scratch.path("my sources").display());
    assert_passed(&verify(&scratch, &program, &["--source-map", &map]));
}

fn an_edited_source_is_not_used(compiler: &str) {
    let swap = ("b += 3", "b += 4");
    let edits = [
        (swap, later()),
        (("\t/*", "\n\t/*"), SystemTime::UNIX_EPOCH),
        (("*/ if", "*/   if"), SystemTime::UNIX_EPOCH),
    ];
    for ((old, new), modified) in edits {
        let scratch = Scratch::new();
        let (program, source) = build(&scratch, compiler, |text| text.into(), &[]);
        rewrite(&source, old, new, modified);
        assert_unknown(&verify(&scratch, &program, &[]), "rebuild");
    }
}

fn a_checksum_outweighs_the_time(compiler: &str) {
    let scratch = Scratch::new();

    let (program, source) = build(&scratch, compiler, |text| text.into(), &["-gdwarf-5"]);
    rewrite(&source, "", "", later());
    assert_passed(&verify(&scratch, &program, &[]));
    rewrite(&source, "+= 4", "+= 5", SystemTime::UNIX_EPOCH);
    assert_unknown(&verify(&scratch, &program, &[]), "checksum");
}

fn a_line_needs_neither_columns_nor_source(compiler: &str) {
    let scratch = Scratch::new();
    let (program, source) = build(&scratch, compiler, |text| text.into(), &["-gno-column-info"]);
    assert_unknown(&verify(&scratch, &program, &[]), "columns");
    fs::remove_file(source).unwrap();
    let requirements = r#"
        [[requirement]]
        id = "line" # passed entered=1 left=1
        contract = [{ line = "main.c:4", pre = "b == 2", post = "b == 5" }]"#;
    scratch.verify(&program, requirements, &[]).assert_as_commented(requirements);
}

each_compiler!(a_byte_order_mark_and_crlf_change_nothing: gcc, clang, rustc);
each_compiler!(latin_1_changes_nothing: gcc, clang);
each_compiler!(moved_sources_need_a_source_map: gcc, clang, rustc);
each_compiler!(an_edited_source_is_not_used: gcc, clang, rustc);
each_compiler!(a_checksum_outweighs_the_time: clang);
each_compiler!(a_line_needs_neither_columns_nor_source: gcc, clang);
