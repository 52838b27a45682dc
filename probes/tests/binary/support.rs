use std::path::{Path, PathBuf};
use std::process::Command;

use reqprobe_probes::binary::Binary;

/// A folder with a copy of the test programs, in which tools run.
pub struct Workshop(tempfile::TempDir);

impl Workshop {
    pub fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("binary test").tempdir().unwrap();
        for entry in
            Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/binary/programs").read_dir().unwrap()
        {
            let entry = entry.unwrap();
            std::fs::copy(entry.path(), folder.path().join(entry.file_name())).unwrap();
        }
        Self(folder)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Runs a command line, and returns its output.
    pub fn run(&self, line: &str) -> Vec<u8> {
        let output = Command::new("timeout")
            .arg("120")
            .args(line.split_whitespace())
            .current_dir(&self.0)
            .output()
            .unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    }

    pub fn open(&self, name: &str) -> Binary {
        Binary::open(self.path(name)).unwrap()
    }

    pub fn build(&self, line: &str) -> Binary {
        println!("{line}");
        _ = std::fs::remove_file(self.path("program"));
        self.run(&format!("{line} -o program"));
        self.open("program")
    }
}

/// The sorted paths of the copies that count as entries of the function `name`.
pub fn found(binary: &Binary, name: &str) -> Vec<String> {
    let functions = binary.find_functions(name, None).unwrap_or_else(|error| panic!("{error}"));
    let mut paths: Vec<_> =
        functions.into_iter().filter(|it| !it.delegates).map(|it| it.path).collect();
    paths.sort();
    paths
}

/// What must hold for an unoptimised build of `shop.c` and `stock.c`, however it is packed.
pub fn check_shop(binary: &Binary) {
    assert_eq!(binary.require_debug_info(), Ok(()));
    let add_item = binary.find_functions("add_item", None).unwrap().remove(0);
    assert_eq!(add_item.entry, binary.symbol("add_item").unwrap().address);
    assert_eq!(add_item.declared_at.unwrap().line, 20);
    let place = binary.location(add_item.entry).unwrap();
    assert_eq!(
        (place.line, place.file.ends_with("shop.c"), place.file.path.is_file()),
        (20, true, true)
    );
    let die = binary.die(add_item.die).unwrap();
    assert!(!die.is_optimised());
    let basket = die.children().find(|child| child.name() == Some("basket")).unwrap();
    assert!(basket.expression(gimli::DW_AT_location, add_item.entry).is_some());
    assert_eq!(
        basket.type_of().unwrap().type_of().unwrap().unsigned(gimli::DW_AT_byte_size),
        Some(8)
    );

    let copies = binary.find_functions("twice", None).unwrap();
    assert_eq!(copies.iter().map(|copy| copy.inlined).collect::<Vec<_>>(), [true, true]);
    assert_eq!(binary.die(copies[0].die).unwrap().called_at().unwrap().line, 23);
    assert_eq!(binary.function_name_at(copies[1].entry).unwrap(), "twice");
    assert_eq!(binary.function_at(copies[1].entry).unwrap().path, "add_item");
    for name in ["stock", "visits", "add_item::calls"] {
        let statics = binary.find_statics(name);
        assert!(
            matches!(statics[..], [one] if one.attr(gimli::DW_AT_location).is_some()),
            "{name}: {statics:?}"
        );
    }
    let opaque = binary.find_statics("handle")[0].type_of().unwrap().type_of().unwrap();
    assert_eq!(opaque.definition().unwrap().children().next().unwrap().name(), Some("secret"));
    assert_eq!(binary.find_enumerators("BUSY")[0].unsigned(gimli::DW_AT_const_value), Some(1));
}
