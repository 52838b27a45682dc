use crate::condition::{Condition, Expr, ExprKind, Special};
use crate::model::Node;
use crate::report::{ConditionText, StepReport};

/// One use of a node by a monitor, with the expressions that it may ask about there.
#[derive(Clone, Debug)]
pub struct Watch {
    /// The code.
    pub node: Node,
    /// Asked by index.
    pub questions: Vec<Question>,
    /// The `$name`s that the monitor supplies. The first is always `calls`.
    pub variables: Vec<Variable>,
    /// Whether the monitor may ask for the ends of executions.
    pub follows: bool,
    /// Whether the monitor reads the target's clock here.
    pub timed: bool,
}

/// An expression that a monitor may ask about.
#[derive(Clone, Debug)]
pub struct Question {
    /// Its key: `when`, `pre`, `post`, `throws`, `per`, `capture.text`, `returns`, `set.depth`.
    pub label: String,
    /// The expression.
    pub condition: Condition,
    /// When it is asked.
    pub moment: Moment,
    /// What kind of answer it needs.
    pub wants: Wants,
}

/// When a question is asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    /// On entering the node.
    Enter,
    /// On leaving it.
    Leave,
    /// When it throws.
    Throw,
}

/// What kind of answer a question needs.
#[derive(Clone, Debug)]
pub enum Wants {
    /// True, false or unknown.
    Truth,
    /// A value to keep: a capture, or a protocol's `set`.
    Value,
    /// What tells objects apart, for `per`: pointers and structs by address.
    Identity,
    /// Where the bytes of a place begin, for `writes`.
    Address,
    /// A value of the function's result type, for `returns`.
    Result,
    /// A value to write, for a stub's `set`.
    Assignment {
        /// What is written to.
        place: Condition,
    },
}

/// A `$name` that a monitor supplies.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    /// Without the `$`.
    pub name: String,
    /// Where its type comes from.
    pub kind: VariableKind,
}

/// Where the type of a [`Variable`] comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VariableKind {
    /// It is an integer.
    Integer,
    /// It is text.
    Text,
    /// It has the type of a question of an earlier watch of the same monitor.
    Capture {
        /// That watch.
        watch: usize,
        /// That question.
        question: usize,
    },
}

impl Watch {
    /// A watch with `$calls`, and no questions yet.
    pub fn new(node: &Node) -> Self {
        let variables = vec![Variable { name: "calls".into(), kind: VariableKind::Integer }];
        Self { node: node.clone(), questions: Vec::new(), variables, follows: false, timed: false }
    }

    /// Adds a question and gives its index.
    pub fn ask(
        &mut self,
        label: impl Into<String>,
        condition: &Condition,
        moment: Moment,
        wants: Wants,
    ) -> usize {
        self.follows |= moment != Moment::Enter;
        self.questions.push(Question {
            label: label.into(),
            condition: condition.clone(),
            moment,
            wants,
        });
        self.questions.len() - 1
    }

    /// Adds a question for the moment of entering, if there is a condition.
    pub fn ask_on_entering(
        &mut self,
        label: &str,
        condition: Option<&Condition>,
        wants: Wants,
    ) -> Option<usize> {
        condition.map(|condition| self.ask(label, condition, Moment::Enter, wants))
    }

    /// Whether any of its questions reads `$name`.
    pub fn reads(&self, name: &str) -> bool {
        self.questions.iter().any(|question| {
            question.condition.uses_variable(name)
                || matches!(&question.wants, Wants::Assignment { place } if place.uses_variable(name))
        })
    }

    /// Whether the monitor or any of its questions may read the clock here.
    pub fn needs_time(&self) -> bool {
        let mut is_time = |part: &Expr| matches!(part.kind, ExprKind::Special(Special::Time));
        self.timed || self.questions.iter().any(|it| it.condition.expr.any(&mut is_time))
    }

    /// Whether the monitor may skip a function or write to the target here.
    pub fn changes_target(&self) -> bool {
        self.questions
            .iter()
            .any(|question| matches!(question.wants, Wants::Result | Wants::Assignment { .. }))
    }

    /// Its part of a report, before anything has been seen.
    pub fn report(&self) -> StepReport {
        let text = |question: &Question| ConditionText {
            label: question.label.clone(),
            text: question.condition.to_string(),
        };
        StepReport {
            node: self.node.text(),
            conditions: self.questions.iter().map(text).collect(),
            written: Some(self.node.span.place()),
            sampled: self.node.interval().is_some(),
            ..StepReport::default()
        }
    }
}
