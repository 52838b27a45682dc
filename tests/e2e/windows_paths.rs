//! Programs whose debug information has the paths of a build on Windows.

use crate::support::Scratch;

const SOURCES: [(&str, &str); 3] = [
    (
        "src/clamp.h",
        "static inline int clamp(int value) {\n    return value > 10 ? 10 : value;\n}\n",
    ),
    ("src/left.c", "#include \"clamp.h\"\nint left(void) {\n    return clamp(-5);\n}\n"),
    (
        "src/main.c",
        "#include \"clamp.h\"\nint left(void);\nint total;\nint main(void) {\n    total += clamp(50);\n    total += left();\n}\n",
    ),
];

const REQUIREMENTS: &str = r#"
[[requirement]]
id = "BOTH-SPELLINGS" # failed entered=2 failures=1
contract = [{ in = "clamp", file = 'src\CLAMP.H', pre = "value >= 0" }]

[[requirement]]
id = "ONE-HEADER" # passed entered=2
contract = [{ line = "Clamp.h:2", pre = "value != 0" }]

[[requirement]]
id = "STATEMENT" # passed entered=1
contract = [{ in = "main", at = "total += left()", post = "total == 5" }]

[[requirement]]
id = "WHOLE-PATH" # passed entered=1
contract = [{ line = 'c:\users\ada\rover\src\main.c:5', post = "total == 10" }]
"#;

/// Each unit spells the folder in its own way. The sources have Windows' line ends when they are
/// compiled, and those of a checkout on Linux when they are read.
fn any_spelling_names_the_same_file(compiler: &str) {
    let scratch = Scratch::new();
    for (name, text) in SOURCES {
        scratch.write(name, text.replace('\n', "\r\n"));
    }
    let map =
        |folder: &str| format!("-fdebug-prefix-map={}={folder}", scratch.path("src").display());
    let left = [&map(r"c:\USERS\ada\rover/Debug\..\SRC"), "-c"];
    let left = scratch.compile(compiler, &scratch.path("src/left.c"), &left);
    let flags = [&map(r"C:\Users\Ada\Rover\Src"), left.to_str().unwrap()];
    let program = scratch.compile(compiler, &scratch.path("src/main.c"), &flags);
    for (name, text) in SOURCES {
        scratch.write(name, text);
    }

    let mapped = scratch.verify(&program, REQUIREMENTS, &["--source-map", "c:/users/ADA/rover=."]);
    mapped.assert_as_commented(REQUIREMENTS);
    assert_eq!(mapped.step("STATEMENT")["location"], "main.c:6:5");

    let unmapped = scratch.verify(&program, REQUIREMENTS, &[]);
    assert_eq!(unmapped.requirement("STATEMENT")["verdict"], "unknown");
    assert!(unmapped.output.stderr.contains("--source-map"), "{}", unmapped.output.stderr);
}
each_compiler!(any_spelling_names_the_same_file: gcc, clang);

/// Nothing in these paths shows that the compiler's host ignored letter case.
#[test]
fn a_share_with_forward_slashes_has_each_header_once() {
    let scratch = Scratch::new();
    for (name, text) in SOURCES {
        scratch.write(name, text);
    }
    let map = |folder| format!("-fdebug-prefix-map={}={folder}", scratch.path("src").display());
    let left = scratch.compile("gcc", &scratch.path("src/left.c"), &[&map("//nas/fw/SRC"), "-c"]);
    let flags = [&map("//nas/fw/Src"), left.to_str().unwrap()];
    let program = scratch.compile("gcc", &scratch.path("src/main.c"), &flags);
    let requirements = "[[requirement]]\nid = \"R\" # failed entered=2 failures=1
        contract = { line = 'Src/clamp.h:2', pre = 'value >= 0' }";
    let verified = scratch.verify(&program, requirements, &["--source-map", "//nas/fw=."]);
    verified.assert_as_commented(requirements);
}
