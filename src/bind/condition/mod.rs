//! Binds conditions. Only the literals `true` and `false` are accepted.
#![allow(dead_code, clippy::unused_self)]

use std::ops::Range;
use std::rc::Rc;

use reqprobe_probes::binary::Binary;
use reqprobe_probes::placement::Instance;
use reqprobe_probes::plan::{Context, Effect};
use reqprobe_requirements::monitor::{Datum, Outcome, Question};

pub struct Binder;
pub struct Environment<'a> {
    pub requirement: &'a str,
    pub queries: &'a [String],
    pub variables: &'a [(String, ValueType)],
}
#[derive(Clone)]
pub struct ValueType;
impl ValueType {
    pub fn integer() -> Self {
        Self
    }
    pub fn text() -> Self {
        Self
    }
    pub fn any() -> Self {
        Self
    }
}
pub struct Mistake {
    pub span: Range<usize>,
    pub message: String,
    pub help: Option<String>,
    pub in_place: bool,
}
#[derive(Clone, Default)]
pub struct Saved {
    _none: (),
}
pub struct Bound(bool);
impl Binder {
    pub fn new(_: Rc<Binary>) -> Self {
        Self
    }
    pub fn bind(
        &self,
        question: &Question,
        _: &Instance,
        _: &Environment,
    ) -> Result<Bound, Vec<Mistake>> {
        let message = "only `true` and `false` can be bound".to_owned();
        question
            .condition
            .text
            .parse()
            .map(Bound)
            .map_err(|_| vec![Mistake { span: 0..0, message, help: None, in_place: false }])
    }
}
impl Bound {
    pub const RETURNED: usize = usize::MAX;
    pub fn save(&self, _: usize, _: &mut dyn Context, _: &[Option<Datum>]) -> Saved {
        Saved::default()
    }
    pub fn test(&self, _: usize, _: &Saved, _: &mut dyn Context, _: &[Option<Datum>]) -> Outcome {
        if self.0 { Outcome::True } else { Outcome::False }
    }
    pub fn value(
        &self,
        _: usize,
        _: &Saved,
        _: &mut dyn Context,
        _: &[Option<Datum>],
    ) -> Result<Datum, String> {
        Ok(Datum::Bool(self.0))
    }
    pub fn explain(
        &self,
        _: usize,
        _: &Saved,
        _: &mut dyn Context,
        _: &[Option<Datum>],
    ) -> Vec<(String, String)> {
        Vec::new()
    }
    pub fn effect(
        &self,
        _: usize,
        _: &mut dyn Context,
        _: &[Option<Datum>],
    ) -> Result<Effect, String> {
        Err("a literal has no effect".to_owned())
    }
    pub fn value_type(&self) -> ValueType {
        ValueType
    }
    pub fn unknowns(&self) -> &[String] {
        &[]
    }
}
