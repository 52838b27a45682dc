use crossterm::event::{KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use insta::assert_snapshot;
use ratatui::style::{Color, Modifier};
use reqprobe_channel::{self as channel, Changes, Effect, Function, News, Node, Part, Variable};
use reqprobe_requirements::report::{CodeSpan, Evidence, NodeText, Truth, Verdict};
use reqprobe_requirements::{load_text, monitor};

use super::*;
use crate::testing::{buffer, press, text};

const LARGE: (u16, u16) = (120, 36);
const SMALL: (u16, u16) = (80, 24);

const FILE: &str = r#"
[[requirement]]
id = "TANK-1"
title = "The pump shall fill the tank"
verification = { name = "it fills", step = [
  { in = "fill", at = "tank->level += amount", pre = "amount > 0" },
  { in = "stop" },
] }
[[requirement]]
id = "TANK-2"
title = "Filling shall raise the level by the amount"
contract = { in = "fill", post = "tank.level == old(tank.level) + amount" }
[[requirement]]
id = "TANK-3"
title = "An alarm shall sound"
"#;

const SOURCE: &str = "/* A tank. */\nvoid fill(struct tank *tank, int amount) {\n\
    \tif (amount > 0) tank->level += amount;\n}\n";

fn code(line: u32, column: u32, end_column: u32) -> CodeSpan {
    CodeSpan { path: "/nowhere/tank.c".into(), line, column, end_line: line, end_column }
}

fn frame(function: &str, line: u32) -> report::Frame {
    report::Frame {
        function: function.into(),
        file: Some("/nowhere/tank.c".into()),
        line: Some(line),
    }
}

/// Paused before its start.
fn launched() -> App {
    let files = load_text("tank.req.toml", FILE).into_result().unwrap();
    let mut report = monitor::outline(&files, &mut Vec::new());
    report.target.program = "tank".into();
    for (requirement, code) in report.requirements.iter_mut().zip([code(3, 18, 38), code(2, 6, 6)])
    {
        requirement.verifications[0].steps[0]
            .locate(code, |line| SOURCE.lines().nth(line as usize - 1).map(str::to_owned));
    }
    let mut app = App::new(Report::default(), TargetKind::Launched);
    app.begin(report, Some(42));
    app.news(News::Paused(Box::new(Pause { at_start: true, ..Pause::default() })));
    app
}

/// Paused at a failure of TANK-2.
fn failed() -> App {
    let mut app = launched();
    let values = [("tank.level", "9"), ("old(tank.level)", "4"), ("amount", "3")];
    let evidence = vec![Evidence {
        condition: "post".into(),
        text: Some("tank.level == old(tank.level) + amount".into()),
        outcome: Truth::False,
        failure: true,
        values: values.map(|(part, value)| (part.into(), value.into())).into(),
        thread: Some("tank (42)".into()),
        backtrace: vec![frame("fill", 4), frame("main", 20)],
        ..Evidence::default()
    }];
    let mut requirement = app.report.requirements[1].clone();
    let step = &mut requirement.verifications[0].steps[0];
    (step.verdict, step.entered, step.left, step.failures) = (Verdict::Failed, 1, 1, 1);
    (step.evidence, step.waiting_for) = (evidence.clone(), None);
    (requirement.verdict, requirement.verifications[0].verdict) =
        (Verdict::Failed, Verdict::Failed);
    let event = channel::Event {
        number: 3,
        part: Part { id: "TANK-2".into(), verification: Some(0), step: Some(0) },
        node: "fill".into(),
        action: channel::Action::Left,
        effect: Effect::Failed,
        evidence,
        ..Default::default()
    };
    let (requirements, events) = (vec![(1, requirement)], vec![event.clone()]);
    app.news(News::Running(Until::Failure));
    app.output(b"filling\r\n");
    app.news(News::Changes(Changes { requirements, events, notes: Vec::new() }));
    app.news(News::Paused(Box::new(Pause {
        event: Some(event),
        threads: vec!["tank (42)".into()],
        frames: vec![report::Frame { file: None, ..frame("fill", 4) }, frame("main", 20)],
        variables: vec![Variable {
            name: "amount".into(),
            type_name: "int".into(),
            value: "3".into(),
        }],
        ..Pause::default()
    })));
    app.take_orders();
    app
}

#[test]
fn at_the_start() {
    assert_snapshot!(text(&mut launched(), SMALL));
}

#[test]
fn at_a_failure() {
    let mut app = failed();
    app.news(News::Value { text: "amount * 2".into(), value: Ok("6".into()) });
    assert_snapshot!(text(&mut app, LARGE));
}

#[test]
fn the_help() {
    let mut app = launched();
    press(&mut app, "?");
    assert_snapshot!(text(&mut app, LARGE));
}

#[test]
fn a_saved_run_with_a_filter() {
    let mut app = App::new(failed().report, TargetKind::Saved);
    press(&mut app, "vc");
    assert_snapshot!(text(&mut app, SMALL));
}

#[test]
fn parents_fold_and_follow_their_parts() {
    let file = FILE.replace("id = \"TANK", "parents = \"SYS\"\nid = \"TANK")
        + "[[requirement]]\nid = 'SYS'";
    let files = load_text("tank.req.toml", &file).into_result().unwrap();
    let mut app = App::new(Report::default(), TargetKind::Launched);
    app.begin(monitor::outline(&files, &mut Vec::new()), Some(42));
    let shows = |app: &mut App, words: &str| text(app, LARGE).contains(words);
    assert!(
        shows(&mut app, "┃ ▾ ○ SYS") && shows(&mut app, "┃   ▾ ○ TANK-1"),
        "{}",
        text(&mut app, LARGE)
    );

    press(&mut app, "-");
    assert!(shows(&mut app, "┃ ▸ ○ SYS") && !shows(&mut app, "▸ ○ TANK-1"));
    let failed = report::RequirementReport {
        verdict: Verdict::Failed,
        ..app.report.requirements[1].clone()
    };
    app.news(News::Changes(Changes { requirements: vec![(1, failed)], ..Changes::default() }));
    assert!(shows(&mut app, "┃ ▸ ✗ SYS") && shows(&mut app, "parts  ✗ TANK-2  ○ TANK-1  – TANK-3"));

    press(&mut app, "lj");
    assert_eq!(app.tree.part(&app.report).unwrap().id, "TANK-1");
    press(&mut app, "h");
    assert_eq!(app.tree.part(&app.report).unwrap().id, "SYS");
}

#[test]
fn the_picker() {
    let mut app = launched();
    let function = |name: &str| Function {
        name: name.into(),
        file: "/nowhere/tank.c".into(),
        line: 2,
        is_variable: false,
        is_installed: false,
    };
    let node = |at: Option<&str>, depth| Node {
        text: NodeText {
            function: Some("fill".into()),
            at: at.map(Into::into),
            ..NodeText::default()
        },
        code: code(3, 2, 38),
        depth,
        limit: if depth == 2 { "in part".into() } else { String::new() },
    };
    press(&mut app, "a");
    // A dependency's function comes after the program's own, however well it matches.
    let installed = Function { is_installed: true, ..function("fl") };
    app.news(News::Functions(vec![installed, function("stop"), function("fill")]));
    press(&mut app, "fl\n");
    assert!(app.take_orders().contains(&Order::Ask(Request::Nodes(function("fill")))));
    let nodes = vec![
        node(None, 0),
        node(Some("if (amount > 0) ..."), 1),
        node(Some("tank->level += amount"), 2),
    ];
    app.news(News::Nodes(function("fill"), Ok(nodes)));
    press(&mut app, "→→→←\namont > 0");
    let asked = app.take_orders().into_iter().rev().find_map(|order| match order {
        Order::Ask(Request::Vet(draft)) => Some(draft),
        _ => None,
    });
    let fault = Diagnostic::error("there is no `amont`").help("did you mean `amount`?");
    app.news(News::Vetted(asked.unwrap(), vec![("pre".into(), fault)]));
    assert_snapshot!(text(&mut app, SMALL));
}

#[test]
fn keys_become_requests_and_wishes() {
    let mut app = launched();
    press(&mut app, "nsfx");
    let step = Part { id: "TANK-1".into(), verification: Some(0), step: Some(0) };
    let resumes = [Until::Event, Until::EventOf(step), Until::Failure].map(Request::Resume);
    let requests = resumes.into_iter().chain([Request::Reset("TANK-1".into())]);
    assert_eq!(app.take_orders(), requests.map(Order::Ask).collect::<Vec<_>>());
    assert!(matches!(press(&mut app, "E"), Some(TerminalRequest::Edit(place)) if place.line == 6));
    assert_eq!(press(&mut app, "tq"), None);
    assert_eq!(app.take_orders(), [Order::Type(b"q".into())]);
    assert_eq!(press(&mut app, "\x1bq"), Some(TerminalRequest::Quit));
}

fn mouse(kind: MouseEventKind, column: u16, row: u16) -> Event {
    Event::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE })
}

#[test]
fn the_mouse_selects_and_scrolls() {
    let mut app = launched();
    text(&mut app, SMALL);
    app.event(mouse(MouseEventKind::Down(MouseButton::Left), 12, 6));
    assert_eq!(app.tree.part(&app.report).unwrap().id, "TANK-2");
    app.event(mouse(MouseEventKind::ScrollDown, 12, 6));
    assert_eq!(app.tree.part(&app.report).unwrap().id, "TANK-3");
    app.event(mouse(MouseEventKind::Down(MouseButton::Left), 60, 20));
    assert!(app.is_typing());
}

#[test]
fn without_colour_the_exact_node_is_still_marked() {
    let buffer = buffer(&mut launched(), LARGE, false);
    assert!(buffer.content.iter().all(|cell| (cell.fg, cell.bg) == (Color::Reset, Color::Reset)));
    let of_source = (55..LARGE.0).map(|x| &buffer[(x, 4)]);
    let marked = of_source.filter(|cell| cell.modifier.contains(Modifier::REVERSED));
    assert_eq!(marked.map(|cell| cell.symbol()).collect::<String>(), "tank->level += amount");
}

#[test]
fn escape_sequences_stay_text() {
    let (mut app, hostile) = (failed(), "a\x1b[2J\u{9b}\u{202e}\x07");
    app.report.target.program = hostile.into();
    app.report.requirements[1].title = hostile.into();
    app.news(News::Value { text: hostile.into(), value: Ok(hostile.into()) });
    app.output(hostile.repeat(2).as_bytes());
    let shown = text(&mut app, LARGE).replace('\n', "");
    assert!(
        shown.contains(r"a\u{1b}[2J")
            && !shown.contains(|it: char| it.is_control() || it == '\u{202e}')
    );
}

#[test]
fn the_timeline_is_bounded() {
    let mut app = launched();
    let events = (1..=10_000).map(|number| channel::Event { number, ..Default::default() });
    app.news(News::Changes(Changes { events: events.collect(), ..Changes::default() }));
    assert_eq!(app.timeline.len(), timeline::MAX_ENTRIES);
    assert_eq!(app.timeline.selected().unwrap().number, 10_000);
}

#[test]
fn no_keys_and_no_size_make_it_panic() {
    let keys: Vec<_> = "\n\t\x1b\x1b↑↓←→jkgGhl-+/v:az?mtT[]ixyJK 世".chars().collect();
    let (mut app, mut random) = (failed(), fastrand::Rng::with_seed(1));
    for _ in 0..400 {
        let typed: String = (0..5).filter_map(|_| random.choice(&keys)).collect();
        press(&mut app, &typed);
        app.news(News::Functions(vec![Function::default()]));
        app.news(News::Nodes(Function::default(), Ok(vec![Node::default()])));
        app.event(mouse(
            MouseEventKind::Down(MouseButton::Left),
            random.u16(..200),
            random.u16(..90),
        ));
        let size = (random.u16(40..100), random.u16(10..40));
        assert!(!text(&mut app, size).trim().is_empty());
    }
}
