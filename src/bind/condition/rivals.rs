//! Names whose variable may not be the one that the debug information has in scope.

use reqprobe_probes::types::{Storage, Variable};

use super::scope::{Scope, Viewpoint};

impl Scope<'_> {
    /// Why the name of `variable` may mean another one here, though its scope is this one.
    pub(super) fn rival(&self, variable: &Variable) -> Option<&'static str> {
        let function = self.function.filter(|_| !self.is_rust())?;
        let pc = match self.viewpoint {
            Viewpoint::Frame(frame) => frame.pc,
            Viewpoint::Anywhere => return None,
            _ if self.is_whole_function() => return None,
            _ => self.site.enter.pc,
        };
        let line = self.line_at(pc);
        if self.module.sources.declares_extern(function, variable.name, line) {
            return Some("is also declared `extern` in this function");
        }
        let may_follow = matches!(self.viewpoint, Viewpoint::Frame(_))
            && variable.storage == Storage::Local
            && variable.position().0 == line
            && !variable.moves();
        let is_set = || self.module.types.stores_at(pc).is_some_and(|it| it.has_set(variable, pc));
        (may_follow && !is_set()).then_some("is declared on this line, and may have no value yet")
    }
}
