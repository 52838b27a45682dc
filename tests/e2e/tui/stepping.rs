//! Stepping, and what can be seen and changed while the program is paused.

use super::{LARGE, TICKS, Terminal, saved};
use crate::support::test_target;

#[test]
fn steps_through_events_and_evaluates_conditions() {
    let Some(terminal) = Terminal::login() else { return };
    terminal.start(LARGE, "reqprobe run --tui -- ./login");
    terminal.shows(&["paused"]).press(&["t", "ada", "Enter", "steam", "Enter", "C-]"]);
    terminal.press(&["n"]).shows(&[
        "entered login_button_action",
        "▶ login_button_action",
        "main  login.c",
    ]);
    terminal.press(&[":", "ui.passw", "Tab"]).shows(&["› ui.password"]);
    terminal.press(&[".text", "Enter"]).shows(&["ui.password.text = \"steam\""]);
    terminal.press(&["Up", "BSpace", "Enter"]).shows(&["did you mean `text`"]);
    terminal.press(&["Enter", "n"]).shows(&[
        "entered `refuse_login(ui)`",
        "pre is true",
        "reply = REPLY_ERROR",
    ]);
    terminal.press(&["s"]).shows(&["left `refuse_login(ui)`", "✓ AUTH-1"]);
    terminal
        .press(&["]"])
        .shows(&["▶ main"])
        .press(&[":", "ui.attempts", "Enter"])
        .shows(&["ui.attempts = 1"]);
    terminal.press(&["Enter", "f", "t", "ada", "Enter", "engine", "Enter", "C-]"]);
    terminal
        .shows(&["left `accept_login(ui)`", "post is false", "✗ AUTH-3"])
        .press(&["q"])
        .ends_with(1);
}

each_compiler!(shows_true_values_where_a_function_returns: gcc, clang);
fn shows_true_values_where_a_function_returns(compiler: &str) {
    let Some(terminal) = Terminal::new(&[]) else { return };
    terminal.scratch.compile(compiler, &test_target("terminal/ticker.c"), &[]);
    let contract =
        "[[requirement]]\nid = 'TICK'\ncontract = { in = 'tick', post = '$result != 22' }\n";
    terminal.scratch.write("tick.req.toml", contract);
    terminal.start(LARGE, "reqprobe run --tui -- ./ticker fast");
    terminal.shows(&["paused"]).press(&["f"]).shows(&["ticker left tick", "11×"]);
    terminal.press(&[":", "twice + number", "Enter"]).shows(&["twice + number = 33 "]);
    // Monitors keep only a sample of what holds, but the event that is stepped to has its values.
    terminal.press(&["Enter", "n"]).shows(&["12×", "ticker entered tick"]);
    terminal.press(&["n"]).shows(&["at this event", "$result = 24"]).press(&["q"]).ends_with(1);
}

#[test]
fn probes_are_removed_installed_and_reset_while_it_runs() {
    let Some(terminal) = Terminal::new(&["terminal/ticker.c"]) else { return };
    let always =
        "[[requirement]]\nid = 'ALWAYS'\ncontract = { in = 'tick', at = 'ticks = number' }\n";
    terminal.scratch.write("tick.req.toml", [TICKS, always].concat());
    terminal.start(LARGE, "reqprobe run --tui --json run.json -- ./ticker");
    let type_line = |line| terminal.press(&["t", line, "Enter", "C-]"]);
    terminal.shows(&["paused"]).press(&["c"]);
    type_line(".").shows(&["4 events"]);
    // The pause is answered only after the request before it has been carried out.
    terminal.press(&["i", "p"]).shows(&["probes out", "paused"]).press(&["c"]).shows(&["running"]);
    // The twelfth call, which would fail, goes by unseen.
    type_line("...........").shows(&["14×", "entered 2"]);
    terminal.press(&["i", "p"]).shows(&["paused"]).press(&["c"]);
    type_line("..").shows(&["17×", "entered 5", "✓ TICK"]);
    terminal.press(&["x"]).shows(&["○ TICK", "17×"]);
    type_line("").shows(&["18×", "entered 1", "✓ TICK"]);
    terminal.press(&["t", "C-d"]).shows(&["18 ticks", "ended"]).press(&["q"]).ends_with(0);
    assert!(saved(&terminal)["notes"].to_string().contains("probes of TICK were removed"));
}
