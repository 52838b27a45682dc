//! An engine for one of the many programs that a suite starts.

use reqprobe_probes::target::SpaceId;
use reqprobe_requirements::Diagnostic;
use reqprobe_requirements::model::RequirementFile;
use reqprobe_requirements::monitor::Watch;

use super::setup::Linker;
use super::{Coverage, Engine, Options, Outer};
use crate::bind::{Link, Program};

/// A program whose nodes are placed and whose conditions are bound, so that starting it again costs little.
pub(crate) struct Linked {
    program: Program,
    /// For each verification and stub, in the order in which an engine adds them.
    links: Vec<Vec<Link>>,
}

impl Linked {
    /// The errors are all but those of nodes that the program lacks.
    pub fn new(
        files: &[RequirementFile],
        options: &Options,
        program: Program,
    ) -> Result<Self, Vec<Diagnostic>> {
        let mut all = Vec::new();
        let link: Linker = &mut |watches, scope, program, faults| {
            all.push(Link::all(watches, scope, program, faults));
            all.last().cloned().unwrap_or_default()
        };
        let (engine, _) = Engine::assemble(files, Vec::new(), options, program, link)?;
        Ok(Self { program: engine.program, links: all })
    }

    /// Whether it has none of the nodes.
    pub fn is_empty(&self) -> bool {
        self.links.iter().flatten().all(Link::is_absent)
    }

    /// An engine that has seen nothing yet, for one start of the program.
    pub fn engine(
        &self,
        files: &[RequirementFile],
        options: &Options,
        coverage: Option<Coverage>,
        outer: Outer,
    ) -> Result<Engine, Vec<Diagnostic>> {
        let (mut all, program) = (self.links.iter(), self.program.clone());
        let link: Linker = &mut |watches, scope, program, faults| {
            // A scenario's watches come from its diagram, which is read anew.
            let known = all.next().filter(|links| links.len() == watches.len());
            known.cloned().unwrap_or_else(|| Link::all(watches, scope, program, faults))
        };
        let (mut engine, _) = Engine::assemble(files, Vec::new(), options, program, link)?;
        (engine.coverage, engine.tests.outer) = (coverage, Some(outer));
        Ok(engine)
    }
}

impl Engine {
    pub fn has_space(&self, space: SpaceId) -> bool {
        self.watcher.has_space(space)
    }

    /// Whether the program has ended, and so has every copy that it has forked.
    pub fn is_over(&self) -> bool {
        !self.watcher.has_spaces()
    }

    /// Every watch of every verification and stub, in the order of the files.
    pub fn links(&self) -> impl Iterator<Item = (&Watch, &Link)> {
        let checks = self.dispatcher.checks().iter();
        checks.flat_map(|check| check.monitor.watches().iter().zip(&check.links))
    }
}
