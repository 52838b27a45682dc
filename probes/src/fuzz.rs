//! The ways in to this crate's private parsers, for the targets in `fuzz/`.

use std::rc::Rc;

use crate::source::{Extent, Language, Pattern, SourceText, Syntax};
use crate::target::remote::packet::{Decoder, Incoming, unescape};
use crate::target::remote::reply::Reply;

/// Seeks `pattern` in the function `f` on the first line of `source`, read as each language.
pub fn seek(pattern: &str, source: &[u8]) {
    let text = Rc::new(SourceText::new(source.to_vec()));
    for language in [Language::C, Language::Cpp, Language::Rust] {
        let pattern = Pattern::new(pattern, language);
        for extent in Extent::find(&text, language, "f", 1, &|span| span.start % 2 == 0) {
            let Some(syntax) = Syntax::parse(Rc::clone(&text), language, &extent) else { continue };
            pattern.occurs_unparsed(&syntax);
            for node in pattern.find(&syntax).into_iter().chain(pattern.nearest(&syntax)) {
                _ = (node.pattern(), text.position(node.span().start));
            }
        }
    }
}

/// Reads `bytes` as a stream from a GDB server, and as the body of one packet.
pub fn receive(bytes: &[u8]) {
    let mut decoder = Decoder::default();
    let frames = bytes.iter().map_while(|&byte| decoder.push(byte).ok()).flatten();
    for frame in frames.chain([Incoming::Packet(bytes.to_vec())]) {
        if let Incoming::Packet(body) | Incoming::Notification(body) = frame {
            _ = (Reply::parse(&body), unescape(&body));
        }
    }
}
