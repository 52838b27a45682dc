//! The part of `reqprobe check` that model-checks the scenarios of requirement files.

use std::io;
use std::path::PathBuf;

use reqprobe_requirements::model::RequirementFile;
use reqprobe_requirements::scenario::{Bounds, Check, Plan};
use reqprobe_requirements::terminal::safe_line;

use super::check::analyse;
use super::files;
use crate::cli::{Failure, console};

#[derive(clap::Args)]
#[command(next_help_heading = "Scenarios")]
pub(in crate::cli) struct ScenarioOptions {
    /// The most turns of a loop that is unbounded
    #[arg(long, value_name = "N", default_value_t = Bounds::default().loop_bound, value_parser = clap::value_parser!(u32).range(1..))]
    loop_bound: u32,
    /// Write each counter-example into this folder, as PlantUML and as SVG
    #[arg(long, value_name = "DIR")]
    draw: Option<PathBuf>,
}

impl ScenarioOptions {
    /// Prints the results for each scenario, and tells whether every `holds` does.
    pub(in crate::cli) fn check(&self, files: &[RequirementFile]) -> Result<bool, Failure> {
        let bounds = Bounds { loop_bound: self.loop_bound, ..Bounds::default() };
        let mut analyses = Vec::new();
        for file in files {
            for requirement in &file.requirements {
                for scenario in &requirement.scenarios {
                    let plan = Plan::new(file, scenario).map_err(Failure::all)?;
                    let checks: Vec<_> = plan.properties.iter().map(Check::Holds).collect();
                    let analysis = analyse(&plan.diagram, &checks, bounds);
                    let results = analysis.render(console::colour(io::stdout()));
                    console::out(&format!("{}  {results}\n", safe_line(&requirement.id)));
                    analyses.push(analysis);
                }
            }
        }
        self.draw.iter().try_for_each(|folder| files::draw(folder, &analyses).map(drop))?;
        Ok(analyses.iter().flat_map(|it| &it.checks).all(|check| check.holds == Some(true)))
    }
}
