use std::fmt::Write;

use super::automaton::Automaton;
use crate::model::Protocol;
use crate::plantuml::escape;

/// `protocol` as a PlantUML state diagram.
pub fn plantuml(title: &str, protocol: &Protocol) -> String {
    let automaton = Automaton::new(protocol);
    let mut lines = vec![
        "@startuml".to_owned(),
        format!("title {}", escape(title)),
        "hide empty description".into(),
    ];
    let states = || automaton.states.iter().enumerate();
    lines.extend(
        states().map(|(index, state)| format!("state \"{}\" as s{index}", escape(&state.name))),
    );
    let starts = protocol
        .variables
        .iter()
        .map(|each| (each.name.as_str(), format!("{} (in {:?})", each.start, each.range)));
    lines.push(arrow("[*]", "s0", &with_assignments(String::new(), starts)));
    for (transition, rule) in protocol.transitions.iter().zip(&automaton.rules) {
        let set = transition.set.iter().map(|set| (set.name.as_str(), set.value.to_string()));
        let label = with_assignments(transition.call(), set);
        for from in rule.from.clone().unwrap_or_else(|| (0..automaton.states.len()).collect()) {
            lines.push(arrow(
                &format!("s{from}"),
                &format!("s{}", rule.to.unwrap_or(from)),
                &label,
            ));
        }
    }
    let ends = states().filter(|(_, state)| state.is_final && !protocol.final_states.is_empty());
    lines.extend(ends.map(|(index, _)| arrow(&format!("s{index}"), "[*]", "")));
    lines.push("@enduml\n".into());
    lines.join("\n")
}

/// UML's `trigger / action, action`.
fn with_assignments<'a>(
    mut label: String,
    assignments: impl Iterator<Item = (&'a str, String)>,
) -> String {
    for (index, (name, value)) in assignments.enumerate() {
        let _ = write!(label, "{}${name} = {value}", if index == 0 { " / " } else { ", " });
    }
    label
}

fn arrow(from: &str, to: &str, label: &str) -> String {
    match label.trim() {
        "" => format!("{from} --> {to}"),
        label => format!("{from} --> {to} : {}", escape(label)),
    }
}
