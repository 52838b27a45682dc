//! Builds a property by questions and answers, for any front end.

use std::path::Path;

use crate::property::{Body, Pattern, Scope};
use crate::{Diagnostic, edit, read_text, write_atomically};

const BODIES: [&str; 5] = [
    "A message is always answered by another",
    "A message occurs only after another",
    "A message never occurs",
    "A message occurs at least once",
    "Nothing but certain messages occur",
];

const SCOPES: [&str; 5] = [
    "Throughout the execution",
    "Before a message",
    "After a message",
    "Between two messages",
    "After a message, until another or the end",
];

/// The answers so far.
#[derive(Clone, Debug)]
pub struct Wizard {
    messages: Vec<String>,
    answers: Vec<usize>,
}

/// Something to choose.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Question {
    /// What is asked.
    pub prompt: &'static str,
    /// What may be answered.
    pub choices: Vec<String>,
}

/// Where a [`Wizard`] stands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// It needs another answer.
    Ask(Question),
    /// The property is complete.
    Done(Pattern),
}

impl Wizard {
    /// For a diagram with these messages.
    pub fn new(messages: &[String]) -> Self {
        Self { messages: messages.to_vec(), answers: Vec::new() }
    }

    /// The next question, or the property.
    pub fn step(&self) -> Step {
        let mut interview = Interview { messages: &self.messages, answers: self.answers.iter() };
        interview.pattern().map_or_else(Step::Ask, Step::Done)
    }

    /// Answers with the choice of this index, and tells whether there is one.
    pub fn answer(&mut self, choice: usize) -> bool {
        let exists = matches!(self.step(), Step::Ask(question) if choice < question.choices.len());
        self.answers.extend(exists.then_some(choice));
        exists
    }

    /// Takes back the last answer, and tells whether there was one.
    pub fn back(&mut self) -> bool {
        self.answers.pop().is_some()
    }
}

/// Adds `pattern` to the `holds` of `diagram` in the requirement file at `path`, which is made if need be.
pub fn save(path: &Path, diagram: &Path, pattern: &Pattern) -> Result<(), Diagnostic> {
    let old = if path.exists() { read_text(path)? } else { String::new() };
    let (property, title) = (pattern.to_string(), pattern.sentence());
    let new = edit::add_scenario_property(path, &old, diagram, &property, &title)?;
    write_atomically(path, new)
        .map_err(|error| Diagnostic::error(format!("cannot write the file: {error}")).in_file(path))
}

/// Replays the answers, and stops at the first question that has none.
struct Interview<'a> {
    messages: &'a [String],
    answers: std::slice::Iter<'a, usize>,
}

impl Interview<'_> {
    fn choose(
        &mut self,
        prompt: &'static str,
        choices: &[impl ToString],
    ) -> Result<usize, Question> {
        let unanswered =
            || Question { prompt, choices: choices.iter().map(ToString::to_string).collect() };
        self.answers.next().copied().ok_or_else(unanswered)
    }

    fn message(&mut self, prompt: &'static str) -> Result<String, Question> {
        Ok(self.messages[self.choose(prompt, self.messages)?].clone())
    }

    fn pattern(&mut self) -> Result<Pattern, Question> {
        Ok(Pattern { body: self.body()?, scope: self.scope()? })
    }

    fn body(&mut self) -> Result<Body, Question> {
        Ok(match self.choose("What should hold?", &BODIES)? {
            0 => {
                let trigger = self.message("Which message needs an answer?")?;
                Body::Responds(self.message("Which message answers it?")?, trigger)
            }
            1 => {
                let second = self.message("Which message has to wait?")?;
                Body::Precedes(self.message("Which message has to come first?")?, second)
            }
            2 => Body::Never(self.message("Which message must never occur?")?),
            3 => Body::Eventually(self.message("Which message must occur?")?),
            _ => Body::Always(self.allowed()?),
        })
    }

    fn allowed(&mut self) -> Result<Vec<String>, Question> {
        let mut allowed = vec![self.message("Which message may occur?")?];
        loop {
            let others = self.messages.iter().filter(|message| !allowed.contains(message));
            let mut choices: Vec<_> =
                ["No other".to_owned()].into_iter().chain(others.cloned()).collect();
            match self.choose("Which other message may occur?", &choices)? {
                0 => return Ok(allowed),
                other => allowed.push(choices.swap_remove(other)),
            }
        }
    }

    fn scope(&mut self) -> Result<Scope, Question> {
        const START: &str = "After which message?";
        const END: &str = "Up to which message?";
        Ok(match self.choose("When should it hold?", &SCOPES)? {
            0 => Scope::Everywhere,
            1 => Scope::Before(self.message("Before which message?")?),
            2 => Scope::After(self.message(START)?),
            3 => Scope::Between(self.message(START)?, self.message(END)?),
            _ => Scope::AfterUntil(self.message(START)?, self.message(END)?),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answered(answers: &[usize]) -> Pattern {
        let mut wizard = Wizard::new(&["ask", "tell", "take off"].map(String::from));
        assert!(!wizard.answer(5) && !wizard.back());
        assert!(wizard.answer(2) && wizard.back());
        assert!(answers.iter().all(|&answer| wizard.answer(answer)));
        let Step::Done(pattern) = wizard.step() else { panic!("{:?}", wizard.step()) };
        pattern
    }

    #[test]
    fn answers_make_the_property_that_they_describe() {
        for (answers, expected) in [
            (&[0, 0, 1, 0][..], "tell responds to ask"),
            (&[1, 1, 0, 1, 2], "ask precedes tell before \"take off\""),
            (&[2, 0, 2, 1], "never ask after tell"),
            (&[3, 0, 3, 2, 1], "eventually ask between \"take off\" and tell"),
            (&[4, 1, 2, 0, 4, 0, 1], "always tell or \"take off\" after ask until tell"),
        ] {
            assert_eq!(answered(answers).to_string(), expected);
        }
        let sentence = answered(&[0, 0, 1, 0]).sentence();
        assert_eq!(sentence, "In every execution, every “ask” is followed by “tell”.");
    }

    #[test]
    fn saving_keeps_what_the_file_has() {
        let folder = tempfile::tempdir().unwrap();
        let [file, diagram] = ["a.req.toml", "talk.puml"].map(|name| folder.path().join(name));
        std::fs::write(&diagram, "A -> B : ask\nB -> A : tell\n").unwrap();
        std::fs::write(&file, "# ours\n[[requirement]]\nid = \"talk-1\"\n").unwrap();
        for answers in [&[0, 0, 1, 0][..], &[2, 0, 2, 1], &[2, 0, 2, 1]] {
            save(&file, &diagram, &answered(answers)).unwrap();
        }
        let saved = read_text(&file).unwrap();
        assert!(saved.starts_with("# ours\n") && saved.contains("id = \"talk-2\""), "{saved}");
        let scenario = "diagram = \"talk.puml\"\nholds = [\"tell responds to ask\", \"never ask after tell\"]\n";
        assert!(saved.ends_with(scenario), "{saved}");

        let lacking = "[event]\nask = { in = \"f\" }\n";
        std::fs::write(&file, lacking).unwrap();
        let error = save(&file, &diagram, &answered(&[2, 0, 0])).unwrap_err();
        assert_eq!(error.message, "no event is named `tell`");
        assert_eq!(read_text(&file).unwrap(), lacking);
    }
}
