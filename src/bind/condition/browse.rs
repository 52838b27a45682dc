//! Looking around at any instruction, for the terminal UI.

use reqprobe_probes::address::FileAddress;
use reqprobe_probes::plan::{self, EntryPlan, EntryState, Interpreter};
use reqprobe_probes::types::Renderer;
use reqprobe_requirements::condition::{Condition, Context};
use reqprobe_requirements::monitor::{Moment, Question, Wants};

use super::access::field_names;
use super::lower::Lowering;
use super::program::Request;
use super::site::Site;
use super::term::Term;
use super::{Binder, Bound, Environment, Mistake};

const NO_ENVIRONMENT: Environment = Environment { requirement: "", variables: &[] };
/// The most completions that are offered.
const MAX_COMPLETIONS: usize = 100;

impl Binder {
    fn request_at(
        &self,
        condition: Condition,
        address: FileAddress,
        environment: &Environment,
    ) -> Request {
        let question = Question {
            label: String::new(),
            condition,
            moment: Moment::Enter,
            wants: Wants::Value,
        };
        Request::new(&self.0, question, None, vec![Site::at(&self.0, address)], environment)
    }

    /// Binds a condition of any type to the instruction at `address`, for [`Bound::show`] at probe 0.
    pub fn bind_at(
        &self,
        condition: &Condition,
        address: FileAddress,
        environment: &Environment,
    ) -> Result<Bound, Vec<Mistake>> {
        Bound::new(self.request_at(condition.clone(), address, environment))
    }

    /// Lowers `text` at `address`, and gives the result to `then`.
    fn look<T>(
        &self,
        text: &str,
        address: FileAddress,
        then: impl FnOnce(&Lowering, Term) -> T,
    ) -> Option<T> {
        let request = self.request_at(
            Condition::parse_text(text, Context::default()).ok()?,
            address,
            &NO_ENVIRONMENT,
        );
        let mut lowering = Lowering::new(&request, request.sites.first()?, None, &[]);
        let term = lowering.quietly(&request.question.condition.expr);
        Some(then(&lowering, term))
    }

    /// The name, type and value of each variable in scope, for a thread that stands at `address`.
    pub fn variables_at(
        &self,
        address: FileAddress,
        context: &mut dyn plan::Context,
    ) -> Vec<(String, String, String)> {
        let (entry, state) = (EntryPlan::default(), EntryState::default());
        let mut renderer = Renderer::new(Interpreter::new(context, &[], &state), &entry);
        let names =
            self.look("true", address, |lowering, _| lowering.scope().names()).unwrap_or_default();
        let describe = |name: String| {
            let term = self.look(&name, address, |_, term| term)?;
            let ty = if let Term::Object(object) = &term {
                object.ty.to_string()
            } else {
                String::new()
            };
            Some((
                name,
                ty,
                term.show(&mut renderer).unwrap_or_else(|reason| format!("unknown: {reason}")),
            ))
        };
        names.into_iter().filter_map(describe).collect()
    }

    /// The names or fields that the last word of `text` may be the start of.
    pub fn complete(&self, text: &str, address: FileAddress) -> Vec<String> {
        let before = text.trim_end_matches(is_word);
        let word = &text[before.len()..];
        let names = match before.strip_suffix('.').or_else(|| before.strip_suffix("->")) {
            Some(base) => self.look(last_path(base), address, |_, term| {
                let mut names = Vec::new();
                let _ = term.with(&mut |operand| {
                    names.extend(field_names(&operand));
                    Ok(Term::unknown(""))
                });
                names
            }),
            None => self.look("true", address, |lowering, _| {
                let (scope, binary) = (lowering.scope(), self.0.binary());
                let members =
                    scope.receiver().map(|receiver| receiver.ty.field_names()).unwrap_or_default();
                let globals = if word.is_empty() {
                    Vec::new()
                } else {
                    [binary.static_names(), binary.enumerator_names()].concat()
                };
                [scope.names(), members, globals.into_iter().map(str::to_owned).collect()].concat()
            }),
        };
        let mut seen = std::collections::HashSet::new();
        let fitting = names
            .into_iter()
            .flatten()
            .filter(|name| name.starts_with(word) && seen.insert(name.clone()));
        fitting.take(MAX_COMPLETIONS).collect()
    }
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The access path at the end of `text`: `b[i + 1].c` of `a == b[i + 1].c`.
fn last_path(text: &str) -> &str {
    let mut depth = 0usize;
    for (at, c) in text.char_indices().rev() {
        let is_arrow = text[at..].starts_with("->") || (c == '>' && text[..at].ends_with('-'));
        match c {
            ']' | ')' => depth += 1,
            '[' | '(' if depth > 0 => depth -= 1,
            _ if depth > 0 || is_word(c) || matches!(c, '.' | ':') || is_arrow => {}
            _ => return &text[at + c.len_utf8()..],
        }
    }
    text
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_last_path_ends_at_an_operator() {
        assert_eq!(super::last_path("é == len(b[i + 1]->ç"), "b[i + 1]->ç");
        assert_eq!(super::last_path("a>(*p).q"), "(*p).q");
    }
}
