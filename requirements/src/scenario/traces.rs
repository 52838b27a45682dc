use std::ops::ControlFlow;

use super::space::{Space, Term};
use super::{Bounds, Diagram};
use crate::Limit;

impl Diagram {
    /// Gives `visit` each execution of at most `max_length` messages, once, until it breaks off.
    pub fn executions(
        &self,
        max_length: usize,
        mut visit: impl FnMut(&[&str]) -> ControlFlow<()>,
    ) -> Result<(), Limit> {
        let mut space = Space::of_arrows(self, Bounds::default().max_states);
        let mut trace: Vec<&str> = Vec::new();
        // What is left after a prefix of `trace` and one more label.
        let mut open: Vec<(usize, Option<usize>, Term)> = vec![(0, None, space.whole(self)?)];
        while let Some((prefix, label, term)) = open.pop() {
            trace.truncate(prefix);
            trace.extend(label.map(|label| self.labels[label].as_str()));
            if trace.len() + space.shortest(term) as usize > max_length {
                continue;
            }
            if space.may_end(term) && visit(&trace).is_break() {
                break;
            }
            let mut labels: Vec<_> =
                space.moves(term)?.iter().map(|next| self.label_of(next.symbol)).collect();
            labels.sort_unstable();
            labels.dedup();
            for label in labels.into_iter().rev() {
                let rest = space.after(term, |arrow| self.label_of(arrow) == label)?;
                open.extend(rest.map(|rest| (trace.len(), Some(label), rest)));
            }
        }
        Ok(())
    }
}
