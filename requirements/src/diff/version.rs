//! One side of a comparison, whatever it was read from.

use std::collections::HashMap;

use serde::Serialize;

use crate::import::{CHANGED, Import, Wording};
use crate::report::{RequirementReport, StepReport, Verdict};

/// The requirements at one time.
#[derive(Debug, Default)]
pub struct Version {
    pub(super) states: Vec<State>,
    /// A model knows wording and elements, and nothing of ids or links.
    pub(super) is_model: bool,
}

/// A requirement at one time.
#[derive(Clone, Debug, Default, Serialize)]
pub struct State {
    /// Its id in its file, or the one that an import would give it.
    pub id: String,
    /// Its id in the model.
    pub element: Option<String>,
    /// Its wording; while it is suspect, the model's new one.
    #[serde(flatten)]
    pub wording: Wording,
    /// Why it is suspect, if it is.
    pub suspect: Option<String>,
    /// The code that it is linked to.
    pub links: Vec<Link>,
    /// Its verdict, in a saved run.
    pub verdict: Option<Verdict>,
    #[serde(skip)]
    pub(super) document: Option<String>,
    #[serde(skip)]
    pub(super) fingerprint: Option<String>,
    /// Whether `--component` and `--layer` leave it out.
    #[serde(skip)]
    pub(super) left_out: bool,
}

/// A node of a verification.
#[derive(Clone, Debug, Serialize)]
pub struct Link {
    /// The node and what is asked there.
    pub text: String,
    /// Its place in the program, in a saved run.
    pub location: Option<String>,
}

impl Version {
    /// Requirements as their files state them.
    pub fn of_files(requirements: &[RequirementReport]) -> Self {
        let states = requirements.iter().map(|it| State { verdict: None, ..State::of(it) });
        Self { states: states.collect(), is_model: false }
    }

    /// Requirements with the verdicts of a run.
    pub fn of_run(requirements: &[RequirementReport]) -> Self {
        Self { states: requirements.iter().map(State::of).collect(), is_model: false }
    }

    /// A model's requirements, with the ids and links that they have among `imported`.
    pub fn of_model(import: &Import, imported: &[RequirementReport]) -> Self {
        let mut by_element = HashMap::<_, Vec<_>>::new();
        for state in imported.iter().map(State::of) {
            by_element.entry(state.element.clone()).or_default().push(state);
        }
        let states = import.items.iter().map(|item| {
            let element = Some(item.element.clone());
            let known = by_element.get(&element).map(Vec::as_slice).unwrap_or_default();
            State {
                id: known.first().map_or(item.id(), |state| &state.id).to_owned(),
                links: known.iter().flat_map(|state| state.links.clone()).collect(),
                element,
                wording: item.wording.clone(),
                fingerprint: Some(item.wording.fingerprint()),
                left_out: !item.selected,
                ..State::default()
            }
        });
        Self { states: states.collect(), is_model: true }
    }
}

impl State {
    fn of(requirement: &RequirementReport) -> Self {
        let source = requirement.source.clone().unwrap_or_default();
        let reworded = requirement.suspect.as_ref().filter(|suspect| suspect.reason == CHANGED);
        let (title, description) = match reworded {
            Some(new) => (new.title.clone().unwrap_or_default(), new.description.clone()),
            None => (requirement.title.clone(), requirement.description.clone()),
        };
        let steps = requirement.verifications.iter().flat_map(|it| &it.steps);
        Self {
            id: requirement.id.clone(),
            element: source.element,
            wording: Wording { title, description: description.unwrap_or_default() },
            suspect: requirement.suspect.as_ref().map(|suspect| suspect.reason.clone()),
            links: steps.map(Link::of).collect(),
            verdict: Some(requirement.verdict),
            document: source.document,
            fingerprint: source.fingerprint.filter(|_| reworded.is_none()),
            left_out: false,
        }
    }
}

impl Link {
    fn of(step: &StepReport) -> Self {
        let label = step.label.iter().map(|label| format!("{label}: "));
        let conditions = step.conditions.iter().map(|it| format!(", {} `{}`", it.label, it.text));
        let text = label.chain([step.node.to_string()]).chain(conditions).collect();
        Self { text, location: step.location.clone() }
    }
}
