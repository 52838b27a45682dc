//! `reqprobe init`: a first requirement file, from the program's own functions.

use std::cmp::Reverse;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use reqprobe_probes::binary::{FunctionListing, is_installed};
use reqprobe_probes::placement::{ListedNode, Options, Placer};
use reqprobe_requirements::terminal::{counted, safe_line};
use reqprobe_requirements::{Diagnostic, write_atomically};

use super::snippet::{self, comment, keys, quoted};
use super::{Failure, console};

const PREAMBLE: &str = "\
# Each requirement here says only that a function is called. Delete those that you do not need,
# reword the rest, and give them conditions: `pre` is judged on entering and `post` on leaving.
# For what must hold at every call, write [[requirement.contract]] in place of the two headers.
# `reqprobe nodes PROGRAM FUNCTION` lists the statements that a step can name.
version = 1
";

#[derive(clap::Args)]
#[command(after_help = "Examples:
  reqprobe init ./login
  reqprobe init target/debug/server --only session -o session.req.toml")]
pub(super) struct Arguments {
    /// The program or firmware, built with debug information
    #[arg(value_name = "ELF")]
    program: PathBuf,
    /// The file to create [default: the program's name, with .req.toml]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Take only functions that have this text in their name or source path (repeatable)
    #[arg(long, value_name = "TEXT")]
    only: Vec<String>,
    /// Take no more functions than this
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..))]
    most: u32,
}

pub(super) fn run(
    Arguments { program, output, only, most }: Arguments,
) -> Result<ExitCode, Failure> {
    let binary = snippet::open(&program)?;
    let name = program.file_stem().unwrap_or_default().to_string_lossy();
    let output = output.unwrap_or_else(|| format!("{name}.req.toml").into());
    if output.is_file() {
        let message = format!("{} exists already", output.display());
        return Err(Failure::new(message, "name another file with -o"));
    }
    let functions = choose(binary.function_names(), &only);
    let placer = Placer::new(binary, Options::default());
    let observable = functions.iter().filter_map(|function| observable(&placer, function));
    let nodes: Vec<_> = observable.take(most as usize).collect();
    if nodes.is_empty() {
        return Err(match functions.is_empty() && !only.is_empty() {
            true => Failure::new("no function fits --only", "give a part of a name or of a path"),
            false => Failure::new(
                format!("no function of {} can be observed", program.display()),
                "build it with -g and without optimisation",
            ),
        });
    }

    let prefix = name.to_uppercase().replace(|it: char| !it.is_alphanumeric(), "-");
    let mut text = PREAMBLE.to_owned();
    for (index, node) in nodes.iter().enumerate() {
        requirement(&mut text, &format!("{prefix}-{}", index + 1), node);
    }
    write_atomically(&output, text).map_err(|error| {
        Diagnostic::error(format!("cannot write the file: {error}")).in_file(&output)
    })?;
    let output = output.to_string_lossy();
    let written = counted(nodes.len(), "requirement");
    console::err(&format!("wrote {written} to {}\n", safe_line(&output)));
    if nodes.len() == most as usize && functions.len() > nodes.len() {
        let all = counted(functions.len(), "function");
        console::err(&format!("there are {all}; --only and --most choose among them\n"));
    }
    Ok(ExitCode::SUCCESS)
}

/// The functions worth a requirement, those whose source is nearest to that of `main` first.
fn choose(mut functions: Vec<FunctionListing>, only: &[String]) -> Vec<FunctionListing> {
    let is_main = |it: &FunctionListing| {
        it.path.split_once("::").map_or(it.path.as_str(), |(_, name)| name) == "main"
    };
    let main = functions.iter().filter(|it| is_main(it)).map(source);
    let main = main.min_by_key(|path| is_installed(path)).map(Path::to_owned).unwrap_or_default();
    let folder = main.parent().filter(|folder| is_installed(folder));
    let is_own = |path: &Path| !is_installed(path) || folder.is_some_and(|it| path.starts_with(it));
    functions.retain(|it| match only {
        [] => is_own(source(it)),
        _ => only.iter().any(|text| {
            it.path.contains(text) || source(it).to_string_lossy().contains(text.as_str())
        }),
    });
    functions.sort_by_cached_key(|it| {
        let shared = source(it).iter().zip(&main).take_while(|(own, main)| own == main).count();
        // Most implementations of Rust's traits are derived.
        (it.path.starts_with('<'), Reverse(shared), source(it).to_owned(), it.line)
    });
    functions
}

fn source(function: &FunctionListing) -> &Path {
    function.file.as_ref().map_or(Path::new(""), |file| &file.path)
}

fn observable(placer: &Placer, function: &FunctionListing) -> Option<ListedNode> {
    let listed = placer.nodes_of(&function.path, source(function), function.line).ok()?;
    listed
        .into_iter()
        .next()
        .filter(|node| placer.place(&node.selector).is_ok_and(|it| it.gaps.is_empty()))
}

fn requirement(text: &mut String, id: &str, function: &ListedNode) {
    let title = quoted(&format!("The program shall call {}", function.text));
    let _ = writeln!(text, "\n[[requirement]]\nid = {}\ntitle = {title}\n", quoted(id));
    let _ = writeln!(text, "[[requirement.verification]]\n[[requirement.verification.step]]");
    let _ = writeln!(text, "{}", keys(&function.selector).join("\n"));
    let arguments = function.variables.iter().filter(|it| it.is_argument);
    let arguments: Vec<_> = arguments.map(|it| format!("{}: {}", it.name, it.type_name)).collect();
    let seen = if arguments.is_empty() { "no arguments".to_owned() } else { arguments.join(", ") };
    let _ = writeln!(text, "# {}", comment(&format!("{} has {seen}", function.location)));
}
