//! Any text is a condition or an error that can be shown.

#![no_main]

use reqprobe_requirements::condition::{Condition, Context};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let names = ["q".to_owned()];
    let all = Context {
        queries: &names,
        variables: &names,
        old: true,
        result: true,
        construct: true,
        ..Context::default()
    };
    for context in [all, Context::default()] {
        match Condition::parse_text(text, context) {
            Ok(condition) => {
                condition.expr.any(&mut |part| {
                    assert!(text.get(part.range.clone()).is_some(), "{part:?} is not in the text");
                    false
                });
            }
            Err(error) => drop(error.render(false)),
        }
    }
});
