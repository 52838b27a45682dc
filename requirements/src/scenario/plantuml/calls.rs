//! Which message a `return` answers.
//!
//! PlantUML keeps one stack for the whole diagram, whoever is activated and whatever fragments lie
//! between. We do the same, so that a reply goes where the picture shows it.

use super::message::Activation;

/// The sender and the receiver.
pub(super) type Ends = [Option<usize>; 2];

#[derive(Default)]
pub(super) struct Calls {
    /// The messages that were followed by an activation, the latest last.
    open: Vec<Ends>,
    last: Option<Ends>,
    /// Whether a fragment has ended since the last message.
    fragment_ended: bool,
}

impl Calls {
    pub(super) fn sent(&mut self, ends: Ends) {
        (self.last, self.fragment_ended) = (Some(ends), false);
    }

    pub(super) fn end_fragment(&mut self) {
        self.fragment_ended = true;
    }

    pub(super) fn apply(&mut self, activation: Activation) {
        match activation {
            Activation::Begin => self.open.extend(self.last.filter(|_| !self.fragment_ended)),
            Activation::End => drop(self.open.pop()),
            Activation::Other => {}
        }
    }

    /// The ends of the reply to the latest open call, or else to the last message.
    pub(super) fn reply(&mut self) -> Option<Ends> {
        let [from, to] = self.open.pop().or(self.last)?;
        self.sent([to, from]);
        self.last
    }
}
