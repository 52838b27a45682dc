use super::{Diagram, Library};
use crate::model::{RequirementFile, Scenario};
use crate::property::Property;
use crate::{Diagnostic, did_you_mean};

/// A scenario of a requirement file, with its diagram and its properties read.
pub struct Plan {
    /// The diagram.
    pub diagram: Diagram,
    /// Its `holds`.
    pub properties: Vec<Property>,
    /// For each of the diagram's messages, the index of its event in the file. A file without
    /// events describes a design that has no code yet, and then this is empty.
    pub(crate) events: Vec<usize>,
}

impl Plan {
    /// Reads what `scenario` names, and gives all its faults at once.
    pub fn new(file: &RequirementFile, scenario: &Scenario) -> Result<Self, Vec<Diagnostic>> {
        let here = |error: Diagnostic| match &error.place {
            Some(place) if place.line > 0 => error,
            _ => error.at(&scenario.diagram.span),
        };
        let diagram = Library::open(&file.resolve(&*scenario.diagram)).and_then(|mut it| it.only());
        let diagram = diagram.map_err(|error| vec![here(error)])?;
        let mut plan = Self { diagram, properties: Vec::new(), events: Vec::new() };
        let mut errors = Vec::new();
        if plan.diagram.labels.is_empty() {
            errors.push(here(Diagnostic::error("the diagram has no message")));
        }
        for text in &scenario.holds {
            let read = Property::from_pattern(text).map_err(|error| vec![error]);
            match read.and_then(|property| property.among(plan.diagram.messages(), "message")) {
                Ok(property) => plan.properties.push(property),
                Err(faults) => errors.extend(faults.into_iter().map(|fault| fault.at(&text.span))),
            }
        }
        if !file.events.is_empty() || scenario.holds.is_empty() {
            plan.find_events(file, &mut errors);
        }
        if errors.is_empty() { Ok(plan) } else { Err(errors) }
    }

    fn find_events(&mut self, file: &RequirementFile, errors: &mut Vec<Diagnostic>) {
        let names = || file.events.iter().map(|event| event.name.as_str());
        let indices: foldhash::HashMap<_, _> = names().zip(0..).collect();
        let mut labels_seen = 0;
        // Labels are numbered in the order of their first sites.
        for site in &self.diagram.sites {
            if self.diagram.label_of(site.arrow) < labels_seen {
                continue;
            }
            let label = &self.diagram.labels[labels_seen];
            labels_seen += 1;
            if let Some(&index) = indices.get(label.as_str()) {
                self.events.push(index);
                continue;
            }
            let (key, path) = (toml_edit::Key::new(label), file.path().display());
            let help = did_you_mean(label, names().take(1000)).unwrap_or_else(|| {
                format!(
                    "add `{} = {{ in = \"FUNCTION\" }}` under [event] in {path}",
                    key.display_repr()
                )
            });
            errors.push(
                Diagnostic::error(format!("no event is named `{label}`")).at(&site.span).help(help),
            );
        }
    }
}
