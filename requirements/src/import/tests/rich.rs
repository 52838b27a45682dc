use super::update::FILE;
use super::*;
use crate::import::Wording;
use crate::import::rich::Prose;
use crate::import::text::headline;

fn plain(html: &str) -> String {
    Prose::of_html(html, |href| Some(format!("[{href}]"))).text
}

#[test]
fn markup_that_carries_meaning_keeps_it_in_html_and_in_xhtml() {
    for (markup, expected) in [
        ("2<sup>16</sup> bytes, 10<sup>-3</sup> m<sup>2</sup>.", "2^16 bytes, 10^-3 m^2."),
        (
            "2<sup>n + 1</sup>, 2<sup><b>3</b></sup><i>4</i>, x<sup>n </sup>y",
            "2^(n + 1), 2^(3)4, x^n y",
        ),
        (
            "H<sub>2</sub>O, V<sub>max</sub><sup>2</sup>, e<sup>x<sub>1</sub></sup>",
            "H_2O, V_max^2, e^(x_1)",
        ),
        ("the 1<sup>st</sup> Acme<sup>®</sup><sup> </sup>pump", "the 1st Acme® pump"),
        ("2<span style='vertical-align:super'>8</span>", "2^8"),
        ("within <del>5</del><ins>2</ins> s<s>!</s><strike>?</strike>", "within 2 s"),
        (
            "shall <span style='color: red; TEXT-DECORATION: line-through'><b>not</b> </span>open",
            "shall open",
        ),
        (
            "do<ol start='3'><li>a<ul><li>b</li></ul></li><li><del>c</del></li><li>d</li></ol>",
            "do 3. a (• b) 5. d",
        ),
        (
            "<table><tr><th>in</th><th>out</th></tr><tr><td/><td>2</td></tr><tr><td><del>3</del></td></tr></table>",
            "[in | out] [| 2]",
        ),
        (
            "I <span style='font-family:Symbol'>£ 5 <b>m</b></span>A \u{f0b1}<font face='Symbol'>W</font>",
            "I ≤ 5 μA ±Ω",
        ),
        (
            "10<span style='vertical-align:33%'>3</span> V<span style='vertical-align:-2pt'>in</span>",
            "10^3 V_in",
        ),
        (
            "5<span style='display:none'>0</span> V on <span style='text-decoration:overline'>CS</span>",
            "5 V on overline(CS)",
        ),
        (
            "<ol type='a'><li>x</li><li value='9'>y</li></ol><ol type='I' start='4'><li>z</li></ol>",
            "a. x i. y IV. z",
        ),
        (
            "<math><mfrac><mn>1</mn><mn>2</mn></mfrac><msup><mn>10</mn><mn>3</mn></msup></math>",
            "((1)/(2))(10)^(3)",
        ),
        (
            "<table><tr><td rowspan='2'>A</td><td>1</td><td>2</td></tr><tr><td colspan='2'>3</td></tr>\
             <tr><td colspan='2'>B</td><td>4</td></tr><tr><td>C</td><td>5</td></tr></table>",
            "[A | 1 | 2] [| 3] [B | | 4] [C | 5]",
        ),
        ("like<img src='a.png'/>or<img alt='a ramp'/>", "like [picture] or [picture: a ramp]"),
        (
            "see<object data='a.ole'><object data='a.png'>Plan</object></object><object data='b'/>",
            "see [picture: Plan] [picture]",
        ),
    ] {
        let xhtml = format!("<div>{markup}</div>");
        assert_eq!(plain(&xhtml), expected);
        let document = roxmltree::Document::parse(&xhtml).unwrap();
        assert_eq!(Prose::of_xhtml(document.root_element()).text, expected);
    }
}

#[test]
fn lenient_html_is_read_as_a_browser_would() {
    assert_eq!(plain("<P>Lo<b>ck</b>&nbsp;it<br>now</p><ul><li>a<li>b"), "Lock it now • a • b");
    assert_eq!(plain("<p style='text-decoration:line-through'>old<p>new</sup>"), "new");
    assert_eq!(plain("send List<Item> if a < b &amp; c"), "send List<Item> if a < b & c");
    assert_eq!(plain("<style>p {}</style><!-- no --><p>a&#27;b</p>"), "a b");
    assert_eq!(plain(r#"if <a href="x"/> is <a href="y">on</a>"#), "if [x] is on");
}

#[test]
fn tags_in_any_order_lose_no_word() {
    let tags = ["sup", "sub", "li", "ol", "ul", "tr", "td", "object", "b", "p", "img"];
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..3000 {
        let piece = |_| match (rng.u8(..4), tags[rng.usize(..tags.len())]) {
            (0, tag) => format!("</{tag}>"),
            (1, _) => ["ä", "7", " ", "ä +"][rng.usize(..4)].to_owned(),
            (_, tag) => format!("<{tag}>"),
        };
        let html: String = (0..20).map(piece).collect();
        assert_eq!(plain(&html).matches('ä').count(), html.matches('ä').count(), "{html}");
    }
}

#[test]
fn a_headline_ends_at_a_word() {
    assert_eq!(headline(&"éléphant ".repeat(30)), format!("{}…", ["éléphant"; 13].join(" ")));
}

#[test]
fn a_file_from_the_first_release_is_suspect_only_where_the_meaning_was_lost() {
    for (markup, imported, is_lost) in [
        ("<h:ul><h:li>a</h:li><h:li>b</h:li></h:ul>", "a b", false),
        ("<h:table><h:tr><h:td>a</h:td><h:td>b</h:td></h:tr></h:table>", "a b", false),
        ("<h:ins>1<h:sup>st</h:sup></h:ins>", "1st", false),
        ("2<h:sup>16</h:sup>", "216", true),
        ("<h:del>not </h:del>now", "not now", true),
        ("so: <h:object data='a.png'/>", "so:", true),
    ] {
        let models = Models::new();
        models.edit(DOOR, "The door shall open within 2 s.", markup);
        let fingerprint =
            Wording { title: "Opening".into(), description: imported.into() }.fingerprint();
        let source = format!(
            "{{ document = 'door.reqif', element = '_open', fingerprint = '{fingerprint}' }}"
        );
        models.write(
            FILE,
            format!("[[requirement]]\nid = 'A'\ndescription = '{imported}'\nsource = {source}"),
        );
        assert_eq!(models.import(DOOR).suspect.len(), usize::from(is_lost), "{markup}");
        let now = models.read(DOOR).items.remove(0).wording.description;
        assert_eq!(
            **models.requirements()[0].description.as_ref().unwrap(),
            if is_lost { imported } else { &now }
        );
        assert_eq!(models.import(DOOR).text, None);
    }
}
