//! Any file is PlantUML that can be checked, or an error that can be shown.

#![no_main]

use std::sync::LazyLock;
use std::{fs, io};

use reqprobe_requirements::scenario::{Bounds, Check, Checker, Library};
use tempfile::TempDir;

static FOLDER: LazyLock<io::Result<TempDir>> = LazyLock::new(TempDir::new);

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // An `!include` must not lead out of the folder.
    let text = String::from_utf8_lossy(bytes).to_lowercase();
    if ["include", "load_json"].iter().any(|word| text.contains(word)) && text.contains(['/', '%'])
    {
        return;
    }
    let path = FOLDER.iter().map(|folder| folder.path().join("d.puml")).next().unwrap_or_default();
    assert!(fs::write(&path, bytes).is_ok(), "the input cannot be written");
    let diagrams = Library::open(&path).map(|mut library| library.diagrams());
    for (_, diagram) in diagrams.unwrap_or_else(|error| vec![(String::new(), Err(error))]) {
        match diagram {
            Ok(diagram) => {
                let bounds = Bounds { max_states: 200, ..Bounds::default() };
                Checker::new(&diagram, bounds).analyse(&[Check::NothingImplied], &mut |_| ());
            }
            Err(error) => drop(error.render(false)),
        }
    }
});
