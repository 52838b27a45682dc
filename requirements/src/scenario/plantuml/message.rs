//! The syntax of one message, and of a participant's name.

use winnow::ascii::{Caseless, digit1, space0, space1};
use winnow::combinator::{
    alt, delimited, eof, not, opt, peek, preceded, repeat, separated, terminated,
};
use winnow::error::EmptyError;
use winnow::prelude::*;
use winnow::token::{one_of, rest, take_till, take_until, take_while};

type Parsed<T> = Result<T, EmptyError>;

/// How a line names an actor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Name<'a> {
    /// What other lines call it.
    pub(super) code: &'a str,
    /// What its lifeline shows, where the line says so.
    pub(super) shown: Option<&'a str>,
}

/// What happens to a lifeline's bar.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Activation {
    Begin,
    End,
    /// The lifeline is created or destroyed.
    Other,
}

#[derive(Debug, PartialEq)]
pub(super) struct Message<'a> {
    /// `None` outside the diagram.
    pub(super) from: Option<Name<'a>>,
    pub(super) to: Option<Name<'a>>,
    /// The further receivers of `A -> B & C`.
    pub(super) also_to: Vec<Name<'a>>,
    pub(super) label: &'a str,
    /// Only there to move other things.
    pub(super) hidden: bool,
    /// `++`, `--`, `**` and `!!`.
    pub(super) activations: Vec<Activation>,
    /// What `autoactivate` makes of it.
    pub(super) automatic: Option<Activation>,
}

struct Shaft<'a> {
    leftwards: bool,
    /// Its dashes and its style.
    body: &'a str,
    /// Whether it ends in a cross, and so does not arrive.
    crossed: bool,
}

pub(super) fn message(line: &str) -> Option<Message<'_>> {
    whole_message.parse(line).ok()
}

/// The names, parted by commas, at the start of `text`, and what follows them.
pub(super) fn names(mut text: &str) -> (Vec<Name<'_>>, &str) {
    let names = separated(0.., name, (space0, ',', space0)).parse_next(&mut text);
    (names.unwrap_or_default(), text.trim_start())
}

fn whole_message<'a>(input: &mut &'a str) -> Parsed<Message<'a>> {
    let anchor = || opt(('{', take_till(1.., '}'), '}', space0));
    let end = || alt((one_of(['[', ']', '?']).value(None), opt(name)));
    (opt(('&', space0)), anchor()).parse_next(input)?;
    let left = terminated(end(), anchor()).parse_next(input)?;
    let shaft = delimited(space0, shaft, space0).parse_next(input)?;
    let right = alt((peek("[[").value(None), end())).parse_next(input)?;
    let also_to = repeat(0.., preceded((space1, '&', space1), name)).parse_next(input)?;
    anchor().parse_next(input)?;
    let activation = alt((
        "++".value(Activation::Begin),
        "--".value(Activation::End),
        alt(("**", "!!")).value(Activation::Other),
    ));
    let effect = alt((activation.map(Some), styling.value(None)));
    let effects: Vec<_> = repeat(0.., preceded(space0, effect)).parse_next(input)?;
    let label = preceded(space0, alt((preceded(':', rest), eof))).parse_next(input)?;
    let (from, to) = if shaft.leftwards { (right, left) } else { (left, right) };
    from.or(to).ok_or(EmptyError)?;
    let style = |word| shaft.body.to_lowercase().contains(word);
    let dotted = shaft.body.matches('-').count() > 1 || style("dotted") || style("dashed");
    Ok(Message {
        from,
        to,
        also_to,
        label,
        hidden: style("hidden"),
        activations: effects.into_iter().flatten().collect(),
        automatic: (!shaft.crossed).then_some(if dotted {
            Activation::End
        } else {
            Activation::Begin
        }),
    })
}

/// Takes a colour, a link or a stereotype, any of which may hold a colon.
pub(super) fn styling(input: &mut &str) -> Parsed<()> {
    let shade = || take_while(1.., |c: char| c.is_alphanumeric() || "_-/\\|.".contains(c));
    let part = alt((
        "text",
        "back",
        "header",
        "line.dashed",
        "line.dotted",
        "line.bold",
        "line",
        "shadowing",
    ));
    let detail = alt(((part, ':', shade()).void(), shade().void()));
    let colour = ('#', separated::<_, _, (), _, _, _, _>(1.., detail, ';'), opt(';'));
    let link = ("[[", take_until(0.., "]]"), "]]");
    let stereotype = ("<<", take_until(0.., ">>"), ">>", opt('>'));
    alt((colour.void(), link.void(), stereotype.void())).parse_next(input)
}

fn shaft<'a>(input: &mut &'a str) -> Parsed<Shaft<'a>> {
    let slant = || opt(('(', digit1, ')'));
    let mark = || one_of(['o', 'x', 'O', 'X']);
    let start = opt(mark()).parse_next(input)?;
    slant().parse_next(input)?;
    let left = opt((alt(("<<", "<", "//", "/", "\\\\", "\\")), opt('_'))).parse_next(input)?;
    let style = ('[', take_till(1.., [']', ':']), ']');
    let dashes = || take_while(0.., '-');
    let body = (dashes(), opt(style), dashes()).take();
    let body = body.verify(|body: &str| body.contains('-')).parse_next(input)?;
    let right = opt((opt('_'), alt((">>", ">", "//", "/", "\\\\", "\\")))).parse_next(input)?;
    // Before a name, `o` and `x` need a space: `A ->other` goes to `other`.
    let edge = peek(alt(((space1, not(alt((":", eof)))).void(), one_of(['[', ']', '?']).void())));
    let end = opt(terminated(mark(), edge)).parse_next(input)?;
    slant().parse_next(input)?;
    let is_cross = |mark: Option<char>| matches!(mark, Some('x' | 'X'));
    if left.is_none() && right.is_none() && !is_cross(start) && end.is_none() {
        return Err(EmptyError);
    }
    let leftwards = left.is_some() && right.is_none() && !(is_cross(start) && is_cross(end));
    let crossed = is_cross(if leftwards { start } else { end });
    Ok(Shaft { leftwards, body, crossed })
}

fn name<'a>(input: &mut &'a str) -> Parsed<Name<'a>> {
    let (first, first_quoted) = word(input)?;
    Ok(
        match opt(preceded((space0, Caseless("as"), alt((space1, peek("\"")))), word))
            .parse_next(input)?
        {
            None => Name { code: first, shown: None },
            Some((shown, true)) if !first_quoted => Name { code: first, shown: Some(shown) },
            Some((code, _)) => Name { code, shown: Some(first) },
        },
    )
}

/// A word, and whether it was in quotes.
fn word<'a>(input: &mut &'a str) -> Parsed<(&'a str, bool)> {
    const QUOTES: [char; 3] = ['"', '“', '”'];
    let quoted = delimited(one_of(QUOTES), take_till(1.., QUOTES), one_of(QUOTES));
    let bare = take_while(1.., |c: char| c.is_alphanumeric() || "_.@".contains(c));
    alt((quoted.map(|text| (text, true)), bare.map(|text| (text, false)))).parse_next(input)
}
