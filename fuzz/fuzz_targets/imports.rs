//! Any text is refused as a table, a StrictDoc document or a needs.json, or else gives a requirement
//! file that loads and that a second import leaves as it is.

#![no_main]

use std::sync::LazyLock;
use std::{fs, io};

use reqprobe_requirements::import::{Import, Options, update};
use reqprobe_requirements::load_text;
use tempfile::TempDir;

static FOLDER: LazyLock<io::Result<TempDir>> = LazyLock::new(TempDir::new);

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // An included document must not lead out of the folder.
    if String::from_utf8_lossy(bytes).contains("DOCUMENT_FROM_FILE") {
        return;
    }
    let name = match bytes.first() {
        Some(b'[') => "m.sdoc",
        Some(b'{') => "m.json",
        _ => "m.csv",
    };
    let path = FOLDER.iter().map(|folder| folder.path().join(name)).next().unwrap_or_default();
    assert!(fs::write(&path, bytes).is_ok(), "the input cannot be written");
    let Ok(import) = Import::read(&path, &Options::default()) else { return };
    let output = path.with_extension("req.toml");
    let Ok(first) = update(&import, &output, "", Vec::new) else { return };
    let text = first.text.unwrap_or_default();
    assert!(!load_text(&output, &text).has_errors(), "this does not load:\n{text}");
    let again = update(&import, &output, &text, Vec::new);
    assert!(again.is_ok_and(|again| again.text.is_none()), "this changed again:\n{text}");
});
