//! What has run of one binary, and which probes are still needed to tell more.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::rc::Rc;

use reqprobe_probes::address::FileAddress;
use reqprobe_probes::machine::Machine;
use reqprobe_probes::placement::{Arm, Branch, CodeMap};
use reqprobe_requirements::report::{self, FileCoverage, FunctionCoverage, NodeLines, Truth};

use super::sources::Sources;
use crate::bind::Image;

/// How often a branch is watched for an arm that leads where other ways lead too. Only a stop at
/// the branch shows such an arm, and stopping for ever would slow the program down without bound.
const PATIENCE: u8 = 8;

/// What the stops at one branch have shown.
#[derive(Clone, Copy, Default)]
struct Stops {
    count: u8,
    /// Of a branch with two arms.
    taken: [bool; 2],
}

pub(super) struct BinaryCoverage {
    functions: Vec<CodeMap>,
    sources: Sources,
    entries: HashMap<FileAddress, usize>,
    /// The indices of the function and of the branch in it.
    branches: HashMap<FileAddress, (usize, usize)>,
    ran: HashSet<FileAddress>,
    stops: HashMap<FileAddress, Stops>,
    /// Each requirement with the first instruction of each of its nodes.
    nodes: HashSet<(String, Option<FileAddress>)>,
    /// The entries of the functions that hold a node.
    holders: HashSet<FileAddress>,
    /// The entries of the functions that nodes lead to.
    pub reached: HashSet<FileAddress>,
}

impl BinaryCoverage {
    pub fn new(image: &Image, texts: &mut HashSet<Rc<str>>) -> Self {
        let functions = image.placer.code_maps();
        let (mut entries, mut branches) = (HashMap::new(), HashMap::new());
        let sources = Sources::new(&functions, image, texts);
        for (index, function) in functions.iter().enumerate() {
            entries.extend(function.entry.map(|entry| (entry, index)));
            branches
                .extend((0..).zip(&function.branches).map(|(nth, it)| (it.address, (index, nth))));
        }
        let (ran, stops, nodes, holders, reached) = Default::default();
        Self { functions, sources, entries, branches, ran, stops, nodes, holders, reached }
    }

    /// Returns whether the node is new. It starts at `address`, in the function with the entry `holder`.
    pub fn add_node(
        &mut self,
        path: &Path,
        lines: NodeLines,
        [address, holder]: [Option<FileAddress>; 2],
    ) -> bool {
        let is_new = self.nodes.insert((lines.requirement.clone(), address));
        self.holders.extend(holder);
        let function =
            holder.and_then(|entry| self.entries.get(&entry)).map(|&it| &self.functions[it]);
        let of_holder = function.map(|it| self.sources.index(it, &it.declared_at.file));
        let mut indices = of_holder.into_iter().chain(0..self.sources.all.len());
        if let Some(index) = indices.find(|&it| is_new && self.sources.all[it].compiled_as == path)
        {
            self.sources.all[index].blank.nodes.push(lines);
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
        let mut files = self.sources.blanks();
        for function in &self.functions {
            let truth = |has_run: bool| match function.is_exact {
                true => has_run.into(),
                false => Truth::Unknown,
            };
            for (address, at) in &function.lines {
                let file = &mut files[self.sources.index(function, &at.file)];
                file.add_line(at.line, truth(self.ran.contains(address)));
            }
            let mut places = HashMap::new();
            for branch in &function.branches {
                let (line, column) = (branch.location.line, branch.location.column);
                let nth = *places.entry((line, column)).and_modify(|nth| *nth += 1).or_default();
                let arms = branch.arms.iter().enumerate();
                let arms = arms.map(|(index, arm)| self.was_taken(branch, index, arm)).collect();
                let file = &mut files[self.sources.index(function, &branch.location.file)];
                file.branches.push(report::Branch { line, column, nth, arms });
            }
            let file = &mut files[self.sources.index(function, &function.declared_at.file)];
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
        files
    }
}
