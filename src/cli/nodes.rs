//! `reqprobe nodes`

use std::fmt::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::rc::Rc;

use reqprobe_probes::placement::{ListedNode, Options, PlaceError, Placement, Placer, Selector};

use super::options::path_pair;
use super::snippet::{comment, failure, keys};
use super::{Failure, console};
use crate::bind::{Image, Program, ProgramFile};

/// Deeper nodes are indented no further.
const DEEPEST_INDENT: usize = 12;

#[derive(clap::Args)]
#[command(after_help = "Example:
  reqprobe nodes ./login login_button_action")]
pub(super) struct Arguments {
    /// The program, built with debug information
    #[arg(value_name = "ELF")]
    program: PathBuf,
    /// The function, as `in` names it
    function: String,
    /// The end of the function's source path, to tell apart functions of one name
    #[arg(long, value_name = "PATH")]
    file: Option<String>,
    /// Place nodes in optimised code without proof
    #[arg(long, alias = "trust-optimized")]
    trust_optimised: bool,
    /// Read sources that were compiled under OLD from NEW
    #[arg(long, value_name = "OLD=NEW", value_parser = path_pair)]
    source_map: Vec<(PathBuf, PathBuf)>,
}

pub(super) fn run(arguments: Arguments) -> Result<ExitCode, Failure> {
    let Arguments { program, function, file, trust_optimised, source_map } = arguments;
    let file_of_program = ProgramFile { path: program, loaded_libraries: None };
    let mut program = Program::open(file_of_program, Options { trust_optimised, source_map })?;
    let list =
        |image: &Rc<Image>| (image.placer.clone(), image.placer.nodes(&function, file.as_deref()));
    let is_found = |(_, listing): &(_, Result<_, _>)| {
        !matches!(listing, Err(PlaceError::Mistake { not_here: true, .. }))
    };
    let (placer, listing) = match list(&program.main) {
        found if is_found(&found) => found,
        missed => match program.own_images().iter().skip(1).map(list).find(is_found) {
            Some(found) => found,
            None => program.lacks_debug_info().map_or(Ok(missed), Err)?,
        },
    };
    let nodes = listing.map_err(|error| failure(&error, error.help().map(Into::into)))?;

    let mut text = String::new();
    for function in nodes.chunk_by(|_, next| next.depth > 0) {
        let _ = writeln!(text, "# {}", comment(&function[0].text));
        if let Some(error) = &function[0].unlisted {
            let _ = writeln!(text, "# Its statements are not listed: {}", explain(error));
        }
        variables(&mut text, &function[0]);
        text += "[[requirement.verification]]\nstep = [\n";
        for node in function {
            let indent = "  ".repeat(node.depth.min(DEEPEST_INDENT) + 1);
            let (step, status) = (keys(&node.selector).join(", "), status(&placer, &node.selector));
            let _ = writeln!(text, "{indent}{{ {step} }}, # {}{status}", comment(&node.location));
        }
        text += "]\n\n";
    }
    console::out(text.strip_suffix('\n').unwrap_or_default());
    Ok(ExitCode::SUCCESS)
}

fn variables(text: &mut String, function: &ListedNode) {
    for (title, is_argument) in [("Arguments", true), ("Locals", false)] {
        let mut group =
            function.variables.iter().filter(|it| it.is_argument == is_argument).peekable();
        if group.peek().is_some() {
            let _ = writeln!(text, "# {title}:");
        }
        for variable in group {
            let line = variable.line.filter(|_| !is_argument).map(|line| format!(" (line {line})"));
            let (name, type_name) = (comment(&variable.name), comment(&variable.type_name));
            let _ = writeln!(text, "#   {name}: {type_name}{}", line.unwrap_or_default());
        }
    }
}

fn status(placer: &Placer, selector: &Selector) -> String {
    match placer.place(selector) {
        Err(error) => format!(", unknown: {}", explain(&error)),
        Ok(Placement { gaps, .. }) if !gaps.is_empty() => {
            format!(", only in part: {}", explain(&gaps[0].error))
        }
        Ok(placement) if placement.approximate => ", approximate".to_owned(),
        Ok(placement) => {
            match placement.instances.iter().find_map(|it| it.exits_unobservable.as_ref()) {
                Some(why) => format!(", only entering can be observed: {}", comment(why)),
                None if placement.optimised => ", optimised".to_owned(),
                None => String::new(),
            }
        }
    }
}

fn explain(error: &PlaceError) -> String {
    comment(&error.with_help())
}
