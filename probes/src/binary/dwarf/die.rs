//! One entry of debug information.

use std::{fmt, iter};

use gimli::{AttributeValue, DwAt, DwTag, UnitOffset};

use super::unit::TreeEntry;
use super::{MAX_LINKS, SourceLocation, StoredValue, Unit};
use crate::binary::{Binary, Reader};

/// Names an entry of one binary, in whichever unit or split file it lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DieId {
    unit: u32,
    offset: u32,
}

impl DieId {
    pub(super) fn new(unit: u32, offset: UnitOffset) -> Self {
        Self { unit, offset: u32::try_from(offset.0).unwrap_or(u32::MAX) }
    }
}

/// An entry: a function, a variable, a type, a scope or a part of one.
///
/// Unless a method says "own", it also sees the attributes of the entries that this one completes,
/// through `DW_AT_abstract_origin` and `DW_AT_specification`.
#[derive(Clone, Copy)]
pub struct Die<'b> {
    unit: Unit<'b>,
    offset: UnitOffset,
    tag: DwTag,
    attributes: &'b [gimli::AttributeSpecification],
}

impl Binary {
    /// The entry of that id; `None` if it is damaged.
    pub fn die(&self, id: DieId) -> Option<Die<'_>> {
        self.unit(id.unit)?.die_at(UnitOffset(id.offset as usize))
    }
}

impl<'b> Die<'b> {
    pub(super) fn read(unit: Unit<'b>, offset: UnitOffset) -> Option<Self> {
        let shape =
            unit.data.dwarf.entries_raw(Some(offset)).and_then(|mut it| it.read_abbreviation());
        let shape = unit.binary.unless_damaged(shape)?;
        let shape = unit.binary.unless_damaged(shape.ok_or("a reference leads to no entry"))?;
        Some(Self { unit, offset, tag: shape.tag(), attributes: shape.attributes() })
    }

    pub(super) fn unreadable(unit: Unit<'b>, offset: UnitOffset) -> Self {
        Self { unit, offset, tag: gimli::DW_TAG_null, attributes: &[] }
    }

    /// What names it without borrowing the binary.
    pub fn id(self) -> DieId {
        self.unit.id_at(self.offset)
    }

    /// The binary that holds it.
    pub fn binary(self) -> &'b Binary {
        self.unit.binary
    }

    /// The unit that holds it.
    pub fn unit(self) -> Unit<'b> {
        self.unit
    }

    /// What kind of entry it is.
    pub fn tag(self) -> DwTag {
        self.tag
    }

    pub(in crate::binary) fn has_own(self, name: DwAt) -> bool {
        self.attributes.iter().any(|attribute| attribute.name() == name)
    }

    pub(super) fn stored(self, name: DwAt) -> Option<gimli::Attribute<super::Stored>> {
        let position = self.attributes.iter().position(|attribute| attribute.name() == name)?;
        let (before, wanted) = self.attributes.split_at(position);
        let wanted = *wanted.first()?;
        let read = || {
            let mut entries = self.unit.data.dwarf.entries_raw(Some(self.offset))?;
            entries.read_abbreviation()?;
            entries.skip_attributes(before)?;
            entries.read_attribute(wanted)
        };
        self.binary().unless_damaged(read())
    }

    pub(super) fn stored_value(self, name: DwAt) -> Option<StoredValue> {
        Some(self.stored(name)?.value())
    }

    /// An attribute of this very entry.
    pub fn own_attr(self, name: DwAt) -> Option<AttributeValue<Reader<'b>>> {
        self.stored_value(name)
    }

    fn own_reference(self, name: DwAt) -> Option<Self> {
        let target = self.unit.resolve(self.stored_value(name)?);
        self.binary().die(self.binary().unless_damaged(target.ok_or("a reference leads nowhere"))?)
    }

    /// The abstract entry of which this is one copy.
    pub fn abstract_origin(self) -> Option<Self> {
        self.own_reference(gimli::DW_AT_abstract_origin)
    }

    /// This entry, then each one that it completes.
    fn lineage(self) -> impl Iterator<Item = Self> {
        let mut previous: Option<Self> = None;
        let next = move || {
            let die = match previous {
                None => self,
                Some(die) => die
                    .abstract_origin()
                    .or_else(|| die.own_reference(gimli::DW_AT_specification))?,
            };
            previous = Some(die);
            previous
        };
        iter::from_fn(next).take(MAX_LINKS)
    }

    /// The first declaration of what this entry describes, which stands in its scope.
    pub fn origin(self) -> Self {
        self.lineage().last().unwrap_or(self)
    }

    /// The unit whose source defines it. Link-time optimisation puts its code in another.
    pub fn definition_unit(self) -> Unit<'b> {
        let copies = iter::successors(Some(self), |die| die.abstract_origin());
        copies.take(MAX_LINKS).last().unwrap_or(self).unit
    }

    /// The entry that has the attribute. Its value must be read against that entry's unit.
    pub(super) fn holder(self, name: DwAt) -> Option<Self> {
        let inherited = !matches!(
            name,
            gimli::DW_AT_declaration
                | gimli::DW_AT_sibling
                | gimli::DW_AT_low_pc
                | gimli::DW_AT_high_pc
                | gimli::DW_AT_ranges
        );
        self.lineage().take(if inherited { MAX_LINKS } else { 1 }).find(|die| die.has_own(name))
    }

    /// An attribute's value.
    pub fn attr(self, name: DwAt) -> Option<AttributeValue<Reader<'b>>> {
        self.holder(name)?.own_attr(name)
    }

    /// An attribute that is a constant, and not negative.
    pub fn unsigned(self, name: DwAt) -> Option<u64> {
        self.holder(name)?.stored(name)?.udata_value()
    }

    /// An attribute that is a constant, with a fixed-size form extended by its sign.
    pub fn signed(self, name: DwAt) -> Option<i64> {
        self.holder(name)?.stored(name)?.sdata_value()
    }

    /// Whether a flag is present and set.
    pub fn flag(self, name: DwAt) -> bool {
        matches!(self.attr(name), Some(AttributeValue::Flag(true)))
    }

    /// An attribute that is text.
    pub fn string(self, name: DwAt) -> Option<&'b str> {
        self.stored_string(name)
    }

    pub(in crate::binary) fn stored_string(self, name: DwAt) -> Option<&'static str> {
        let holder = self.holder(name)?;
        str::from_utf8(holder.unit.text(holder.stored_value(name)?)?).ok()
    }

    /// Its name in the source, without its path.
    pub fn name(self) -> Option<&'b str> {
        self.string(gimli::DW_AT_name)
    }

    /// Its mangled name.
    pub fn linkage_name(self) -> Option<&'b str> {
        self.string(gimli::DW_AT_linkage_name)
            .or_else(|| self.string(gimli::DW_AT_MIPS_linkage_name))
    }

    /// The entry that an attribute refers to.
    pub fn reference(self, name: DwAt) -> Option<Self> {
        Some(self.holder(name)?.own_reference(name)?.behind_signature())
    }

    /// The type in its type unit, if this entry only stands in for it.
    pub(in crate::binary) fn behind_signature(self) -> Self {
        self.own_reference(gimli::DW_AT_signature).unwrap_or(self)
    }

    /// Its type, or what a function returns. `None` is `void`.
    pub fn type_of(self) -> Option<Self> {
        self.reference(gimli::DW_AT_type)
    }

    /// Whether this entry only says that something is defined elsewhere.
    pub fn is_declaration(self) -> bool {
        self.flag(gimli::DW_AT_declaration)
    }

    /// Whether it is an `enum class`, whose enumerators are not in the scope around it.
    pub fn is_scoped_enum(self) -> bool {
        self.flag(gimli::DW_AT_enum_class)
    }

    /// Where the source declares it.
    pub fn declared_at(self) -> Option<SourceLocation> {
        self.position(gimli::DW_AT_decl_file, gimli::DW_AT_decl_line, gimli::DW_AT_decl_column)
    }

    /// Where the source calls this inlined copy.
    pub fn called_at(self) -> Option<SourceLocation> {
        self.position(gimli::DW_AT_call_file, gimli::DW_AT_call_line, gimli::DW_AT_call_column)
    }

    fn position(self, file: DwAt, line: DwAt, column: DwAt) -> Option<SourceLocation> {
        let holder = self.holder(file)?;
        let file = holder.unit.file(holder.unsigned(file)?)?;
        let number =
            |name| self.unsigned(name).and_then(|number| u32::try_from(number).ok()).unwrap_or(0);
        Some(SourceLocation { file, line: number(line), column: number(column) })
    }

    fn node(self) -> Option<(usize, TreeEntry)> {
        let tree = self.unit.data.tree();
        let index = tree.binary_search_by_key(&self.offset.0, |node| node.offset as usize).ok()?;
        Some((index, *tree.get(index)?))
    }

    fn at_node(self, node: &TreeEntry) -> Option<Self> {
        self.unit.die_at(UnitOffset(node.offset as usize))
    }

    /// The entry that holds this very entry; `None` for a unit's root.
    pub fn parent(self) -> Option<Self> {
        let (_, node) = self.node().filter(|&(index, _)| index > 0)?;
        self.at_node(self.unit.data.tree().get(node.parent as usize)?)
    }

    /// This entry, then each one around it.
    pub(in crate::binary) fn ancestors(self) -> impl Iterator<Item = Self> {
        iter::successors(Some(self), |die| die.parent())
    }

    /// Its own children, in order.
    pub fn children(self) -> impl Iterator<Item = Self> + Clone + use<'b> {
        let tree = self.unit.data.tree();
        let (mut next, end) =
            self.node().map_or((0, 0), |(index, node)| (index + 1, node.end as usize));
        iter::from_fn(move || {
            let node = tree.get(next).filter(|_| next < end)?;
            next = node.end as usize;
            self.at_node(node)
        })
    }

    /// All entries below it whose tag is `wanted`, in the order of the file.
    pub(crate) fn descendants(self, wanted: impl Fn(DwTag) -> bool) -> impl Iterator<Item = Self> {
        let below = self
            .node()
            .and_then(|(index, node)| self.unit.data.tree().get(index + 1..node.end as usize));
        below
            .into_iter()
            .flatten()
            .filter(move |node| wanted(node.tag))
            .filter_map(move |node| self.at_node(node))
    }

    /// What its path is made of: itself, then the namespaces, types and functions that name it.
    pub(crate) fn scopes(self) -> impl Iterator<Item = Self> {
        iter::successors(Some(self.behind_signature().origin()), |die| {
            Some(die.parent()?.behind_signature().origin())
        })
        .take(MAX_LINKS)
        .filter(|die| {
            !matches!(
                die.tag,
                gimli::DW_TAG_lexical_block
                    | gimli::DW_TAG_compile_unit
                    | gimli::DW_TAG_partial_unit
                    | gimli::DW_TAG_type_unit
                    | gimli::DW_TAG_skeleton_unit
            )
        })
    }

    /// Its qualified name, such as `bank::Ledger<int>::add`.
    pub fn path(self) -> String {
        let name = |die: Self| match die.name() {
            Some(name) => name,
            None if die.tag == gimli::DW_TAG_namespace => "(anonymous namespace)",
            None => "{unnamed}",
        };
        let mut names: Vec<_> = self.scopes().map(name).collect();
        names.reverse();
        names.join("::")
    }
}

impl PartialEq for Die<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.unit == other.unit && self.offset == other.offset
    }
}

impl Eq for Die<'_> {}

impl fmt::Debug for Die<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {} at {}:{:#x}",
            self.tag,
            self.name().unwrap_or("-"),
            self.unit.data.index,
            self.offset.0
        )
    }
}
