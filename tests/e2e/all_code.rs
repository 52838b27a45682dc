//! A contract passes only if every function that its node covers is probed.

use serde_json::Value;

use crate::support::{Scratch, Verified, test_target};

/// A folder in which shell commands build programs, with the sources of `test-targets/libraries` at hand.
pub struct Build(pub Scratch);

impl Build {
    pub fn new(sources: &[(&str, &str)]) -> Self {
        let scratch = Scratch::new();
        sources.iter().for_each(|(name, text)| drop(scratch.write(name, text)));
        Self(scratch)
    }

    pub fn run(&self, script: &str) -> &Self {
        let mut shell = self.0.command("sh");
        let output = self.0.execute(shell.args(["-ec", script]).env("S", test_target("libraries")));
        assert_eq!(output.status, Some(0), "{script}\n{}", output.stderr);
        self
    }

    /// Verifies the program `p` against one requirement, `R`, which has these `keys`.
    pub fn verify(&self, keys: &str) -> Verified {
        self.0.verify(&self.0.path("p"), &format!("[[requirement]]\nid = \"R\"\n{keys}\n"), &[])
    }

    /// Checks the verdict of a contract, how often it was entered, and a part of the reason.
    #[track_caller]
    pub fn expect(&self, contract: &str, verdict: &str, entered: u64, reason: &str) {
        let verified = self.verify(&format!("contract = {{ {contract} }}"));
        let step = verified.step("R");
        assert!(
            step["verdict"] == verdict
                && step["entered"] == entered
                && step["reason"].as_str().unwrap_or_default().contains(reason),
            "{contract}: expected {verdict}, {entered} entered, {reason:?}\n{}",
            verified.output.stderr
        );
    }
}

const TICK: &str = r#"in = "Node::tick", post = "$result != 0""#;

fn grove(compiler: &str, library_flags: &str, flags: &str) -> Build {
    let build = Build::new(&[]);
    build.run(&format!(
        "{compiler} {library_flags} -shared -fPIC $S/tree.cpp -o libtree.so
         {compiler} -g {flags} $S/grove.cpp -L. -ltree -Wl,-rpath,'$ORIGIN' -o p"
    ));
    build
}

fn overrides_count_by_way_of_another_file_s_classes(compiler: &str) {
    let build = grove(compiler, "-g -DBUILTIN", "");
    build.expect(TICK, "passed", 3, "");
    let listing = build.0.reqprobe(&["check", "-r", "test.req.toml", "p"]).stdout;
    for covered in
        ["Mine::tick (grove.cpp:7", "Deeper::tick (grove.cpp:10", "Builtin::tick (tree.cpp:8"]
    {
        assert!(listing.contains(&format!("covers: {covered}")), "{listing}");
    }

    // Without debug information, the library's type information still tells the bases.
    grove(compiler, "-s", "-no-pie").expect(TICK, "passed", 2, "");
    grove(compiler, "-s -DBUILTIN", "").expect(
        TICK,
        "unknown",
        2,
        "`Builtin::tick()` has no debug",
    );
}
each_compiler!(overrides_count_by_way_of_another_file_s_classes: gxx, clangxx);

fn a_plugin_is_probed_or_doubted_but_only_if_it_may_override(compiler: &str) {
    let build = grove(compiler, "-g", "");
    let plugin = |flags: &str| {
        build
            .run(&format!("{compiler} -shared -fPIC {flags} $S/graft.cpp -o graft.so; rm -f *.dwo"))
    };
    plugin("-DOVERRIDES -g").expect(TICK, "failed", 3, "");
    for (flags, reason) in [
        ("", "in graft.so, `Graft::tick()` has no debug information"),
        ("-g1", "`Graft::tick()`"),
        ("-g -gsplit-dwarf", ".dwo, which was not found"),
        ("-O2 -s -fvisibility=hidden", "`Graft` may override `Node::tick`"),
        ("-s -fvisibility=hidden -static-libstdc++ -Wl,--exclude-libs,ALL", "`Graft` may override"),
        ("-fno-rtti", "`Graft` may override `Node::tick`"),
        ("-fno-rtti -s -fvisibility=hidden", "neither names nor type information"),
    ] {
        plugin(&format!("-DOVERRIDES {flags}")).expect(TICK, "unknown", 2, reason);
    }
    // What was seen stands.
    build.expect(r#"in = "Node::tick", post = "$result == 2""#, "failed", 2, "");
    let step = build.verify(r#"verification.step = { in = "Node::tick", post = "$result == 3" }"#);
    assert_eq!(step.requirement("R")["verdict"], Value::from("passed"));

    for flags in ["", "-s -fvisibility=hidden"] {
        plugin(flags).expect(TICK, "passed", 2, "");
    }
}
each_compiler!(a_plugin_is_probed_or_doubted_but_only_if_it_may_override: gxx, clangxx);

#[test]
fn a_copy_without_debug_information_is_a_doubt_and_a_namesake_is_not() {
    let build = Build::new(&[
        ("speed.h", "static inline void set_speed(int v) {\n    v++;\n}\n"),
        (
            "vendor.c",
            r#"#include "speed.h"
            static void helper(void) {}
            void parse_b(void) {}
            void vendor(void) { set_speed(999); helper(); parse_b(); }"#,
        ),
        (
            "p.c",
            r#"#include "speed.h"
            void vendor(void);
            static void helper(void) {}
            void parse_a(void) {}
            void string_a(void) {}
            int main(void) { set_speed(1); helper(); parse_a(); string_a(); vendor(); }"#,
        ),
    ]);
    for script in [
        "gcc -c vendor.c; gcc -g p.c vendor.o -o p",
        "gcc -shared -fPIC vendor.c -o libv.so; gcc -g p.c -L. -lv -Wl,-rpath,'$ORIGIN' -o p",
    ] {
        build.run(script);
        build.expect(r#"in = "set_speed", pre = "v < 100""#, "unknown", 1, "`set_speed` has no");
        build.expect(r#"line = "speed.h:2""#, "unknown", 1, "`set_speed` has no");
        build.expect(r#"in = "parse_*""#, "unknown", 1, "`parse_b` has no");
        build.expect(r#"in = "helper""#, "passed", 1, "");
        build.expect(r#"in = "str*""#, "passed", 1, "");
    }
    build.run("gcc -g p.c vendor.c -o p").expect(r#"in = "*""#, "passed", 9, "");
}

fn an_inlined_copy_does_not_hide_the_others(compiler: &str) {
    let source = "volatile int speed;
        int set(int v) { return v * speed; }
        int (*volatile pointer)(int) = set;
        int main(void) { pointer(1); return set(2); }";
    let build = Build::new(&[("p.c", source)]);
    build.run(&format!("{compiler} -g -O2 p.c -o p"));
    build.expect(r#"in = "set", pre = "v == 1""#, "unknown", 1, "optimis");
    build.expect(r#"in = "set", pre = "v == 2""#, "failed", 1, "optimis");
}
each_compiler!(an_inlined_copy_does_not_hide_the_others: gcc, clang);

fn clones_count_and_resolvers_are_doubted(compiler: &str) {
    let source = r#"__attribute__((target_clones("avx2", "default"))) int next(int n) { return n + 1; }
        static int doubled(int n) { return 2 * n; }
        static int is_fast(void) { return 1; }
        static void *pick(void) { return is_fast() ? doubled : 0; }
        int twice(int) __attribute__((ifunc("pick")));
        int main(void) { return next(1) - twice(1) + !is_fast(); }"#;
    let build = Build::new(&[("p.c", source)]);
    build.run(&format!("{compiler} -g p.c -o p"));
    build.expect(r#"in = "next", post = "$result == n + 1""#, "passed", 1, "");
    build.expect(r#"in = "doubled""#, "passed", 1, "");
    build.expect(r#"in = "pick""#, "unknown", 0, "the loader runs it");
    build.expect(r#"in = "is_fast""#, "unknown", 1, "the loader runs it");
    build.expect(r#"in = "twice""#, "unknown", 0, "an indirect function");
}
each_compiler!(clones_count_and_resolvers_are_doubted: gcc, clang);

#[test]
fn a_line_that_awaits_needs_no_source() {
    let source = "use std::{future::Future, task::{Context, Waker}};
        async fn fire(n: u32) -> Result<u32, ()> { Ok(n) }
        async fn handle(n: u32) -> Result<u32, ()> {
            let first = fire(n).await?;
            let second = fire(first)
                .await?;
            Ok(std::hint::black_box(second))
        }
        fn main() {
            let _ = Box::pin(handle(1)).as_mut().poll(&mut Context::from_waker(Waker::noop()));
        }";
    let build = Build::new(&[("p.rs", source)]);
    build.run("rustc --edition=2021 -g p.rs; rm p.rs");
    for line in 4..=7 {
        build.expect(&format!(r#"line = "p.rs:{line}""#), "passed", 1, "");
    }
}

#[test]
fn twins_that_gcc_merged_are_refused() {
    let source = r#"volatile int seen;
        #define BODY { seen = level; seen = level * 3; return seen > 9; }
        static __attribute__((noinline)) int brakes(int level) BODY
        static __attribute__((noinline)) int lights(int level) BODY
        static __attribute__((noinline)) int horn(int level) { return seen = level; }
        __attribute__((noinline)) int elsewhere(void) { return horn(seen); }
        int main(void) {
            if (seen) brakes(seen);
            lights(seen);
            return elsewhere();
        }"#;
    let build = Build::new(&[("p.c", source)]);
    for flags in ["-O2", "-Os -flto"] {
        build.run(&format!("gcc -g {flags} p.c -o p"));
        build.expect(r#"in = "brakes""#, "unknown", 0, "");
        build.expect(r#"in = "lights""#, "unknown", 0, "");
        build.expect(r#"in = "horn""#, "passed", 1, "");
    }
    if crate::support::installed("ld.gold") {
        build.run("gcc -g -ffunction-sections -fuse-ld=gold -Wl,--icf=all p.c -o p");
        build.expect(r#"in = "brakes""#, "unknown", 0, "shares its code");
        build.expect(r#"in = "lights""#, "unknown", 0, "shares its code");
    }
}

#[test]
fn twins_that_rustc_merged_are_refused() {
    let source = "use std::hint::black_box;
        mod rear;
        #[inline(never)] fn brakes(level: u32) -> bool { black_box(level) > 3 }
        #[inline(never)] fn horn(level: u32) -> bool { black_box(level) > 4 }
        trait Sensor { fn read(&self) -> u32; fn age(&self) -> u32; }
        struct Front(u32);
        struct Side(u32);
        impl Sensor for Front { fn read(&self) -> u32 { self.0 + 1 } fn age(&self) -> u32 { self.0 * 5 } }
        impl Sensor for Side { fn read(&self) -> u32 { 1 + self.0 } fn age(&self) -> u32 { self.0 * 9 } }
        fn main() {
            black_box(black_box(false) && brakes(black_box(1)));
            black_box(rear::lights(black_box(2)));
            black_box(horn(black_box(2)));
            for sensor in black_box([&Front(1) as &dyn Sensor, &Side(2)]) {
                black_box((sensor.read(), sensor.age()));
            }
        }";
    let rear =
        "#[inline(never)] pub fn lights(level: u32) -> bool { std::hint::black_box(level) > 3 }";
    let build = Build::new(&[("p.rs", source), ("rear.rs", rear)]);
    build.run("rustc --edition=2021 -g -O -C codegen-units=1 p.rs");
    for name in ["brakes", "lights", "Front::read", "Side::read", "Sensor::read"] {
        let verified = build.0.reqprobe(&["nodes", "p", name]);
        assert!(verified.stdout.contains("merged") || verified.status == Some(2), "{verified:?}");
    }
    build.expect(r#"in = "brakes""#, "unknown", 0, "");
    build.expect(r#"in = "Sensor::read""#, "unknown", 0, "merged");
    build.expect(r#"in = "horn""#, "passed", 1, "");
    build.expect(r#"in = "Sensor::age""#, "passed", 2, "");
}

#[test]
fn a_call_that_was_inlined_without_a_trace_is_a_gap() {
    let source = "int speed; volatile int is_fast;
        void set(int v) { speed = v; }
        void (*volatile pointer)(int) = set;
        int main(void) { pointer(1); if (is_fast) set(500); else set(200); }";
    let build = Build::new(&[("p.c", source)]);
    if crate::support::installed("clang") {
        build.run("clang -g -O2 p.c -o p").expect(
            r#"in = "set", pre = "v < 100""#,
            "unknown",
            1,
            "may have removed",
        );
    }
}

#[test]
fn an_edit_that_keeps_every_position_is_noticed() {
    let source = "#define note(x) record(x)
        int left, rear;
        void allow(void) {}
        void block(void) {}
        void record(int x) {}
        int main(int argc, char **argv) {
            note(1);
            left = 1;
            if (argc == 1) allow();
            else block();
        }";
    let build = Build::new(&[]);
    let edit = |from: &str, to: &str| {
        build.0.write("p.c", source);
        build.run("gcc -g p.c -o built").0.write("p.c", source.replace(from, to));
        build.run("cp built p")
    };
    let node = r#"in = "main", at = "note(1)""#;
    edit("int x", "int x").expect(node, "passed", 1, "");
    edit("1) allow", "1) block").expect(
        node,
        "unknown",
        0,
        "uses `allow` at p.c:9:28, where the text has `block`",
    );
    edit("else block", "else fresh").expect(node, "unknown", 0, "where the text has `fresh`");
    edit("left = 1", "rear = 1").expect(node, "unknown", 0, "where the text has `rear`");
}
