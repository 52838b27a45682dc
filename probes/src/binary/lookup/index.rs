//! One pass over all entries, which notes what has a name and what completes what.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeSet, HashMap};

use gimli::{Abbreviation, AttributeValue, DwTag};

use crate::binary::dwarf::{Stored, StoredValue};
use crate::binary::names::{base_name, is_operator, same_but_for_spaces};
use crate::binary::{Binary, Die, DieId, Language, Unit};

#[derive(Default)]
pub(in crate::binary) struct Index {
    pub(super) functions: Names,
    pub(super) statics: Names,
    pub(super) types: Names,
    pub(super) enumerators: Names,
    /// Sorted pairs of an entry and one that names it as its origin or specification.
    completions: Vec<(DieId, DieId)>,
    /// The definition that was found for each declaration so far.
    pub(super) definitions: RefCell<HashMap<DieId, Option<DieId>>>,
    /// The names of functions that are like each one that was missed.
    pub(super) suggestions: RefCell<HashMap<String, Vec<String>>>,
}

/// Reading through all names so many times takes about as long as sorting them.
const SEARCHES_BEFORE_SORTING: usize = 64;

/// Entries with their names. Most names are never read, and reading them all takes longer than the pass itself.
#[derive(Default)]
pub(super) struct Names {
    /// Each name is followed by a zero, or by nothing.
    entries: Vec<(&'static [u8], DieId)>,
    searches: Cell<usize>,
    sorted: OnceCell<Vec<(&'static str, DieId)>>,
}

/// The entry with its name, less generic arguments.
fn read(&(onwards, id): &(&'static [u8], DieId)) -> Option<(&'static str, DieId)> {
    let name = &onwards[..memchr::memchr(0, onwards).unwrap_or(onwards.len())];
    Some((base_name(str::from_utf8(name).ok()?), id))
}

impl Names {
    pub fn all(&self) -> impl Iterator<Item = (&'static str, DieId)> {
        self.entries.iter().filter_map(read)
    }

    pub fn named(&self, wanted: &str) -> impl Iterator<Item = DieId> + use<> {
        let found: Vec<_> = if is_operator(wanted) {
            let operators = self.starting_with("operator");
            operators.filter(|(name, _)| same_but_for_spaces(name, wanted)).collect()
        } else if self.searches.replace(self.searches.get() + 1) < SEARCHES_BEFORE_SORTING {
            self.starting_with(wanted).filter(|&(name, _)| name == wanted).collect()
        } else {
            let sorted = self.sorted.get_or_init(|| {
                let mut sorted: Vec<_> = self.entries.iter().filter_map(read).collect();
                sorted.sort_by_key(|&(name, _)| name);
                sorted
            });
            let rest = &sorted[sorted.partition_point(|&(name, _)| name < wanted)..];
            rest[..rest.partition_point(|&(name, _)| name == wanted)].to_vec()
        };
        found.into_iter().map(|(_, id)| id)
    }

    fn starting_with(&self, start: &str) -> impl Iterator<Item = (&'static str, DieId)> {
        // Without a call for each name, the processor waits for many of them at once.
        let first = start.as_bytes().first();
        let may_fit =
            self.entries.iter().filter(move |(name, _)| first.is_none() || name.first() == first);
        may_fit.filter(|(name, _)| name.starts_with(start.as_bytes())).filter_map(read)
    }

    pub fn distinct(&self) -> Vec<&str> {
        self.all().map(|(name, _)| name).collect::<BTreeSet<_>>().into_iter().collect()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Function,
    InlinedCopy,
    Static,
    /// A static only if its location says so.
    Local,
    Type,
    Enumerator,
}

fn kind(shape: &Abbreviation, language: Language, in_function: bool) -> Option<Kind> {
    let has = |name| shape.attributes().iter().any(|attribute| attribute.name() == name);
    Some(match shape.tag() {
        gimli::DW_TAG_subprogram => Kind::Function,
        gimli::DW_TAG_inlined_subroutine => Kind::InlinedCopy,
        gimli::DW_TAG_variable if !in_function => Kind::Static,
        // rustc puts a function's statics in a namespace of its name.
        gimli::DW_TAG_variable if language != Language::Rust => Kind::Local,
        gimli::DW_TAG_member if language != Language::Rust && has(gimli::DW_AT_declaration) => {
            Kind::Static
        }
        gimli::DW_TAG_enumerator => Kind::Enumerator,
        tag if is_named_type(tag) && !has(gimli::DW_AT_declaration) => Kind::Type,
        _ => return None,
    })
}

fn is_named_type(tag: DwTag) -> bool {
    matches!(
        tag,
        gimli::DW_TAG_structure_type
            | gimli::DW_TAG_class_type
            | gimli::DW_TAG_union_type
            | gimli::DW_TAG_enumeration_type
            | gimli::DW_TAG_typedef
            | gimli::DW_TAG_base_type
    )
}

fn is_static_location(location: StoredValue) -> bool {
    let AttributeValue::Exprloc(expression) = location else { return false };
    let operation = |byte: Option<&u8>| byte.copied().map(gimli::DwOp);
    match (operation(expression.0.first()), operation(expression.0.last())) {
        (_, Some(gimli::DW_OP_stack_value))
            if expression.0.len() != 5 && expression.0.len() != 9 =>
        {
            false
        }
        (Some(gimli::DW_OP_addr | gimli::DW_OP_addrx | gimli::DW_OP_GNU_addr_index), _) => true,
        (Some(gimli::DW_OP_fbreg), _) => false,
        (_, last) => {
            matches!(last, Some(gimli::DW_OP_form_tls_address | gimli::DW_OP_GNU_push_tls_address))
        }
    }
}

impl Index {
    fn build(binary: &Binary) -> Self {
        let mut index = Self::default();
        for unit in binary.units() {
            binary.unless_damaged(index.add_unit(unit));
        }
        index.completions.sort_unstable();
        index
    }

    fn add_unit(&mut self, unit: Unit<'_>) -> gimli::Result<()> {
        let language = unit.language();
        let mut entries = unit.entries()?;
        let (mut function_depth, root) = (None, entries.next_offset());
        while !entries.is_empty() {
            let (offset, depth) = (entries.next_offset(), entries.next_depth());
            let Some(shape) = entries.read_abbreviation()? else { continue };
            if depth <= 0 && offset != root {
                unit.binary().note_damage("a unit has entries after its end");
            }
            function_depth = function_depth.filter(|&outer| outer < depth);
            match kind(shape, language, function_depth.is_some()) {
                Some(kind) => {
                    self.add_entry(unit, unit.id_at(offset), kind, shape, &mut entries)?
                }
                None => entries.skip_attributes(shape.attributes())?,
            }
            if shape.tag() == gimli::DW_TAG_subprogram {
                function_depth.get_or_insert(depth);
            }
        }
        if entries.next_depth() > 0 {
            unit.binary().note_damage("a unit ends within an entry");
        }
        Ok(())
    }

    fn add_entry(
        &mut self,
        unit: Unit<'_>,
        id: DieId,
        kind: Kind,
        shape: &Abbreviation,
        entries: &mut gimli::EntriesRaw<'_, Stored>,
    ) -> gimli::Result<()> {
        let (mut name, mut origin, mut is_static) = (None, None, false);
        let mut unread = shape.attributes();
        while let Some(position) = unread.iter().position(|attribute| match attribute.name() {
            gimli::DW_AT_name | gimli::DW_AT_abstract_origin | gimli::DW_AT_specification => true,
            other => kind == Kind::Local && other == gimli::DW_AT_location,
        }) {
            entries.skip_attributes(&unread[..position])?;
            let attribute = entries.read_attribute(unread[position])?;
            match attribute.name() {
                gimli::DW_AT_name => name = Some(attribute.raw_value()),
                gimli::DW_AT_location => is_static = is_static_location(attribute.value()),
                _ => origin = unit.resolve(attribute.raw_value()),
            }
            unread = &unread[position + 1..];
        }
        entries.skip_attributes(unread)?;
        if kind == Kind::Local && !is_static {
            return Ok(());
        }
        self.completions.extend(origin.map(|origin| (origin, id)));
        let names = match kind {
            Kind::Function => &mut self.functions,
            Kind::Static | Kind::Local => &mut self.statics,
            Kind::Type => &mut self.types,
            Kind::Enumerator => &mut self.enumerators,
            Kind::InlinedCopy => return Ok(()),
        };
        let name = name.and_then(|name| unit.text_onwards(name));
        // The abstract entry of a function's static has no location, and was taken for a local.
        let name = name.or_else(|| {
            origin
                .filter(|_| kind == Kind::Local)
                .and_then(|it| unit.binary().die(it)?.stored_string(gimli::DW_AT_name))
                .map(str::as_bytes)
        });
        names.entries.extend(name.map(|name| (name, id)));
        Ok(())
    }
}

impl Binary {
    pub(super) fn index(&self) -> &Index {
        self.index.get_or_init(|| Index::build(self))
    }
}

impl Die<'_> {
    /// This entry and all that complete it, directly or not: definitions, abstract and concrete copies.
    pub(super) fn completions(self) -> Vec<Self> {
        let pairs = &self.binary().index().completions;
        let mut found = BTreeSet::from([self.id()]);
        let mut pending = vec![self.id()];
        while let Some(origin) = pending.pop() {
            let first = pairs.partition_point(|pair| pair.0 < origin);
            let direct =
                pairs.iter().skip(first).take_while(|pair| pair.0 == origin).map(|pair| pair.1);
            pending.extend(direct.filter(|&id| found.insert(id)));
        }
        found.into_iter().filter_map(|id| self.binary().die(id)).collect()
    }
}
