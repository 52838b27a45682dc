//! Any text is a property that can be checked, or an error that can be shown.

#![no_main]

use std::sync::LazyLock;

use reqprobe_requirements::property::Property;
use reqprobe_requirements::scenario::{Bounds, Check, Checker, Diagram, Library};

static DIAGRAM: LazyLock<Option<Diagram>> = LazyLock::new(|| {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../test-targets/drone/diagrams/capture.puml");
    Library::open(path.as_ref()).and_then(|mut library| library.only()).ok()
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    assert!(DIAGRAM.is_some(), "the drone's diagram cannot be read");
    for read in [Property::from_pattern(text), Property::from_ltl(text)] {
        match (read, &*DIAGRAM) {
            (Ok(property), Some(diagram)) => {
                let bounds = Bounds { max_states: 1_000, ..Bounds::default() };
                Checker::new(diagram, bounds).check(Check::Holds(&property), &mut |_| ());
            }
            (read, _) => drop(read.err().map(|error| error.render(false))),
        }
    }
});
