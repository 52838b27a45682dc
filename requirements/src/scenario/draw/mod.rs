//! Draws a [`Sequence`] for a terminal, as PlantUML and as SVG.

mod plantuml;
mod svg;
mod text;

use std::borrow::Cow;

use unicode_width::UnicodeWidthStr;

use crate::report::{Mark, Sequence, SequenceMessage};
use crate::terminal::safe_line;

/// Longer names are cut short in pictures.
const MAX_CHARACTERS: usize = 60;

impl Sequence {
    /// With at most so many messages, the last ones.
    pub(crate) fn last(&self, most: usize) -> Self {
        let (before, kept) = self.messages.split_at(self.messages.len().saturating_sub(most));
        Self {
            actors: self.actors.clone(),
            skipped: self.skipped.saturating_add(before.len() as u64),
            messages: kept.to_vec(),
            note: self.note.clone(),
        }
    }

    /// A saved report may name actors that it does not have; those count as outside.
    fn ends(&self, message: &SequenceMessage) -> [Option<usize>; 2] {
        [message.from, message.to].map(|end| end.filter(|&actor| actor < self.actors.len()))
    }

    fn route(&self, message: &SequenceMessage) -> Option<Route> {
        Some(match self.ends(message) {
            [Some(from), Some(to)] if from == to => Route::Own(from),
            [Some(from), Some(to)] => Route::Across(from, to),
            [Some(from), None] => Route::Lost(from),
            [None, Some(to)] => Route::Found(to),
            [None, None] => return None,
        })
    }

    /// Where each lifeline is, in character cells, and last where the drawing ends.
    fn columns(&self) -> Vec<usize> {
        let half = |actor: usize| self.actors.get(actor).map_or(0, |name| shown(name).width() / 2);
        // For each lifeline: one to its left, and the least distance from it.
        let mut needs = vec![Vec::new(); self.actors.len() + 1];
        for message in &self.messages {
            let (left, right) = match self.route(message) {
                Some(Route::Across(from, to)) => (from.min(to), from.max(to)),
                Some(Route::Own(at) | Route::Lost(at) | Route::Found(at)) => (at, at + 1),
                None => continue,
            };
            needs[right].push((left, shown(&message.label).width() + 9));
        }
        let mut columns = vec![half(0) + 1];
        for (actor, needs) in needs.iter().enumerate().skip(1) {
            let beside = columns[actor - 1] + half(actor - 1) + half(actor) + 4;
            let wanted = needs.iter().map(|&(left, distance)| columns[left] + distance);
            columns.push(wanted.fold(beside, usize::max));
        }
        columns
    }

    fn skipped_text(&self) -> Option<String> {
        (self.skipped > 0).then(|| crate::terminal::counted(self.skipped, "earlier message"))
    }
}

/// The lifelines that an arrow touches. All but `Across` are drawn to the right of their lifeline.
#[derive(Clone, Copy)]
enum Route {
    Across(usize, usize),
    Own(usize),
    Lost(usize),
    Found(usize),
}

impl Mark {
    fn caption(self) -> Option<&'static str> {
        match self {
            Self::Plain => None,
            Self::Fault => Some("✗ does not fit"),
            Self::Expected => Some("would have fitted"),
        }
    }
}

fn shown(name: &str) -> Cow<'_, str> {
    match name.char_indices().nth(MAX_CHARACTERS) {
        Some((end, _)) => format!("{}…", safe_line(&name[..end])).into(),
        None => safe_line(name),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scenario::tests::{executions, parse};

    fn sequence(
        actors: &[&str],
        messages: &[(&str, Option<usize>, Option<usize>, Mark)],
    ) -> Sequence {
        let message = |&(label, from, to, mark): &(&str, _, _, _)| SequenceMessage {
            label: label.into(),
            from,
            to,
            mark,
        };
        Sequence {
            actors: actors.iter().map(|&name| name.into()).collect(),
            messages: messages.iter().map(message).collect(),
            ..Sequence::default()
        }
    }

    #[test]
    fn arrows_meet_their_lifelines() {
        let messages = [
            ("go", Some(0), Some(2), Mark::Plain),
            ("離陸", Some(1), Some(1), Mark::Plain),
            ("stop", Some(1), Some(0), Mark::Fault),
            ("in", None, Some(0), Mark::Expected),
        ];
        let expected = [
            "Ctrl          UAV          UTM",
            "  ├────────── go ──────────>│",
            "  │            │<╯ 離陸     │",
            "  │<── stop ───┤            │  ✗ does not fit",
            "  │<╌ in ╌o    │            │  would have fitted",
        ];
        assert_eq!(sequence(&["Ctrl", "UAV", "UTM"], &messages).lines(false), expected);
    }

    #[test]
    fn hostile_text_stays_text() {
        let label = "</text><b>&\"x\" \\n %date() /' **a** [[b]] \u{1b}[2J";
        let messages =
            [(label, Some(0), Some(1), Mark::Fault), ("far", Some(1), Some(9), Mark::Plain)];
        let drawn =
            Sequence { note: Some(label.into()), ..sequence(&[label, "@enduml\n"], &messages) };
        assert!(!drawn.lines(false).concat().contains('\u{1b}'));
        let svg = drawn.svg();
        let document = roxmltree::Document::parse(&svg).unwrap();
        let texts: Vec<_> = document.descendants().filter_map(|node| node.text()).collect();
        assert!(texts.contains(&safe_line(label).as_ref()), "{texts:?}");
        let read_back = parse(&drawn.plantuml("x\n@enduml")).unwrap();
        assert_eq!(executions(&read_back, 5), [[label, "far"]]);
    }
}
