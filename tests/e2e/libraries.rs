//! Nodes in the libraries that a program starts with, or loads later.

use reqprobe::{Setup, Verdict};

use crate::support::{Scratch, TIME_OUT, test_target};

#[test]
fn the_library_that_is_loaded_counts_and_not_the_one_that_was_expected()
-> Result<(), reqprobe::Error> {
    let scratch = Scratch::new();
    for (folder, answer) in [("good", 42), ("bad", 41)] {
        let source = scratch.write(
            &format!("{folder}/answer.c"),
            format!("int answer(void) {{ return {answer}; }}"),
        );
        let library = scratch.compile("gcc", &source, &["-shared", "-fPIC"]);
        std::fs::rename(library, source.with_file_name("libanswer.so")).unwrap();
    }
    let source = scratch.write("ask.c", "int answer(void); int main(void) { answer(); }");
    let program = scratch.compile(
        "gcc",
        &source,
        &["-Lgood", "-lanswer", "-Wl,--enable-new-dtags,-rpath,$ORIGIN/good"],
    );
    let setup = Setup::new(scratch.write(
        "a.req.toml",
        "[[requirement]]\nid = \"R\"\ncontract = [{ in = \"answer\", post = \"$result == 42\" }]",
    ));

    let mut command = scratch.command(program);
    setup.launch(&command)?.wait(TIME_OUT)?.assert_passed();
    setup
        .launch(command.env("LD_LIBRARY_PATH", "bad"))?
        .wait(TIME_OUT)?
        .assert_verdict("R", Verdict::Failed);
    Ok(())
}

fn every_file_s_copy_and_implementation_counts(compiler: &str) {
    let scratch = Scratch::new();
    for name in ["linked", "plugin"] {
        let source = test_target(&format!("libraries/{name}.cpp"));
        let library = scratch.compile(compiler, &source, &["-shared", "-fPIC"]);
        std::fs::rename(library, scratch.path(&format!("lib{name}.so"))).unwrap();
    }
    let flags = ["-L.", "-llinked", "-Wl,-rpath,$ORIGIN"];
    let program = scratch.compile(compiler, &test_target("libraries/shop.cpp"), &flags);
    let requirements = std::fs::read_to_string(test_target("libraries/shop.req.toml")).unwrap();
    scratch.verify(&program, &requirements, &[]).assert_as_commented(&requirements);
}
each_compiler!(every_file_s_copy_and_implementation_counts: gxx, clangxx);
