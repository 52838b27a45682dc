//! Walks the machine code and the source together, and notes which marker follows which.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap, HashSet};

use super::graph::{Graph, START};
use crate::binary::SourceLocation;
use crate::placement::code::{Code, Phase, Set};
use crate::placement::error::Refusal;

/// More statements than this in a row are not taken to have lost their markers.
const LONGEST_WAY: usize = 48;
/// A walk of more steps for each instruction is given up.
const MOST_STEPS: usize = 64;
/// In place of a marker's number: an instruction that shows the return from an inlined call.
const NO_MARKER: usize = usize::MAX;

/// One marker, taken for one vertex.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Mark {
    pub index: usize,
    /// Its number among those of the instruction.
    pub number: usize,
    pub vertex: usize,
}

/// An edge of the machine code, for one mark that may have come last before it.
pub struct Edge {
    /// `None` is the function's entry.
    pub from: Option<usize>,
    /// `None` is its return.
    pub to: Option<usize>,
    /// That mark, and then the ones that are passed.
    pub marks: Vec<usize>,
}

pub struct Walk<'a> {
    pub code: &'a Code,
    pub graph: &'a Graph,
    /// For each instruction, the markers before it, each with the vertices that it may stand for.
    pub markers: Vec<Vec<Vec<usize>>>,
    /// For each call and each store outside the frame, the vertices that its position may stand for.
    pub effects: Vec<Option<&'a [usize]>>,
    /// The vertices that cannot run without leaving a trace.
    pub barriers: Set,
    ways: Vec<OnceCell<Vec<Vec<usize>>>>,
    pub marks: Vec<Mark>,
    numbers: HashMap<Mark, usize>,
    pub edges: Vec<Edge>,
    /// The markers that were met within their own vertex, as those in a macro are.
    pub repeated: HashSet<Mark>,
    /// The vertices whose markers have more than one reading.
    pub ambiguous: BTreeSet<usize>,
    /// The vertices whose markers a jump may or may not pass.
    pub bypassed: BTreeSet<usize>,
}

impl<'a> Walk<'a> {
    /// `stores` are the instructions that change something outside the frame.
    pub fn new(code: &'a Code, graph: &'a Graph, stores: &Set) -> Result<Self, Refusal> {
        let (mut markers, lookup) = (vec![Vec::new(); code.len()], graph.marker_lookup());
        let (mut effects, mut rejoined) = (vec![None; code.len()], graph.rejoined.clone());
        for row in code.rows.iter().filter(|row| row.line > 0) {
            let Some(file) = row.file.clone() else { continue };
            let at = SourceLocation { file, line: row.line, column: row.column };
            if row.is_stmt && row.column == 0 {
                return Err(Refusal::NoColumns);
            }
            if let Some(index) = code.index(row.address).filter(|_| row.is_stmt) {
                match rejoined.iter().position(|it| it.0 == row.address && it.1 == at) {
                    Some(known) => drop(rejoined.swap_remove(known)),
                    None => markers[index].extend(Some(lookup(&at)).filter(|it| !it.is_empty())),
                }
            }
            for index in code.indices(&(row.address..row.end)) {
                if stores[index] || code.is_source_call(index) {
                    let (body, call) = &graph.holders[index];
                    let owners = graph.bodies[*body].owners_at(call.as_ref().unwrap_or(&at));
                    // A destructor of an outer scope may go on in the row of an inner one.
                    let is_later = code.calls_destructor(index)
                        && owners.iter().all(|&it| graph.vertices[it].node.is_none())
                        && (code.indices(&(row.address..row.end)).start..index)
                            .any(|it| code.calls_destructor(it));
                    let outer = graph.bodies[*body].outermost_block().filter(|_| is_later);
                    effects[index] = Some(
                        outer
                            .or_else(|| graph.scope_ended_by(code, index, owners))
                            .unwrap_or(owners),
                    );
                }
            }
        }
        let mut barriers: Set = graph.vertices.iter().map(|it| it.text.always_calls).collect();
        for owners in effects.iter().flatten() {
            if let &&[only] = owners {
                barriers[only] |= graph.vertices[only].node.is_some();
            }
        }
        let mut walk = Self {
            code,
            graph,
            markers,
            effects,
            barriers,
            ways: vec![OnceCell::new(); graph.vertices.len()],
            marks: Vec::new(),
            numbers: HashMap::new(),
            edges: Vec::new(),
            repeated: HashSet::new(),
            ambiguous: BTreeSet::new(),
            bypassed: BTreeSet::new(),
        };
        walk.run()?;
        Ok(walk)
    }

    fn run(&mut self) -> Result<(), Refusal> {
        let code = self.code;
        let start = self.mark(Mark { index: code.entry, number: NO_MARKER, vertex: START });
        let (mut pending, mut seen) = (vec![(None, code.entry, start)], HashSet::new());
        while let Some((from, to, mark)) = pending.pop() {
            if self.edges.len() > MOST_STEPS * code.len() {
                return Err(Refusal::Unproven("too many of its statements share their code"));
            }
            let marks = self.cross(from, to, mark);
            let mark = marks.last().copied().unwrap_or(mark);
            self.edges.push(Edge { from, to: Some(to), marks });
            if !seen.insert((to, mark)) {
                continue;
            }
            pending.extend(code.successors[to].iter().map(|&next| (Some(to), next, mark)));
            if code.final_role(to).is_some() {
                let end =
                    self.mark(Mark { index: to, number: NO_MARKER - 1, vertex: self.graph.end() });
                self.edges.push(Edge { from: Some(to), to: None, marks: vec![mark, end] });
            }
        }
        let unwinding = (0..code.len()).filter(|&index| code.phases[index] == Phase::Unwinding);
        self.bypassed.extend(unwinding.flat_map(|index| self.markers[index].iter().flatten()));
        Ok(())
    }

    fn mark(&mut self, mark: Mark) -> usize {
        *self.numbers.entry(mark).or_insert_with(|| {
            self.marks.push(mark);
            self.marks.len() - 1
        })
    }

    /// The ways that the source can go from `vertex` up to a marker that cannot be missing.
    pub fn ways(&self, vertex: usize) -> &[Vec<usize>] {
        self.ways[vertex].get_or_init(|| {
            let vertices = &self.graph.vertices;
            let mut pending: Vec<_> = vertices[vertex].next.iter().map(|&to| vec![to]).collect();
            let mut ways = Vec::new();
            while let Some(way) = pending.pop() {
                let last = way[way.len() - 1];
                let next = &vertices[last].next;
                let can_fork = vertices[last].is_hidden && ways.len() + pending.len() < LONGEST_WAY;
                if self.barriers[last]
                    || next.len() != 1 && (!can_fork || next.is_empty())
                    || way.len() == LONGEST_WAY
                    || way[..way.len() - 1].contains(&last)
                {
                    ways.push(way);
                } else {
                    pending.extend(next.iter().map(|&to| [&way[..], &[to]].concat()));
                }
            }
            ways
        })
    }

    /// Those of `candidates` that can come next after `vertex`, if none of `unseen` comes between.
    fn fits(&self, vertex: usize, candidates: &[usize], unseen: &[Vec<usize>]) -> BTreeSet<usize> {
        let first = |way: &Vec<usize>| {
            let at = way.iter().position(|it| candidates.contains(it))?;
            let is_unseen = |it: &usize| {
                !self.graph.vertices[*it].is_inert && unseen.iter().any(|own| own.contains(it))
            };
            (!way[..at].iter().any(is_unseen)).then_some(way[at])
        };
        self.ways(vertex).iter().filter_map(first).collect()
    }

    /// The marks on the edge from `from` to `to`, which starts with `mark`.
    fn cross(&mut self, from: Option<usize>, to: usize, mut mark: usize) -> Vec<usize> {
        let mut marks = vec![mark];
        for number in self.first_seen(from, to, self.marks[mark].vertex)..self.markers[to].len() {
            let here = self.marks[mark].vertex;
            let next = Mark { index: to, number, vertex: self.choose(here, to, number) };
            if next.vertex == here {
                self.repeated.insert(next);
            } else {
                mark = self.mark(next);
                marks.push(mark);
            }
        }
        // No marker says that an inlined call is over and the rest of its statement begins.
        let here = self.marks[mark].vertex;
        if let Some([_, rests @ ..]) = self.effects[to].filter(|owners| !owners.contains(&here))
            && let Some(&vertex) = self.fits(here, rests, &[]).first()
            && self.graph.vertices[vertex].is_hidden
        {
            marks.push(self.mark(Mark { index: to, number: NO_MARKER, vertex }));
        }
        marks
    }

    /// The table does not show where a label stands among the markers of one address. Falling through
    /// passes them all, and a jump passes those from the one that fits the source.
    fn first_seen(&mut self, from: Option<usize>, to: usize, here: usize) -> usize {
        let (code, markers) = (self.code, &self.markers[to]);
        let falls = |from: usize| code.instructions[from].end() == code.instructions[to].address;
        if markers.is_empty()
            || from.is_none_or(falls)
            || code.predecessors[to].len() == 1 && to != code.entry
        {
            return 0;
        }
        let goes_on = |&number: &usize| {
            self.fits(here, &markers[number], &markers[..number]).iter().any(|&it| it != here)
        };
        let fitting: Vec<_> = (0..markers.len()).filter(goes_on).collect();
        match (fitting.first(), fitting.last(), markers.iter().rposition(|it| it.contains(&here))) {
            (Some(&first), Some(&last), own) => {
                let is_inert = |it: &&usize| self.graph.vertices[**it].is_inert;
                let doubtful = markers[first..last].iter().flatten();
                // A statement that starts here may as well be inferred from the next, as a loop from its test.
                let mut ambiguous = Vec::from_iter(doubtful.filter(|it| !is_inert(it)).copied());
                // The two readings may lead into different copies of an inlined function.
                let follow = |all: BTreeSet<usize>, marker: &Vec<usize>| {
                    let next = all.iter().flat_map(|&it| self.fits(it, marker, &[]));
                    next.chain(all.iter().copied().filter(|it| marker.contains(it))).collect()
                };
                let from_first = markers[first..=last].iter().fold(BTreeSet::from([here]), follow);
                let from_last = self.fits(here, &markers[last], &[]);
                if from_first.is_disjoint(&from_last) {
                    ambiguous.extend(from_first.union(&from_last));
                }
                // So may a jump that passes a statement which does not fit, if those before it have vanished.
                let leads_elsewhere = |&call: &usize| {
                    let reached = markers[1..=last].iter().fold(BTreeSet::from([call]), follow);
                    reached.iter().any(|it| markers[last].contains(it) && !from_last.contains(it))
                };
                let skipped = Vec::from_iter(
                    markers[..first].iter().flatten().copied().filter(leads_elsewhere),
                );
                if !skipped.is_empty() {
                    ambiguous.extend(skipped.iter().chain(&markers[last]));
                }
                self.ambiguous.extend(ambiguous);
                own.filter(|&own| own + 1 == last).unwrap_or(last)
            }
            (.., Some(own)) => own,
            _ => {
                self.bypassed.extend(markers.iter().flatten());
                markers.len()
            }
        }
    }

    /// The vertex that a marker stands for, after `here`.
    fn choose(&mut self, here: usize, index: usize, number: usize) -> usize {
        let (graph, candidates) = (self.graph, &self.markers[index][number]);
        if candidates.contains(&here) && !graph.vertices[here].is_inert {
            return here;
        }
        let fitting = self.fits(here, candidates, &[]);
        if fitting.len() > 1 {
            self.ambiguous.extend(&fitting);
        }
        let address = self.code.instructions[index].address;
        let likelihood = |&vertex: &usize| {
            let body = graph.vertices[vertex].body;
            let is_there =
                (graph.bodies[body].entry == Some(address), graph.holders[index].0 == body);
            (fitting.contains(&vertex), vertex == here, is_there)
        };
        candidates.iter().copied().rev().max_by_key(likelihood).unwrap_or(here)
    }
}
