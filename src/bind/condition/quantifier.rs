//! `all` and `any`, over a range of integers or over a collection.

use reqprobe_probes::plan::{self, BinaryOp, Encoding, Local, Walk};
use reqprobe_probes::types::{Entries, View};
use reqprobe_requirements::condition::{Bounds, Expr, ExprKind, Name, Quantifier};

use super::access::container;
use super::builtins::length;
use super::lower::Lowering;
use super::term::{Operand, Term};
use super::{Checked, Problem};

const BYTES_OR_TEXT: &str = "the `char` array differs past its first zero; go through `0..len(a)` for its text, or `0..len(bytes(a))` for all of it";

/// The variable of a quantifier.
pub struct Index<'a> {
    pub name: &'a str,
    pub term: Term,
    /// The plan's variable and its bounds, unless it is an item of a collection.
    pub range: Option<(Local, &'a Bounds)>,
}

impl Index<'_> {
    /// Whether it is an item of a collection, on which `bounds` depend.
    pub fn is_item_in(&self, bounds: &Bounds) -> bool {
        let mut is_own = |part: &Expr| matches!(&part.kind, ExprKind::Name(it) if it == self.name);
        self.range.is_none() && (bounds.start.any(&mut is_own) || bounds.end.any(&mut is_own))
    }

    /// Items come and go, so nothing says which earlier one is this one.
    pub fn has_no_past(&self) -> Problem {
        Problem::new(format!("the item `{}` cannot be used within `old`", self.name)).help(format!(
            "go through `old(items)`, look it up as in `old(map)[{}.0]`, or use an index",
            self.name
        ))
    }
}

impl<'a> Lowering<'a> {
    pub fn range(&mut self, bounds: &'a Bounds) -> Walk {
        let (start, end) = (self.whole(&bounds.start), self.whole(&bounds.end));
        Walk::range(start.clone(), end.binary(BinaryOp::Subtract, start).offset(bounds.inclusive))
    }

    pub fn quantified(
        &mut self,
        quantifier: Quantifier,
        index: &'a Name,
        bounds: &'a Bounds,
        body: &'a Expr,
    ) -> Term {
        let (range, entry) = (self.range(bounds), [Local::fresh(), Local::fresh()]);
        let term = Term::integer(plan::Expr::local(entry[0]));
        let index = Index { name: &index.text, term, range: Some((entry[0], bounds)) };
        self.search(quantifier, index, range, entry, body)
    }

    pub fn each(
        &mut self,
        quantifier: Quantifier,
        item: &'a Name,
        items: &'a Expr,
        body: &'a Expr,
    ) -> Checked<Term> {
        let items = self.lower(items);
        let is_array = matches!(&items, Term::Object(it) if it.is_standard_array());
        items.with(&mut |operand| {
            let operand = container(operand);
            let bytes = match &operand {
                Operand::Compound(_, View::Sequence(it))
                    if it.text == Some(Encoding::Terminated) =>
                {
                    it.length.clone()
                }
                _ => None,
            };
            let entries = entries(operand, is_array)?;
            let index =
                || Index { name: &item.text, term: Term::Object(entries.item()), range: None };
            let found = self.search(quantifier, index(), entries.walk.clone(), entries.entry, body);
            let Some(count) = bytes else { return Ok(found) };
            let whole = Walk { count, ..entries.walk.clone() };
            let (in_all, _) =
                self.aside(|it| it.search(quantifier, index(), whole, entries.entry, body));
            Ok(Term::truth(found.into_plan().agreeing(in_all.into_plan(), BYTES_OR_TEXT)))
        })
    }

    fn search(
        &mut self,
        quantifier: Quantifier,
        index: Index<'a>,
        walk: Walk,
        entry: [Local; 2],
        body: &'a Expr,
    ) -> Term {
        let outside = self.findings.parts.len();
        self.indices.push(index);
        let holds = self.truth(body);
        self.indices.pop();
        let decides = if quantifier == Quantifier::All { holds.negated() } else { holds };
        let witnesses = entry.map(|local| {
            let none = "no index decides".into();
            (local, plan::Expr::local(local).at_first(walk.clone(), entry, decides.clone(), none))
        });
        for part in self.findings.parts.iter_mut().skip(outside) {
            part.witnesses.splice(..0, witnesses.clone());
        }
        let found = plan::Expr::exists(walk, entry, decides);
        Term::truth(if quantifier == Quantifier::All { found.negated() } else { found })
    }
}

/// The items of a collection: as many as `len` counts. `is_array` says that it is a `std::array`.
fn entries(collection: Operand, is_array: bool) -> Checked<Entries> {
    let mut entries = match &collection {
        Operand::Compound(_, View::Sequence(sequence)) => sequence.entries(),
        Operand::Compound(_, View::Keyed(entries)) => entries.clone(),
        _ => {
            let help = "go through its indexes, as in `all(i in 0..n, p[i] > 0)`".to_owned();
            return Err(collection.is_not("a sequence, a set or a map").help(help));
        }
    };
    let count = length(collection, is_array)?;
    let is_sound = plan::Expr::integer(0).binary(BinaryOp::LessOrEqual, count.clone());
    entries.walk.count =
        count.only_if(is_sound, "the container is being changed, or is not initialised");
    Ok(entries)
}
