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
    let program = scratch.compile("gcc", &test_target("login/login.c"), &[]);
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

#[test]
fn every_link_leads_to_a_file_and_the_readme_lists_every_page() {
    let pages = fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages: Vec<_> =
        pages.filter(|path| path.extension().is_some_and(|kind| kind == "md")).collect();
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
