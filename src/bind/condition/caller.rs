//! `caller(E)` and `$caller`. What E names depends on the call site, so it is lowered once for each.

use reqprobe_probes::binary::{Die, DieId};
use reqprobe_probes::plan::Fact;
use reqprobe_probes::types::Frame;
use reqprobe_requirements::condition::{Expr, ExprKind};

use super::lower::Lowering;
use super::term::{Class, Term};

/// In how many of the functions that may be the caller a condition is tried before the run.
const TRIED_CALLERS: usize = 8;
const NO_CALLER: &str =
    "the caller is not a function that this binary's debug information describes";

impl<'a> Lowering<'a> {
    /// The function `levels` above the node's own, with its frame. Inlined calls count.
    pub fn frame_above(&self, levels: usize) -> Option<(Option<DieId>, Frame)> {
        let types = &self.module.types;
        let own = self.site.function.into_iter().flat_map(|own| types.functions_around(own));
        let here = self.site.enter.frame(self.on_entering());
        let above = (1..).zip(self.callers).flat_map(|(depth, back)| {
            let frame = Frame { depth, ..Frame::at(back.offset(-1), self.on_entering()) };
            let functions: Vec<_> = types.functions_at(frame.pc).into_iter().map(Some).collect();
            let functions = if functions.is_empty() { vec![None] } else { functions };
            functions.into_iter().map(move |function| (function, frame))
        });
        let own: Vec<_> = own.map(|function| (Some(function), here)).collect();
        let own = if own.is_empty() { vec![(self.site.function, here)] } else { own };
        let mut frames = own.into_iter().chain(above);
        let first = frames.next();
        first
            .into_iter()
            .chain(frames.filter(|(function, _)| !self.only_forwards_poll(*function)))
            .nth(levels)
    }

    /// Whether the node is in an async body, which `function` polls without being its caller in the
    /// source: a `poll` method, or the body that an attribute has put around it.
    fn only_forwards_poll(&self, function: Option<DieId>) -> bool {
        let other = function.and_then(|function| self.module.binary().die(function));
        let Some((own, other)) = self.function().filter(|it| it.is_async_body()).zip(other) else {
            return false;
        };
        let scope = other.path().split('<').next().unwrap_or_default().to_owned() + "::";
        other.source_name() == Some("poll")
            || other.is_async_body() && own.path().starts_with(&scope)
    }

    pub fn caller_name(&mut self) -> Term {
        match self.frame_above(self.frames_up + 1) {
            Some((Some(function), _)) => {
                let function = self.module.binary().die(function);
                function
                    .and_then(Die::source_name)
                    .map_or_else(|| Term::unknown(NO_CALLER), Term::text)
            }
            _ if self.frames_up == 0 && !self.function().is_some_and(Die::is_async_body) => {
                Term::asked(Class::Text, self.on_entering(), Fact::CallerName)
            }
            frame => {
                self.findings.needs_caller |= frame.is_none();
                Term::unknown(NO_CALLER)
            }
        }
    }

    pub fn caller(&mut self, inner: &'a Expr) -> Term {
        self.frames_up += 1;
        let term = match self.frame_above(self.frames_up) {
            _ if self.trial.is_some() => Term::unknown(NO_CALLER),
            Some((Some(_), _)) => self.lower(inner),
            Some((None, _)) => Term::unknown(NO_CALLER),
            None => {
                self.findings.needs_caller = true;
                if self.callers.is_empty() {
                    self.try_callers(inner);
                }
                Term::unknown(NO_CALLER)
            }
        };
        self.frames_up -= 1;
        term
    }

    /// Before the run the caller is not known. It is a mistake if no function would do.
    fn try_callers(&mut self, inner: &'a Expr) {
        let (mut functions, near) = (vec![None], self.function());
        inner.any(&mut |part| {
            if let (ExprKind::Name(name), Some(near)) = (&part.kind, near) {
                functions.extend(
                    self.module
                        .types
                        .functions_with(name, near, TRIED_CALLERS)
                        .into_iter()
                        .map(Some),
                );
            }
            false
        });
        let is_complete = functions.len() <= TRIED_CALLERS;
        let mut last = Vec::new();
        for function in functions {
            self.trial = Some(function);
            let (term, mistakes) = self.aside(|lowering| lowering.lower(inner));
            self.trial = None;
            if mistakes.is_empty() {
                self.findings.likely = Some(term);
                return;
            }
            last = mistakes;
        }
        if is_complete {
            self.findings.mistakes.extend(last);
        }
    }
}
