//! Puts in order the writes that several threads have made before any of them was stopped.
//!
//! None of them has run another instruction since. So an order that leads from the old value to the
//! new one, and gives each thread what it has found, is one that the program could have had alone.

use crate::isa::Update;

/// How many writes are tried in all before the search gives up.
const EFFORT: usize = 10_000;

/// The index of each update in turn, with the value that it left.
pub fn find(updates: &[Update], before: u64, after: u64) -> Option<Vec<(usize, u64)>> {
    let mut search = Search { updates, after, order: Vec::new(), effort: EFFORT };
    search.extend(before).then_some(search.order)
}

struct Search<'a> {
    updates: &'a [Update],
    after: u64,
    order: Vec<(usize, u64)>,
    effort: usize,
}

impl Search<'_> {
    /// Whether the remaining updates lead from `value` to the end.
    fn extend(&mut self, value: u64) -> bool {
        let is_left = |index: &usize| self.order.iter().all(|(done, _)| done != index);
        let left: Vec<_> = (0..self.updates.len()).filter(is_left).collect();
        for &index in &left {
            let update = self.updates[index];
            if self.effort == 0 || update.found.is_some_and(|found| found != value) {
                continue;
            }
            self.effort -= 1;
            // What an exchange has stored shows only in what the next thread has found.
            let results = match update.apply(value) {
                Some(result) => vec![(result, None)],
                None if left.len() == 1 => vec![(self.after, None)],
                None => (left.iter().filter(|&&next| next != index))
                    .filter_map(|&next| Some((self.updates[next].found?, Some(next))))
                    .collect(),
            };
            for (result, witness) in results {
                let position = self.order.len();
                self.order.push((index, result));
                if self.extend(result) && witness.is_none_or(|it| self.order[position + 1].0 == it)
                {
                    return true;
                }
                self.order.truncate(position);
            }
        }
        left.is_empty() && value == self.after
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::isa::Operation::{self, Add, Store, Unknown};

    fn order(
        updates: &[(Option<u64>, Operation)],
        before: u64,
        after: u64,
    ) -> Option<Vec<(usize, u64)>> {
        let update = |&(found, operation): &_| Update { bytes: 1, found, operation };
        find(&updates.iter().map(update).collect::<Vec<_>>(), before, after)
    }

    #[test]
    fn a_value_that_was_overwritten_at_once_is_recovered() {
        assert_eq!(
            order(&[(None, Store(80)), (None, Store(95))], 0, 80).unwrap(),
            [(1, 95), (0, 80)]
        );
        assert_eq!(order(&[(None, Add(1)), (None, Add(1))], 255, 1).unwrap(), [(0, 0), (1, 1)]);
        let exchanges = [(Some(95), Unknown), (Some(7), Unknown), (Some(3), Unknown)];
        assert_eq!(order(&exchanges, 3, 80).unwrap().last().unwrap().1, 80);
        assert_eq!(order(&exchanges[..2], 7, 80).unwrap(), [(1, 95), (0, 80)]);
    }

    #[test]
    fn a_value_that_nobody_saw_is_not_made_up() {
        assert_eq!(order(&[(Some(0), Unknown), (None, Store(80))], 0, 80), None);
        assert_eq!(order(&[(None, Add(1)), (None, Add(1))], 0, 1), None);
    }
}
