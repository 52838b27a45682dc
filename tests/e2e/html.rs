//! The HTML report, in headless Chromium.

use std::os::unix::fs::MetadataExt;

use serde_json::{Value, json};

use crate::exports::{door_run, export};
use crate::support::{Scratch, installed};

const HELPERS: &str = "
    const find = (selector) => document.querySelector(selector);
    const visible = (selector) => [...document.querySelectorAll(selector)].filter((it) => it.checkVisibility());
    const ids = () => visible('#matrix > tbody').map((row) => row.dataset.id).join(' ');
    const type = (text) => { find('#search').value = text; find('#search').dispatchEvent(new Event('input')); };
";

/// Opens the report of `run` at `#fragment`, and returns what `script` returns there.
pub fn in_browser(run: &Value, fragment: &str, script: &str) -> Value {
    let scratch = Scratch::new();
    let page = export(&scratch, run, "--html");
    let driver = format!(
        "<script>onload = () => {{ {HELPERS} const answer = JSON.stringify((() => {{ {script} }})());
         document.documentElement.textContent = '@@' + answer.replace(/[<>&]/g,
             (sign) => '\\\\u00' + sign.charCodeAt(0).toString(16)) + '@@'; }}</script>"
    );
    let path = scratch.write("report.html", page + &driver);
    let mut command = scratch.command("chromium");
    command.args([
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-sync",
    ]);
    command.args(["--disable-background-networking", "--disable-component-update", "--dump-dom"]);
    command.arg(format!("--user-data-dir={}", scratch.path("profile").display()));
    // Chromium refuses to start as root with its sandbox.
    if path.metadata().unwrap().uid() == 0 {
        command.arg("--no-sandbox");
    }
    let output = scratch.execute(command.arg(format!("file://{}#{fragment}", path.display())));
    let answer = output.stdout.split("@@").nth(1).unwrap_or_default();
    serde_json::from_str(answer).unwrap_or_else(|_| panic!("the script failed: {}", output.stderr))
}

#[test]
fn text_stays_text_and_the_filters_work() {
    if !installed("chromium") {
        return;
    }
    let script = "
        const seen = { fromAddress: ids(), title: document.title, marked: find('mark').textContent };
        seen.text = find('.failed .row th div').textContent;
        seen.drawing = find('.evidence img').naturalWidth;
        find('.tiles .suspect').click();
        seen.twoTiles = ids();
        find('.tiles .suspect').click();
        find('.tiles .failed').click();
        type('OPTIMISED cycles');
        seen.searched = [ids(), location.hash, visible('.details').length];
        find('.unknown .row').click();
        seen.opened = visible('.details').length;
        type('no such words');
        seen.nothing = [ids(), visible('#none').length];
        return seen;";
    let expected = json!({
        "fromAddress": "DOOR-2",
        "title": "door: 1 of 4 linked requirements failed",
        "marked": "start_motor(door)",
        "text": door_run()["requirements"][1]["title"],
        "drawing": 40,
        "twoTiles": "DOOR-1 DOOR-2",
        "searched": ["DOOR-3", "#q=OPTIMISED+cycles", 0],
        "opened": 1,
        "nothing": ["", 1],
    });
    assert_eq!(in_browser(&door_run(), "show=failed", script), expected);
}

#[test]
fn ten_thousand_requirements_come_a_page_at_a_time_and_all_can_be_found() {
    if !installed("chromium") {
        return;
    }
    let mut run = door_run();
    let requirement = |n| json!({ "id": format!("R-{n}"), "verdict": "unlinked" });
    run["requirements"] = (1..=10_000).map(requirement).collect();
    let script = "
        const first = visible('#matrix > tbody').length;
        find('#more').click();
        const second = visible('#matrix > tbody').length;
        type('r-9999');
        return [first, second, ids(), find('#shown').value];";
    assert_eq!(in_browser(&run, "", script), json!([300, 600, "R-9999", "1 of 10000"]));
}
