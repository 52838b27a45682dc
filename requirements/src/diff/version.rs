//! One side of a comparison, whatever it was read from.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::import::{CHANGED, Import, Wording};
use crate::report::{RequirementReport, StepReport, Verdict};

/// The requirements at one time.
#[derive(Debug, Default)]
pub struct Version {
    pub(super) states: Vec<State>,
    /// Its path, if it is a model. That knows wording and elements, and nothing of ids or links.
    pub(super) model: Option<PathBuf>,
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
    /// The ids of the requirements that it is a part of.
    pub parents: Vec<String>,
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
    /// In a model, the fingerprint of its wording without the marks of lists and tables.
    #[serde(skip)]
    pub(super) unmarked: Option<String>,
    /// Its parents in the model, and whether an import writes each.
    #[serde(skip)]
    pub(super) parent_elements: HashMap<String, bool>,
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
        Self { states: states.collect(), model: None }
    }

    /// Requirements with the verdicts of a run.
    pub fn of_run(requirements: &[RequirementReport]) -> Self {
        Self { states: requirements.iter().map(State::of).collect(), model: None }
    }

    /// A model's requirements, with the ids and links that they have among `imported`.
    pub fn of_model(import: &Import, imported: &[RequirementReport]) -> Self {
        let mut version = Self { model: Some(import.path.clone()), ..Self::default() };
        let imported: Vec<_> = imported.iter().map(State::of).collect();
        let mut by_element = HashMap::<_, Vec<_>>::new();
        for state in version.own_among(imported.iter().collect()) {
            by_element.entry(state.element.as_deref()).or_default().push(state);
        }
        let known = |element| by_element.get(&Some(element)).map(Vec::as_slice).unwrap_or_default();
        let items: HashMap<_, _> =
            import.items.iter().rev().map(|item| (item.element.as_str(), item)).collect();
        let id = |element| {
            known(element)
                .first()
                .map(|state| state.id.as_str())
                .or(items.get(element).map(|item| item.id()))
        };
        // As in an import, a parent that no file has or would get is not written.
        let is_written = |element| {
            !known(element).is_empty()
                || items.get(element).map_or(import.has_chosen_ids, |item| item.selected)
        };
        version.states.extend(import.items.iter().map(|item| State {
            id: known(&item.element).first().map_or(item.id(), |state| &state.id).to_owned(),
            links: known(&item.element).iter().flat_map(|state| state.links.clone()).collect(),
            element: Some(item.element.clone()),
            wording: item.wording.clone(),
            parents: item.parents.iter().map(|it| id(it).unwrap_or(it).to_owned()).collect(),
            parent_elements: item.parents.iter().map(|it| (it.clone(), is_written(it))).collect(),
            fingerprint: Some(item.wording.fingerprint()),
            unmarked: Some(item.unmarked.fingerprint()),
            left_out: !item.selected,
            ..State::default()
        }));
        version
    }

    /// Two spreadsheets may both have the id `1`. If a document has this model's name, only its states count.
    pub(super) fn own_among<'a>(&self, mut states: Vec<&'a State>) -> Vec<&'a State> {
        let name = self.model.as_ref().and_then(|path| path.file_name());
        let has_name = |state: &&State| {
            name.is_some()
                && state.document.as_ref().and_then(|it| Path::new(it).file_name()) == name
        };
        if states.iter().any(has_name) {
            states.retain(has_name);
        }
        states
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
            unmarked: None,
            parents: requirement.parents.clone(),
            parent_elements: source.parents.into_iter().map(|it| (it, true)).collect(),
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
