use serde_json::json;

use super::*;

fn file() -> String {
    let kinds = json!({ "properties": { "satisfies": { "field_type": "links" }, "tests": { "field_type": "links" }, "tags": { "field_type": "core" } } });
    let needs = json!({
        "R_1": { "id": "R_1", "type": "req", "title": "Stop…", "full_title": "Stop at once", "content": "It\nstops.", "links_back": ["S_1"] },
        "S_1": { "id": "S_1", "type": "spec", "title": "Brake", "description": "It brakes.", "links": ["R_1.part"], "tags": ["R_1"] },
        "S_2": { "id": "S_2", "type": "spec", "title": "Cut", "satisfies": ["R_1", "EXT_1"], "parent_needs": ["S_1"] },
        "T_1": { "id": "T_1", "type": "test", "title": "Try", "tests": ["S_2"] },
    });
    let versions =
        json!({ "1.0": { "needs": {} }, "2.0": { "needs": needs, "needs_schema": kinds } });
    format!("{:#}", json!({ "current_version": "2.0", "versions": versions }))
}

#[test]
fn the_needs_of_the_current_version_have_parents_by_the_names_of_their_links() {
    let models = Models::new();
    models.write("needs.json", file());
    let import = models.read("needs.json");
    let expected = [
        "R_1: Stop at once / It stops.",
        "S_1: Brake / It brakes. < R_1",
        "S_2: Cut /  < R_1, EXT_1, S_1",
        "T_1: Try / ",
    ];
    assert_eq!(summaries(&import), expected);
    assert_says(
        &import.notes.join("\n"),
        &["no parents: `tests` (1)", "req (1), spec (2), test (1)"],
    );

    let options = Options {
        parent_links: strings(&["tests"]),
        child_links: strings(&["links"]),
        ..Default::default()
    };
    let parents: Vec<_> = models
        .read_with("needs.json", &options)
        .items
        .iter()
        .map(|it| it.parents.concat())
        .collect();
    assert_eq!(parents, ["S_1", "", "", "S_2"]);
}

#[test]
fn other_json_is_refused_with_its_cause() {
    let models = Models::new();
    for (text, words) in [
        (file().lines().take(9).collect::<Vec<_>>().join("\n"), "n.json:9: the file is truncated"),
        (file().replacen("2.0", "3.0", 1), "none of its versions: [1.0, 2.0]"),
        ("{\"requirements\": []}".to_owned(), "without the `versions`"),
        ("{\n,}".to_owned(), "n.json:2: malformed JSON"),
        (r#"{"versions": {"1": {"needs": {" ": {}}}}}"#.to_owned(), "a need has no id"),
    ] {
        models.write("n.json", text);
        models.assert_refused("n.json", &[words]);
    }
}
