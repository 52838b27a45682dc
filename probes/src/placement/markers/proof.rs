//! Decides from a [`Walk`] which markers are passed exactly when the source says.
//!
//! gcc keeps a marker in its block, but drops it with a block that has become empty, keeps one of two
//! when it merges their code, and may leave it in place when it removes the branch before it. Each
//! of these shows as a marker that does not follow its source predecessor, or as a decision that
//! does not reach all of its arms. What lies beyond is then suspect, until something vouches for it.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::rc::Rc;

use super::graph::{Graph, PostDominators, START};
use super::inliners::Names;
use super::lost;
use super::order::{self, Order};
use super::walk::Walk;
use crate::placement::code::{Code, Set, members};
use crate::placement::error::Refusal;

/// What the source does between two instructions, for one way of getting to the first.
pub struct Step {
    /// `None` is the function's entry.
    pub from: Option<usize>,
    /// `None` is its return.
    pub to: Option<usize>,
    /// The last mark before it, and the last after it. Steps follow one another by these.
    pub marks: (usize, usize),
    /// The vertex that was running, and then those that start.
    pub vertices: Vec<usize>,
    /// The vertices that may have run in between.
    pub uncertain: Vec<usize>,
    /// Whether anything else may have.
    pub is_obscure: bool,
}

pub struct Proof {
    pub graph: Graph,
    pub before: Vec<Vec<usize>>,
    pub steps: Vec<Step>,
    /// The vertices that may run while the markers say otherwise, or the reverse.
    pub suspect: Set,
    /// Those of them whose markers may be passed when they do not run.
    pub misleading: Set,
    /// The vertices that may run without their markers being passed.
    pub missed: Set,
    pub order: Order,
    /// The vertices whose markers come with an effect of their own, and between those that the source has.
    pub(super) vouched: Set,
    pub(super) cleared: RefCell<HashMap<usize, bool>>,
}

/// How one marker follows another.
#[derive(Default)]
struct Passage {
    passed: Vec<usize>,
    uncertain: Vec<usize>,
    is_obscure: bool,
}

/// Gives the functions whose calls may become one of a callee, if the source tells.
type InlinersOf<'a> = &'a dyn Fn(&[u8]) -> Option<Rc<Names>>;

pub struct Judge<'w> {
    pub walk: &'w Walk<'w>,
    pub meetings: PostDominators,
    pub before: &'w [Vec<usize>],
    /// The vertices of which each marker is followed, with no branch between, by an effect of the same source block.
    witnessed: Set,
    /// For each marker of a vertex, the vertex whose call follows it in that way.
    calls_after: Vec<Vec<Option<usize>>>,
    inliners_of: InlinersOf<'w>,
    pub marked: Set,
    pub suspect: Set,
    /// The vertices that may run while the markers of others are passed.
    bypassed: Set,
    /// Those whose markers follow or precede one that the source does not have there.
    estranged: Set,
    pub missed: Set,
}

impl Proof {
    pub fn new(
        code: &Code,
        graph: Graph,
        stores: &Set,
        is_volatile: &dyn Fn(usize) -> bool,
        inliners_of: InlinersOf<'_>,
    ) -> Result<Self, Refusal> {
        let (walk, before) = (Walk::new(code, &graph, stores)?, graph.predecessors());
        let mut judge = Judge::new(&walk, &before, inliners_of);
        let (mut following, mut branches) = (BTreeMap::<_, BTreeSet<_>>::new(), HashMap::new());
        for edge in &walk.edges {
            for pair in edge.marks.windows(2) {
                following.entry(pair[0]).or_default().insert(walk.marks[pair[1]].vertex);
            }
            let branch = edge.from.filter(|&from| code.is_branch(from));
            branches.entry(edge.marks[0]).or_insert_with(HashSet::new).extend(branch);
        }
        let mut passages = HashMap::new();
        for (mark, next) in following {
            let branches = branches.get(&mark).map_or(0, HashSet::len);
            let each = judge.passages(walk.marks[mark].vertex, &next, branches);
            passages.extend(each.into_iter().map(|(vertex, passage)| ((mark, vertex), passage)));
        }
        judge.repetitions();
        lost::suspect_twins(&mut judge);
        let step = |edge: &super::walk::Edge| {
            let marks = (edge.marks[0], edge.marks[edge.marks.len() - 1]);
            let vertices = vec![walk.marks[marks.0].vertex];
            let (from, to, uncertain) = (edge.from, edge.to, Vec::new());
            let mut step = Step { from, to, marks, vertices, uncertain, is_obscure: false };
            for pair in edge.marks.windows(2) {
                let passage = &passages[&(pair[0], walk.marks[pair[1]].vertex)];
                step.vertices.extend(&passage.passed);
                step.uncertain.extend(&passage.uncertain);
                step.is_obscure |= passage.is_obscure;
            }
            step
        };
        let steps: Vec<_> = walk.edges.iter().map(step).collect();
        let order = order::check(&mut judge, &steps, is_volatile);
        let vouched =
            (0..before.len()).map(|it| judge.is_vouched(it) && !judge.estranged[it]).collect();
        let Judge { mut suspect, missed, bypassed, .. } = judge;
        let (misleading, cleared) = (suspect.clone(), RefCell::default());
        members(&bypassed).for_each(|vertex| suspect[vertex] = true);
        Ok(Self { graph, before, steps, suspect, misleading, missed, order, vouched, cleared })
    }
}

impl Step {
    /// The vertex that runs after it.
    pub fn last(&self) -> usize {
        self.vertices[self.vertices.len() - 1]
    }

    /// Where in `vertices` the node that is made of `node` starts.
    pub fn entering(&self, node: &Range<usize>) -> Option<usize> {
        (1..self.vertices.len()).find(|&at| self.vertices[at] == node.start)
    }

    /// The first place in `vertices`, from `from` on, at which that node has just ended.
    pub fn leaving(&self, node: &Range<usize>, from: usize) -> Option<usize> {
        (from + 1..self.vertices.len()).find(|&at| {
            let vertex = self.vertices[at];
            node.contains(&self.vertices[at - 1])
                && (vertex == node.start || !node.contains(&vertex))
        })
    }
}

impl<'w> Judge<'w> {
    fn new(walk: &'w Walk<'w>, before: &'w [Vec<usize>], inliners_of: InlinersOf<'w>) -> Self {
        let (graph, code) = (walk.graph, walk.code);
        let (blocks, none) = (graph.blocks(before), vec![false; graph.vertices.len()]);
        let (mut witnessed, mut marked) = (vec![true; none.len()], none.clone());
        let mut calls_after = vec![Vec::new(); none.len()];
        for mark in &walk.marks {
            let is_own =
                |&owner: &usize| owner >= mark.vertex && blocks[owner] == blocks[mark.vertex];
            let is_witness = |index: usize| {
                // What a scope's end does is positioned on one of the jumps that leave it.
                let acts =
                    |owner: &usize| is_own(owner) && graph.vertices[*owner].text.has_effects();
                walk.effects[index].is_some_and(|owners| owners.iter().any(acts))
                    && !code.callees[index].as_ref().is_some_and(|callee| callee.may_be_pure)
            };
            let line = code.straight_on(mark.index);
            let line = line.take_while(|&index| code.instructions[index].guard.is_none());
            let witnesses: Vec<_> = line.filter(|&it| is_witness(it)).collect();
            witnessed[mark.vertex] &= !witnesses.is_empty();
            marked[mark.vertex] = true;
            let call = witnesses.into_iter().find(|&it| code.is_call(it));
            let owners = call.and_then(|it| walk.effects[it]).filter(|it| it.len() == 1);
            calls_after[mark.vertex].push(owners.map(|it| it[0]));
        }
        let mut suspect: Set = graph.vertices.iter().map(|it| it.is_suspect).collect();
        let mut missed = none;
        walk.ambiguous.iter().for_each(|&vertex| suspect[vertex] = true);
        walk.bypassed.iter().for_each(|&vertex| missed[vertex] = true);
        let meetings = PostDominators::new(graph, before);
        Self {
            walk,
            meetings,
            before,
            witnessed,
            calls_after,
            inliners_of,
            marked,
            bypassed: vec![false; suspect.len()],
            estranged: vec![false; suspect.len()],
            suspect,
            missed,
        }
    }

    /// How the markers of `next` follow one marker of `vertex`, with so many `branches` between.
    fn passages(
        &mut self,
        vertex: usize,
        next: &BTreeSet<usize>,
        branches: usize,
    ) -> Vec<(usize, Passage)> {
        let is_split = branches > 1;
        let (ways, vertices) = (self.walk.ways(vertex), &self.walk.graph.vertices);
        let landing = |way: &[usize]| way.iter().position(|it| next.contains(it));
        // For each decision on the ways, the arms that are reached.
        let mut reached = BTreeMap::<usize, BTreeSet<usize>>::new();
        let (mut passages, mut strangers) = (Vec::new(), Vec::new());
        reached.extend((vertices[vertex].next.len() > 1).then_some((vertex, BTreeSet::new())));
        for &goal in next {
            let upto = |way: &'w Vec<usize>| Some(&way[..=way.iter().position(|&it| it == goal)?]);
            let (sure, others): (Vec<_>, Vec<_>) =
                ways.iter().filter_map(upto).partition(|way| landing(way) == Some(way.len() - 1));
            let mut passage = Passage { passed: vec![goal], ..Passage::default() };
            if let Some(first) = sure.first() {
                let is_shared =
                    |count: &usize| sure.iter().all(|way| way.ends_with(&first[*count..]));
                passage.passed = first[(0..first.len()).find(is_shared).unwrap_or(0)..].to_vec();
                for way in &sure {
                    for (from, &to) in [vertex].iter().chain(*way).zip(*way) {
                        if vertices[*from].next.len() > 1 {
                            reached.entry(*from).or_default().insert(to);
                        }
                    }
                }
            } else if others.is_empty() {
                strangers.push(goal);
            }
            // A decision with several branches may have merged an arm that it seems to skip with another.
            let is_simple = !is_split && !vertices[vertex].text.chooses;
            for way in if sure.is_empty() { &others } else { &sure } {
                let skipped = &way[..way.len() - 1];
                passage.uncertain.extend(&way[..way.len() - passage.passed.len()]);
                let has_effects = |&it: &usize| {
                    let is_rest = vertices[it].first != it;
                    !is_rest && vertices[it].text.has_effects()
                };
                if !is_simple && vertices[vertex].next.len() > 1 && skipped.iter().any(has_effects)
                {
                    let rivals: Vec<_> =
                        vertices[vertex].next.iter().copied().filter(|&it| it != way[0]).collect();
                    self.confuse(&way[..1], &rivals, self.meetings.after(vertex));
                }
            }
            passage.uncertain.iter().for_each(|&it| self.missed[it] = true);
            // What is only inferred from a marker is no surer than the reading of that.
            if self.walk.ambiguous.contains(&goal) {
                passage.passed.iter().for_each(|&it| self.suspect[it] = true);
            }
            passages.push((goal, passage));
        }
        let mut is_obscure = !strangers.is_empty();
        let mut lost = vertices[vertex].next.clone();
        for (&fork, arms) in &reached {
            let missing: Vec<_> =
                vertices[fork].next.iter().copied().filter(|it| !arms.contains(it)).collect();
            let is_simple = !is_split && !vertices[fork].text.chooses;
            let (arms, end) = (Vec::from_iter(arms.iter().copied()), self.meetings.after(fork));
            if !is_simple {
                self.spread(&arms, end, |it, vertex| it.is_vouched(vertex));
            }
            if missing.is_empty() {
                continue;
            }
            is_obscure = true;
            if fork == vertex && is_simple && !arms.is_empty() && !strangers.is_empty() {
                lost = missing;
            } else {
                // If the code does decide, the way that seems to leave a loop may be its next turn.
                let turns = || {
                    arms.contains(&end) && self.region(&missing, end, |_, _| false).contains(&fork)
                };
                let is_past_end = branches > 0 && (missing.contains(&end) || turns());
                self.confuse(
                    &missing,
                    &arms,
                    if is_past_end { self.walk.graph.end() } else { end },
                );
            }
        }
        for &stranger in &strangers {
            (self.estranged[vertex], self.estranged[stranger]) = (true, true);
            let end = self.meetings.common(self.meetings.after(vertex), stranger);
            // Where the source is there already, it has gone on into code that was merged with an earlier one.
            let end = if lost.contains(&end) { self.walk.graph.end() } else { end };
            // The markers of two merged tails may both stay, one after the other.
            let tail = self.suspect_before(vertex);
            let text = &vertices[vertex].text;
            let has_more = text.calls.len() + usize::from(text.assigns) > 1
                || text.hides_calls
                || text.has_macro;
            let unfinished = Some(vertex).filter(|_| has_more && tail.is_empty());
            self.confuse_after(unfinished, &tail, &lost, &[stranger], end);
        }
        passages.iter_mut().for_each(|(_, passage)| passage.is_obscure = is_obscure);
        passages
    }

    fn is_vouched(&self, vertex: usize) -> bool {
        self.marked[vertex] && self.witnessed[vertex]
    }

    fn is_anchored(&self, vertex: usize) -> bool {
        self.walk.graph.vertices[vertex].text.always_calls && self.witnessed[vertex]
    }

    /// What `starts` lead to before `end`, up to and with the vertices at which it `stops`.
    fn region(
        &self,
        starts: &[usize],
        end: usize,
        stops: impl Fn(&Self, usize) -> bool,
    ) -> HashSet<usize> {
        let (mut seen, mut pending) = (HashSet::new(), starts.to_vec());
        while let Some(vertex) = pending.pop() {
            if vertex != end && seen.insert(vertex) && !stops(self, vertex) {
                pending.extend(&self.walk.graph.vertices[vertex].next);
            }
        }
        seen
    }

    fn spread(&mut self, starts: &[usize], end: usize, stops: impl Fn(&Self, usize) -> bool) {
        for vertex in self.region(starts, end, &stops) {
            self.suspect[vertex] |= !stops(self, vertex);
        }
    }

    /// The program may truly be at `unseen` where its markers say `seen`, until both come to `end`.
    /// A call sets that right, unless the other side may make the same one.
    pub fn confuse(&mut self, unseen: &[usize], seen: &[usize], end: usize) {
        self.confuse_after(None, &[], unseen, seen, end);
    }

    /// The same where the vertices of `tail` have started before `unseen`, and done nothing
    /// yet. An `unfinished` one has shown itself, but the rest of it may be merged too.
    fn confuse_after(
        &mut self,
        unfinished: Option<usize>,
        tail: &[usize],
        unseen: &[usize],
        seen: &[usize],
        end: usize,
    ) {
        // The anchors whose call the other side may make too, and past which the doubt goes on.
        let mut shared = HashSet::new();
        let [mut one, other] = loop {
            let stops = |it: &Self, vertex| it.is_anchored(vertex) && !shared.contains(&vertex);
            let [mut one, other] = [unseen, seen].map(|starts| self.region(starts, end, stops));
            one.extend(tail.iter().chain(&unfinished));
            let known = shared.len();
            let sides = [(&one, &other), (&other, &one)];
            shared.extend(
                sides.map(|(own, theirs)| self.passed_for(own, theirs, known > 0)).concat(),
            );
            if shared.len() == known {
                break [one, other];
            }
        };
        // Code without any effect cannot have been merged with a store.
        let is_quiet = !one.iter().any(|&it| self.walk.graph.vertices[it].text.has_effects());
        one.retain(|&it| Some(it) != unfinished);
        let is_sure = |it: &Self, vertex, may_be_vouched: bool| {
            it.is_anchored(vertex) && !shared.contains(&vertex)
                || may_be_vouched && it.is_vouched(vertex)
        };
        let other = match is_quiet {
            true => self.region(seen, end, |it, vertex| is_sure(it, vertex, true)),
            false => other,
        };
        for (region, may_be_vouched, is_seen) in [(one, false, false), (other, is_quiet, true)] {
            for vertex in region {
                let anchors = &self.calls_after[vertex];
                let is_before_call = !anchors.is_empty()
                    && anchors.iter().all(|it| it.is_some_and(|it| is_sure(self, it, false)));
                let is_doubted = !is_before_call && !is_sure(self, vertex, may_be_vouched);
                let doubted = if is_seen { &mut self.suspect } else { &mut self.bypassed };
                doubted[vertex] |= is_doubted;
            }
        }
    }

    /// A call of `name` is made during `vertex`, and may serve a copy of any that can come next.
    pub fn miss_calls_after(&mut self, vertex: usize, name: Option<&[u8]>) {
        let (graph, Some(name)) = (self.walk.graph, name) else { return };
        for next in self.region(&graph.vertices[vertex].next, graph.end(), Self::is_anchored) {
            self.missed[next] |= graph.vertices[next].text.calls.iter().any(|it| **it == *name);
        }
    }

    /// The anchors among `theirs` whose call a vertex among `own` may make, and those vertices. Once the
    /// sides `have_merged`, a vertex that both come to may still be reached at different times.
    fn passed_for(
        &self,
        own: &HashSet<usize>,
        theirs: &HashSet<usize>,
        have_merged: bool,
    ) -> Vec<usize> {
        let text = |vertex: usize| &self.walk.graph.vertices[vertex].text;
        let (mut named, mut hidden) = (HashSet::<&[u8]>::new(), HashSet::new());
        let (mut hides, mut is_opaque) = (false, false);
        let is_apart = |it: &&usize| !theirs.contains(it) || have_merged && !self.is_anchored(**it);
        for own in own.iter().filter(is_apart).map(|&it| text(it)) {
            named.extend(own.calls.iter().map(|it| &**it));
            hidden.extend(own.calls.iter().filter(|_| own.hides_calls));
            hides |= own.hides_calls;
            is_opaque |= own.hides_calls && own.is_opaque;
        }
        let may_be_made = |name: &[u8]| {
            let is_inlined_by = |all: Rc<Names>| hidden.iter().any(|it| all.contains(*it));
            named.contains(name)
                || is_opaque
                || hides && (self.inliners_of)(name).is_none_or(is_inlined_by)
        };
        let anchors = theirs.iter().copied().filter(|&it| self.is_anchored(it));
        let anchors: Vec<_> =
            anchors.filter(|&it| text(it).calls.iter().any(|it| may_be_made(it))).collect();
        let names: HashSet<_> = anchors.iter().flat_map(|&it| &text(it).calls).collect();
        let may_make = |it: &usize| {
            text(*it).hides_calls || text(*it).calls.iter().any(|it| names.contains(it))
        };
        let makers =
            own.iter().filter(is_apart).copied().filter(|it| !names.is_empty() && may_make(it));
        makers.chain(anchors.iter().copied()).collect()
    }

    /// Markers that were moved above a branch show only where that branch leads elsewhere.
    /// Gives the vertices that it suspects.
    fn suspect_before(&mut self, mut vertex: usize) -> Vec<usize> {
        let mut tail = Vec::new();
        // The store that seems to end an inlined call may have been moved into it.
        while vertex != START
            && (self.walk.graph.vertices[vertex].is_hidden || !self.is_vouched(vertex))
        {
            self.suspect[vertex] = true;
            tail.push(vertex);
            match self.before[vertex][..] {
                [from] if from < vertex && self.walk.graph.vertices[from].next.len() == 1 => {
                    vertex = from
                }
                _ => break,
            }
        }
        tail
    }

    /// A marker within its own vertex is one of a macro's, unless it can also be a new execution.
    fn repetitions(&mut self) {
        let walk = self.walk;
        let vertices: BTreeSet<_> = walk.repeated.iter().map(|mark| mark.vertex).collect();
        for vertex in vertices {
            let next = &walk.graph.vertices[vertex].next;
            let is_barrier = |_: &Self, it: usize| it == vertex || walk.barriers[it];
            let around = self.region(next, walk.graph.end(), is_barrier);
            let mut pending = Vec::from_iter(around.contains(&vertex).then_some(vertex));
            let mut seen = HashSet::new();
            while let Some(on_cycle) = pending.pop() {
                self.suspect[on_cycle] = true;
                let before = self.before[on_cycle].iter().copied();
                pending.extend(
                    before.filter(|&it| {
                        around.contains(&it) && !walk.barriers[it] && seen.insert(it)
                    }),
                );
            }
        }
        for mark in walk.marks.iter().filter(|mark| walk.repeated.contains(mark)) {
            self.suspect[mark.vertex] = true;
        }
    }
}
