//! The registers that a server describes, and the packets that reach them.

use std::collections::BTreeMap;
use std::ops::Range;

use super::connection::Connection;
use crate::target::cortex_m::LinkError;

/// The most files that one description may be made of.
const MOST_FILES: usize = 64;

/// Each register's number and size in bytes, by its name in lower case.
#[derive(Default)]
pub struct Description {
    registers: BTreeMap<String, (u64, usize)>,
    /// Set once the server has shown that it moves registers only all at once.
    all_at_once: bool,
}

/// The registers of one thread that have come since it stopped, in hexadecimal.
#[derive(Clone, Debug, Default)]
pub struct Known {
    pub single: BTreeMap<u64, Vec<u8>>,
    all: Option<Vec<u8>>,
}

impl Description {
    /// `None` if the server has no description.
    pub fn fetch(connection: &mut Connection) -> Result<Option<Self>, LinkError> {
        let mut fetch = |name: &str| connection.object("features", name);
        let (mut description, mut files, mut next) = (Self::default(), 0, 0);
        description.include("target.xml", &mut fetch, &mut files, &mut next)?;
        Ok(Some(description).filter(|description| !description.registers.is_empty()))
    }

    /// The layout that GDB assumes of a 32-bit ARM, with an obsolete coprocessor before the status.
    pub fn traditional_arm() -> Self {
        let general = (0..13).map(|number| format!("r{number}"));
        let general = general.chain(["sp", "lr", "pc"].map(String::from)).map(|name| (name, 4));
        let coprocessor = (0..8).map(|number| (format!("f{number}"), 12));
        let all = general.chain(coprocessor).chain([("fps".into(), 4), ("xpsr".into(), 4)]);
        let registers = all.zip(0..).map(|((name, size), number)| (name, (number, size))).collect();
        Self { registers, all_at_once: false }
    }

    pub fn has(&self, name: &str) -> bool {
        self.registers.contains_key(name)
    }

    /// `None` if the server has no such register, or no value for it. Of a scalable vector, only the
    /// lowest 16 bytes count.
    pub fn read(
        &mut self,
        connection: &mut Connection,
        known: &mut Known,
        name: &str,
    ) -> Result<Option<u128>, LinkError> {
        let Some(&(number, size)) = self.registers.get(name) else { return Ok(None) };
        if !known.single.contains_key(&number) && !self.all_at_once {
            let reply = connection.request(&format!("p{number:x}"))?;
            self.all_at_once = reply.is_empty();
            known.single.extend((!reply.is_empty()).then_some((number, reply)));
        }
        let digits = match known.single.get(&number) {
            Some(digits) => Some(digits.as_slice()),
            None => known.all(connection)?.get(self.digits(number, size)),
        };
        let bytes = digits.and_then(|digits| hex::decode(digits).ok());
        let value = |bytes: Vec<u8>| {
            bytes.iter().take(16).rev().fold(0, |all, &b| all << 8 | u128::from(b))
        };
        // A Black Magic Probe gives a whole word for a register of one byte.
        Ok(bytes.filter(|bytes| (size..=size.max(16)).contains(&bytes.len())).map(value))
    }

    /// Returns whether the server took the value.
    pub fn write(
        &mut self,
        connection: &mut Connection,
        known: &mut Known,
        name: &str,
        value: u128,
    ) -> Result<bool, LinkError> {
        let Some(&(number, size)) = self.registers.get(name) else { return Ok(false) };
        let bytes = value.to_le_bytes().into_iter().chain(std::iter::repeat(0));
        let digits = hex::encode(bytes.take(size).collect::<Vec<_>>());
        known.single.remove(&number);
        if !self.all_at_once {
            known.all = None;
            match connection.request(&format!("P{number:x}={digits}"))?.as_slice() {
                [] => self.all_at_once = true,
                reply => return Ok(reply == b"OK"),
            }
        }
        let mut all = known.all(connection)?.clone();
        let Some(slot) = all.get_mut(self.digits(number, size)) else { return Ok(false) };
        slot.copy_from_slice(digits.as_bytes());
        known.restore(connection, all)
    }

    /// Where a register stands in the packet that holds them all.
    fn digits(&self, number: u64, size: usize) -> Range<usize> {
        let before = self.registers.values().filter(|(other, _)| *other < number);
        let start = before.map(|(_, size)| 2 * size).sum();
        start..start + 2 * size
    }

    fn include(
        &mut self,
        name: &str,
        fetch: &mut impl FnMut(&str) -> Result<Option<Vec<u8>>, LinkError>,
        files: &mut usize,
        next: &mut u64,
    ) -> Result<(), LinkError> {
        let bad = |reason: String| LinkError::Disobeyed(format!("its target description {reason}"));
        *files += 1;
        if *files > MOST_FILES || name.contains(['$', '#', '*', '}']) {
            return Err(bad("includes files that cannot be fetched".to_owned()));
        }
        let Some(text) = fetch(name)? else { return Ok(()) };
        // The prefix is declared only in GDB's own copy of the document type.
        let text = String::from_utf8_lossy(&text).replace("xi:include", "include");
        let document = parse_xml(&text).map_err(|error| bad(format!("is no XML: {error}")))?;
        for node in document.descendants() {
            let number = |attribute| node.attribute(attribute)?.parse::<u16>().ok();
            match (node.tag_name().name(), node.attribute("href").or(node.attribute("name"))) {
                ("include", Some(name)) => self.include(name, fetch, files, next)?,
                ("reg", Some(name)) => {
                    let own = number("regnum").map_or(*next, u64::from);
                    let size = usize::from(number("bitsize").unwrap_or(0)).div_ceil(8);
                    self.registers.insert(name.to_lowercase(), (own, size));
                    *next = own + 1;
                }
                _ => {}
            }
        }
        Ok(())
    }
}

impl Known {
    /// Every register, as the server would take them back.
    pub fn all(&mut self, connection: &mut Connection) -> Result<&Vec<u8>, LinkError> {
        let all = match self.all.take() {
            Some(all) => all,
            None => connection.request("g")?,
        };
        Ok(self.all.insert(all))
    }

    /// Sets every register. Returns whether the server took them.
    pub fn restore(
        &mut self,
        connection: &mut Connection,
        all: Vec<u8>,
    ) -> Result<bool, LinkError> {
        // The server marks with `x` what it could not read, and wants digits back.
        let digit = |&digit: &u8| if digit.is_ascii_hexdigit() { char::from(digit) } else { '0' };
        let taken =
            connection.command(&format!("G{}", all.iter().map(digit).collect::<String>()))?;
        *self = Self { single: BTreeMap::new(), all: taken.then_some(all) };
        Ok(taken)
    }
}

/// Parses a document of the server's, which names a document type that we do not have.
pub fn parse_xml(text: &str) -> Result<roxmltree::Document<'_>, roxmltree::Error> {
    let options = roxmltree::ParsingOptions { allow_dtd: true, ..Default::default() };
    roxmltree::Document::parse_with_options(text.trim_end_matches('\0'), options)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn describe(file: impl Fn(&str) -> &'static str) -> Result<Description, LinkError> {
        let mut description = Description::default();
        let mut fetch = |name: &str| Ok(Some(file(name).as_bytes().to_vec()));
        description.include("target.xml", &mut fetch, &mut 0, &mut 0).map(|()| description)
    }

    #[test]
    fn registers_are_numbered_across_included_files() {
        let description = describe(|name| match name {
            "target.xml" => {
                r#"<!DOCTYPE target SYSTEM "gdb-target.dtd">
                <target><xi:include href="core.xml"/><reg name="d0" bitsize="64"/></target>"#
            }
            _ => {
                r#"<feature><reg name="r0" bitsize="32"/><reg name="xPSR" bitsize="32" regnum="25"/></feature>"#
            }
        });
        let description = description.unwrap();
        assert_eq!(description.registers["xpsr"], (25, 4));
        assert_eq!(description.registers["d0"], (26, 8));
        assert_eq!(description.digits(26, 8), 16..32);
    }

    #[test]
    fn a_description_that_includes_itself_is_refused() {
        assert!(describe(|_| r#"<xi:include href="target.xml"/>"#).is_err());
    }
}
