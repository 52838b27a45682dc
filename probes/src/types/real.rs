//! The real type behind a pointer to a base class, or behind a trait object.

use gimli::constants as dw;

use super::{Case, Link, Object, Place, Type, View};
use crate::address::FileAddress;
use crate::binary::{Binary, Die, Language, Symbol, demangle};
use crate::plan::{BinaryOp, Expr, Op};

/// The table by which the trait objects of one Rust type find their methods. Each unit has its own copy.
pub(super) struct TraitTable {
    address: FileAddress,
    /// The path of that type.
    ty: String,
    /// `<Circle as Shape>::{vtable}`, with full paths.
    name: String,
}

fn trait_tables(binary: &Binary) -> Vec<TraitTable> {
    let units = binary.units().filter(|unit| unit.language() == Language::Rust);
    let table = |die: Die| {
        let name = die.name().filter(|name| name.ends_with("::{vtable}"))?.to_owned();
        let address = die.expression(dw::DW_AT_location, FileAddress(0))?.static_address()?;
        let ty = die.type_of()?.reference(dw::DW_AT_containing_type)?.path();
        // The linker leaves what it has dropped at zero.
        (address != 0).then_some(TraitTable { address: FileAddress(address), ty, name })
    };
    let variables = units.flat_map(|unit| unit.root().children());
    variables.filter(|die| die.tag() == dw::DW_TAG_variable).filter_map(table).collect()
}

impl Object {
    /// This value as one of type `real`, if it is or leads to a polymorphic object or a trait object.
    ///
    /// The error says why it can never be of that type.
    pub fn as_real(&self, real: &Type) -> Option<Result<Case, String>> {
        let (object, view) = self.held();
        let (object, is_set) = match view {
            View::Pointer(pointer) => (pointer.target, pointer.address.is_set()),
            _ => (object, Expr::integer(true)),
        };
        let found = match object.virtual_table() {
            Some(table) => downcast(&object, table, real),
            None => {
                let (table, name) = self.wrappers().iter().rev().find_map(trait_table_of)?;
                has_trait_table(&table, &name, real).map(|holds| (holds, object.place.address()))
            }
        };
        Some(found.map(|(holds, address)| {
            let place = match object.place {
                Place::Memory(when, _) => Place::Memory(when, address),
                _ => Place::Bits(object.place.address()),
            };
            let payload = Object { ty: real.clone(), place, era: object.era };
            Case::new(real.name(), is_set.and(holds), &payload)
        }))
    }
}

/// The table in a reference, `Box`, `Rc` or `Arc` that leads straight to a trait object, and the trait's path.
fn trait_table_of(pointer: &Object) -> Option<(Expr, String)> {
    let marks = ["&mut ", "&", "*const ", "*mut ", "alloc::boxed::Box<", "Arc<", "Rc<"];
    let pointee = marks.iter().find_map(|mark| pointer.ty.own_name().strip_prefix(mark))?;
    let path = pointee.trim_start_matches('(').strip_prefix("dyn ")?;
    let path = path.split(['<', '>', ' ', ',', ')']).next()?;
    Some((pointer.inner("vtable")?.number(), path.to_owned()))
}

/// Whether `table`, which is for the trait with that path, is one of the type `real`.
fn has_trait_table(table: &Expr, path: &str, real: &Type) -> Result<Expr, String> {
    let (program, wanted, of_trait) = (&real.0.binary, real.path(), format!(" as {path}"));
    let all = program.trait_tables.get_or_init(|| trait_tables(program));
    let (own, others): (Vec<_>, Vec<_>) = all.iter().partition(|it| it.ty == wanted);
    if own.is_empty() {
        return Err(format!("the program makes no trait object of `{real}`"));
    }
    // An optimiser may keep one of several tables that are alike.
    let is_among = |tables: &[&TraitTable], rivals: &[&TraitTable]| {
        let alone =
            tables.iter().filter(|it| rivals.iter().all(|rival| rival.address != it.address));
        Expr::any_of(alone.map(|it| table.clone().equals(Expr::new(Op::Address(it.address)))))
    };
    let alternatives: Vec<_> =
        others.iter().copied().filter(|it| it.name.contains(&of_trait)).collect();
    let reason =
        "the trait object's table is not one that the debug information gives to a single type";
    let is_not = Expr::integer(false).only_if(is_among(&alternatives, &own), reason);
    Ok(is_among(&own, &others).select(Expr::integer(true), is_not))
}

/// Whether the object with that virtual `table` is of the class `real` or one derived from it, and
/// the address of that part.
fn downcast(object: &Object, table: Expr, real: &Type) -> Result<(Expr, Expr), String> {
    let probe = object.reach(Link::Owned, real.clone(), Expr::integer(0));
    if real.lack().is_none() && probe.virtual_table().is_none() {
        return Err(format!("`{real}` has no virtual methods, so no object shows that it is one"));
    }
    let (word, when) = (real.pointer_size(), object.era.through(Link::Raw).when());
    let address = object.place.address();
    let searched = match real.mangled_name() {
        Some(class) => {
            let (object, table) = (address.clone(), table.clone());
            Expr::new(Op::Downcast { when, object, table, class: class.into(), word })
        }
        None => Expr::unknown(format!(
            "the program has no virtual table that is sure to be that of `{real}`"
        )),
    };
    // The class's own table tells even without run-time type information.
    let to_whole = table.clone().offset(-2 * i128::from(word)).load(when, word, true);
    let part = real.is_own_table(&table).select(address.binary(BinaryOp::Add, to_whole), searched);
    Ok((part.clone().is_set(), part))
}

impl Type {
    /// Whether `table` points into the virtual tables of this very class.
    pub(super) fn is_own_table(&self, table: &Expr) -> Expr {
        self.table_symbol().map_or(Expr::integer(false), |symbol| {
            let start = Expr::new(Op::Address(symbol.address));
            let end = start.clone().offset(symbol.size);
            let is_after = start.binary(BinaryOp::Less, table.clone());
            is_after.and(table.clone().binary(BinaryOp::LessOrEqual, end))
        })
    }

    /// The name that the `type_info` of a class has.
    fn mangled_name(&self) -> Option<String> {
        if let Some(symbol) = self.table_symbol() {
            return symbol.name.strip_prefix("_ZTV").map(str::to_owned);
        }
        // A class of a library, whose path is plain enough to be mangled here.
        let is_outer = |die: Die| die.tag() != dw::DW_TAG_subprogram;
        let path = self.path();
        let is_plain = path.chars().all(|it| it.is_ascii_alphanumeric() || matches!(it, '_' | ':'))
            && std::iter::successors(self.die(), |die| die.parent()).all(is_outer);
        let mangle = |path: &str| path.split("::").map(|it| format!("{}{it}", it.len())).collect();
        let (library, rest) = path.strip_prefix("std::").map_or(("", &*path), |rest| ("St", rest));
        let names: String = mangle(rest);
        is_plain.then(|| match rest.contains("::") {
            true => format!("N{library}{names}E"),
            false => format!("{library}{names}"),
        })
    }

    /// The symbol of the virtual tables of a class.
    fn table_symbol(&self) -> Option<Symbol<'_>> {
        let (die, path) = (self.die()?, self.path());
        let bare = self.own_name().split('<').next()?;
        let mangled = format!("{}{bare}", bare.len());
        // Symbols spell template arguments in their own way, but a table's as its methods do.
        let methods =
            die.children().filter_map(Die::linkage_name).filter_map(|it| it.strip_prefix("_ZN"));
        let methods: Vec<_> =
            methods.map(|it| it.trim_start_matches(['K', 'V', 'R', 'O'])).collect();
        let is_own = |symbol: &str| {
            let Some(name) = symbol.strip_prefix("_ZTV").filter(|it| it.contains(&mangled)) else {
                return false;
            };
            let name = name.strip_prefix('N').and_then(|it| it.strip_suffix('E')).unwrap_or(name);
            methods.iter().filter_map(|it| it.strip_prefix(name)).any(|rest| !rest.starts_with('I'))
                || demangle(symbol) == format!("vtable for {path}")
        };
        let mut tables = die.binary().symbols().filter(|symbol| is_own(symbol.name));
        let first = tables.next()?;
        tables.all(|other| other.address == first.address).then_some(first)
    }
}
