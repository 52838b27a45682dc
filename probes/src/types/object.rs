//! Typed values in the target, and their members.

use super::{Kind, Link, MAX_NESTING, Member, Place, Type};
use crate::plan::{Expr, FloatFormat, Local, Reason, UnaryOp, When};

/// A value in the target.
#[derive(Clone, Debug)]
pub struct Object {
    /// Its type.
    pub ty: Type,
    /// Where it is.
    pub place: Place,
    /// In which state what it points to is read.
    pub era: Era,
}

/// How far the state on entering reaches through a value's pointers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Era {
    /// Not at all.
    Present,
    /// An argument, at its function's end: to what it owns.
    Argument,
    /// The same for an `Rc` or an `Arc` that its function keeps until it ends.
    KeptArgument,
    /// The result of `old`: to all but what raw pointers point to.
    Copy,
    /// Within `old`: to everything.
    Past,
}

impl Era {
    pub(super) fn through(self, link: Link) -> Self {
        match (self, link) {
            (Self::Past, _) | (Self::Copy, Link::Shared) | (_, Link::Owned) => self,
            _ => Self::Present,
        }
    }

    /// Whether it is that of an argument at its function's end.
    pub fn is_argument(self) -> bool {
        matches!(self, Self::Argument | Self::KeptArgument)
    }

    /// The era of a static member, seen from an object of this one.
    pub fn beyond(self) -> Self {
        self.through(Link::Raw)
    }

    /// The state in which a value of this era lies.
    pub fn when(self) -> When {
        if self == Self::Present { When::Now } else { When::Entry }
    }
}

/// An object's address, computed once for plans that use it several times.
pub struct Shared(Option<(Local, Expr)>);

impl Shared {
    /// `plan`, made whole with the computing of the address.
    pub fn close(&self, plan: Expr) -> Expr {
        match &self.0 {
            Some((local, address)) => plan.given(*local, address.clone()),
            None => plan,
        }
    }

    /// The same for an object that was reached from the shared one.
    pub fn close_object(&self, object: Object) -> Object {
        Object { place: object.place.map(&|plan| self.close(plan)), ..object }
    }
}

impl Object {
    /// A value that no memory holds, with these bits.
    pub fn computed(ty: Type, bits: Expr, era: Era) -> Self {
        Self { ty, place: Place::Bits(bits), era }
    }

    /// A value of `ty` at `address`, which this one reaches by `link`.
    pub(super) fn reach(&self, link: Link, ty: Type, address: Expr) -> Self {
        let era = self.era.through(link);
        Self { ty, place: Place::Memory(era.when(), address), era }
    }

    /// The same bits, read as another type.
    pub fn retyped(&self, ty: Type) -> Self {
        Self { ty, ..self.clone() }
    }

    /// The same object behind a variable, if its address takes work to compute.
    ///
    /// Without this, plans would double in size with each step of `a[i][j].0`.
    pub fn share(&self) -> (Self, Shared) {
        const CHEAP: u32 = 8;
        match &self.place {
            Place::Memory(when, address) if address.nodes() > CHEAP => {
                let local = Local::fresh();
                let place = Place::Memory(*when, Expr::local(local));
                (Self { place, ..self.clone() }, Shared(Some((local, address.clone()))))
            }
            _ => (self.clone(), Shared(None)),
        }
    }

    /// The same object, but unknown unless `condition` holds.
    pub fn only_if(&self, condition: &Expr, reason: &Reason) -> Self {
        let place = self.place.map(&|plan| plan.only_if(condition.clone(), reason.clone()));
        Self { place, ..self.clone() }
    }

    /// Whether it is nowhere, whatever the target's state.
    pub fn is_missing(&self) -> bool {
        match &self.place {
            Place::Missing(_) => true,
            Place::Memory(_, plan) | Place::Bits(plan) => matches!(plan.constant(), Some(Err(_))),
            _ => false,
        }
    }

    fn width(&self) -> u64 {
        self.ty.size().unwrap_or(0).saturating_mul(8)
    }

    /// The bits of a scalar, as an unsigned integer.
    pub fn bits(&self) -> Expr {
        self.place.integer(0, self.width(), false)
    }

    /// The number that a scalar is.
    pub fn number(&self) -> Expr {
        match self.ty.kind() {
            Kind::Float(format @ FloatFormat::Extended) => {
                self.place.integer(0, 80, false).unary(UnaryOp::FromBits(format))
            }
            Kind::Float(format) => self.bits().unary(UnaryOp::FromBits(format)),
            // Optimised code defines only the lowest bit of a `bool` in a register.
            Kind::Bool if !matches!(self.place, Place::Memory(..)) => {
                self.place.integer(0, 1, false)
            }
            Kind::Bool => self.bits().is_set(),
            _ => match self.place.integer(0, self.width(), self.ty.is_signed()) {
                value if self.ty.0.may_be_swapped => self.unless_swapped(value),
                value => value,
            },
        }
    }

    /// One of this object's members.
    pub fn member(&self, member: &Member) -> Self {
        let ty = member.ty.clone();
        let place = match (member.virtual_offset, member.width) {
            (Some(below), _) => self.virtual_base(below),
            (None, Some(width)) => Place::Bits(self.place.slice(member.offset, width).integer(
                0,
                width,
                ty.is_signed(),
            )),
            (None, None) => self
                .place
                .slice(member.offset, ty.size().map_or(u64::MAX, |size| size.saturating_mul(8))),
        };
        Self { ty, place, era: self.era }
    }

    fn virtual_base(&self, below: u64) -> Place {
        let (object, shared) = self.share();
        let Place::Memory(when, address) = object.place else {
            return Place::Bits(Expr::unknown("the object is not in memory"));
        };
        let word = self.ty.pointer_size();
        let table = address.clone().load(when, word, false);
        // Virtual tables never change, and are not copied.
        let distance =
            table.offset(-i128::from(below)).load(self.era.through(Link::Raw).when(), word, true);
        Place::Memory(when, shared.close(address.indexed(distance, 1)))
    }

    /// The field of that name, which may lie in a base class or an anonymous member.
    pub fn field(&self, name: &str) -> Option<Self> {
        let path =
            path_to(&self.ty, &|member| member.name == name || member.label() == name, false)?;
        Some(self.follow(&path))
    }

    /// The first field of that name at any depth, without following pointers.
    pub(super) fn inner(&self, name: &str) -> Option<Self> {
        Some(self.follow(&path_to(&self.ty, &|member| member.name == name, true)?))
    }

    /// The address of its virtual table, if it has one.
    pub(super) fn virtual_table(&self) -> Option<Expr> {
        Some(self.follow(&path_to(&self.ty, &Member::is_virtual_table, false)?).bits())
    }

    /// The part of this object that is of class `base`.
    pub fn base(&self, base: &Type) -> Option<Self> {
        if self.ty.is_same(base) {
            return Some(self.clone());
        }
        Some(self.follow(&path_to(
            &self.ty,
            &|member| member.is_base && member.ty.is_same(base),
            false,
        )?))
    }

    fn follow(&self, path: &[&Member]) -> Self {
        path.iter().fold(self.clone(), |object, member| object.member(member))
    }

    /// The scalar within a stack of wrappers that each have one field with a size.
    pub(super) fn core(&self) -> Option<Self> {
        let mut object = self.clone();
        for _ in 0..MAX_NESTING {
            if object.ty.is_scalar() {
                return Some(object);
            }
            let mut sized = object.ty.members().iter().filter(|member| !member.ty.is_empty());
            let (Some(only), None) = (sized.next(), sized.next()) else { return None };
            object = object.member(only);
        }
        None
    }

    /// The number in the field `name`, at any depth and within any wrappers.
    pub(super) fn inner_number(&self, name: &str) -> Option<Expr> {
        Some(self.inner(name)?.core()?.number())
    }

    /// What a pointer points to.
    pub(super) fn pointee(&self, link: Link) -> Self {
        let ty = self.ty.target().clone();
        match &self.place {
            Place::PointerTo(target) => {
                Self { ty, place: Place::clone(target), era: self.era.through(link) }
            }
            _ if link == Link::Raw => {
                self.reach(link, ty, self.number().non_null(null_pointer(&self.ty)))
            }
            _ => self.reach(link, ty, self.number()),
        }
    }
}

pub(super) fn null_pointer(ty: &Type) -> String {
    format!("a null pointer ({ty}) points to nothing")
}

/// The shortest chain of members that leads to a wanted one. `anywhere`: also within named members.
fn path_to<'t>(
    ty: &'t Type,
    wanted: &dyn Fn(&Member) -> bool,
    anywhere: bool,
) -> Option<Vec<&'t Member>> {
    const MAX_MEMBERS: usize = 10_000;
    let mut queue = std::collections::VecDeque::from([(ty, Vec::new())]);
    for _ in 0..MAX_MEMBERS {
        let (ty, path) = queue.pop_front()?;
        for member in ty.members() {
            let is_wanted = wanted(member);
            if is_wanted || ((anywhere || member.name.is_empty()) && path.len() < MAX_NESTING) {
                let path = [path.as_slice(), &[member]].concat();
                if is_wanted {
                    return Some(path);
                }
                queue.push_back((&member.ty, path));
            }
        }
    }
    None
}

impl Type {
    /// Whether it is Rust's `Rc` or `Arc`.
    pub fn is_counted(&self) -> bool {
        self.is_rust() && self.is_standard(&["Rc", "Arc"])
    }

    /// Whether a shared reference may change a Rust value, or anything that it leads to.
    pub(super) fn may_have_cell(&self) -> bool {
        const MAX_TYPES: usize = 2_000;
        let (mut pending, mut seen) = (vec![self.clone()], std::collections::HashSet::new());
        while let Some(ty) = pending.pop() {
            if ty.is_standard(&["UnsafeCell"])
                || ty.own_name().contains("dyn ")
                || seen.len() > MAX_TYPES
            {
                return true;
            } else if ty.0.die.is_some_and(|die| !seen.insert(die)) {
                continue;
            }
            pending.extend((0..).map_while(|index| ty.argument(index)));
            match ty.kind() {
                // The counts of owners are cells, but no part of the value.
                _ if ty.is_counted() => {}
                Kind::Pointer(_) | Kind::Array { .. } => pending.push(ty.target().clone()),
                Kind::Variants => pending.extend(ty.variants().iter().map(|it| it.payload.clone())),
                _ => pending.extend(ty.members().iter().map(|member| member.ty.clone())),
            }
        }
        false
    }

    /// Whether a value holds no data, although C++ gives it a byte.
    pub(super) fn is_empty(&self) -> bool {
        fn check(ty: &Type, depth: usize) -> bool {
            let is_record = ty.kind() == Kind::Record && depth < MAX_NESTING;
            ty.size() == Some(0)
                || (is_record && ty.members().iter().all(|member| check(&member.ty, depth + 1)))
        }
        check(self, 0)
    }

    /// This type, its bases and its anonymous members, nearest first.
    pub fn with_bases(&self) -> Vec<&Self> {
        const MAX_BASES: usize = 256;
        let mut all = vec![self];
        for index in 0..MAX_BASES {
            let Some(ty) = all.get(index).copied() else { break };
            all.extend(
                ty.members()
                    .iter()
                    .filter(|member| member.name.is_empty())
                    .map(|member| &member.ty),
            );
        }
        all
    }

    /// The names that [`Object::field`] finds.
    pub fn field_names(&self) -> Vec<String> {
        let members = self.with_bases().into_iter().flat_map(Self::members);
        let named = members.filter(|member| !member.name.is_empty() && !member.is_virtual_table());
        named.map(|member| member.label().to_owned()).collect()
    }
}
