//! Finds the functions that a query may mean.

use reqprobe_probes::binary::{Die, Function, LookupError};
use reqprobe_probes::plan::{Expr, Op, When};
use reqprobe_probes::types::{Place, Signature, Type};

use super::globals::last_segment;
use super::{Checked, Module, Problem};

/// A function that a query may call.
pub struct Callee<'a> {
    /// Its definition, or its declaration if another module has the code.
    pub die: Die<'a>,
    pub signature: Signature,
    code: Expr,
}

impl Module {
    /// The functions that the entries `listed` of `queries` may mean, the methods of `class` first.
    /// The inner error says why none can be called.
    pub fn callees(
        &self,
        listed: &[String],
        class: Option<&Type>,
        near: Option<Die>,
    ) -> Checked<Result<Vec<Callee<'_>>, String>> {
        let binary = self.binary();
        let (mut callees, mut failure, mut is_known) = (Vec::new(), None, false);
        for class in
            class.into_iter().flat_map(Type::with_bases).filter(|class| !class.family().is_empty())
        {
            let fits = |entry: &&String| {
                entry.rsplit_once("::").is_none_or(|(path, _)| class.family().ends_with(path))
            };
            for name in listed.iter().filter(fits).map(|entry| last_segment(entry)) {
                let defined = binary
                    .find_functions(&format!("{}::{name}", class.family()), None)
                    .unwrap_or_default();
                callees.extend(defined.iter().filter_map(|function| self.defined(function)));
                callees.extend(
                    self.types
                        .methods(class, name)
                        .into_iter()
                        .filter_map(|die| self.declared(die)),
                );
            }
        }
        for entry in listed {
            match binary.find_functions(entry, None) {
                Ok(functions) => {
                    is_known = true;
                    callees.extend(functions.iter().filter_map(|function| self.defined(function)));
                }
                Err(error) => {
                    let declared =
                        near.and_then(|near| self.types.declaration(binary.die(near.id())?, entry));
                    callees.extend(declared.and_then(|die| self.declared(die)));
                    failure = Some(error);
                }
            }
        }
        let name = listed.join("`, `");
        match failure {
            _ if !callees.is_empty() => Ok(Ok(callees)),
            Some(error @ (LookupError::NotFound { .. } | LookupError::Ambiguous { .. }))
                if !is_known =>
            {
                Err(Problem::new(error.to_string()).help(error.help()))
            }
            Some(LookupError::NoDebugInfo { .. }) => {
                Ok(Err(format!("the debug information does not describe the query `{name}`")))
            }
            _ => Ok(Err(format!(
                "the query `{name}` has no code of its own: it is inlined or unused"
            ))),
        }
    }

    fn defined(&self, function: &Function) -> Option<Callee<'_>> {
        let die = self
            .binary()
            .die(function.die)
            .filter(|_| !function.inlined && function.clone.is_none())?;
        Some(Callee {
            die,
            signature: Signature::of(&self.types, die),
            code: Expr::new(Op::Address(function.entry)),
        })
    }

    fn declared<'a>(&self, die: Die<'a>) -> Option<Callee<'a>> {
        let symbol = die.linkage_name().or(die.name())?;
        Some(Callee {
            die,
            signature: Signature::of(&self.types, die),
            code: Expr::new(Op::Function(symbol.into())),
        })
    }
}

impl Callee<'_> {
    /// Why it cannot be called, if it cannot.
    pub fn obstacle(&self, module: &Module) -> Option<&'static str> {
        match self.die.is_declaration() {
            _ if self.signature.is_variadic => Some("it takes a variable number of arguments"),
            true => None,
            false if module.takes_arguments_as_declared(self.die) => {
                module.lost_result(self.die, &self.signature)
            }
            false => Some("the optimiser may have changed how it takes its arguments"),
        }
    }

    /// Its first instruction, given its first argument. A virtual method is looked up in that one's table.
    pub fn entry(&self, module: &Module, first: Option<&Place>, when: When) -> Expr {
        let Some((index, this)) = self.signature.virtual_index.zip(first) else {
            return self.code.clone();
        };
        let word = module.binary().address_size();
        let table = this.integer(0, 8 * u64::from(word), false).load(when, word, false);
        table
            .indexed(Expr::integer(index), word.into())
            .load(when, word, false)
            .offset(-module.types.code_tag())
    }
}
