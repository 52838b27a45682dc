//! Rich text as one line of plain text that says the same.

use std::collections::HashMap;

use html5gum::{Token, Tokenizer};
use roxmltree::Node;

use super::look::Look;
use super::symbol;
use super::text::one_line;
use super::xml::MAX_DEPTH;

/// Tags that part the words around them.
const BLOCKS: &str = "address article blockquote br caption center dd div dl dt figcaption figure \
    h1 h2 h3 h4 h5 h6 hr li ol p pre section table tbody td tfoot th thead tr ul";
const INLINE: &str = "a b big body code del em font html i img ins object s small span strike \
    strong sub sup tt u";
/// Tags whose content is not prose.
const HIDDEN: &str = "script style annotation annotation-xml mphantom";
/// Tags that HTML never closes, and those that the next of their kind closes.
const VOID: &str = "br col hr img meta link wbr";
const REPEATED: &str = "li p td th tr";
/// What is raised only for its looks, as in `1st` and `Acme®`.
const ORNAMENTS: &str = "st nd rd th ® © ™";

/// The elements of MathML that put something before their first part, between their parts, and after them.
const FORMULAS: [(&str, [&str; 4]); 6] = [
    ("mfrac", ["((", ")/(", "", "))"]),
    ("msup", ["(", ")^(", "", ")"]),
    ("msub", ["(", ")_(", "", ")"]),
    ("msubsup", ["(", ")_(", ")^(", ")"]),
    ("msqrt", ["sqrt(", "", "", ")"]),
    ("mroot", ["(", ")^(1/(", "", "))"]),
];
/// No cell of a table spans more.
const MAX_SPAN: i64 = 100;

/// One line of text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Prose {
    pub text: String,
    /// The same without the marks of lists and tables, as release 0.1 wrote it unless it lost something.
    pub unmarked: String,
    /// Whether it has more than pictures.
    pub has_words: bool,
}

impl Prose {
    pub(super) fn plain(text: &str) -> Self {
        let text = one_line(text);
        Self { has_words: !text.is_empty(), unmarked: text.clone(), text }
    }

    /// Of lenient HTML. `link` gives the words for a link that has none, from its `href`.
    pub(super) fn of_html(html: &str, link: impl Fn(&str) -> Option<String>) -> Self {
        let is_markup = Tokenizer::new(html).flatten().any(|token| match token {
            Token::StartTag(tag) => [BLOCKS, INLINE, HIDDEN]
                .iter()
                .any(|of| is_one_of(of, &String::from_utf8_lossy(&tag.name))),
            _ => false,
        });
        // In bare text, `List<Item>` is no tag.
        let html = if is_markup { html.to_owned() } else { html.replace('<', "&lt;") };
        let mut writer = Writer::default();
        for token in Tokenizer::new(&html).flatten() {
            match token {
                Token::String(words) => writer.text(&String::from_utf8_lossy(&words)),
                Token::EndTag(tag) => writer.close(&String::from_utf8_lossy(&tag.name)),
                Token::StartTag(tag) => {
                    let name = String::from_utf8_lossy(&tag.name);
                    let attribute = |key: &str| {
                        Some(
                            String::from_utf8_lossy(tag.attributes.get(key.as_bytes())?)
                                .into_owned(),
                        )
                    };
                    if is_one_of(REPEATED, &name)
                        && writer.open.last().is_some_and(|it| it.tag == name)
                    {
                        writer.close(&name);
                    }
                    writer.open(&name, attribute);
                    if tag.self_closing || is_one_of(VOID, &name) {
                        writer.text(
                            &attribute("href").and_then(|href| link(&href)).unwrap_or_default(),
                        );
                        writer.close(&name);
                    }
                }
                _ => {}
            }
        }
        writer.finish()
    }

    /// Of parsed XHTML.
    pub(super) fn of_xhtml(node: Node) -> Self {
        fn write(node: Node, writer: &mut Writer) {
            if node.is_text() {
                writer.text(node.text().unwrap_or_default());
            } else if node.is_element() {
                let tag = node.tag_name().name().to_lowercase();
                writer.open(&tag, |key| node.attribute(key).map(str::to_owned));
                node.children().for_each(|child| write(child, writer));
                writer.close(&tag);
            }
        }
        let mut writer = Writer::default();
        write(node, &mut writer);
        writer.finish()
    }
}

fn is_one_of(words: &str, word: &str) -> bool {
    words.split(' ').any(|known| known == word)
}

/// Takes tags, whose names are in lower case, and the text between them.
#[derive(Default)]
pub(super) struct Writer {
    text: String,
    unmarked: String,
    open: Vec<Element>,
    has_words: bool,
    /// Where the last power or index begins in both texts, while nothing follows it and it has no parentheses.
    bare_script: Option<[usize; 2]>,
}

struct Element {
    tag: String,
    role: Role,
    /// The lengths of both texts where it begins.
    start: [usize; 2],
    /// The number of its next item, cell or part.
    count: i64,
    numbering: fn(i64) -> String,
    is_symbol: bool,
    /// Of a table: for how many more rows each column is taken by a cell above.
    spanned: HashMap<i64, i64>,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Other,
    /// Struck out, or within something that is.
    Gone,
    /// Raised or lowered, with the sign for that.
    Script(char),
    List,
    InnerList,
    Item,
    Row,
    /// What has these marks around and between its parts.
    Marked([&'static str; 4]),
    /// An embedded object, whose content is the text that stands in for it.
    Object,
}

impl Writer {
    pub(super) fn text(&mut self, text: &str) {
        let is_symbol = self.open.last().is_some_and(|element| element.is_symbol);
        let text = &text.chars().map(|it| symbol::shown(it, is_symbol)).collect::<String>();
        let Some(first) = text.chars().next().filter(|_| !self.is_gone()) else { return };
        // `x^2y` is clear, but `x^ny` and `2^34` would not be.
        let runs_on =
            |last: char| first.is_alphanumeric() && first.is_numeric() == last.is_numeric();
        if let Some(start) = self.bare_script.take().filter(|_| self.text.ends_with(runs_on)) {
            self.enclose(start);
        }
        self.has_words |= !text.trim().is_empty();
        self.write(text);
    }

    pub(super) fn open(&mut self, tag: &str, attribute: impl Fn(&str) -> Option<String>) {
        self.part_words(tag);
        let look = Look::of(&attribute);
        let role = if self.is_gone() { Role::Gone } else { self.role(tag, &look) };
        let number = |key| attribute(key).and_then(|it| it.trim().parse::<i64>().ok());
        if let Some(formula) = self.open.last_mut()
            && let Role::Marked(marks) = formula.role
            && let part @ 2..=3 = formula.count()
        {
            self.write(marks[part as usize - 1]);
        }
        let start = [self.text.len(), self.unmarked.len()];
        match (role, tag) {
            (Role::Gone, _) => {}
            (Role::InnerList, _) => self.text += "(",
            (Role::Row, _) => self.text += "[",
            (Role::Marked([before, ..]), _) => self.write(before),
            (Role::Object, _) => self.text += " [picture: ",
            (Role::Item, _) => {
                let list = self.open.iter_mut().rfind(|it| it.tag == "ol" || it.tag == "ul");
                let number = list.filter(|list| list.tag == "ol").map(|list| {
                    list.count = number("value").unwrap_or(list.count);
                    (list.numbering)(list.count())
                });
                self.text += &number.map_or("• ".to_owned(), |number| format!("{number}. "));
            }
            (_, "td" | "th") => {
                self.open_cell(
                    ["colspan", "rowspan"].map(|it| number(it).unwrap_or(1).clamp(1, MAX_SPAN)),
                );
            }
            (_, "img") => match attribute("alt").filter(|alt| !alt.trim().is_empty()) {
                Some(alt) => self.write(&format!(" [picture: {}] ", alt.trim())),
                None => self.write(" [picture] "),
            },
            _ => {}
        }
        if self.open.len() < MAX_DEPTH {
            self.open.push(Element {
                tag: tag.to_owned(),
                role,
                start,
                count: number("start").unwrap_or(1),
                numbering: look.numbering(),
                is_symbol: look.is_symbol().or(self.open.last().map(|it| it.is_symbol))
                    == Some(true),
                spanned: HashMap::new(),
            });
        }
    }

    /// Leaves a column empty where an earlier cell reaches into it.
    fn open_cell(&mut self, [width, height]: [i64; 2]) {
        let Some(at) = self.open.iter().rposition(|it| it.role == Role::Row) else { return };
        let (outer, row) = self.open.split_at_mut(at);
        let mut spanned = outer.iter_mut().rfind(|it| it.tag == "table").map(|it| &mut it.spanned);
        let column = loop {
            let column = row[0].count();
            self.text += if column > 1 { "| " } else { "" };
            match spanned.as_mut().and_then(|it| it.get_mut(&column)) {
                Some(rows @ 1..) => *rows -= 1,
                _ => break column,
            }
        };
        // The further columns of this cell are passed by the next one.
        let taken = (0..width).map(|offset| (column + offset, height - i64::from(offset == 0)));
        spanned.into_iter().for_each(|it| it.extend(taken.clone()));
    }

    /// Closes the latest element with this tag, and all within it.
    pub(super) fn close(&mut self, tag: &str) {
        if let Some(at) = self.open.iter().rposition(|element| element.tag == tag) {
            self.close_down_to(at);
        }
        self.part_words(tag);
    }

    pub(super) fn finish(mut self) -> Prose {
        self.close_down_to(0);
        Prose {
            text: one_line(&self.text),
            unmarked: one_line(&self.unmarked),
            has_words: self.has_words,
        }
    }

    fn role(&self, tag: &str, look: &Look) -> Role {
        let is_within = |role| self.open.iter().any(|element| element.role == role);
        let is_gone = look.has_line("line-through") || look.is_hidden();
        match (tag, look.script()) {
            _ if is_gone || is_one_of(HIDDEN, tag) || is_one_of("del s strike", tag) => Role::Gone,
            ("sup", _) => Role::Script('^'),
            ("sub", _) => Role::Script('_'),
            ("span" | "font", Some(sign)) => Role::Script(sign),
            _ if look.has_line("overline") => Role::Marked(["overline(", "", "", ")"]),
            _ if let Some((_, marks)) = FORMULAS.iter().find(|(own, _)| *own == tag) => {
                Role::Marked(*marks)
            }
            ("ol" | "ul", _) if is_within(Role::List) => Role::InnerList,
            ("ol" | "ul", _) => Role::List,
            ("li", _) => Role::Item,
            ("tr", _) => Role::Row,
            // An object holds simpler forms of itself, for programs that cannot show it.
            ("object", _) if !is_within(Role::Object) => Role::Object,
            _ => Role::Other,
        }
    }

    fn close_down_to(&mut self, depth: usize) {
        for Element { role, start, count, .. } in self.open.split_off(depth).into_iter().rev() {
            if let Some(table) =
                self.open.iter_mut().rfind(|it| role == Role::Row && it.tag == "table")
            {
                // The columns after its last cell have had this row too.
                table.spanned.retain(|&column, rows| {
                    *rows -= i64::from(column >= count);
                    *rows > 0
                });
            }
            let is_empty = self.unmarked[start[1]..].trim().is_empty();
            let closing = match role {
                Role::Other | Role::Gone | Role::List => continue,
                Role::Script(sign) => {
                    self.mark_script(sign, start);
                    continue;
                }
                Role::Marked([.., after]) => {
                    self.bare_script = None;
                    self.write(after);
                    continue;
                }
                Role::Item => "",
                Role::InnerList => ")",
                Role::Row | Role::Object => "]",
            };
            self.bare_script = None;
            if is_empty {
                self.text.truncate(start[0]);
                self.write(if role == Role::Object { " [picture] " } else { "" });
            } else {
                // The spaces that a cell or an item begins with would stand inside the bracket.
                let inner = one_line(&self.text.split_off(start[0]));
                let (opening, inner) =
                    inner.split_at(usize::from(matches!(role, Role::InnerList | Role::Row)));
                self.text += &format!(" {opening}{}{closing} ", inner.trim_start());
            }
        }
    }

    /// Makes `2^16` of the `2` before `start` and the `16` after it.
    fn mark_script(&mut self, sign: char, start: [usize; 2]) {
        let written = &self.unmarked[start[1]..];
        let script = written.trim();
        if script.is_empty() || (sign == '^' && is_one_of(ORNAMENTS, script)) {
            return;
        }
        let is_word = script.trim_start_matches(['-', '+', '−']).chars().all(char::is_alphanumeric);
        let gap = if written.ends_with(char::is_whitespace) { " " } else { "" };
        for (text, start) in [&mut self.text, &mut self.unmarked].into_iter().zip(start) {
            let script = text.split_off(start);
            *text += &format!("{sign}{}", script.trim());
        }
        let start = start.map(|at| at + sign.len_utf8());
        self.bare_script = (is_word && gap.is_empty()).then_some(start);
        if !is_word {
            self.enclose(start);
        }
        self.write(gap);
    }

    fn enclose(&mut self, start: [usize; 2]) {
        self.text.insert(start[0], '(');
        self.unmarked.insert(start[1], '(');
        self.write(")");
        // What began since then begins after the parentheses.
        for element in self.open.iter_mut().filter(|element| element.start[1] > start[1]) {
            element.start = element.start.map(|at| at + 2);
        }
    }

    fn part_words(&mut self, tag: &str) {
        if is_one_of(BLOCKS, tag) {
            self.bare_script = None;
            self.write(" ");
        }
    }

    fn write(&mut self, text: &str) {
        self.text += text;
        self.unmarked += text;
    }

    fn is_gone(&self) -> bool {
        self.open.last().is_some_and(|element| element.role == Role::Gone)
    }
}

impl Element {
    fn count(&mut self) -> i64 {
        self.count = self.count.saturating_add(1);
        self.count - 1
    }
}
