//! Rewrites the uses of macros into what the grammars understand, keeping every offset.

use super::grammar::STANDARD_MACROS;
use super::lexer::{Token, is_word_byte, nesting};

/// Overwrites some text, filling up with spaces.
type Replace<'a> = &'a mut dyn FnMut(Token, &[u8]);

/// Turns `vec![a; n]` into `vec (a, n)`, so that the arguments become nodes.
pub fn macros_as_calls(bytes: &[u8], tokens: &[Token], replace: Replace<'_>) {
    let word = |index: usize| &bytes[tokens[index].clone()];
    // For each open bracket, whether it holds a macro's arguments.
    let mut open = Vec::new();
    for (index, token) in tokens.iter().cloned().enumerate() {
        match nesting(word(index)) {
            1 => {
                let is_macro = index >= 2
                    && word(index) != b"{"
                    && word(index - 1) == b"!"
                    && STANDARD_MACROS.contains(&word(index - 2));
                if is_macro {
                    replace(tokens[index - 1].clone(), b"");
                    replace(token, b"(");
                }
                open.push(is_macro);
            }
            -1 if open.pop() == Some(true) => replace(token, b")"),
            0 if word(index) == b";" && open.last() == Some(&true) => replace(token, b","),
            _ => {}
        }
    }
}

/// Turns `select! { x = a(), if c => b() }` into `unsafe { x = a(); c; b() }`, so that its futures,
/// conditions and handlers become nodes.
pub fn selects_as_blocks(bytes: &[u8], tokens: &[Token], replace: Replace<'_>) {
    let word = |index: usize| tokens.get(index).map_or(&b""[..], |token| &bytes[token.clone()]);
    let is_arrow =
        |index: usize| tokens.get(index).is_some_and(|it| bytes[it.start..].starts_with(b"=>"));
    let follows_colons =
        |index: usize| index >= 3 && word(index - 1) == b":" && word(index - 2) == b":";
    for name in 0..tokens.len() {
        if !matches!(
            (word(name), word(name + 1), word(name + 2)),
            (b"select" | b"select_biased", b"!", b"{")
        ) {
            continue;
        }
        let path =
            std::iter::successors(Some(name), |&start| follows_colons(start).then(|| start - 3));
        replace(tokens[path.last().unwrap_or(name)].start..tokens[name + 1].end, b"unsafe");
        // The angle brackets of `f::<A, B>()` hide a comma too.
        let (mut depth, mut angles) = (0, 0);
        for (index, token) in tokens.iter().cloned().enumerate().skip(name + 3) {
            depth += nesting(word(index));
            match word(index) {
                _ if depth < 0 => break,
                _ if depth > 0 => {}
                b"<" if angles > 0 || follows_colons(index) => angles += 1,
                b">" if angles > 0 => angles -= 1,
                b"," if angles == 0 => replace(token, b";"),
                b"=" if is_arrow(index) => replace(token.start..token.end + 1, b";"),
                b"else" if is_arrow(index + 1) => replace(token, b""),
                b"biased" if word(index + 1) == b";" => {
                    replace(token.start..tokens[index + 1].end, b"")
                }
                b"if" if word(index - 1) == b"," => replace(token, b""),
                _ => {}
            }
        }
    }
}

/// Turns `for_each(item, list) {` and `FOREVER {` into `if(1) {`, which the parser then takes for a loop.
pub fn macros_as_loops(bytes: &[u8], tokens: &[Token], replace: Replace<'_>) {
    const KEYWORDS: [&[u8]; 6] = [b"if", b"for", b"while", b"switch", b"catch", b"constexpr"];
    let word = |index: usize| &bytes[tokens[index].clone()];
    // For each open bracket, its index and whether statements stand in it.
    let mut open: Vec<(usize, bool)> = Vec::new();
    let mut last_closed = 0;
    for index in 0..tokens.len() {
        if word(index) == b"{"
            && index >= 2
            && open.last().is_some_and(|(_, has_statements)| *has_statements)
        {
            let name = if word(index - 1) == b")" { last_closed.max(2) - 1 } else { index - 1 };
            let starts_statement =
                matches!(word(name - 1), b";" | b"{" | b"}" | b"else" | b")" | b"do")
                    || word(name - 1) == b":" && name >= 2 && word(name - 2) != b":";
            let is_macro = match name + 1 == index {
                true => {
                    word(name).len() > 2
                        && word(name).iter().all(|byte| byte.is_ascii_uppercase() || *byte == b'_')
                }
                false => is_word_byte(word(name)[0]) && !KEYWORDS.contains(&word(name)),
            };
            let head = tokens[name].start..tokens[index].start;
            if starts_statement && is_macro {
                replace(head.clone(), if head.len() >= 5 { b"if(1)" } else { b"" });
            }
        }
        match nesting(word(index)) {
            1 => open.push((index, word(index) == b"{" && (index == 0 || word(index - 1) != b"="))),
            -1 => last_closed = open.pop().map_or(0, |(start, _)| start),
            _ => {}
        }
    }
}

/// Gives its semicolon to a macro that stands for a statement without one, as `TRACE(x)` on a line of
/// its own or `FALL_THROUGH` before a `case`. One that ends its arguments is taken away.
pub fn macros_as_statements(bytes: &[u8], tokens: &[Token], replace: Replace<'_>) {
    let word = |index: usize| tokens.get(index).map_or(&b""[..], |token| &bytes[token.clone()]);
    let column = |index: usize| {
        bytes[..tokens[index].start].iter().rev().take_while(|it| **it != b'\n').count()
    };
    let mut last_end = 0;
    for name in 1..tokens.len() {
        let starts_statement = matches!(word(name - 1), b";" | b"}" | b":")
            || word(name - 1) == b"{" && (name < 2 || word(name - 2) != b"=")
            || last_end == name;
        if !starts_statement || !is_word_byte(word(name)[0]) {
            continue;
        }
        let mut end = name + 1;
        let is_ended = if word(end) == b"(" && !word(name).iter().any(u8::is_ascii_lowercase) {
            let mut depth = 0;
            end += (end..tokens.len())
                .take_while(|&it| word(it) != b"{")
                .position(|it| {
                    depth += nesting(word(it));
                    depth == 0
                })
                .map_or(0, |last| last + 1);
            if word(end - 2) == b";" && word(end - 1) == b")" {
                replace(tokens[end - 2].clone(), b"");
            }
            // A statement that is indented further may be the body of a loop.
            word(end).first().is_some_and(|it| is_word_byte(*it))
                && bytes[tokens[end - 1].end..tokens[end].start].contains(&b'\n')
                && column(end) <= column(name)
        } else {
            matches!(word(end), b"case" | b"default")
        };
        if is_ended && tokens[end - 1].end < tokens[end].start {
            replace(tokens[end - 1].end..tokens[end - 1].end + 1, b";");
            last_end = end;
        }
    }
}
