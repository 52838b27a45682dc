//! `shape is Circle` and `shape.Circle`, for the real type of an object.

use reqprobe_probes::types::Case;

use super::lower::Lowering;
use super::term::Term;
use super::{Checked, Problem};

impl Lowering<'_> {
    /// `found`, which took `name` for a field or a variant of `value`. If that came to nothing and
    /// `name` is a type, it is what `pick` makes of the value as one of that type.
    pub fn or_as_real(
        &self,
        found: Checked<Term>,
        value: &Term,
        name: &str,
        pick: fn(Case) -> Term,
    ) -> Checked<Term> {
        match found {
            Err(_) | Ok(Term::Unknown(_)) => self.as_real(value, name, pick).unwrap_or(found),
            Ok(_) => found,
        }
    }

    /// Nothing if there is no such type, or if the value is neither polymorphic nor a trait object.
    fn as_real(&self, value: &Term, name: &str, pick: fn(Case) -> Term) -> Option<Checked<Term>> {
        match value {
            Term::Object(object) | Term::Address(object) => {
                // Only a value that has a real type makes `name` that of a type.
                let _ = object.as_real(&object.ty)?;
                let real = match self.scope().type_named(name) {
                    Ok(real) => real?,
                    Err(several) => return Some(Err(several)),
                };
                Some(object.as_real(&real)?.map(pick).map_err(Problem::new))
            }
            Term::Choice(options) => {
                let none = || Err(Problem::new("the value has no real type to look up"));
                let each = |option: &Term| self.as_real(option, name, pick).unwrap_or_else(none);
                Term::each(options, each).ok().map(Ok)
            }
            _ => None,
        }
    }
}
