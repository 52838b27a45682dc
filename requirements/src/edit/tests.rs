use super::*;

fn node(function: &str, at: Option<&str>) -> NodeText {
    NodeText { function: Some(function.into()), at: at.map(Into::into), ..NodeText::default() }
}

fn add(text: &str, list: Option<usize>, post: &str) -> Result<String, Diagnostic> {
    let conditions = [("pre", " "), ("post", post)]
        .map(|(label, text)| ConditionText { label: label.into(), text: text.into() });
    add_step(
        Path::new("t"),
        text,
        "A",
        list,
        &NewStep { node: node("g", None), conditions: conditions.into() },
    )
}

/// Checks an edit on `marked`, whose `«»` enclose what it must add, however the file was saved.
fn assert_adds(marked: &str, list: Option<usize>) {
    for marked in [marked.to_owned(), format!("\u{feff}{}", marked.replace('\n', "\r\n"))] {
        let before: String = marked.split(['«', '»']).step_by(2).collect();
        assert_eq!(add(&before, list, "s == \"a\"").unwrap(), marked.replace(['«', '»'], ""));
    }
}

#[test]
fn a_first_step_goes_before_the_next_requirement_and_its_comment() {
    let marked = r#"# top
[[requirement]]
id = "A"   # first
«
[[requirement.verification]]

[[requirement.verification.step]]
in = "g"
post = 's == "a"'
»
# about B
[[requirement]]
id = "B"
"#;
    assert_adds(marked, None);
}

#[test]
fn a_step_joins_the_tables_of_its_own_list() {
    let marked = r#"[[requirement]]
id = "A"
[[requirement.verification]]
[[requirement.verification.step]]
in = "f"
«
[[requirement.verification.step]]
in = "g"
post = 's == "a"'
»[[requirement.verification]]
step = [{ in = "h" }]
"#;
    assert_adds(marked, Some(0));
}

#[test]
fn inline_lists_stay_inline() {
    let step = r#"{ in = "g", post = 's == "a"' }"#;
    for (body, list) in [
        (format!("verification = [{{ step = [{{ in = 'f' }}«, {step}»] }}] # c"), Some(0)),
        (
            format!("verification = [ {{ step = [{{ in = 'f' }}] }}«, {{ step = [{step}] }}» ]"),
            None,
        ),
        (
            format!(
                "[[requirement.verification]]\nstep = [\n    {{ in = 'f' }}, # on f«\n    {step},»\n]"
            ),
            Some(0),
        ),
        (
            format!(
                "[[requirement.verification]]\nstep = [\n  {{ in = 'f' }}«,» # on f«\n  {step}»\n]"
            ),
            Some(0),
        ),
    ] {
        assert_adds(&format!("[[requirement]]\nid = 'A'\n{body}\n"), list);
    }
}

#[test]
fn every_way_of_writing_a_list_takes_a_step() {
    for text in [
        "requirement = [{ id = 'A', verification = { step = { in = 'f' } } }]",
        "requirement = [{ id = 'A', verification.step.in = 'f' }]",
        "[requirement]\nid = 'A'\n[requirement.verification.step]\nin = 'f'",
        "[[requirement]]\nid = 'A'\nverification.step = [{ in = 'f' }]",
        "[[requirement]]\nid = 'A'\nverification.step.in = 'f'",
    ] {
        for (list, expected) in [(Some(0), vec![2]), (None, vec![1, 1])] {
            let edited = add(text, list, "true").unwrap();
            let files = load_text("t", &edited).into_result().unwrap();
            let lists = files[0].requirements[0].verifications.iter();
            assert_eq!(
                lists.map(|list| list.steps.len()).collect::<Vec<_>>(),
                expected,
                "{edited}"
            );
        }
    }
}

#[test]
fn what_cannot_be_added_is_refused() {
    let text = "[[requirement]]\nid = 'A'\n";
    assert!(add(text, None, "x >").unwrap_err().message.contains("ends where"));
    assert!(add(text, Some(0), "x").unwrap_err().message.contains("no list of steps"));
    assert!(add("", None, "x").unwrap_err().message.contains("no requirement `A`"));
}

#[test]
fn relinking_changes_the_node_alone() {
    let text = "[event]\ne = { in = 'f', at = 'x', nth = 2 } # e\n\n[[requirement]]\nid = 'A'\n\
        [[requirement.contract]]\n# why\nin = 'f'  # where\npre = 'p'\n";
    let file = load_text("t", text).into_result().unwrap().remove(0);
    let relinked = |old: &crate::model::Node, new| {
        relink(Path::new("t"), text, &old.span.place(), &new).unwrap()
    };
    assert_eq!(
        relinked(&file.events[0].node, node("f", Some("y"))),
        text.replace("'x', nth = 2", "\"y\"")
    );
    let contract = &file.requirements[0].contracts[0].node;
    assert_eq!(
        relinked(contract, node("g", Some("y"))),
        text.replace("'f'  # where", "\"g\"  # where\nat = \"y\"")
    );
    assert!(relink(Path::new("t"), text, &Place::default(), &node("g", None)).is_err());
}
