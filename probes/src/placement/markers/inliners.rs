//! Which calls in C source can end up as a call of another function, once they are inlined.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::text::may_be_made_up;
use crate::binary::{Die, DieId};
use crate::placement::Placer;
use crate::source::Language;

pub type Names = HashSet<Box<[u8]>>;
/// By unit and callee.
pub type Inliners = RefCell<HashMap<(DieId, Box<[u8]>), Option<Rc<Names>>>>;

impl Placer {
    /// `callee`, and the functions that may leave a call of it in `caller` if they are inlined there.
    /// `None` if the source does not tell.
    pub(super) fn inliners_of(&self, caller: Die<'_>, callee: &[u8]) -> Option<Rc<Names>> {
        let key = (caller.unit().root().id(), callee.into());
        let find = || self.find_inliners(caller, callee).map(Rc::new);
        self.inliners.borrow_mut().entry(key).or_insert_with(find).clone()
    }

    fn find_inliners(&self, caller: Die<'_>, callee: &[u8]) -> Option<Names> {
        let project = self.project(caller);
        let is_plain = caller.unit() == caller.origin().unit()
            && project.files.iter().all(|it| it.outline.language == Language::C)
            && !may_be_made_up(callee);
        let copies = |name: &[u8]| self.binary.functions_called(&String::from_utf8_lossy(name));
        let is_alone = copies(callee).iter().all(|it| self.binary.folded_with(it).is_empty());
        (is_plain && is_alone).then_some(())?;
        let is_whole = |name: &[u8]| {
            let first = copies(name).first().and_then(|it| self.binary.die(it.die));
            first.is_some_and(Die::was_left_whole)
        };
        let (mut names, mut pending) = (Names::from([callee.into()]), vec![callee]);
        while let Some(name) = pending.pop() {
            if self.may_be_pointed_at(name, &project.files) {
                return None;
            }
            for outline in project.files.iter().map(|it| &it.outline) {
                let macros = outline.macro_uses(name).iter().map(|it| &*it.0);
                let callers = outline.callers(name).map(|it| it.name()).filter(|it| !is_whole(it));
                pending.extend(macros.chain(callers).filter(|it| names.insert((*it).into())));
            }
        }
        Some(names)
    }
}
