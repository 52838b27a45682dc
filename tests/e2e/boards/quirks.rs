//! For each quirk of real hardware, the very thing that it would spoil.
//!
//! `REQPROBE_QUIRKS` also runs all the other tests of boards with quirks.

use debug_port::{Board, Quirk, Quirks};

use super::bench::{Bench, Way, fixture, on_benches};

const SIGNED: &str = "[[requirement]]\nid = 'CALLED'\ncontract = [{ in = 'is_signed' }]";

fn bench(quirks: &[Quirk], board: Board, way: Way, source: &str, flags: &[&str]) -> Option<Bench> {
    let quirks = quirks.iter().copied().fold(Quirks::default(), Quirks::with);
    Bench::with_quirks(board, quirks, way, source, flags)
}

#[test]
fn zeros_for_a_failed_read_are_no_value_and_a_fault_is_caught_without_demcr() {
    let quirks = [Quirk::ZerosForFailedReads, Quirk::ServerRewritesDemcr];
    let source = "firmware/features.c";
    let Some(bench) = bench(&quirks, Board::CORTEX_M3, Way::OpenOcd, source, &["-DCRASH"]) else {
        return;
    };
    let requirements = r#"
        [[requirement]]
        id = "DANGLING" # unknown
        contract = [{ in = "configure", when = "$calls == 2", pre = "port->status == 0" }]
        [[requirement]]
        id = "TRUE-ZERO" # passed
        contract = [{ in = "configure", pre = "endless_tries == 0" }]"#;
    let run = bench.verify(requirements, &[]);
    run.assert_as_commented(requirements);
    assert_eq!(run.report["target"]["signal"], "HardFault", "{}", run.output.stderr);
}

fn an_interrupt_that_enters_a_step_changes_no_count(board: Board, way: Way) {
    let quirks = [Quirk::PendingInterruptEntersStep];
    let Some(bench) = bench(&quirks, board, way, "firmware/masks.c", &["-DVECTORS_IN_RAM"]) else {
        return;
    };
    let requirements = fixture("firmware/masks.req.toml")
        + r#"
        [[requirement]]
        id = "QUERY-WITH-INTERRUPTS-ON" # passed entered=3
        contract = [{ in = "lock", pre = "ticks_now() == ticks" }]
        [[requirement]]
        id = "ONCE" # passed entered=1
        contract = [{ in = "ticks_now" }]"#;
    let run = bench.verify(&requirements, &["--allow-changes"]);
    run.assert_as_commented(&requirements);
    assert_eq!(run.output.stdout, "0 0", "{}", run.output.stderr);
}
on_benches!(an_interrupt_that_enters_a_step_changes_no_count: m3_swd = CORTEX_M3 by Swd);

#[test]
fn flashing_keeps_data_on_a_chip_that_sleeps_has_erased_pages_and_boots_from_rom() {
    let quirks = [Quirk::BootRom, Quirk::ZerosInSleep, Quirk::ErasedFlashFaults];
    let Some(mut bench) = bench(&quirks, Board::CORTEX_M0, Way::Swd, "robot/c", &[]) else {
        return;
    };
    // The settings begin in the middle of an erased page, and end before a calibration.
    let (erased, calibration) = (0x2_0000, 0x2_0700);
    assert!(bench.rig().poke(erased, &[0xff; 2048]).unwrap());
    assert!(bench.rig().poke(calibration, &0x1234_5678_u32.to_le_bytes()).unwrap());
    let flags = ["-DSETTINGS", "-Wl,--section-start=.settings=0x20100"];
    bench.firmware = bench.build("firmware/images.c", &flags);
    let run = bench.verify(SIGNED, &["--flash"]);
    assert_eq!(run.output.status, Some(0), "{}", run.output.stderr);
    let words = [erased, 0x2_0100, 0x2_0500, calibration].map(|at| bench.rig().peek(at).unwrap());
    assert_eq!(words, [u32::MAX, 7, 9, 0x1234_5678].map(Some));
}

#[test]
fn a_signed_image_is_verified_with_the_chips_own_values() {
    let quirks = [Quirk::SignedImage];
    let Some(bench) = bench(&quirks, Board::CORTEX_M3, Way::Swd, "firmware/images.c", &[]) else {
        return;
    };
    assert!(bench.rig().poke(bench.address_of("checksum"), &[0x44, 0x33, 0x22, 0x11]).unwrap());
    let requirements = r#"
        [[requirement]]
        id = "SIGNED" # passed
        contract = [{ in = "is_signed", pre = "checksum == 0x11223344", post = "$result == 1" }]"#;
    let run = bench.verify(requirements, &[]);
    run.assert_as_commented(requirements);
    for section in [".text, from 0x00000400", ".rodata"] {
        let note = format!("in 4 of the bytes of {section}");
        assert!(run.output.stderr.contains(&note), "{}", run.output.stderr);
    }

    assert!(bench.rig().poke(bench.address_of("is_signed") + 4, &[0, 0xbf]).unwrap());
    let refused = bench.scratch.execute(&mut bench.command(requirements, &["--reset"]));
    assert!(refused.status == Some(2) && refused.stderr.contains("signed image"), "{refused:?}");
}

#[test]
fn firmware_that_sleeps_is_known_and_its_code_in_ram_restored() {
    let quirks = [Quirk::ZerosInSleep, Quirk::ImageInRam];
    let Some(bench) = bench(&quirks, Board::CORTEX_M3, Way::Swd, "robot/c", &[]) else { return };
    let address = bench.address_of("HardFault_Handler");
    let code = || [address, address + 4].map(|at| bench.rig().peek(at).unwrap());
    let before = code();
    let never = "[[requirement]]\nid = 'NEVER'\ncontract = [{ in = 'HardFault_Handler' }]";
    let ended =
        bench.scratch.execute(&mut bench.command(never, &["--allow-halt", "--timeout", "100ms"]));
    assert!(ended.stderr.contains("1 pending") && !ended.stderr.contains("differs"), "{ended:?}");
    assert_eq!(code(), before);
}

#[test]
fn an_image_in_ram_is_started_there_and_ends_at_a_reset() {
    let quirks = [Quirk::ImageInRam];
    let Some(mut bench) = bench(&quirks, Board::CORTEX_M3, Way::Swd, "robot/c", &[]) else {
        return;
    };
    bench.firmware = bench.build("firmware/features.c", &["-DRESET"]);
    let requirements = r#"
        [[requirement]]
        id = "RAN" # unknown entered=3
        contract = [{ in = "in_ram" }]"#;
    let run = bench.verify(requirements, &["--flash"]);
    run.assert_as_commented(requirements);
    assert!(run.output.stderr.contains("started another program"), "{}", run.output.stderr);
    bench.assert_left_running();
}

fn flash_is_not_taken_for_ram(board: Board, way: Way) {
    let source = "firmware/features.c";
    let Some(bench) = bench(&[Quirk::FlashElsewhere], board, way, source, &[]) else { return };
    let requirements = fixture("firmware/features.req.toml");
    let run = bench.verify(&requirements, &[]);
    run.assert_as_commented(&requirements);
    // Only firmware that was seen from its start, here also behind a boot ROM, must exit with 0.
    assert!(run.report["target"]["expected_status"].is_null(), "{}", run.report["target"]);
}
on_benches!(flash_is_not_taken_for_ram: alias = CORTEX_M4 by Swd, among_ram = CORTEX_M33 by Swd);

#[test]
fn a_large_image_is_compared_in_blocks_and_with_progress() {
    let (quirks, source) = ([Quirk::NoRawBlockReads], "firmware/images.c");
    let Some(bench) = bench(&quirks, Board::CORTEX_M3, Way::Swd, source, &["-DLARGE"]) else {
        return;
    };
    let run = bench.verify(SIGNED, &[]);
    assert!(run.output.stderr.contains("flash: comparing"), "{}", run.output.stderr);
    // Word by word, its 64 KiB would take 16,384.
    let halts = bench.rig().observe().unwrap().halts;
    let longest = halts.iter().max_by_key(|halt| halt.transfers).unwrap();
    println!("{longest:?}");
    assert!(longest.transfers > 16_384 && longest.round_trips < 2_000, "{longest:?}");
}
