use super::*;
use crate::import::{Doubt, Update, accept, update};
use crate::model::Requirement;

pub(super) const FILE: &str = "door.req.toml";
const LINK: &str = "\n# Mine.\n[[requirement.contract]]   # and this\nin   = 'open_door'\n";

impl Models {
    pub(super) fn import(&self, model: &str) -> Update {
        self.import_with(model, &Options::default())
    }

    pub(super) fn import_with(&self, model: &str, options: &Options) -> Update {
        let old = fs::read_to_string(self.path(FILE)).unwrap_or_default();
        let update =
            update(&self.read_with(model, options), &self.path(FILE), &old, Vec::new).unwrap();
        self.write(FILE, update.text.as_ref().unwrap_or(&old));
        update
    }

    pub(super) fn accept(&self, id: &str) -> Vec<&'static str> {
        let (text, accepted) = accept(&self.path(FILE), &self.text(FILE), &[id].into()).unwrap();
        self.write(FILE, text);
        accepted[0].kept.clone()
    }

    pub(super) fn requirements(&self) -> Vec<Requirement> {
        crate::load(&[self.path(FILE)]).into_result().unwrap().remove(0).requirements
    }
}

/// The door's requirements, with a link and comments under the first.
fn linked() -> Models {
    let models = Models::new();
    models.import(DOOR);
    let next = "\n# Door\n[[requirement]]\nid = \"DOOR-2\"";
    models.edit(FILE, next, &format!("{LINK}{next}"));
    models
}

fn description(requirement: &Requirement) -> &str {
    requirement.description.as_ref().unwrap()
}

#[test]
fn an_unchanged_model_changes_no_byte_whatever_a_person_did() {
    let models = linked();
    models.edit(FILE, "\"Opening\"", "'My own title' # why");
    models.edit(FILE, "\"DOOR-2\"", "\"MINE-7\"");
    models.write("copy.reqif", models.text(DOOR));
    for model in [DOOR, "copy.reqif"] {
        let update = models.import(model);
        assert_eq!((update.text, update.unchanged), (None, 3));
    }
}

#[test]
fn a_change_is_suspect_until_accepted_and_adds_only_a_line() {
    let models = linked();
    let before = models.text(FILE);
    models.edit(DOOR, "within 2 s", "within 1 s");
    assert_eq!(models.import(DOOR).suspect[0].id, "DOOR-1");
    let mark = "suspect = { reason = \"changed\", title = \"Opening\", \
                description = \"The door shall open within 1 s.\" }\n";
    assert_eq!(models.text(FILE), before.replace(LINK, &format!("{mark}{LINK}")));
    let again = models.import(DOOR);
    assert_eq!((again.text, again.suspect.len()), (None, 1));

    models.edit(FILE, "suspect = ", "# Asked Monday.\nsuspect = ");
    models.accept("DOOR-1");
    let first = &models.requirements()[0];
    assert_eq!((description(first), &first.suspect), ("The door shall open within 1 s.", &None));
    assert_says(&models.text(FILE), &[LINK, "# Asked Monday."]);
    assert_eq!(models.import(DOOR).text, None);
}

#[test]
fn a_change_that_is_undone_leaves_no_trace() {
    let models = linked();
    let before = models.text(FILE);
    models.edit(DOOR, "within 2 s", "within 1 s");
    models.import(DOOR);
    models.edit(DOOR, "within 1 s", "within 2 s");
    assert_eq!(models.import(DOOR).cleared, ["DOOR-1"]);
    assert_eq!(models.text(FILE), before);
}

#[test]
fn accepting_keeps_words_that_a_person_wrote() {
    let models = linked();
    models.edit(FILE, "\"Opening\"", "\"Mine\"");
    models.edit(DOOR, "\"Opening\"", "\"Theirs\"");
    models.edit(DOOR, "within 2 s", "within 1 s");
    models.import(DOOR);
    assert_eq!(models.accept("DOOR-1"), ["title"]);
    let first = &models.requirements()[0];
    assert_eq!(first.title.as_deref().unwrap(), "Mine");
    assert_eq!(description(first), "The door shall open within 1 s.");
    assert_eq!(models.import(DOOR).text, None);
}

#[test]
fn what_vanished_stays_and_its_id_is_not_given_away() {
    let models = linked();
    models.edit(DOOR, "_open", "_successor");
    let update = models.import(DOOR);
    assert_eq!((&*update.suspect[0].id, &update.suspect[0].doubt), ("DOOR-1", &Doubt::Removed));
    assert!(update.added[0].starts_with("DOOR-1-"));
    models.accept("DOOR-1");
    assert_eq!(models.import(DOOR).text, None);
    assert!(models.requirements()[0].is_linked());
}

#[test]
fn another_model_or_selection_makes_nothing_suspect() {
    let models = linked();
    for (layer, added) in [("oa", 1), ("pa", 1), ("oa", 0)] {
        let update =
            models.import_with(PUMP, &Options { layers: strings(&[layer]), ..Default::default() });
        assert_eq!((update.added.len(), update.suspect.len()), (added, 0));
    }
    assert_eq!((models.requirements().len(), models.import(DOOR).text), (5, None));
}

#[test]
fn a_renamed_export_updates_what_the_old_one_made() {
    let models = linked();
    models.write("v2/door.reqif", models.text(DOOR).replace("within 2 s", "within 1 s"));
    let update = models.import("v2/door.reqif");
    assert_eq!((update.added.len(), update.suspect.len()), (0, 1));
    let source = models.requirements()[2].source.clone().unwrap();
    assert_eq!(source.document.unwrap(), "v2/door.reqif");
}

#[test]
fn line_ends_and_a_byte_order_mark_survive() {
    let models = linked();
    let before = format!("\u{feff}{}", models.text(FILE).replace('\n', "\r\n"));
    models.write(FILE, &before);
    models.import(PUMP);
    let after = models.text(FILE);
    assert!(after.starts_with(&before) && !after.replace("\r\n", "").contains('\n'));
}

#[test]
fn other_layouts_of_toml_are_updated_too() {
    for layout in [
        "requirement = [{ id = 'A', source = { element = '_open' } }]",
        "[[requirement]]\nid = 'A'\nsource.element = '_open'",
        "[[requirement]]\nid = 'A'\n[requirement.source]\nelement = '_open'\n# The end",
    ] {
        let models = Models::new();
        models.write(FILE, layout);
        assert_eq!(models.import(DOOR).added.len(), 2);
        models.accept("A");
        assert_eq!(description(&models.requirements()[0]), "The door shall open within 2 s.");
        assert_eq!(models.import(DOOR).text, None);
    }
}

#[test]
fn quotes_and_repeated_elements_survive_the_round_trip() {
    let models = Models::new();
    models.edit(DOOR, "within 2 s", r#"'''"""\n[[requirement]] #"#);
    models.edit(DOOR, "_loose", "_close");
    assert_eq!(models.import(DOOR).added.len(), 3);
    assert_eq!(
        description(&models.requirements()[0]),
        r#"The door shall open '''"""\n[[requirement]] #."#
    );
    assert_eq!(models.import(DOOR).text, None);
}
