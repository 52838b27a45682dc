//! Finds the name of the CTest test that a process belongs to.
//!
//! CTest tells its tests nothing, so the command of its child is looked up in the files
//! `CTestTestfile.cmake` that CMake generates.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::{fs, iter};

use procfs::process::{Process, Stat};

const TEST_FILE: &str = "CTestTestfile.cmake";

struct Test {
    name: Rc<str>,
    command: Vec<String>,
}

#[derive(Default)]
pub(super) struct CTest {
    /// The `ctest` process for which `tests` were read. A later one may follow a new configuration.
    runner: i32,
    /// By the top folder of a build.
    tests: HashMap<PathBuf, Vec<Test>>,
    has_started: bool,
    /// When each child of `ctest` began, and with which command. It may start another program
    /// since, as `env` does, and then has the command of another test.
    commands: HashMap<i32, (u64, Vec<String>)>,
}

fn is_runner(process: &Process) -> bool {
    process.stat().is_ok_and(|stat| stat.comm == "ctest")
}

impl CTest {
    /// To be called for each program that starts.
    pub fn note_start(&mut self, process: &Process, stat: &Stat) {
        self.has_started |= stat.comm == "ctest";
        let is_new = self.commands.get(&stat.pid).is_none_or(|(began, _)| *began != stat.starttime);
        if self.has_started && is_new && Process::new(stat.ppid).is_ok_and(|it| is_runner(&it)) {
            self.commands.insert(stat.pid, (stat.starttime, process.cmdline().unwrap_or_default()));
        }
    }

    /// `None` also if several tests have the same command.
    pub fn test_of(&mut self, pid: u32) -> Option<Rc<str>> {
        if !self.has_started {
            return None;
        }
        let parent = |child: &Process| {
            let parent = child.stat().ok()?.ppid;
            Process::new(parent).ok().filter(|_| parent.cast_unsigned() != std::process::id())
        };
        let ancestors: Vec<_> =
            iter::successors(Process::new(pid.cast_signed()).ok(), parent).collect();
        let [child, runner] = ancestors.array_windows().find(|[_, parent]| is_runner(parent))?;
        if std::mem::replace(&mut self.runner, runner.pid) != runner.pid {
            self.tests.clear();
        }
        let (_, command) = self.commands.get(&child.pid)?;
        let places = [runner.cwd(), child.cwd(), ancestors.first()?.exe()];
        places.into_iter().flatten().find_map(|place| {
            let top = place.ancestors().filter(|folder| folder.join(TEST_FILE).is_file()).last()?;
            let tests = self.tests.entry(top.to_owned()).or_insert_with(|| read(top));
            let fitting = tests.iter().filter(|test| test.started(command));
            let fullest = fitting.clone().map(|test| test.command.len()).max()?;
            let mut fitting = fitting.filter(|test| test.command.len() == fullest);
            let name = &fitting.next()?.name;
            fitting.all(|other| other.name == *name).then(|| name.clone())
        })
    }
}

impl Test {
    /// A script's interpreter comes first in `running`, and a program may have been looked up.
    fn started(&self, running: &[String]) -> bool {
        // The kernel's list of arguments is read without the empty ones.
        let wanted: Vec<_> = self.command.iter().filter(|word| !word.is_empty()).collect();
        let own = running.len().checked_sub(wanted.len()).map(|start| &running[start..]);
        let Some(([program, arguments @ ..], [written, rest @ ..])) = own.zip(Some(&wanted[..]))
        else {
            return false;
        };
        Path::new(program).ends_with(written.trim_start_matches("./"))
            && arguments.iter().eq(rest.iter().copied())
    }
}

fn read(top: &Path) -> Vec<Test> {
    let (mut tests, mut pending, mut seen) =
        (Vec::new(), vec![top.join(TEST_FILE)], HashSet::new());
    while let Some(path) = pending.pop() {
        // Without the file a test goes by the name of its program.
        let is_new = path.is_file() && path.canonicalize().is_ok_and(|path| seen.insert(path));
        let bytes = is_new.then(|| fs::read(&path).ok()).flatten().unwrap_or_default();
        for (name, arguments) in commands(&String::from_utf8_lossy(&bytes)) {
            let beside = |name: &String| path.with_file_name("").join(name);
            match (name.to_ascii_lowercase().as_str(), &arguments[..]) {
                ("add_test", [name, command @ ..]) => {
                    tests.push(Test { name: name.as_str().into(), command: command.to_vec() });
                }
                ("subdirs", folders) => {
                    pending.extend(folders.iter().map(|it| beside(it).join(TEST_FILE)))
                }
                ("include", [file, ..]) => pending.push(beside(file)),
                _ => {}
            }
        }
    }
    tests
}

/// The commands of a generated CMake file, with their arguments. Variables are not expanded.
fn commands(mut text: &str) -> Vec<(&str, Vec<String>)> {
    let mut commands = Vec::new();
    while !text.is_empty() {
        let (line, rest) = text.split_once('\n').unwrap_or((text, ""));
        text = match line.find('(').filter(|_| !line.trim_start().starts_with('#')) {
            Some(open) => {
                let mut rest = &text[open + 1..];
                commands
                    .push((line[..open].trim(), iter::from_fn(|| argument(&mut rest)).collect()));
                rest
            }
            None => rest,
        };
    }
    commands
}

/// Takes a bracket argument, a quoted one or a plain one from the start of `text`.
fn argument(text: &mut &str) -> Option<String> {
    *text = text.trim_start();
    if text.is_empty() || text.starts_with(')') {
        return None;
    }
    if let Some((level, rest)) = text.strip_prefix('[').and_then(|rest| rest.split_once('['))
        && level.bytes().all(|byte| byte == b'=')
    {
        let (inside, rest) = rest.split_once(&format!("]{level}]")).unwrap_or((rest, ""));
        *text = rest;
        return Some(inside.to_owned());
    }
    let is_quoted = text.starts_with('"');
    let (mut characters, mut word) = (text[usize::from(is_quoted)..].chars(), String::new());
    loop {
        *text = characters.as_str();
        match characters.next() {
            Some('"') if is_quoted => *text = characters.as_str(),
            Some('\\') => {
                word.extend(characters.next().map(|it| match it {
                    'n' => '\n',
                    't' => '\t',
                    other => other,
                }));
                continue;
            }
            Some(it) if is_quoted || !it.is_whitespace() && it != ')' => {
                word.push(it);
                continue;
            }
            _ => {}
        }
        return Some(word);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_come_in_three_forms() {
        let text = "# a (comment)\r\nadd_test([=[a ]] b]=] \"/x/t\" \"say \\\"(hi)\\\"\"\r\n  plain)\r\nsubdirs(\"lib\")";
        let expected =
            [("add_test", &["a ]] b", "/x/t", "say \"(hi)\"", "plain"][..]), ("subdirs", &["lib"])];
        let found = commands(text);
        assert!(
            found
                .iter()
                .map(|(name, all)| (*name, all))
                .zip(expected)
                .all(|(a, b)| a.0 == b.0 && a.1 == b.1)
        );
        assert_eq!(found.len(), 2);
        (0..text.len()).for_each(|end| assert!(commands(&text[..end]).len() <= 2));
    }
}
