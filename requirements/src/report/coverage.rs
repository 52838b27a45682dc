//! Which of the program's own code ran.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::Truth;

/// The coverage of all source files. What cannot be observed is [`Truth::Unknown`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Coverage {
    /// In the order of their paths.
    pub files: Vec<FileCoverage>,
}

/// The coverage of one source file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct FileCoverage {
    /// Its full path.
    pub path: String,
    /// Where the path is relative and the file was not found: what tells it from others of that path.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compiled_in: Option<String>,
    /// In the order of their lines.
    pub functions: Vec<FunctionCoverage>,
    /// For each line that has code, whether any of that ran.
    pub lines: BTreeMap<u32, Truth>,
    /// In the order of their places.
    pub branches: Vec<Branch>,
    /// Where requirements have their nodes.
    pub nodes: Vec<NodeLines>,
    /// Its text, unless that is missing or is not the one that was compiled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
}

/// A function of the source, with all its copies.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct FunctionCoverage {
    /// Its path, without generic arguments.
    pub name: String,
    /// Where it is defined.
    pub line: u32,
    /// Whether it ran.
    pub ran: Truth,
    /// Whether it holds a requirement's node, or one calls it, directly or not.
    pub reached: bool,
}

/// A point at which the code takes one of several ways.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Branch {
    /// From 1.
    pub line: u32,
    /// From 1; 0 if the compiler gave none.
    pub column: u32,
    /// How many branches of its function come before it at the same place, as in a macro.
    pub nth: u32,
    /// Whether each way was taken.
    pub arms: Vec<Truth>,
}

/// The lines of a node.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct NodeLines {
    /// The first.
    pub line: u32,
    /// The last.
    pub end_line: u32,
    /// The id of the requirement that names it.
    pub requirement: String,
}

/// How many lines, functions or arms ran.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Share {
    /// Those that ran.
    pub ran: usize,
    /// Those that could be observed, whether they ran or not.
    pub observed: usize,
    /// The others.
    pub unobservable: usize,
}

impl Share {
    fn add(&mut self, ran: Truth) {
        self.ran += usize::from(ran == Truth::True);
        self.observed += usize::from(ran != Truth::Unknown);
        self.unobservable += usize::from(ran == Truth::Unknown);
    }
}

impl FromIterator<Truth> for Share {
    fn from_iter<I: IntoIterator<Item = Truth>>(all: I) -> Self {
        let mut share = Self::default();
        all.into_iter().for_each(|ran| share.add(ran));
        share
    }
}

impl std::fmt::Display for Share {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{} of {}", self.ran, self.observed)
    }
}

/// The shares of the lines, the functions and the arms of branches in `files`.
pub fn shares(files: &[FileCoverage]) -> [Share; 3] {
    [
        files.iter().flat_map(|file| file.lines.values().copied()).collect(),
        files.iter().flat_map(|file| &file.functions).map(|function| function.ran).collect(),
        files.iter().flat_map(|file| &file.branches).flat_map(|it| it.arms.clone()).collect(),
    ]
}

impl Coverage {
    /// Unites what is known of each source. Of different versions of one only the last counts, and
    /// sources that share a path get different ones. A warning says so.
    pub fn of(all: impl IntoIterator<Item = FileCoverage>) -> (Self, Vec<String>) {
        let (mut paths, mut warnings) = (BTreeMap::<_, Vec<FileCoverage>>::new(), Vec::new());
        for mut file in all {
            let path = file.path.strip_suffix(&file.distinction()).unwrap_or(&file.path).to_owned();
            file.path.clone_from(&path);
            let namesakes = paths.entry(path).or_default();
            let index = namesakes.iter().position(|it| it.compiled_in == file.compiled_in);
            let index = index.unwrap_or_else(|| {
                namesakes.push(FileCoverage::default());
                namesakes.len() - 1
            });
            let known = &mut namesakes[index];
            let texts = known.text.as_ref().zip(file.text.as_ref());
            let is_newer = texts.is_some_and(|(old, new)| old != new) || known.is_older_than(&file);
            let is_older = file.is_older_than(known);
            if is_newer || is_older {
                let path = &file.path;
                warnings.push(format!("{path} was changed, and only its last version is covered"));
            }
            if is_newer {
                *known = FileCoverage::default();
            }
            if !is_older {
                known.add(file);
            }
        }
        for (path, namesakes) in paths.iter_mut().filter(|(_, namesakes)| namesakes.len() > 1) {
            warnings.push(format!(
                "{path} may be several sources, which are covered apart; pass --source-map"
            ));
            namesakes.iter_mut().for_each(|file| file.path += &file.distinction());
            namesakes.sort_by(|one, other| one.path.cmp(&other.path));
        }
        warnings.sort();
        warnings.dedup();
        (Self { files: paths.into_values().flatten().collect() }, warnings)
    }

    /// For each requirement, the share of the lines in its nodes that ran.
    pub fn within_nodes(&self) -> HashMap<&str, Share> {
        let mut shares = HashMap::<_, Share>::new();
        for file in &self.files {
            let mut lines = BTreeMap::new();
            for node in &file.nodes {
                let within = file.lines.range(node.line..=node.end_line.max(node.line));
                lines.extend(within.map(|(line, &ran)| ((node.requirement.as_str(), line), ran)));
            }
            lines.into_iter().for_each(|((id, _), ran)| shares.entry(id).or_default().add(ran));
        }
        shares
    }

    /// The functions that no requirement reaches, each with the index of its file.
    pub fn unreached(&self) -> impl Iterator<Item = (usize, &FunctionCoverage)> {
        self.files.iter().enumerate().flat_map(|(index, file)| {
            file.functions.iter().filter(|it| !it.reached).map(move |it| (index, it))
        })
    }
}

/// Whether the last name of the function `path` stands on that one of the `lines`, counted from 1.
/// One that the source gives no name may stand anywhere.
pub fn is_declared_in(lines: &[&str], path: &str, line: u32) -> bool {
    let name = path.rsplit("::").next().unwrap_or(path);
    let text = (line as usize).checked_sub(1).and_then(|index| lines.get(index));
    text.is_some_and(|text| text.contains(name) || name.contains(['{', '<', '(']))
}

impl FileCoverage {
    /// What follows its path where other sources have that too.
    fn distinction(&self) -> String {
        self.compiled_in.as_ref().map(|origin| format!(" ({origin})")).unwrap_or_default()
    }

    /// Whether its own text is not known, and that of `other` shows that a function has moved.
    fn is_older_than(&self, other: &Self) -> bool {
        let Some(text) = other.text.as_ref().filter(|_| self.text.is_none()) else { return false };
        let lines: Vec<_> = text.lines().collect();
        let fits = |it: &&FunctionCoverage| is_declared_in(&lines, &it.name, it.line);
        let placed: HashSet<_> = other.functions.iter().filter(fits).map(|it| &it.name).collect();
        self.functions.iter().any(|it| !fits(&it) && placed.contains(&it.name))
    }

    /// Notes that one copy of the code of `line` ran, or did not.
    pub fn add_line(&mut self, line: u32, ran: Truth) {
        self.lines.entry(line).and_modify(|known| *known = known.or(ran)).or_insert(ran);
    }

    /// Takes in `other`, and unites the copies of each function and branch.
    fn add(&mut self, other: Self) {
        (self.path, self.text) = (other.path, other.text.or(self.text.take()));
        self.compiled_in = other.compiled_in;
        other.lines.into_iter().for_each(|(line, ran)| self.add_line(line, ran));

        self.functions.extend(other.functions);
        self.functions.sort_by(|a, b| (a.line, &a.name).cmp(&(b.line, &b.name)));
        self.functions.dedup_by(|copy, kept| {
            let is_same = (copy.line, &copy.name) == (kept.line, &kept.name);
            if is_same {
                (kept.ran, kept.reached) = (kept.ran.or(copy.ran), kept.reached || copy.reached);
            }
            is_same
        });

        let place = |it: &Branch| (it.line, it.column, it.nth, it.arms.len());
        self.branches.extend(other.branches);
        self.branches.sort_by_key(place);
        self.branches.dedup_by(|copy, kept| {
            let is_same = place(copy) == place(kept);
            for (kept, &copy) in kept.arms.iter_mut().zip(&copy.arms).filter(|_| is_same) {
                *kept = kept.or(copy);
            }
            is_same
        });

        self.nodes.extend(other.nodes);
        self.nodes.sort();
        self.nodes.dedup();
    }
}

#[cfg(test)]
mod tests {
    use super::Truth::{False, True, Unknown};
    use super::*;

    fn file(text: &str, ran: [Truth; 3]) -> FileCoverage {
        FileCoverage {
            path: "a.c".into(),
            functions: vec![FunctionCoverage { ran: ran[0], ..Default::default() }],
            lines: (1..).zip(ran).collect(),
            branches: vec![Branch { arms: ran.into(), ..Default::default() }],
            nodes: vec![NodeLines { line: 1, end_line: 2, requirement: "R".into() }],
            text: Some(text.into()),
            compiled_in: None,
        }
    }

    #[test]
    fn what_ran_anywhere_ran_and_what_one_run_could_not_see_stays_unknown() {
        let runs = [file("x", [False, False, False]), file("x", [True, False, Unknown])];
        let (merged, warnings) = Coverage::of(runs);
        assert_eq!(
            (&merged.files[..], warnings.len()),
            (&[file("x", [True, False, Unknown])][..], 0)
        );
        assert_eq!(shares(&merged.files)[0], Share { ran: 1, observed: 2, unobservable: 1 });
        assert_eq!(merged.within_nodes()["R"].to_string(), "1 of 2");
    }

    #[test]
    fn a_version_without_its_text_is_known_by_a_function_that_has_moved() {
        let at = |line, text: Option<&str>| FileCoverage {
            functions: vec![FunctionCoverage { name: "f".into(), line, ..Default::default() }],
            lines: [(line, True)].into(),
            text: text.map(str::to_owned),
            ..FileCoverage::default()
        };
        let new = at(2, Some("\nvoid f() {}"));
        for runs in [[at(1, None), new.clone()], [new.clone(), at(1, None)]] {
            let (merged, warnings) = Coverage::of(runs);
            assert_eq!((merged.files, warnings.len()), (vec![new.clone()], 1));
        }
        assert_eq!(Coverage::of([at(2, None), new]).1, [""; 0]);
    }

    #[test]
    fn the_lines_of_an_older_text_do_not_count() {
        let (merged, warnings) = Coverage::of([file("old", [True; 3]), file("new", [False; 3])]);
        assert_eq!((&merged.files[..], warnings.len()), (&[file("new", [False; 3])][..], 1));
    }
}
