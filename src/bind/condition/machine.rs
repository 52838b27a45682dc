//! What conditions see beneath the source: registers, the linker's symbols, and statics by their file.

use std::path::Path;

use reqprobe_probes::binary::{Architecture, Die, SymbolKind};
use reqprobe_probes::isa;
use reqprobe_probes::machine::Register;
use reqprobe_probes::plan::{self, Op};
use reqprobe_probes::types::Variable;
use reqprobe_requirements::condition::{CpuRegister, Expr, ExprKind};

use super::lower::Lowering;
use super::term::Term;
use super::{Checked, Module, Problem};

impl Lowering<'_> {
    pub fn cpu_register(&self, name: CpuRegister) -> Checked<Term> {
        let architecture = self.module.binary().architecture();
        let read = |register| plan::Expr::register(self.era.when(), register);
        let stack_pointer = isa::of(architecture).map(|isa| isa.stack_pointer());
        Ok(Term::integer(match (name, stack_pointer) {
            (CpuRegister::StackPointer, Some(register)) => read(register),
            (CpuRegister::Primask, _) if architecture == Architecture::Arm => {
                read(Register::MASKS).bits(0, 1, false)
            }
            (CpuRegister::Basepri, _) if architecture == Architecture::Arm => {
                read(Register::MASKS).bits(8, 8, false)
            }
            (CpuRegister::Ipsr, _) if architecture == Architecture::Arm => {
                read(Register::FLAGS).bits(0, 9, false)
            }
            _ => return Err(Problem::new("this program's processor has no such register")),
        }))
    }

    /// The address of a symbol that the debug information does not place, as a number.
    pub fn linker_symbol(&mut self, expr: &Expr) -> Option<Term> {
        let ExprKind::Name(name) = &expr.kind else { return None };
        let symbol = self.module.binary().symbol(name)?;
        let is_placed = match self.name(name, &[]) {
            Ok(Term::Object(object)) => !object.is_missing(),
            found => !matches!(found, Ok(Term::Unknown(_))),
        };
        let is_symbol = matches!(symbol.kind, SymbolKind::Data | SymbolKind::Other);
        let address = Term::integer(plan::Expr::new(Op::Address(symbol.address)));
        (is_symbol && !is_placed && self.local(name).is_none()).then_some(address)
    }
}

impl Module {
    /// The statics whose path ends in `name`. Failing that, `uart::count` is the `count` of `uart.c`.
    pub fn static_variables(&self, name: &str) -> Vec<Variable<'_>> {
        let found = Variable::statics(&self.types, name);
        let in_file = |(at, _)| {
            let mut found = Variable::statics(&self.types, name.get(at + 2..)?);
            found.retain(|variable| is_in_file(variable.die(), &name[..at]));
            Some(found).filter(|found| !found.is_empty())
        };
        if found.is_empty() {
            name.match_indices("::").find_map(in_file).unwrap_or(found)
        } else {
            found
        }
    }

    pub fn statics(&self, name: &str) -> Vec<Die<'_>> {
        self.static_variables(name).iter().map(Variable::die).collect()
    }
}

/// Whether `written` is the end of the path of the file that was compiled, with `::` for `/`, `_` for
/// what cannot stand in a name, and no extension.
fn is_in_file(variable: Die, written: &str) -> bool {
    let name = variable.unit().root().name().unwrap_or_default().replace('\\', "/");
    let path = Path::new(&name).with_extension("");
    let mut parts = path
        .iter()
        .rev()
        .map(|it| it.to_string_lossy().replace(|c: char| !c.is_alphanumeric(), "_"));
    written.rsplit("::").all(|own| parts.next().is_some_and(|part| part == own))
}
