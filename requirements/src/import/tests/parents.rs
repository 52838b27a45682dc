use super::update::FILE;
use super::*;
use crate::import::update;

impl Models {
    /// Each requirement in the file that has parents, as `ID<PARENT,PARENT`.
    fn parents(&self) -> Vec<String> {
        let requirements = self.requirements().into_iter().filter(|it| !it.parents.is_empty());
        let ids = |parents: &[crate::Located<String>]| {
            Vec::from_iter(parents.iter().map(|it| it.as_str())).join(",")
        };
        requirements.map(|it| format!("{}<{}", *it.id, ids(&it.parents))).collect()
    }
}

#[test]
fn reqif_has_parents_by_nesting_and_by_the_names_of_its_relations() {
    for (name, expected) in [
        ("satisfies", ["_open", ""]),
        ("is derived from", ["_open", ""]),
        ("", ["_open", ""]),
        ("Relation Type", ["_open", ""]),
        ("is refined by", ["", "_loose"]),
        ("is parent of", ["", "_loose"]),
        ("verifies", ["", ""]),
        ("relates to", ["", ""]),
    ] {
        let relation = |target| {
            format!(
                "<SPEC-RELATION><TYPE><R>t</R></TYPE><SOURCE><R>_loose</R></SOURCE><TARGET><R>{target}</R></TARGET></SPEC-RELATION>"
            )
        };
        let added = format!(
            "<SPEC-RELATION-TYPE IDENTIFIER='t' LONG-NAME='{name}'/>{}{}<SPECIFICATIONS>",
            relation("_open"),
            relation("_heading")
        );
        let models = Models::new();
        models.edit(DOOR, "<SPECIFICATIONS>", &added);
        let [open, close, loose] = &models.read(DOOR).items[..] else { panic!() };
        assert_eq!([loose.parents.concat(), open.parents.concat()], expected, "{name}");
        assert_eq!(close.parents, ["_open"]);
    }
}

#[test]
fn an_exchange_is_a_part_of_the_one_that_it_realises_once_some_file_has_that() {
    let models = Models::new();
    let realisation = r##"<r xsi:type="fa:FunctionalExchangeRealization" targetElement="#demand" sourceElement="#entry"/>"##;
    let relation = r##"<r xsi:type="Requirements:InternalRelation" relationTypeProxy="satisfies" source="#quiet" target="#limit"/>"##;
    models.edit(
        PUMP,
        r##"target="#log-in"/>"##,
        &format!(r##"target="#log-in"/>{realisation}{relation}"##),
    );
    let items = models.read(PUMP).items;
    assert_eq!(
        (items[2].parents.concat(), items[5].parents.concat()),
        ("limit".into(), "demand".into())
    );

    let layer = |name| Options { layers: strings(&[name]), ..Default::default() };
    assert_eq!(
        (models.import_with(PUMP, &layer("pa")).lacking_parents, models.parents()),
        (1, vec![])
    );
    let above = || {
        crate::load_text("oa.req.toml", "[[requirement]]\nid = 'NEED'\nsource.element = 'demand'")
            .files
    };
    let import = models.read_with(PUMP, &layer("pa"));
    models.write(
        FILE,
        update(&import, &models.path(FILE), &models.text(FILE), above).unwrap().text.unwrap(),
    );
    assert_eq!(models.parents(), [format!("{}<NEED", items[5].id())]);
    assert_eq!(models.import_with(PUMP, &layer("pa")).text, None);
}

#[test]
fn the_model_changes_its_own_parents_and_leaves_those_of_a_person() {
    let models = Models::new();
    let table = |parents| format!("ID,Text,Parent\nA,a,\nB,b,\nC,c,\nD,d,{parents}\n");
    models.write("t.csv", table("A;B"));
    models.import("t.csv");
    models.edit(FILE, "id = \"C\"", "id = \"RENAMED\"");
    models.edit(FILE, "\nparents = [\"A\", \"B\"]", "\nparents = [\"A\", \"MINE\"] # why");
    assert_eq!(models.import("t.csv").text, None);

    models.write("t.csv", table("B;C"));
    let update = models.import("t.csv");
    assert_eq!((update.moved.len(), update.suspect.len()), (1, 0));
    assert_eq!(models.parents(), ["D<MINE,RENAMED"]);
    assert_says(&models.text(FILE), &["# why"]);

    models.write("t.csv", table(""));
    models.import("t.csv");
    assert_eq!((models.parents(), models.import("t.csv").text), (strings(&["D<MINE"]), None));
}

#[test]
fn no_import_writes_a_cycle() {
    let models = Models::new();
    models.write("t.csv", "ID,Text,Parent\nA,a,B\nB,b,A\nC,c,C\n");
    assert_says(
        &models.read("t.csv").warnings[0].to_string(),
        &["from `B` to its parent `A`", "like 1 more"],
    );
    models.import("t.csv");
    assert_eq!(models.parents(), ["A<B"]);

    models.edit(FILE, "id = \"C\"", "id = \"C\"\nparents = \"A\"");
    models.write("t.csv", "ID,Text,Parent\nA,a,B\nB,b,C\nC,c,\n");
    let refused = update(&models.read("t.csv"), &models.path(FILE), &models.text(FILE), Vec::new);
    assert_says(&refused.unwrap_err().to_string(), &["A -> B -> C -> A"]);
}

#[test]
fn two_tables_that_number_their_rows_alike_are_two_models() {
    let models = Models::new();
    models.write("a.csv", "No,Text,Parent\n1,a,\n2,b,1\n");
    models.write("b.csv", "No,Text,Parent\n1,x,\n2,y,1.0\n");
    models.import("a.csv");
    let update =
        models.import_with("b.csv", &Options { id_prefix: "B-".into(), ..Default::default() });
    assert_eq!(
        (update.added.len(), update.suspect.len(), models.parents()),
        (2, 0, strings(&["2<1", "B-2<B-1"]))
    );
    models.write("a2.csv", "No,Text,Parent\n1,a,\n2,changed,1\n");
    let update = models.import("a2.csv");
    assert_eq!((update.added.len(), update.suspect.len()), (0, 1));
}
