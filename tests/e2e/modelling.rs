//! Checks from beside a modelling tool: `scenario check --watch`, and the launch file for Capella.

use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use crate::scenarios::{capella_model, capella_scenario};
use crate::support::{Running, Scratch};

const PATIENCE: Duration = Duration::from_secs(60);

struct Watch {
    _process: Running,
    /// Standard output and standard error together.
    lines: Receiver<String>,
}

impl Watch {
    fn start(scratch: &Scratch, arguments: &[&str]) -> Self {
        let (reader, writer) = std::io::pipe().unwrap();
        let mut command = scratch.reqprobe_command();
        command.args(["scenario", "check", "--watch"]).args(arguments);
        let process = Running::start(command.stdout(writer.try_clone().unwrap()).stderr(writer));
        let (sender, lines) = channel();
        std::thread::spawn(move || {
            BufReader::new(reader).lines().try_for_each(|line| sender.send(line.ok()?).ok())
        });
        Self { _process: process, lines }
    }

    /// All that is printed from here up to a line that has `words`.
    fn until(&self, words: &str) -> String {
        let mut text = String::new();
        while !text.contains(words) {
            let line = self.lines.recv_timeout(PATIENCE);
            text += &(line.unwrap_or_else(|_| panic!("no `{words}` after:\n{text}")) + "\n");
        }
        text
    }
}

/// Saves as editors do, so that the file is never seen half written.
fn save(scratch: &Scratch, name: &str, text: &str) {
    fs::rename(scratch.write("unsaved", text), scratch.path(name)).unwrap();
}

#[test]
fn a_watch_prints_only_what_a_save_changed() {
    let scratch = Scratch::new();
    scratch.write("d/one.puml", "A -> B : ask\n!include ../common/reply.iuml");
    scratch.write("d/two.puml", "A -> B : ask\nB -> A : serve");
    scratch.write("common/reply.iuml", "B -> A : serve");
    let checks = ["--holds", "serve responds to ask", "--holds", "ask precedes serve"];
    let watch = Watch::start(&scratch, &[&["d", "--draw", "drawn"][..], &checks].concat());
    assert!(watch.until("watching").contains("two.puml"));

    save(&scratch, "common/reply.iuml", "opt\nB -> A : serve\nend");
    let changed = watch.until("1 diagram changed");
    assert!(changed.contains("fails  serve responds to ask"), "{changed}");
    assert!(!changed.contains("two") && !changed.contains("precedes"), "{changed}");
    assert!(scratch.path("drawn/one-1.svg").exists());

    save(&scratch, "d/one.puml", "@startuml\nA -> B : ask");
    assert!(watch.until("1 diagram changed").contains("one.puml:1: this diagram has no `@enduml`"));
    assert!(!scratch.path("drawn/one-1.svg").exists());

    save(&scratch, "d/two.puml", "' A comment.\nA -> B : ask\nB -> A : serve");
    assert_eq!(watch.until("checked again"), "checked again: the results are as before\n");
}

#[test]
fn a_watch_outlives_a_model_that_is_cut_short() {
    let scratch = Scratch::new();
    let model = |script| capella_model(&[capella_scenario("a", "Flight", script)]);
    scratch.write("m/m.capella", model("up down"));
    let watch = Watch::start(&scratch, &["m", "--holds", "down responds to up"]);
    watch.until("watching");
    save(&scratch, "m/m.capella", &model("up down")[..400]);
    watch.until("truncated");
    save(&scratch, "m/m.capella", &model("up OPT{ down }"));
    assert!(watch.until("1 diagram changed").contains("fails  down responds to up"));
}

#[test]
fn the_launch_file_opens_the_counter_examples_of_a_project() {
    let launch = include_str!("../../integrations/capella/check-scenarios.launch");
    let launch = roxmltree::Document::parse(launch).unwrap();
    let has_arguments = |node: &roxmltree::Node| {
        node.attribute("key").is_some_and(|key| key.ends_with("ATTR_TOOL_ARGUMENTS"))
    };
    let line = launch.descendants().find(has_arguments).unwrap().attribute("value").unwrap();

    let scratch = Scratch::new();
    // An opener that hands the page's path to the test.
    let opened = scratch.path("opened");
    nix::unistd::mkfifo(&opened, nix::sys::stat::Mode::S_IRWXU).unwrap();
    let opener =
        scratch.write("bin/xdg-open", format!("#!/bin/sh\necho \"$1\" > '{}'\n", opened.display()));
    fs::set_permissions(opener, Permissions::from_mode(0o755)).unwrap();
    let (sender, page) = channel();
    std::thread::spawn(move || sender.send(fs::read_to_string(opened).unwrap()));

    let script = "PAR{ CRITICAL{ a b } | c }";
    let model = capella_model(&[capella_scenario("a", "Flight", script)]);
    // `a` is now the drone's alone and `c` the pilot's, so the pilot cannot know that the region has begun.
    let model = model
        .replace(
            r##"id="a3" coveredInstanceRoles="#a-pilot""##,
            r##"id="a3" coveredInstanceRoles="#a-drone""##,
        )
        .replace(
            r##"id="a6r" coveredInstanceRoles="#a-drone""##,
            r##"id="a6r" coveredInstanceRoles="#a-pilot""##,
        );
    scratch.write("My project/m.capella", model);
    let project = scratch.path("My project");
    let arguments =
        shlex::split(&line.replace("${project_loc}", project.to_str().unwrap())).unwrap();
    let output = scratch
        .execute(scratch.reqprobe_command().args(arguments).env("PATH", scratch.path("bin")));
    assert_eq!(output.status, Some(1), "{output:?}");
    let page = page.recv_timeout(PATIENCE).unwrap();
    assert!(fs::read_to_string(page.trim_end()).unwrap().contains("image/svg+xml"));
}
