use std::fmt::Write;

use crate::plantuml::escape;
use crate::report::{Mark, Sequence};

impl Sequence {
    /// A PlantUML file. Read back, its messages are those that were sent: the others are notes.
    pub fn plantuml(&self, title: &str) -> String {
        let mut out = format!("@startuml\ntitle {}\n", escape(title));
        for (index, name) in self.actors.iter().enumerate() {
            let _ = writeln!(out, "participant \"{}\" as P{index}", escape(name));
        }
        if let Some(skipped) = self.skipped_text() {
            let _ = writeln!(out, "... {skipped} ...");
        }
        for message in self.messages.iter().filter(|message| self.route(message).is_some()) {
            let ([from, to], label) = (self.ends(message), escape(&message.label));
            let from = from.map_or("[".to_owned(), |actor| format!("P{actor} "));
            let to = to.map_or("]".to_owned(), |actor| format!(" P{actor}"));
            let _ = match message.mark {
                Mark::Plain => writeln!(out, "{from}->{to} : {label}"),
                Mark::Fault => writeln!(out, "{from}-[#red]>{to} : {label}"),
                Mark::Expected => writeln!(out, "note across : {label} would have fitted"),
            };
        }
        if let Some(note) = &self.note {
            let _ = writeln!(out, "caption {}", escape(note));
        }
        out + "@enduml\n"
    }
}
