use super::log::{EvidenceKind, Log};
use super::{Datum, Execution, Exit, Moment, NO_QUESTION, Outcome, Unfinished, Wants, Watch};
use crate::model::Conditions;
use crate::report::{Evidence, StepReport, Truth, Verdict};

/// The questions of a step or a contract.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Checks {
    pub when: Option<usize>,
    pub pre: Option<usize>,
    pub post: Option<usize>,
    pub throws: Option<usize>,
}

impl Checks {
    pub fn ask(watch: &mut Watch, conditions: &Conditions) -> Self {
        Self {
            when: watch.ask_on_entering("when", conditions.when.as_ref(), Wants::Truth),
            pre: watch.ask_on_entering("pre", conditions.pre.as_ref(), Wants::Truth),
            post: conditions
                .post
                .as_ref()
                .map(|post| watch.ask("post", post, Moment::Leave, Wants::Truth)),
            throws: conditions
                .throws
                .as_ref()
                .map(|throws| watch.ask("throws", throws, Moment::Throw, Wants::Truth)),
        }
    }

    /// The question that decides at this exit.
    pub fn at(self, exit: &Exit) -> Option<usize> {
        match exit {
            Exit::Left => self.post,
            Exit::Threw => self.throws,
            Exit::Lost(_) => None,
        }
    }
}

/// One execution at one watch, with the variables that apply.
pub(crate) struct Scene<'a> {
    pub watch: &'a Watch,
    pub execution: &'a mut dyn Execution,
    pub variables: &'a [Option<Datum>],
    /// Which of the watch's enterings it is, or 0 if it is none.
    pub number: u64,
}

impl Scene<'_> {
    /// A condition that is absent holds.
    pub fn test(&mut self, question: Option<usize>) -> Outcome {
        question.map_or(Outcome::True, |question| self.execution.test(question, self.variables))
    }

    pub fn value(&mut self, question: usize) -> Result<Datum, String> {
        self.execution.value(question, self.variables)
    }

    /// The value of a `per`.
    pub fn object(&mut self, per: usize) -> Result<Datum, String> {
        Ok(self.value(per)?.in_process(self.execution.process()))
    }

    /// Without a question, the evidence is the entering itself.
    pub fn evidence(
        &mut self,
        question: Option<usize>,
        outcome: Truth,
        backtrace: bool,
    ) -> Evidence {
        let asked = question.and_then(|question| self.watch.questions.get(question));
        Evidence {
            condition: asked.map_or("entered", |asked| &asked.label).to_owned(),
            text: asked.map(|asked| asked.condition.to_string()),
            outcome,
            execution: Some(self.number).filter(|&number| number > 0),
            ..self.execution.evidence(question.unwrap_or(NO_QUESTION), self.variables, backtrace)
        }
    }
}

/// What has been seen at one watch.
#[derive(Debug, Default)]
pub(crate) struct Record {
    pub entered: u64,
    pub left: u64,
    pub thrown: u64,
    pub open: u64,
    pub failures: u64,
    pub unknowns: u64,
    /// The reason for the first unknown, or for being blind.
    pub reason: Option<String>,
    /// Whether nothing that is seen can be relied on.
    pub blind: bool,
    /// Whether executions may go unseen. A blind record is incomplete too.
    pub incomplete: bool,
    pub log: Log,
}

impl Record {
    pub fn fail(&mut self, gather: impl FnOnce() -> Evidence) {
        self.failures += 1;
        self.log.offer(EvidenceKind::Failed, gather);
    }

    pub fn doubt(&mut self, reason: &str) {
        self.unknowns += 1;
        self.reason.get_or_insert_with(|| reason.to_owned());
    }

    /// Counts that `question` could not be answered.
    pub fn unknown(&mut self, scene: &mut Scene<'_>, question: Option<usize>, reason: String) {
        self.doubt(&reason);
        let gather =
            || Evidence { reason: Some(reason), ..scene.evidence(question, Truth::Unknown, false) };
        self.log.offer(EvidenceKind::Unknown, gather);
    }

    pub fn go_blind(&mut self, reason: String) {
        self.blind = true;
        self.miss(reason);
    }

    /// Counts that executions may go unseen.
    pub fn miss(&mut self, reason: String) {
        self.unknowns += 1;
        if !std::mem::replace(&mut self.incomplete, true) {
            self.reason = Some(reason);
        }
    }

    /// The value of `$calls`, after `count` executions were seen.
    pub fn calls(&self, count: u64) -> Option<Datum> {
        calls(count).filter(|_| !self.incomplete)
    }

    /// Asks `when`, and counts the entering unless that is false. `None` if it is false, else whether it is true.
    pub fn admit(&mut self, scene: &mut Scene<'_>, when: Option<usize>) -> Option<bool> {
        let outcome = scene.test(when);
        if outcome == Outcome::False {
            return None;
        }
        self.entered = scene.number;
        let Outcome::Unknown(reason) = outcome else { return Some(true) };
        self.unknown(scene, when, reason);
        Some(false)
    }

    /// Asks a question that must hold, and counts how it comes out. `explain` adds to a failure's evidence.
    pub fn demand(
        &mut self,
        scene: &mut Scene<'_>,
        question: usize,
        explain: impl FnOnce(Evidence) -> Evidence,
    ) -> bool {
        let question = Some(question);
        match scene.test(question) {
            Outcome::True => {
                self.log.offer(EvidenceKind::Held, || scene.evidence(question, Truth::True, false));
                return true;
            }
            Outcome::False => self.fail(|| explain(scene.evidence(question, Truth::False, true))),
            Outcome::Unknown(reason) => self.unknown(scene, question, reason),
        }
        false
    }

    pub fn count_exit(&mut self, exit: &Exit) {
        self.left += u64::from(*exit == Exit::Left);
        self.thrown += u64::from(*exit == Exit::Threw);
    }

    pub fn count_unfinished(&mut self, how: Unfinished) {
        self.open += u64::from(how == Unfinished::Open);
    }

    /// Failed after any failure, else unknown after any unknown, else passed if `seen`.
    pub fn verdict(&self, seen: bool) -> Verdict {
        if self.failures > 0 {
            Verdict::Failed
        } else if self.unknowns > 0 {
            Verdict::Unknown
        } else if seen {
            Verdict::Passed
        } else {
            Verdict::Pending
        }
    }

    pub fn report(&self, watch: &Watch, verdict: Verdict) -> StepReport {
        StepReport {
            verdict,
            entered: self.entered,
            left: self.left,
            thrown: self.thrown,
            open: self.open,
            failures: self.failures,
            unknowns: self.unknowns,
            reason: self.reason.clone(),
            evidence: self.log.evidence(),
            ..watch.report()
        }
    }

    /// What a step or a contract that is pending waits for, when its node was reached `reached` times.
    pub fn waiting_for(&self, watch: &Watch, checks: Checks, reached: u64, open: bool) -> String {
        let quote = |question: Option<usize>| Some(&watch.questions.get(question?)?.condition);
        let node = &watch.node;
        let waited = self.entered > self.left + self.thrown;
        match (quote(checks.when), quote(checks.pre)) {
            (Some(when), _) if !node.is_code() => format!("{node} with `{when}`"),
            _ if !node.is_code() => node.to_string(),
            _ if open => format!("{node} to end"),
            (Some(when), _) if reached > 0 && self.entered == 0 => {
                format!("{node} to be entered when `{when}`")
            }
            (_, Some(pre)) if waited => format!("{node} to be entered while `{pre}`"),
            _ if self.thrown > 0 && checks.throws.is_none() => {
                format!("{node} to end without throwing")
            }
            _ if self.left > 0 && checks.post.is_none() => format!("{node} to throw"),
            _ => format!("{node} to be entered"),
        }
    }
}

/// The value of `$calls`.
pub(crate) fn calls(count: u64) -> Option<Datum> {
    Some(Datum::Integer(count.into()))
}
