//! What the name of a function means.

use reqprobe_probes::binary::{Binary, LookupError};

use crate::support::{Workshop, found};
use harness::installed;

fn is_ambiguous(binary: &Binary, name: &str) -> bool {
    matches!(binary.find_functions(name, None), Err(LookupError::Ambiguous { .. }))
}

fn is_optimised(binary: &Binary, name: &str) -> bool {
    binary.die(binary.find_functions(name, None).unwrap()[0].die).unwrap().is_optimised()
}

fn paths_in_line(binary: &Binary, file: &str, line: u32) -> Vec<String> {
    binary.functions_in_lines(file, line..=line).into_iter().map(|function| function.path).collect()
}

#[test]
fn c_functions() {
    for compiler in ["gcc", "clang"] {
        if !installed(compiler) {
            continue;
        }
        let shop = Workshop::new();
        let binary = shop
            .build(&format!("{compiler} -g -ffunction-sections -Wl,--gc-sections shop.c stock.c"));
        let error = |name| binary.find_functions(name, None).unwrap_err();
        assert!(is_ambiguous(&binary, "helper"));
        assert_eq!(binary.find_functions("helper", Some("stock.c")).unwrap().len(), 1);
        assert!(binary.find_functions("helper", Some("ock.c")).is_err());
        assert_eq!(found(&binary, "*e*p*"), ["helper", "helper"]);
        assert_eq!(found(&binary, "add_item()"), ["add_item"]);
        assert!(matches!(error("never_called"), LookupError::NoCode { .. }));
        assert!(matches!(error("puts"), LookupError::NoDebugInfo { .. }));
        assert_eq!(error("add_itme").help().unwrap(), "did you mean `add_item`?");
        assert_eq!(paths_in_line(&binary, "shop.c", 15), ["twice", "twice"]);
        let names: Vec<_> =
            binary.function_names().into_iter().map(|function| function.path).collect();
        assert_eq!(names, ["add_item", "helper", "helper", "main", "restock", "twice"]);
    }
}

#[test]
fn cpp_functions() {
    for compiler in [
        "g++ -g",
        "clang++ -g",
        "g++ -gdwarf-4 -fdebug-types-section",
        "clang++ -g -fdebug-types-section",
    ] {
        if !installed(compiler) {
            continue;
        }
        let shop = Workshop::new();
        let binary = shop.build(&format!("{compiler} stores.cpp"));
        assert_eq!(found(&binary, "Store::put"), ["shop::Cache::put", "shop::Disk::put"]);
        assert_eq!(found(&binary, "Disk::put(int)"), ["shop::Cache::put", "shop::Disk::put"]);
        assert_eq!(found(&binary, "put(const char *)"), ["shop::Disk::put"]);
        assert_eq!(found(&binary, "larger"), ["shop::larger<double>", "shop::larger<int>"]);
        for name in ["put", "put(int)", "Disk::put", "resize"] {
            assert!(is_ambiguous(&binary, name), "{name}");
        }
        for name in [
            "Disk::Disk",
            "~Disk",
            "~Cache",
            "Store::~Store",
            "operator <",
            "Disk::operator()",
            "operator*",
            "shop::hidden",
            "resize(Size)",
            "resize(unsigned long)",
            "resize(const Disk &)",
            "Shelf::*",
        ] {
            assert_eq!(found(&binary, name).len(), 1, "{name}");
        }
        assert_eq!(
            binary.folded_with(&binary.find_functions("Disk::Disk", None).unwrap()[0]),
            [""; 0]
        );
        assert!(paths_in_line(&binary, "stores.cpp", 40)[0].ends_with("operator()"));
        assert!(matches!(binary.find_statics("Store::opened")[..], [one] if !one.is_declaration()));
        assert_eq!(binary.find_enumerators("Mode::Busy").len(), 1);
        assert_eq!(binary.find_types("shop::Disk").len(), 1);
        let sites = binary.call_sites(binary.symbol("main").unwrap().address);
        assert_eq!(sites.iter().filter(|site| site.catches).count(), 1);
        assert!(sites.iter().any(|site| site.landing_pad.is_some() && !site.catches));
    }
}

#[test]
fn rust_functions() {
    for options in ["", "-Csymbol-mangling-version=v0"] {
        let shop = Workshop::new();
        let binary = shop.build(&format!("rustc -g {options} bank.rs"));
        let (disk, memory) =
            ("<bank::Disk as bank::Store>::put", "<bank::Memory as bank::Store>::put");
        assert_eq!(found(&binary, "Store::put"), [disk, memory, memory]);
        assert_eq!(found(&binary, "Memory<T>::put"), [memory, memory]);
        assert_eq!(found(&binary, "<Disk as Store>::put"), [disk]);
        assert_eq!(found(&binary, "put_twice").len(), 2);
        assert_eq!(found(&binary, "Disk::put_twice").len(), 1);
        assert_eq!(found(&binary, "new"), ["bank::Shelf::new"]);
        assert_eq!(found(&binary, "Shelf::*"), ["bank::Shelf::new", "bank::Shelf::put"]);
        assert!(found(&binary, "Vec::push").contains(&"alloc::vec::Vec::push".to_owned()));
        assert!(is_ambiguous(&binary, "put"));
        assert!(paths_in_line(&binary, "bank.rs", 38)[0].contains("{closure"));
        assert_eq!(binary.find_statics("bank::LIMIT").len(), 1);
        assert!(!is_optimised(&binary, "main") && is_optimised(&binary, "lang_start_internal"));
    }
}

#[test]
fn optimised_code_is_recognised() {
    let shop = Workshop::new();
    for compiler in [
        "gcc -g -Og",
        "gcc -g -O2 -gno-record-gcc-switches",
        "gcc -g -O2 -flto",
        "clang -g -O1",
        "clang -gdwarf-2 -O2",
    ] {
        if !installed(compiler) {
            continue;
        }
        assert!(is_optimised(&shop.build(&format!("{compiler} shop.c stock.c")), "main"));
    }
    assert!(is_optimised(&shop.build("rustc -g -Copt-level=1 bank.rs"), "Shelf::put"));
    let binary = shop.build("gcc -g attribute.c");
    assert_eq!(
        ["fast", "plain", "main"].map(|name| is_optimised(&binary, name)),
        [true, false, false]
    );
}

#[test]
fn a_thunk_with_an_undescribed_copy_is_reported() {
    let shop = Workshop::new();
    for (compiler, hidden) in
        [("g++", 0), ("g++ -O2", 1), ("clang++ -O2", 1), ("g++ -O2 -shared -fPIC -fno-inline", 0)]
    {
        if !installed(compiler) {
            continue;
        }
        let binary = shop.build(&format!("{compiler} -g thunks.cpp"));
        let merged = |name| {
            binary
                .find_functions(name, None)
                .unwrap()
                .iter()
                .flat_map(|it| binary.folded_with(it))
                .count()
        };
        assert_eq!((merged("Second::copied"), merged("Second::jumped_to")), (hidden, 0));
    }
}
