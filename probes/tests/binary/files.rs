//! Files of the wrong kind, and the ways in which debug information ships.

use std::fs;

use reqprobe_probes::binary::{Binary, NoDebugInfo, OpenError};

use crate::support::{Workshop, check_shop, found};
use harness::installed;

#[test]
fn a_file_that_is_no_program_says_what_it_is() {
    let shop = Workshop::new();
    shop.build("gcc shop.c stock.c");
    shop.run("gcc -c stock.c");
    let mut program = fs::read(shop.path("program")).unwrap();
    fs::write(shop.path("short"), &program[..program.len() / 2]).unwrap();
    program[18] = 243; // e_machine: RISC-V
    fs::write(shop.path("foreign"), program).unwrap();
    fs::write(shop.path("script"), "#!/bin/sh\n").unwrap();
    fs::write(shop.path("empty"), "").unwrap();
    let error = |name| Binary::open(shop.path(name)).unwrap_err();
    assert!(matches!(error("nothing"), OpenError::Missing { .. }));
    assert!(matches!(error("."), OpenError::Directory { .. }));
    assert!(matches!(error("script"), OpenError::Script { .. }));
    assert!(matches!(error("empty"), OpenError::NotElf { .. }));
    assert!(matches!(error("stock.o"), OpenError::NotLinked { .. }));
    assert!(matches!(error("short"), OpenError::Damaged { .. }));
    assert!(matches!(error("foreign"), OpenError::WrongArchitecture { .. }));
    assert!(matches!(
        shop.open("program").require_debug_info(),
        Err(NoDebugInfo::NotBuiltIn { .. })
    ));
    shop.run("strip program");
    assert!(matches!(shop.open("program").require_debug_info(), Err(NoDebugInfo::Stripped { .. })));
    assert!(matches!(
        shop.build("rustc bank.rs").require_debug_info(),
        Err(NoDebugInfo::OnlyStandardLibrary { .. })
    ));
}

#[test]
fn every_version_and_packing_reads_the_same() {
    if !installed("clang") {
        return;
    }
    let shop = Workshop::new();
    for compiler in [
        "gcc -gdwarf-2",
        "gcc -gdwarf-3 -no-pie",
        "gcc -gdwarf-4 -fdebug-types-section",
        "gcc -g -gz -gno-record-gcc-switches",
        "gcc -g -gdwarf64",
        "gcc -g -flto",
        "gcc -gdwarf-4 -gsplit-dwarf",
        "gcc -gdwarf-5 -gsplit-dwarf -fdebug-types-section",
        "clang -gdwarf-2",
        "clang -gdwarf-4",
        "clang -gdwarf-5 -ffunction-sections",
        "clang -gdwarf-5 -gsplit-dwarf",
    ] {
        check_shop(&shop.build(&format!("{compiler} shop.c stock.c")));
    }
    assert!(shop.open("program").source_files("stock.c")[0].md5.is_some());
}

#[test]
fn a_separate_debug_file_is_used_only_for_its_own_build() {
    let shop = Workshop::new();
    for id in ["--build-id", "--build-id=none"] {
        shop.build(&format!("gcc -g -Wl,{id} shop.c stock.c"));
        shop.run("objcopy --only-keep-debug --compress-debug-sections program program.debug");
        shop.run("objcopy --strip-all --add-gnu-debuglink=program.debug program");
        check_shop(&shop.open("program"));
        shop.run(&format!("gcc -g -O1 -Wl,{id} shop.c stock.c -o program.debug"));
        assert!(matches!(
            shop.open("program").require_debug_info(),
            Err(NoDebugInfo::FileMismatched { .. })
        ));
        shop.run("rm program.debug");
        assert!(
            shop.open("program")
                .require_debug_info()
                .unwrap_err()
                .help()
                .contains(".debug/program.debug")
        );
    }
}

#[test]
fn split_units_are_found_in_a_package_or_reported_missing() {
    let shop = Workshop::new();
    shop.run("gcc -gdwarf-4 -gsplit-dwarf -c shop.c stock.c");
    shop.build("gcc shop.o stock.o");
    shop.run("dwp -e program");
    shop.run("rm stock.dwo");
    check_shop(&shop.open("program"));
    shop.run("rm program.dwp");
    assert!(
        shop.open("program").require_debug_info().unwrap_err().to_string().contains("stock.dwo")
    );
    for packing in ["packed", "unpacked"] {
        let binary = shop.build(&format!("rustc -g -Csplit-debuginfo={packing} bank.rs"));
        assert_eq!(binary.require_debug_info(), Ok(()));
        assert_eq!(found(&binary, "Store::put").len(), 3);
    }
}

#[test]
fn libraries_and_imports_are_resolved_without_running() {
    let shop = Workshop::new();
    shop.run("gcc -g -shared -fPIC stock.c -o libstock.so");
    let binary = shop.build("gcc -g shop.c -L. -lstock -Wl,-rpath,$ORIGIN");
    let libraries = binary.libraries();
    assert_eq!(libraries[0].path, Some(shop.path("libstock.so")));
    let libc = Binary::open(libraries[1].path.as_ref().unwrap()).unwrap();
    assert!(libc.frame_rule(libc.symbol("longjmp").unwrap().address).is_some());
    let stubs = binary.section(".plt").unwrap();
    let names: Vec<_> =
        (0..4).filter_map(|slot| binary.import_name(stubs.start.offset(16 * slot))).collect();
    assert!(names.contains(&"puts") && names.contains(&"restock"), "{names:?}");
    let constructor = binary.pointer_at(binary.section(".init_array").unwrap().start).unwrap();
    assert_eq!(binary.symbol_at(constructor).unwrap().name, "frame_dummy");
}

#[test]
fn what_dwz_moved_to_a_supplement_is_found() {
    if !installed("dwz") {
        return;
    }
    let shop = Workshop::new();
    shop.build("gcc -g shop.c stock.c");
    shop.run("gcc -g -no-pie shop.c stock.c -o other");
    shop.run("dwz -m shared.debug program other");
    check_shop(&shop.open("program"));
    shop.run("rm shared.debug");
    assert!(
        shop.open("program").require_debug_info().unwrap_err().to_string().contains("shared.debug")
    );
}
