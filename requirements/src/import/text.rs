//! Rich text as one line of plain text.

use html5gum::{Token, Tokenizer};
use roxmltree::Node;

/// Tags that part the words around them.
const BLOCKS: &str = "address article blockquote br caption center dd div dl dt figcaption figure \
    h1 h2 h3 h4 h5 h6 hr li ol p pre section table tbody td tfoot th thead tr ul";
const INLINE: &str = "a b big body code del em font html i img ins object s small span strike \
    strong sub sup tt u";
/// Tags whose content is not prose.
const HIDDEN: &str = "script style";

/// The longest title that is made from a requirement's text, in characters.
const TITLE_LENGTH: usize = 120;

fn is_one_of(tags: &str, tag: &[u8]) -> bool {
    tags.split(' ').any(|known| known.as_bytes().eq_ignore_ascii_case(tag))
}

/// Trims `text` and makes one space of each run of white space and control characters.
pub fn one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

/// The text of lenient HTML. `link` gives the words for a link that has none, from its `href`.
pub(super) fn from_html(html: &str, link: impl Fn(&str) -> Option<String>) -> String {
    let is_markup = Tokenizer::new(html).flatten().any(|token| match token {
        Token::StartTag(tag) => [BLOCKS, INLINE, HIDDEN].iter().any(|of| is_one_of(of, &tag.name)),
        _ => false,
    });
    // In bare text, `List<Item>` is no tag.
    let html = if is_markup { html.to_owned() } else { html.replace('<', "&lt;") };
    let mut text = String::new();
    let mut hidden = false;
    for token in Tokenizer::new(&html).flatten() {
        match token {
            Token::String(words) if !hidden => text += &String::from_utf8_lossy(&words),
            Token::StartTag(tag) if is_one_of(HIDDEN, &tag.name) => hidden = !tag.self_closing,
            Token::EndTag(tag) if is_one_of(HIDDEN, &tag.name) => hidden = false,
            Token::StartTag(tag) if is_one_of(BLOCKS, &tag.name) => text.push(' '),
            Token::EndTag(tag) if is_one_of(BLOCKS, &tag.name) => text.push(' '),
            Token::StartTag(tag) if tag.self_closing => {
                let href = tag.attributes.get(b"href".as_slice());
                text.extend(href.and_then(|href| link(&String::from_utf8_lossy(href))));
            }
            _ => {}
        }
    }
    one_line(&text)
}

/// The text of parsed XHTML.
pub(super) fn from_xhtml(node: Node) -> String {
    fn collect(node: Node, text: &mut String) {
        let tag = node.tag_name().name().as_bytes();
        if node.is_text() {
            text.extend(node.text());
        } else if node.is_element() && !is_one_of(HIDDEN, tag) {
            let gap = is_one_of(BLOCKS, tag).then_some(' ');
            text.extend(gap);
            node.children().for_each(|child| collect(child, text));
            text.extend(gap);
        }
    }
    let mut text = String::new();
    collect(node, &mut text);
    one_line(&text)
}

/// The start of `text`, as the title of a requirement that has no name.
pub(super) fn headline(text: &str) -> String {
    match text.char_indices().nth(TITLE_LENGTH) {
        None => text.to_owned(),
        Some((end, _)) => {
            let start = &text[..end];
            format!("{}…", start.rsplit_once(' ').map_or(start, |(whole_words, _)| whole_words))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plain(html: &str) -> String {
        from_html(html, |href| Some(format!("[{href}]")))
    }

    #[test]
    fn blocks_part_words_and_inline_tags_do_not() {
        assert_eq!(plain("<P>Lo<b>ck</b>&nbsp;it<br>now</p><ul><li>a<li>b"), "Lock it now a b");
    }

    #[test]
    fn angle_brackets_in_bare_text_stay() {
        assert_eq!(plain("send List<Item> if a < b &amp; c"), "send List<Item> if a < b & c");
    }

    #[test]
    fn styles_comments_and_escape_codes_are_dropped() {
        assert_eq!(plain("<style>p {}</style><!-- no --><p>a&#27;b</p>"), "a b");
    }

    #[test]
    fn an_empty_link_gets_words() {
        assert_eq!(plain(r#"if <a href="x"/> is <a href="y">on</a>"#), "if [x] is on");
    }

    #[test]
    fn a_headline_ends_at_a_word() {
        assert_eq!(headline(&"éléphant ".repeat(30)), format!("{}…", ["éléphant"; 13].join(" ")));
    }
}
