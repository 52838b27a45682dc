//! The syntax of one message, and of a participant's name.

use winnow::ascii::{Caseless, digit1, space0, space1};
use winnow::combinator::{alt, delimited, eof, not, opt, peek, preceded, repeat, terminated};
use winnow::error::EmptyError;
use winnow::prelude::*;
use winnow::token::{one_of, rest, take_till, take_while};

type Parsed<T> = Result<T, EmptyError>;

/// How a line names an actor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Name<'a> {
    /// What other lines call it.
    pub(super) code: &'a str,
    /// What its lifeline shows, where the line says so.
    pub(super) shown: Option<&'a str>,
}

#[derive(Debug, PartialEq)]
pub(super) struct Message<'a> {
    /// `None` outside the diagram.
    pub(super) from: Option<Name<'a>>,
    pub(super) to: Option<Name<'a>>,
    pub(super) label: &'a str,
    pub(super) dotted: bool,
    /// Only there to move other things.
    pub(super) hidden: bool,
    /// `++` and `--`.
    pub(super) activates: bool,
    pub(super) deactivates: bool,
}

pub(super) fn message(line: &str) -> Option<Message<'_>> {
    whole_message.parse(line).ok()
}

/// The name at the start of a declaration, after its keyword.
pub(super) fn declared(mut text: &str) -> Option<Name<'_>> {
    name(&mut text).ok()
}

fn whole_message<'a>(input: &mut &'a str) -> Parsed<Message<'a>> {
    let anchor = ('{', take_till(1.., '}'), '}', space0);
    (opt(('&', space0)), opt(anchor)).parse_next(input)?;
    let left = alt((one_of(['[', '?']).value(None), opt(name))).parse_next(input)?;
    let (leftwards, shaft) = delimited(space0, arrow, space0).parse_next(input)?;
    let right = alt((one_of([']', '?']).value(None), opt(name))).parse_next(input)?;
    let colour = ('#', take_while(1.., |c: char| c.is_alphanumeric())).take();
    let link = ("[[", take_till(0.., ']'), "]]").take();
    let stereotype = ("<<", take_till(0.., '>'), ">>").take();
    let effect = preceded(space0, alt(("++", "--", "**", "!!", colour, link, stereotype)));
    let effects: &str = repeat::<_, _, (), _, _>(0.., effect).take().parse_next(input)?;
    let label = preceded(space0, alt((preceded(':', rest), eof))).parse_next(input)?;
    let (from, to) = if leftwards { (right, left) } else { (left, right) };
    from.or(to).ok_or(EmptyError)?;
    Ok(Message {
        from,
        to,
        label,
        dotted: shaft.matches('-').count() > 1,
        hidden: shaft.contains("hidden"),
        activates: effects.contains("++"),
        deactivates: effects.contains("--"),
    })
}

/// Whether it points left only, and its shaft.
fn arrow<'a>(input: &mut &'a str) -> Parsed<(bool, &'a str)> {
    let slant = || opt(('(', digit1, ')'));
    let cross = opt(one_of(['o', 'x'])).parse_next(input)?;
    slant().parse_next(input)?;
    let left = opt(alt(("<<", "<", "//", "/", "\\\\", "\\"))).parse_next(input)?;
    let style = ('[', take_till(1.., ']'), ']');
    let dashes = || take_while(0.., '-');
    let shaft = (dashes(), opt(style), dashes()).take();
    let shaft = shaft.verify(|shaft: &str| shaft.contains('-')).parse_next(input)?;
    let right = opt(alt((">>", ">", "//", "/", "\\\\", "\\"))).parse_next(input)?;
    // Before a name, `o` and `x` need a space: `A ->other` goes to `other`.
    let edge = peek(alt(((space1, not(alt((":", eof)))).void(), one_of([']', '?']).void())));
    let end = opt(terminated(one_of(['o', 'x']), edge)).parse_next(input)?;
    slant().parse_next(input)?;
    match (left.is_some(), right.is_some()) {
        (false, false) if cross.is_none() && end.is_none() => Err(EmptyError),
        (false, false) => Ok((end.is_none(), shaft)),
        (left, right) => Ok((left && !right, shaft)),
    }
}

fn name<'a>(input: &mut &'a str) -> Parsed<Name<'a>> {
    let (first, first_quoted) = word(input)?;
    Ok(match opt(preceded((space1, Caseless("as"), space1), word)).parse_next(input)? {
        None => Name { code: first, shown: None },
        Some((shown, true)) if !first_quoted => Name { code: first, shown: Some(shown) },
        Some((code, _)) => Name { code, shown: Some(first) },
    })
}

/// A word, and whether it was in quotes.
fn word<'a>(input: &mut &'a str) -> Parsed<(&'a str, bool)> {
    const QUOTES: [char; 3] = ['"', '“', '”'];
    let quoted = delimited(one_of(QUOTES), take_till(1.., QUOTES), one_of(QUOTES));
    let bare = take_while(1.., |c: char| c.is_alphanumeric() || "_.@".contains(c));
    alt((quoted.map(|text| (text, true)), bare.map(|text| (text, false)))).parse_next(input)
}
