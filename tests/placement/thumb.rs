//! The differential test on Cortex-M: the guarded copy runs here, and the plain one in QEMU.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use debug_port::{Board, Quirks};
use serde_json::Value;

use crate::differential::seeds;
use crate::firmware;
use crate::generate::{Language, Tally, Truth, generate};
use crate::support::{Running, Scratch, installed, test_target};

pub const C_MAIN: &str = r#"
#ifdef __cplusplus
extern "C"
#endif
void board_print_number(unsigned long);
int main(void) { run(); board_print_number(TICKS); return 0; }
"#;

pub fn rust_main() -> String {
    format!(
        "#[path = {:?}] mod board;
        extern \"C\" fn on_tick() {{}}
        fn main() -> u32 {{ run(); board::print_number(ticks()); 0 }}",
        test_target("robot/board/board.rs")
    )
}

/// An object file for a Cortex-M0 or M3.
pub fn compile_by_clang(scratch: &Scratch, board: Board, source: &Path, flags: &[&str]) -> PathBuf {
    let cpu = if board == Board::CORTEX_M0 { "-mcpu=cortex-m0" } else { "-mcpu=cortex-m3" };
    let mut clang = scratch.command("clang");
    clang.args(["--target=arm-none-eabi", cpu, "-g", "-c", "-o", "program.o"]);
    let compiled = scratch.execute(clang.arg(source).args(flags));
    assert_eq!(compiled.status, Some(0), "{}", compiled.stderr);
    scratch.path("program.o")
}

/// The report of a run in QEMU, which must end as `log` does. `None` if a tool is missing.
pub fn verify(
    scratch: &Scratch,
    board: Board,
    source: &Path,
    flags: &[&str],
    requirements: &str,
    log: &str,
) -> Option<Value> {
    let elf =
        firmware::build(scratch, (board, Quirks::default()), &[source], flags, "firmware.elf")?;
    let (mut qemu, address) = debug_port::qemu_server(board, Quirks::default(), &elf).unwrap();
    let _qemu = Running::start(qemu.stderr(Stdio::null()));
    scratch.write("test.req.toml", requirements);
    let ran = scratch.reqprobe(&[
        "remote",
        "--json",
        "report.json",
        &address.to_string(),
        "firmware.elf",
    ]);
    assert_eq!(
        Some(&*format!("end {}", ran.stdout)),
        log.lines().last(),
        "{source:?} {flags:?}: {}",
        ran.stderr
    );
    Some(serde_json::from_str(&scratch.read("report.json")).unwrap())
}

fn random_firmware_is_counted_exactly(language: Language, boards: &[Board]) {
    let (compiler, extension, flags): (_, _, &[&str]) = match language {
        Language::C => ("gcc", "c", &["-w"]),
        Language::Cpp => ("g++", "cpp", &["-w", "-fno-exceptions", "-fno-rtti"]),
        Language::Rust | Language::AsyncRust => ("rustc", "rs", &["-Awarnings"]),
    };
    let (mut unoptimised, mut optimised) = (Tally::default(), Tally::default());
    for seed in seeds() {
        let board = boards[seed as usize % boards.len()];
        let (scratch, program) =
            (Scratch::new(), generate(language, seed, language == Language::C && seed % 3 == 1));
        let guarded = scratch.write(&format!("guarded.{extension}"), &program.guarded);
        let log = scratch
            .execute(&mut scratch.command(scratch.compile(compiler, &guarded, &flags[..1])))
            .stdout;
        let truth = Truth::new(&program, &log);

        let file = format!("seed{seed}.{extension}");
        let (text, level) = match language {
            Language::Rust => (
                format!("#![no_std] #![no_main] {}{}", program.plain, rust_main()),
                ["-Copt-level=s", "-Copt-level=2", "-Copt-level=1"],
            ),
            _ => (program.plain.clone() + C_MAIN, ["-Os", "-O2", "-Og"]),
        };
        if let Some(folder) = std::env::var_os("REQPROBE_KEEP") {
            std::fs::write(Path::new(&folder).join(&file), &text).unwrap();
        }
        let source = scratch.write(&file, text);
        for (level, tally) in
            [(None, &mut unoptimised), (Some(level[seed as usize % 3]), &mut optimised)]
        {
            let flags: Vec<&str> = flags.iter().copied().chain(level).collect();
            let build = format!("{file} {} {}", board.machine, level.unwrap_or_default());
            let requirements = truth.requirements(&file, level.is_none());
            let Some(report) = verify(&scratch, board, &source, &flags, &requirements, &log) else {
                return;
            };
            truth.judge(&report, &build, tally);
        }
    }
    println!("{language:?}, unoptimised: {unoptimised:.4}{language:?}, optimised: {optimised}");
    assert!(
        unoptimised.wrong.is_empty() && optimised.wrong.is_empty(),
        "some nodes were counted wrong"
    );
    assert!(
        unoptimised.percent_exact() >= 85.0 && optimised.exact > 0,
        "too many nodes were refused"
    );
}

#[test]
fn c() {
    random_firmware_is_counted_exactly(Language::C, &Board::ALL);
}

#[test]
fn cpp() {
    if !installed("g++") {
        return;
    }
    random_firmware_is_counted_exactly(Language::Cpp, &[Board::CORTEX_M4, Board::CORTEX_M0]);
}

#[test]
fn rust() {
    random_firmware_is_counted_exactly(Language::Rust, &[Board::CORTEX_M0, Board::CORTEX_M3]);
}
