//! `reqprobe nodes`, and the messages for keys that name nothing.

use crate::support::{Scratch, test_target};

fn every_listed_step_can_be_pasted(compiler: &str) {
    let (source, function, parts): (_, _, &[&str]) = match compiler {
        "gcc" => (
            "shapes.c",
            "*",
            &["#   code: char *", "#   result: int (line 19)", "at = \"while (count--) ...\""],
        ),
        "clang++" => ("objects.cpp", "sorted", &["at = \"next()\", nth = 2", "at = \"throw 'c'\""]),
        _ => (
            "bodies.rs",
            "task",
            &["at = \"step(10)\"", "at = \"pause().await\" }, # bodies.rs:30:9\n"],
        ),
    };
    let scratch = Scratch::new();
    let program = scratch.compile(compiler, &test_target(&format!("placement/{source}")), &[]);
    let listing = scratch.reqprobe(&["nodes", program.to_str().unwrap(), function]).stdout;
    for part in parts {
        assert!(listing.contains(part), "no `{part}` in\n{listing}");
    }
    let verified =
        scratch.verify(&program, &format!("[[requirement]]\nid = \"all\"\n{listing}"), &[]);
    let verifications = verified.requirement("all")["verifications"].as_array().unwrap();
    let steps =
        verifications.iter().flat_map(|verification| verification["steps"].as_array().unwrap());
    let listed: Vec<&str> =
        listing.lines().filter_map(|line| Some(line.split_once("}, # ")?.1)).collect();
    assert_eq!(steps.clone().count(), listed.len());
    for (step, comment) in steps.zip(listed) {
        assert!(
            comment.starts_with(step["location"].as_str().unwrap()),
            "{step} was listed at {comment}"
        );
    }
}

fn mistakes_show_the_way_out(compiler: &str) {
    let scratch = Scratch::new();
    let program = scratch.compile(compiler, &test_target("placement/shapes.c"), &[]);
    let mistakes = [
        (r#"in = "sum", at = "retrun result""#, "shapes.c:23:5  return result"),
        (r#"in = "spin", at = "if (n > 9)""#, "if (n > 9) ..."),
        (r#"in = "interpret", at = "*code++""#, "nth = 2: shapes.c:60"),
        (r#"in = "sum", at = "va_end(list)", nth = 2"#, "matches only once"),
        (r#"line = "shape.c:3""#, "did you mean `shapes.c`?"),
    ];
    let contract = |(index, (keys, _))| {
        format!("[[requirement]]\nid = \"{index}\"\ncontract = [{{ {keys} }}]\n")
    };
    scratch
        .write("all.req.toml", mistakes.into_iter().enumerate().map(contract).collect::<String>());
    let output = scratch.reqprobe(&["check", program.to_str().unwrap()]);
    assert_eq!(output.status, Some(2));
    for (_, help) in mistakes {
        assert!(output.stderr.contains(help), "no `{help}` in\n{}", output.stderr);
    }
    assert_eq!(scratch.reqprobe(&["nodes", program.to_str().unwrap(), "summ"]).status, Some(2));
}

each_compiler!(every_listed_step_can_be_pasted: gcc, clangxx, rustc);
each_compiler!(mistakes_show_the_way_out: gcc);

const INLINED: &str = "
pub struct Packet<T>(T);
impl<T: AsMut<[u8]>> Packet<T> {
    #[inline]
    pub fn set(&mut self, value: u8) {
        let data = self.0.as_mut();
        data[0] = (data[0] & !0xf0) | (value << 4);
    }
}
struct Version;
impl Version { fn number(&self) -> u8 { 4 } }
struct Serial(u8);
impl Serial { #[inline(never)] fn number(&self) -> u8 { println!(); self.0 } }
#[inline(never)]
fn emit<T: AsMut<[u8]>>(packet: &mut Packet<T>) { packet.set(Version.number()); }
fn main() {
    let mut bytes = [Serial(1).number(); 4];
    let mut packet = Packet(std::hint::black_box(&mut bytes[..]));
    emit(&mut packet);
    std::hint::black_box(&packet);
}
";

#[test]
fn what_is_valid_without_optimisation_is_no_error_with_it() {
    let requirements = r#"
[[requirement]]
id = "argument" # unknown
contract = { in = "Packet::set", pre = "value == 4" }
[[requirement]]
id = "dropped" # unknown
contract = { in = "Version::number", pre = "true" }
"#;
    let scratch = Scratch::new();
    let program = scratch.compile("rustc", &scratch.write("packet.rs", INLINED), &["-O"]);
    scratch.verify(&program, requirements, &[]).assert_as_commented(requirements);
}
