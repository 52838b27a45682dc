//! Changes to the requirements during a run.

use super::{LARGE, SMALL, Terminal};

#[test]
fn a_picked_node_is_written_armed_and_passes() {
    let Some(terminal) = Terminal::login() else { return };
    let before = terminal.scratch.read("login.req.toml");
    terminal.start(SMALL, "reqprobe run --tui --only AUTH-4 -- ./login");
    terminal.shows(&["not linked to any code"]).press(&["c", "a", "lba"]).shows(&["1 of"]);
    terminal.press(&["Enter"]).shows(&["the whole function"]);
    terminal.press(&["Right", "j", "Right"]).shows(&["code  database_verify("]);
    terminal.press(&["Left"]).shows(&["code  enum reply reply"]);
    terminal.press(&["Enter", "ui.atempts == 1"]).shows(&["did you mean `attempts`"]);
    // Enter on the last field goes back to the error, and adds nothing.
    terminal.press(&["Enter", "Enter", "C-u", "ui.att", "Tab"]).shows(&["pre   ui.attempts"]);
    assert_eq!(terminal.scratch.read("login.req.toml"), before);
    terminal.press(&[" == 1", "Enter", "reply == REPLY_ERROR", "C-y"]).shows(&["clipboard"]);
    terminal.press(&["Enter"]).shows(&["and armed", "○ AUTH-4"]);
    terminal.press(&["t", "ada", "Enter", "steam", "Enter"]).shows(&["✓ AUTH-4"]);
    terminal.press(&["C-]", "q"]).ends_with(0);

    let (after, copied) =
        (terminal.scratch.read("login.req.toml"), terminal.tmux(&["show-buffer"]));
    assert!(
        copied.ends_with("pre = \"ui.attempts == 1\"\npost = \"reply == REPLY_ERROR\"\n"),
        "{copied}"
    );
    assert!(after.starts_with(&before) && after.ends_with(&copied), "{after}");
}

#[test]
fn a_saved_file_is_reloaded_and_an_error_in_it_changes_nothing() {
    let Some(terminal) = Terminal::login() else { return };
    let original = terminal.scratch.read("login.req.toml");
    terminal.start(LARGE, "EDITOR='sed -i s/atempts/attempts/ login.req.toml; echo >opened' reqprobe run --tui -- ./login");
    terminal
        .shows(&["paused"])
        .press(&["c", "t", "a", "Enter", "b", "Enter", "C-]"])
        .shows(&["2 passed"]);

    let changed = original.replace("ui.attempts == old(ui.attempts) + 1", "ui.atempts == 1");
    terminal.scratch.write("login.req.toml", format!("# A line that moves all others.\n{changed}"));
    terminal.shows(&["1 error", "login.req.toml:21", "did you mean `attempts`", "✓ AUTH-2"]);
    terminal.press(&["E"]).shows(&[
        "reloaded",
        "✓ AUTH-1",
        "○ AUTH-2",
        "written at login.req.toml:10",
    ]);
    assert!(terminal.scratch.read("opened").starts_with("+21 /"));
    terminal.press(&["t", "a", "Enter", "b", "Enter", "C-]"]).shows(&["✓ AUTH-1", "✗ AUTH-2"]);
    terminal.press(&["q"]).ends_with(1);
}

#[test]
fn a_bad_file_is_refused_as_in_a_headless_run() {
    let Some(terminal) = Terminal::login() else { return };
    terminal
        .scratch
        .write("login.req.toml", "[[requirement]]\nid = 'A'\ncontract = { in = 'mian' }");
    terminal.start(SMALL, "reqprobe run --tui -- ./login");
    terminal.shows(&["login.req.toml:3", "`main`"]).ends_with(2);
}
