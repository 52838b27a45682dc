//! The variables and the result of an async body.
//!
//! A future holds what its body captured or was called with, and the locals that are needed after
//! an `await`. The other locals lie in the frame of one poll.

use reqprobe_probes::binary::Die;
use reqprobe_probes::plan::{Op, When};
use reqprobe_probes::types::{Era, Kind, Link, Object, Storage, Type, Variable};

use super::scope::Scope;
use super::term::Term;
use super::{Checked, Problem};

/// Whether a value of `ty` owns nothing, so that neither a move nor a drop changes it.
fn owns_nothing(ty: &Type) -> bool {
    ty.is_plain()
        || matches!(ty.kind(), Kind::Pointer(Link::Shared | Link::Raw))
        || ty.name().starts_with('&')
}

impl<'a> Scope<'a> {
    fn described(&self, variable: &Variable) -> Object {
        variable.object(&self.module.types, &self.site.enter.frame(When::Now), Era::Present)
    }

    /// How many pointers lead from the poll's frame to `variable`: one into the future, and a
    /// second to what that borrows.
    fn pointers_to(&self, variable: &Variable) -> usize {
        let mut count = 0;
        let address = self.described(variable).place.address();
        address.for_each(&mut |op| count += usize::from(matches!(op, Op::Load { .. })));
        count
    }

    /// Whether `variable` lies in the future itself.
    pub fn is_owned_by_future(&self, variable: &Variable) -> bool {
        self.pointers_to(variable) == 1
    }

    /// Whether `variable` can still be read just after its future was dropped.
    pub fn outlasts_drop(&self, variable: &Variable) -> bool {
        match self.pointers_to(variable) {
            0 => false,
            // A reference that the body made may lead into a local that has been dropped.
            1 => {
                let is_given =
                    |it: &Variable| it.storage == Storage::Captured && it.name == variable.name;
                let ty = self.described(variable).ty;
                let is_reference =
                    matches!(ty.kind(), Kind::Pointer(_)) || ty.name().starts_with('&');
                owns_nothing(&ty) && (!is_reference || self.variables.iter().any(is_given))
            }
            _ => true,
        }
    }

    /// Whether a variable that is declared up to `line` has the room of this one in the future, as it may once this one is moved.
    pub fn is_displaced(&self, variable: &Variable, line: u32) -> bool {
        let room = |it: &Variable| {
            let start = it.offset_behind_pointer()?;
            Some(start..start.saturating_add(self.described(it).ty.size()?))
        };
        let Some(own) = room(variable) else { return false };
        let later = self.variables.iter().filter(|it| {
            it.depth > variable.depth && (variable.position().0..=line).contains(&it.position().0)
        });
        later.filter_map(room).any(|other| other.start.max(own.start) < other.end.min(own.end))
    }

    /// The body of an `async fn` starts by copying its arguments out of the future. If `variable` is
    /// such a copy, lasts for one poll only and cannot change, this is the original.
    pub fn kept_in_future(&self, variable: Variable<'a>) -> Variable<'a> {
        let is_async_fn =
            |function: &Die| function.name().is_some_and(|it| it.starts_with("{async_fn"));
        let mut namesakes = self.variables.iter().filter(|other| other.name == variable.name);
        match (self.function.filter(is_async_fn), namesakes.next(), namesakes.next()) {
            (Some(_), Some(original), Some(copy))
                if original.storage == Storage::Captured
                    && copy.die() == variable.die()
                    && !self.site.optimised
                    && self.pointers_to(copy) == 0
                    && owns_nothing(&self.described(copy).ty)
                    && !self.module.sources.may_be_mutable(variable.die()) =>
            {
                *original
            }
            _ => variable,
        }
    }
}

/// What the last poll of a future has in its `Poll::Ready`.
pub fn completed(poll: &Object) -> Checked<Term> {
    let ready = poll.cases().into_iter().find(|case| case.name == "Ready");
    match ready.and_then(|ready| ready.payload.field("0")) {
        Some(result) if result.ty.kind() == Kind::Void => {
            Err(Problem::new("it completes with no value"))
        }
        Some(result) => Ok(Term::Object(result)),
        None => Ok(Term::unknown("the debug information does not describe what it completes with")),
    }
}
