//! The manual says what the product does.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use crate::support::{Scratch, test_target};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

#[test]
fn the_readme_shows_the_report_of_the_login_example() {
    let scratch = Scratch::new();
    let program = scratch.compile("gcc", &test_target("login/login.c"), &["-DFAULTS"]);
    let mut command = scratch.reqprobe_command();
    command.current_dir(root()).stdin(File::open(test_target("login/session.txt")).unwrap());
    let report =
        scratch.execute(command.args(["run", "-r", "test-targets/login"]).arg(program)).stderr;

    let readme = fs::read_to_string(root().join("README.md")).unwrap();
    let shown = readme.split_once("```text\n").unwrap().1.split_once("```").unwrap().0;
    let without_thread_id = |text: &str| -> Vec<String> {
        text.lines().map(|line| line.split(", thread login (").next().unwrap().to_owned()).collect()
    };
    assert_eq!(without_thread_id(shown), without_thread_id(&report));
}

fn pages() -> Vec<PathBuf> {
    let files = fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    files.filter(|path| path.extension().is_some_and(|kind| kind == "md")).collect()
}

#[test]
fn every_link_leads_to_a_file_and_the_readme_lists_every_page() {
    let pages = pages();
    let links = |page: &Path| -> Vec<PathBuf> {
        let text = fs::read_to_string(page).unwrap();
        let targets = text.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next());
        let files = targets.filter(|target| !target.is_empty() && !target.contains("://"));
        files.map(|file| page.with_file_name(file)).collect()
    };
    let from_readme = links(&root().join("README.md"));
    for page in &pages {
        assert!(from_readme.contains(page), "the README does not list {}", page.display());
    }
    for target in pages.iter().flat_map(|page| links(page)).chain(from_readme) {
        assert!(target.exists(), "{} does not exist", target.display());
    }
}

#[test]
fn every_link_to_a_section_finds_its_heading() {
    let anchors = |page: &Path| -> Vec<String> {
        let text = fs::read_to_string(page).unwrap().to_lowercase();
        let headings = text.lines().filter_map(|line| line.strip_prefix('#')?.split_once(' '));
        let is_kept = |it: &char| it.is_alphanumeric() || " -_".contains(*it);
        let words = headings.map(|(_, title)| title.chars().filter(is_kept).collect::<String>());
        words.map(|title| title.replace(' ', "-")).collect()
    };
    let others = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md"].map(|name| root().join(name));
    let mut broken = Vec::new();
    for page in pages().into_iter().chain(others) {
        let text = fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for (file, anchor) in
            links.filter(|it| !it.contains("://")).filter_map(|it| it.split_once('#'))
        {
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            if !anchors(&target).iter().any(|it| it == anchor) {
                broken.push(format!("{file}#{anchor} in {}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

/// The fenced blocks of a page: the text before each, its language, and its content.
fn blocks(page: &str) -> impl Iterator<Item = (&str, &str, &str)> {
    let mut parts = page.split("```");
    std::iter::from_fn(move || {
        let (before, block) = (parts.next()?, parts.next()?);
        block.split_once('\n').map(|(language, content)| (before, language, content))
    })
}

/// Whether `output` has the `shown` lines, where a line `...` stands for any lines.
fn fits(shown: &[&str], output: &[&str]) -> bool {
    match shown {
        [] => output.is_empty(),
        ["...", rest @ ..] => (0..=output.len()).any(|skip| fits(rest, &output[skip..])),
        [line, rest @ ..] => output.first() == Some(line) && fits(rest, &output[1..]),
    }
}

#[test]
fn the_tutorial_goes_as_it_says() {
    let scratch = Scratch::new();
    let folder = Path::new(env!("CARGO_BIN_EXE_reqprobe")).parent().unwrap();
    let path = format!("{}:{}", folder.display(), std::env::var("PATH").unwrap());
    let (page, mut status) = (fs::read_to_string(root().join("docs/tutorial.md")).unwrap(), 0);
    let mut commands = 0;
    for (before, language, content) in blocks(&page) {
        if language != "console" {
            scratch.write(before.rsplit('`').nth(1).unwrap(), content);
            continue;
        }
        for exchange in format!("\n{content}").split("\n$ ").skip(1) {
            let lines: Vec<_> = exchange.lines().collect();
            let script = format!("exec 2>&1; (exit {status}); {}", lines[0]);
            let output =
                scratch.execute(scratch.command("sh").env("PATH", &path).args(["-c", &script]));
            let printed: Vec<_> = output.stdout.lines().collect();
            assert!(fits(&lines[1..], &printed), "$ {}\n{}", lines[0], output.stdout);
            (status, commands) = (output.status.unwrap(), commands + 1);
        }
    }
    assert!(commands > 10 && scratch.read("report.html").contains("HEAT-3"));
}

#[test]
fn every_requirement_in_the_manual_is_well_formed() {
    let mut count = 0;
    for page in pages().into_iter().chain([root().join("README.md")]) {
        let text = fs::read_to_string(&page).unwrap();
        for (_, _, content) in blocks(&text).filter(|(_, language, _)| *language == "toml") {
            let context = match content {
                _ if content.contains("[[requirement]]") || content.contains("[[stub]]") => "",
                _ if content.starts_with("[[requirement.") => "[[requirement]]\nid = 'R'\n",
                _ if content.starts_with("pre = ") => {
                    "[[requirement]]\nid = 'R'\n[[requirement.contract]]\nin = 'f'\n"
                }
                _ => continue,
            };
            let file = format!("{context}{content}");
            let loaded = reqprobe_requirements::load_text("manual.req.toml", &file);
            assert!(!loaded.has_errors(), "{}: {:?}", page.display(), loaded.diagnostics);
            count += 1;
        }
    }
    assert!(count > 10, "only {count} examples were found");
}
