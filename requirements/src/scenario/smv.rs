//! Export to NuSMV.
//!
//! The model follows the diagram's structure: a variable for each conversation and each outermost
//! loop, and a frozen one for each choice. Properties are given as LTL, so NuSMV shares neither our
//! search nor our automata.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use super::Checker;
use super::diagram::{Actors, Diagram, Part};
use super::space::{DONE, Term};
use crate::Limit;
use crate::interner::Interner;
use crate::property::{Formula, Property};
use crate::terminal::safe_line;

const MAX_MEGABYTES: usize = 64;

const PREAMBLE: &str = "\
-- `sent` is the message that is sent next. It is 0 from the end of the execution on, for ever.
-- Each `part` is how far one piece of the diagram has come. A piece that is not chosen starts at 0.
MODULE main
";

/// A run of messages that each wait for the one before, an outermost loop, or a `par` with a
/// critical region.
struct Piece {
    term: Term,
    /// Its distinct arrows. The first has the value `first_value` of `sent`, and so on.
    arrows: Vec<u32>,
    first_value: usize,
    /// The operand that holds it, in each `alt` and `par` around it.
    within: Vec<Operand>,
}

#[derive(Clone, Copy, PartialEq)]
struct Operand {
    fragment: usize,
    index: usize,
}

#[derive(Default)]
struct Layout {
    pieces: Vec<Piece>,
    /// For each fragment, how many operands there are to choose from; `None` for a `par`.
    fragments: Vec<Option<usize>>,
}

impl Piece {
    fn values(&self) -> impl Iterator<Item = (usize, u32)> {
        (self.first_value..).zip(self.arrows.iter().copied())
    }

    /// Whether the two are in sequence, rather than in different operands of one fragment.
    fn is_ordered_with(&self, other: &Self) -> bool {
        let parting = self.within.iter().zip(&other.within).find(|(ours, theirs)| ours != theirs);
        parting.is_none_or(|(ours, theirs)| ours.fragment != theirs.fragment)
    }
}

impl Checker<'_> {
    /// A NuSMV model of the diagram, with one `LTLSPEC` for each property.
    pub fn smv(&mut self, properties: &[Property]) -> Result<String, Limit> {
        let mut layout = Layout::default();
        self.lay_out(&self.diagram.root, &mut Vec::new(), &mut layout)?;
        let mut out = format!("-- {}\n", safe_line(&self.diagram.name));
        if let Some(turns) = self.loop_bound() {
            let _ = writeln!(out, "-- Unbounded loops are cut short after {turns} turns.");
        }
        for part in self.diagram.left_out() {
            let _ = writeln!(out, "-- {}", safe_line(&part));
        }
        let last: usize = layout.pieces.iter().map(|piece| piece.arrows.len()).sum();
        let _ = writeln!(out, "{PREAMBLE}VAR sent : 0..{};", last.max(1));
        let _ = writeln!(out, "INVAR sent <= {last}");
        out += "DEFINE ended := sent = 0;\nTRANS ended -> next(sent) = 0\nJUSTICE ended\n\n";
        define_messages(self.diagram, &layout, &mut out);
        for index in 0..layout.pieces.len() {
            self.write_piece(&layout, index, &mut out)?;
        }
        for property in properties {
            write_property(self.diagram, property, &mut out)?;
        }
        Ok(out)
    }

    fn lay_out(
        &mut self,
        part: &Part,
        within: &mut Vec<Operand>,
        layout: &mut Layout,
    ) -> Result<(), Limit> {
        let diagram = self.diagram;
        match part {
            Part::Message(_) | Part::Loop { .. } | Part::Critical { .. } => {
                self.add_piece(part, within, layout)
            }
            // Its operands wait for one another, so they cannot be pieces of their own.
            Part::Par(_) if has_critical_region(part) => self.add_piece(part, within, layout),
            Part::Sequence(parts) => {
                let chained = |a: &Part, b: &Part| match (a, b) {
                    (Part::Message(a), Part::Message(b)) => {
                        diagram.actors_at(*a) & diagram.actors_at(*b) != 0
                    }
                    _ => false,
                };
                parts.chunk_by(chained).try_for_each(|run| match run {
                    [only] => self.lay_out(only, within, layout),
                    _ => {
                        let messages = run.iter().flat_map(Part::sites).map(Part::Message);
                        self.add_piece(&Part::Sequence(messages.collect()), within, layout)
                    }
                })
            }
            Part::Alt(operands) | Part::Par(operands) => {
                let fragment = layout.fragments.len();
                let chooses = matches!(part, Part::Alt(_)) && operands.len() > 1;
                layout.fragments.push(chooses.then_some(operands.len()));
                for (index, operand) in operands.iter().enumerate() {
                    within.push(Operand { fragment, index });
                    self.lay_out(operand, within, layout)?;
                    within.pop();
                }
                Ok(())
            }
        }
    }

    fn add_piece(
        &mut self,
        part: &Part,
        within: &[Operand],
        layout: &mut Layout,
    ) -> Result<(), Limit> {
        let sites = part.sites().into_iter();
        let arrows: BTreeSet<_> = sites.map(|site| self.diagram.sites[site].arrow).collect();
        let first_value =
            layout.pieces.last().map_or(1, |last| last.first_value + last.arrows.len());
        if !arrows.is_empty() {
            let (term, arrows) = (self.term(part, None)?, arrows.into_iter().collect());
            layout.pieces.push(Piece { term, arrows, first_value, within: within.to_vec() });
        }
        Ok(())
    }

    fn write_piece(
        &mut self,
        layout: &Layout,
        index: usize,
        out: &mut String,
    ) -> Result<(), Limit> {
        let (piece, name) = (&layout.pieces[index], format!("part{index}"));
        let overtakers = overtakers(self.diagram, piece, &layout.pieces[index + 1..]);
        let space = self.space();
        let mut states: Interner<Term> = Interner::default();
        states.intern(DONE);
        let start = states.intern(piece.term);
        let (mut cases, mut ends) = (String::new(), Vec::new());
        let mut state = 0;
        while let Some(&term) = states.get(state) {
            ends.extend(space.may_end(term).then_some(state));
            for moves in space.moves(term)?.chunk_by(|a, b| a.symbol == b.symbol) {
                let value =
                    piece.first_value + piece.arrows.partition_point(|&a| a < moves[0].symbol);
                let next = set(moves.iter().map(|next| states.intern(next.rest)));
                let _ = writeln!(
                    cases,
                    "  sent = {value} & {name} = {state} : next({name}) in {next};"
                );
            }
            for (number, (arrow, _)) in overtakers.iter().enumerate() {
                if let Some(rest) = space.overtake(term, *arrow)? {
                    let (guard, next) = (format!("overtakes{index}_{number}"), states.intern(rest));
                    let _ =
                        writeln!(cases, "  {guard} & {name} = {state} : next({name}) = {next};");
                }
            }
            fits(out.len() + cases.len())?;
            state += 1;
        }
        let _ = writeln!(out, "\nVAR {name} : 0..{};", state.max(2) - 1);
        let choices = piece.within.iter().filter(|at| layout.fragments[at.fragment].is_some());
        let chosen: Vec<_> =
            choices.map(|at| format!("choice{} = {}", at.fragment, at.index)).collect();
        let _ = match chosen.join(" & ").as_str() {
            "" => writeln!(out, "INIT {name} = {start}"),
            chosen => writeln!(out, "INIT {name} = ({chosen} ? {start} : 0)"),
        };
        let mut blocked = format!("sent in {}", set(piece.values().map(|(value, _)| value)));
        for (number, (_, values)) in overtakers.iter().enumerate() {
            let _ = writeln!(out, "DEFINE overtakes{index}_{number} := sent in {};", set(values));
            let _ = write!(blocked, " | overtakes{index}_{number}");
        }
        let _ = writeln!(out, "INVAR ended -> {name} in {}", set(ends));
        let _ = writeln!(out, "TRANS case\n{cases}  {blocked} : FALSE;");
        let _ = writeln!(out, "  TRUE : next({name}) = {name};\nesac");
        Ok(())
    }
}

fn has_critical_region(part: &Part) -> bool {
    matches!(part, Part::Critical { .. }) || part.children().iter().any(has_critical_region)
}

/// The later messages that `piece` has to make way for, grouped by their actors: one arrow of each
/// group, and the group's values of `sent`.
fn overtakers(diagram: &Diagram, piece: &Piece, later: &[Piece]) -> Vec<(u32, Vec<usize>)> {
    let actors_of = |arrow: u32| diagram.arrows[arrow as usize].actors();
    let own = piece.arrows.iter().fold(0, |all, &arrow| all | actors_of(arrow));
    let mut groups: BTreeMap<Actors, (u32, Vec<usize>)> = BTreeMap::new();
    let ordered = later.iter().filter(|other| piece.is_ordered_with(other));
    for (value, arrow) in ordered.flat_map(Piece::values) {
        if actors_of(arrow) & own != 0 {
            groups.entry(actors_of(arrow) & own).or_insert((arrow, Vec::new())).1.push(value);
        }
    }
    groups.into_values().collect()
}

fn define_messages(diagram: &Diagram, layout: &Layout, out: &mut String) {
    let mut values = vec![Vec::new(); diagram.labels.len()];
    for (value, arrow) in layout.pieces.iter().flat_map(Piece::values) {
        values[diagram.label_of(arrow)].push(value);
    }
    for (label, values) in values.iter().enumerate() {
        let (name, text) = (identifier(diagram, label), safe_line(&diagram.labels[label]));
        let _ = writeln!(out, "DEFINE {name} := sent in {}; -- {text}", set(values));
    }
    for (fragment, operands) in layout.fragments.iter().enumerate() {
        if let Some(operands) = operands {
            let _ = writeln!(out, "FROZENVAR choice{fragment} : 0..{};", operands - 1);
        }
    }
}

fn write_property(diagram: &Diagram, property: &Property, out: &mut String) -> Result<(), Limit> {
    let atom = |name: &String| match diagram.labels.iter().position(|label| label == name) {
        Some(label) => identifier(diagram, label),
        None => "FALSE".to_owned(),
    };
    let atoms: Vec<_> = property.names().iter().map(atom).collect();
    let seen = match atoms.as_slice() {
        _ if property.sees_everything() => "!ended".to_owned(),
        [] => "FALSE".to_owned(),
        _ => format!("({})", atoms.join(" | ")),
    };
    let formula = translate(&property.formula()?, &atoms, &seen)?;
    let _ = writeln!(out, "\n-- {}", safe_line(&property.to_string()));
    let _ = writeln!(out, "LTLSPEC (!{seen} & !ended) U (({seen} | ended) & {formula})");
    Ok(())
}

/// The formula on infinite paths, for a step at which a message is `seen` or the execution has ended.
fn translate(formula: &Formula, atoms: &[String], seen: &str) -> Result<String, Limit> {
    let inner = |formula: &Formula| translate(formula, atoms, seen);
    let joined = |parts: &[Formula], operator: &str| {
        Ok(format!("({})", parts.iter().map(inner).collect::<Result<Vec<_>, _>>()?.join(operator)))
    };
    let text = match formula {
        Formula::Constant(value) => value.to_string().to_uppercase(),
        Formula::Is(letter) => atoms[*letter].clone(),
        Formula::Not(a) => format!("(!{})", inner(a)?),
        Formula::All(parts) => joined(parts, " & ")?,
        Formula::Any(parts) => joined(parts, " | ")?,
        Formula::Same(a, b) => format!("({} <-> {})", inner(a)?, inner(b)?),
        Formula::Next(a) => format!("(X ((!{seen}) U ({seen} & {})))", inner(a)?),
        Formula::Eventually(a) => format!("(F ({seen} & {}))", inner(a)?),
        Formula::Always(a) => format!("(G ({seen} -> {}))", inner(a)?),
        Formula::Until(a, b) => format!("(({seen} -> {}) U ({seen} & {}))", inner(a)?, inner(b)?),
        Formula::Unless(a, b) => {
            let (a, b) = (inner(a)?, inner(b)?);
            format!("(({seen} & {b}) V ({seen} -> ({a} | {b})))")
        }
    };
    fits(text.len()).map(|()| text)
}

fn identifier(diagram: &Diagram, label: usize) -> String {
    let plain = |character: char| if character.is_ascii_alphanumeric() { character } else { '_' };
    format!("m{label}_{}", diagram.labels[label].chars().take(30).map(plain).collect::<String>())
}

fn set(values: impl IntoIterator<Item = impl ToString>) -> String {
    let values: Vec<_> = values.into_iter().map(|value| value.to_string()).collect();
    format!("{{{}}}", values.join(", "))
}

fn fits(bytes: usize) -> Result<(), Limit> {
    if bytes > MAX_MEGABYTES * 1_000_000 { Err(Limit::Export(MAX_MEGABYTES)) } else { Ok(()) }
}
