//! Which variables can be read at a node that is placed by gcc's statement markers or by witnesses.
//!
//! Several statements can start at one instruction, and a variable's place there holds its value
//! after the last of them. So only a variable that keeps its first value is read.

use reqprobe_probes::binary::Die;
use reqprobe_probes::types::{Object, Place, Storage, Variable};

use super::scope::Scope;
use super::site::Extent;

/// Whether the value is in registers or is worked out from them, as far as it is anywhere.
fn is_computed(place: &Place) -> bool {
    match place {
        Place::Bits(_) | Place::Missing(_) => true,
        Place::Pieces(pieces) => pieces.iter().all(|piece| is_computed(&piece.place)),
        Place::Memory(..) | Place::PointerTo(_) => false,
    }
}

impl Scope<'_> {
    /// Why `object` may not be the value of `variable` at a marker.
    pub fn doubt_at_marker(&self, variable: &Variable, object: &Object) -> Option<&'static str> {
        let is_at_risk =
            variable.storage != Storage::Static && !self.module.placer.trusts_optimised();
        let marked = self.site.marked().filter(|_| is_at_risk)?;
        if self.function.map(Die::id) != self.site.function || !self.has_same_value(variable) {
            return Some("may be assigned to, so its value at an optimised statement is not known");
        }
        if marked.is_witnessed() && self.is_declared_by_node(variable) {
            return Some("may not be worked out yet where this optimised statement is left");
        }
        // With gcc, one place for a variable's whole scope does not say since when the value is there.
        let is_passed = variable.storage == Storage::Parameter
            && self.function.is_some_and(|it| it.called_at().is_none());
        let is_described = match &object.place {
            Place::Memory(..) => variable.moves() && object.ty.is_scalar(),
            place => {
                is_computed(place)
                    && (variable.moves()
                        || is_passed
                        || marked.is_witnessed()
                        || variable.fixed_registers().is_empty())
            }
        };
        (!is_described || !marked.describes_entry(self.site.enter.pc))
            .then_some("has no place that is sure to hold it at this optimised statement")
    }

    /// Whether the node is placed by markers or witnesses, and nothing assigns to `variable`.
    pub fn has_same_value(&self, variable: &Variable) -> bool {
        self.site.marked().is_some_and(|it| it.constants.iter().any(|name| name == variable.name))
    }

    pub fn is_declared_by_node(&self, variable: &Variable) -> bool {
        let Extent::Part { span, locals } = &self.site.extent else { return false };
        match variable.position() {
            // LLVM gives a variable no column, so the source must tell.
            (line, 0) if line == span.start.line => {
                let own =
                    locals.iter().filter(|it| it.name == variable.name && it.position.line == line);
                let own: Vec<_> = own.collect();
                variable.storage == Storage::Local
                    && (own.is_empty() || own.iter().any(|it| !it.before))
            }
            position => position >= (span.start.line, span.start.column),
        }
    }
}
