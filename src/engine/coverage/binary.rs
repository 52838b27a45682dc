//! What has run of one binary, and which probes are still needed to tell more.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use reqprobe_probes::address::FileAddress;
use reqprobe_probes::machine::Machine;
use reqprobe_probes::placement::{Arm, Branch, CodeMap, Placer};
use reqprobe_requirements::report::{self, FileCoverage, FunctionCoverage, NodeLines, Truth};

/// How often a branch is watched for an arm that leads where other ways lead too. Only a stop at
/// the branch shows such an arm, and stopping for ever would slow the program down without bound.
const PATIENCE: u8 = 8;

struct Source {
    /// Where it is now.
    path: PathBuf,
    text: Option<Rc<str>>,
    nodes: Vec<NodeLines>,
}

/// What the stops at one branch have shown.
#[derive(Clone, Copy, Default)]
struct Stops {
    count: u8,
    /// Of a branch with two arms.
    taken: [bool; 2],
}

pub(super) struct BinaryCoverage {
    functions: Vec<CodeMap>,
    /// By the path that each was compiled as.
    sources: HashMap<PathBuf, Source>,
    entries: HashMap<FileAddress, usize>,
    /// The indices of the function and of the branch in it.
    branches: HashMap<FileAddress, (usize, usize)>,
    ran: HashSet<FileAddress>,
    stops: HashMap<FileAddress, Stops>,
    /// Each requirement with the first instruction of each of its nodes.
    nodes: HashSet<(String, Option<FileAddress>)>,
    /// The entries of the functions that hold a node.
    pub holders: HashSet<FileAddress>,
    /// The entries of the functions that nodes lead to.
    pub reached: HashSet<FileAddress>,
}

impl BinaryCoverage {
    pub fn new(placer: &Placer, texts: &mut HashSet<Rc<str>>) -> Self {
        let functions = placer.code_maps();
        let (mut entries, mut branches) = (HashMap::new(), HashMap::new());
        let (mut sources, mut seen) = (HashMap::new(), HashSet::new());
        for (index, function) in functions.iter().enumerate() {
            entries.extend(function.entry.map(|entry| (entry, index)));
            branches
                .extend((0..).zip(&function.branches).map(|(nth, it)| (it.address, (index, nth))));
            let of_lines = function.lines.iter().map(|(_, location)| &location.file);
            let files = of_lines.chain([&function.declared_at.file]);
            for file in files.filter(|file| seen.insert(Rc::as_ptr(file))) {
                sources.entry(file.path.clone()).or_insert_with(|| {
                    let text = placer.compiled_text(file).map(|text| {
                        let shared =
                            texts.get(text.as_str()).cloned().unwrap_or_else(|| text.into());
                        texts.insert(shared.clone());
                        shared
                    });
                    Source { path: placer.source_path(&file.path), text, nodes: Vec::new() }
                });
            }
        }
        let (ran, stops, nodes, holders, reached) = Default::default();
        Self { functions, sources, entries, branches, ran, stops, nodes, holders, reached }
    }

    /// Returns whether the node, which starts at `address`, is new.
    pub fn add_node(
        &mut self,
        path: &Path,
        lines: NodeLines,
        address: Option<FileAddress>,
    ) -> bool {
        let is_new = self.nodes.insert((lines.requirement.clone(), address));
        if let Some(source) = self.sources.get_mut(path).filter(|_| is_new) {
            source.nodes.push(lines);
        }
        is_new
    }

    fn stops_at(&self, branch: &Branch) -> Stops {
        self.stops.get(&branch.address).copied().unwrap_or_default()
    }

    /// Whether a stop at the branch can still tell what no probe at its targets can.
    fn is_watched(&self, branch: &Branch) -> bool {
        let stops = self.stops_at(branch);
        let mut shared = branch.arms.iter().enumerate().filter(|(_, arm)| !arm.is_only_way);
        match branch.guard {
            Some(_) => stops.count < PATIENCE && shared.any(|(index, _)| !stops.taken[index]),
            None => stops.count == 0 && shared.next().is_some(),
        }
    }

    fn was_taken(&self, branch: &Branch, index: usize, arm: &Arm) -> Truth {
        let (stops, has_arrived) = (self.stops_at(branch), self.ran.contains(&arm.target));
        if stops.taken.get(index) == Some(&true) || has_arrived && arm.is_only_way {
            Truth::True
        } else if !has_arrived || self.is_watched(branch) {
            Truth::False
        } else {
            Truth::Unknown
        }
    }

    /// The probes that a function still needs, its entry among them.
    fn probes<'a>(&'a self, function: &'a CodeMap) -> impl Iterator<Item = FileAddress> {
        let lines =
            function.lines.iter().filter(|_| function.is_exact).map(|(address, _)| *address);
        let targets = function.branches.iter().flat_map(|it| &it.arms).map(|arm| arm.target);
        let unseen = function.entry.into_iter().chain(lines).chain(targets);
        let watched =
            function.branches.iter().filter(|it| self.is_watched(it)).map(|it| it.address);
        unseen.filter(|address| !self.ran.contains(address)).chain(watched)
    }

    /// Those for a process that has just loaded the binary: the entries of the functions that need
    /// any, or else `all` of them.
    pub fn first_probes(&self, all: bool) -> Vec<FileAddress> {
        let functions = self.functions.iter();
        match all {
            true => functions.flat_map(|function| self.probes(function)).collect(),
            false => functions.filter_map(|it| self.probes(it).next().and(it.entry)).collect(),
        }
    }

    /// Takes note of a thread that stands at a probe, and says which probes are to come and go.
    pub fn hit(&mut self, at: FileAddress, thread: &mut dyn Machine) -> Vec<(FileAddress, bool)> {
        self.ran.insert(at);
        let mut changes = vec![(at, false)];
        if let Some(&(function, index)) = self.branches.get(&at) {
            let branch = &self.functions[function].branches[index];
            let stops = self.stops.entry(at).or_default();
            stops.count = stops.count.saturating_add(1);
            match branch.guard.map(|guard| guard.holds(thread)) {
                Some(Ok(holds)) => stops.taken[usize::from(!holds)] = true,
                Some(Err(_)) => stops.count = PATIENCE,
                None => {}
            }
            changes[0].1 = self.is_watched(branch);
        }
        if let Some(&function) = self.entries.get(&at) {
            changes.extend(self.probes(&self.functions[function]).map(|address| (address, true)));
        }
        changes
    }

    pub fn report(&self) -> Vec<FileCoverage> {
        let blank = |source: &Source| FileCoverage {
            path: source.path.display().to_string(),
            text: source.text.as_deref().map(str::to_owned),
            nodes: source.nodes.clone(),
            ..FileCoverage::default()
        };
        let mut files: BTreeMap<_, _> =
            self.sources.iter().map(|(path, source)| (path.as_os_str(), blank(source))).collect();
        for function in &self.functions {
            let truth = |has_run: bool| match function.is_exact {
                true => has_run.into(),
                false => Truth::Unknown,
            };
            for (address, at) in &function.lines {
                let file = files.get_mut(at.file.path.as_os_str());
                file.into_iter()
                    .for_each(|it| it.add_line(at.line, truth(self.ran.contains(address))));
            }
            let mut places = HashMap::new();
            for branch in &function.branches {
                let (line, column) = (branch.location.line, branch.location.column);
                let nth = *places.entry((line, column)).and_modify(|nth| *nth += 1).or_default();
                let arms = branch.arms.iter().enumerate();
                let arms = arms.map(|(index, arm)| self.was_taken(branch, index, arm)).collect();
                if let Some(file) = files.get_mut(branch.location.file.path.as_os_str()) {
                    file.branches.push(report::Branch { line, column, nth, arms });
                }
            }
            let Some(file) = files.get_mut(function.declared_at.file.path.as_os_str()) else {
                continue;
            };
            let mut code = function.entry.iter().chain(function.lines.iter().map(|(at, _)| at));
            let has_run =
                function.entry.is_some() && code.any(|address| self.ran.contains(address));
            let (line, ran) = (function.declared_at.line, truth(false).or(has_run.into()));
            if function.lines.is_empty() {
                file.add_line(line, ran);
            }
            let is_reached = |entry| self.reached.contains(&entry) || self.holders.contains(&entry);
            let reached = function.entry.is_some_and(is_reached);
            file.functions.push(FunctionCoverage {
                name: function.name.clone(),
                line,
                ran,
                reached,
            });
        }
        files.into_values().collect()
    }
}
