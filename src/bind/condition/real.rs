//! `shape is Circle` and `shape.Circle`, for the real type of an object.

use reqprobe_probes::types::Case;

use super::lower::Lowering;
use super::term::Term;
use super::{Checked, Problem};

impl Lowering<'_> {
    /// What `pick` makes of `value` as one of the type `name`. Nothing if there is no such type, or
    /// if the value is neither polymorphic nor a trait object.
    pub fn as_real(&self, value: &Term, name: &str, pick: fn(Case) -> Term) -> Option<Checked<Term>> {
        match value {
            Term::Object(object) | Term::Address(object) => {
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
