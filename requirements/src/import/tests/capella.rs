use super::*;

fn selected(components: &[&str], layers: &[&str]) -> Vec<String> {
    let options =
        Options { components: strings(components), layers: strings(layers), ..Default::default() };
    let items = Models::new().read_with(PUMP, &options).items;
    items.into_iter().filter(|item| item.selected).map(|item| item.element).collect()
}

#[test]
fn every_layer_fragment_and_add_on_object_is_read_in_order() {
    let import = Models::new().read(PUMP);
    assert_eq!(
        titles(&import),
        [
            "The Order water shall transmit Demand to the Deliver water",
            "Limit",
            "The pump shall be quiet.",
            "The Gauge shall transmit Pressure to the Controller",
            "The Controller shall transmit Speed to the Motor",
            "The Logger shall transmit Entry to the Logger",
        ]
    );
    assert_eq!(import.items[1].wording.description, "Stop above 8 bar. • at once • for good");
    assert_eq!(import.items[4].wording.description, "In turns per minute, < 3000.");
    assert_eq!(import.warnings, []);
}

#[test]
fn ids_and_fingerprints_never_change() {
    let items = Models::new().read(PUMP).items;
    assert_eq!((items[1].id(), items[4].id()), ("SAFE-1", "LA-A147CA"));
    assert_eq!(items[4].wording.fingerprint(), "48d9632c-ae11bbde");
}

#[test]
fn an_aird_a_folder_or_a_workspace_stands_for_the_model() {
    let models = Models::new();
    models.write("pump/diagrams.aird", "");
    fs::remove_file(models.path(DOOR)).unwrap();
    for name in ["pump/diagrams.aird", "pump", ""] {
        assert_eq!(models.read(name).path, models.path(PUMP));
    }
    models.write("pump/copy.capella", models.text(PUMP));
    models.assert_refused("pump", &["several models", "copy.capella"]);
}

#[test]
fn the_classes_of_version_1_are_components_too() {
    let models = Models::new();
    models.edit(PUMP, r#"la:LogicalComponent" id="controller""#, r#"ctx:System" id="controller""#);
    models.write("pump/old.melodymodeller", models.text(PUMP).replace("6.0.0", "1.3.0"));
    let options = Options { components: strings(&["Controller"]), ..Default::default() };
    let items = models.read_with("pump/old.melodymodeller", &options).items;
    assert_eq!(items.iter().filter(|item| item.selected).count(), 2);
}

#[test]
fn a_component_brings_its_parts_roles_deployments_and_related_requirements() {
    assert_eq!(selected(&["controller"], &[]), ["pressure", "speed"]);
    assert_eq!(selected(&["Drive"], &[]), ["quiet", "speed"]);
    assert_eq!(selected(&["Farmer", "Board"], &[]), ["demand", "entry"]);
    assert_eq!(selected(&["Gauge"], &[]), ["pressure"]);
}

#[test]
fn a_layer_answers_to_its_code_and_its_name() {
    assert_eq!(selected(&[], &["OA", "physical"]), ["demand", "entry"]);
    assert_eq!(selected(&[], &["Physical Architecture"]), ["entry"]);
}

#[test]
fn without_a_match_the_choices_are_listed() {
    let models = Models::new();
    let component = Options { components: strings(&["Valve"]), ..Default::default() };
    assert_says(&models.refusal(PUMP, &component), &["`Valve`", "Controller (la)", "Farmer (oa)"]);
    let layer = Options { layers: strings(&["top"]), ..Default::default() };
    assert_says(&models.refusal(PUMP, &layer), &["`top`", "la (Logical Architecture)"]);
}

#[test]
fn a_missing_fragment_or_library_is_named_with_its_place() {
    for (part, words) in [
        (FRAGMENT, ["pump.capella:35", "fragment", "Turn motor.capellafragment"]),
        (LIBRARY, ["pump.capella:5", "library", "Shared Sensors/sensors.capella"]),
    ] {
        let models = Models::new();
        fs::remove_file(models.path(part)).unwrap();
        models.assert_refused(PUMP, &words);
    }
}

#[test]
fn a_fragment_that_includes_itself_is_refused() {
    let models = Models::new();
    let cycle = r#"<ownedFunctions href="../parts/Turn%20motor.capellafragment#turn"/><inputs"#;
    models.edit(FRAGMENT, "<inputs", cycle);
    models.assert_refused(PUMP, &["capellafragment:3", "a second time"]);
}

#[test]
fn dangling_references_and_repeated_ids_are_warnings() {
    let models = Models::new();
    models.edit(PUMP, r##"target="#deliver""##, r##"target="#gone""##);
    models.edit(PUMP, r#"id="entry""#, r#"id="demand""#);
    let import = models.read(PUMP);
    assert_eq!(
        titles(&import)[0],
        "The Order water shall transmit Demand to the (missing function)"
    );
    let warnings: Vec<_> = import.warnings.iter().map(Diagnostic::to_string).collect();
    assert_says(&warnings[0], &["pump.capella:52", "demand is repeated"]);
    assert_says(&warnings[1], &["pump.capella:12", "#gone"]);
}

#[test]
fn a_file_cut_anywhere_is_refused_with_its_name() {
    let models = Models::new();
    let text = models.text(FRAGMENT);
    for end in 0..text.trim_end().len() {
        models.write(FRAGMENT, &text[..end]);
        models.assert_refused(PUMP, &["Turn motor.capellafragment"]);
    }
    models.write(FRAGMENT, text.replace("</la:LogicalFunction>", ""));
    models.assert_refused(PUMP, &["capellafragment:5", "truncated"]);
}

#[test]
fn other_formats_entities_and_deep_nesting_are_refused() {
    let models = Models::new();
    let entities = r#"<!DOCTYPE a [<!ENTITY e SYSTEM "door.reqif">]><REQ-IF>&e;</REQ-IF>"#;
    let deep = "<a>".repeat(5000) + &"</a>".repeat(5000);
    for (content, words) in [
        ("id,title\n", "not XML"),
        ("<html/>", "root element is <html>"),
        (entities, "declares XML entities"),
        (&deep, "deeper than the limit"),
    ] {
        models.write(PUMP, content);
        models.assert_refused(PUMP, &[words]);
    }
}
