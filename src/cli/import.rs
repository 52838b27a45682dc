//! `reqprobe import`: creates or updates a requirement file from a model.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{fs, io};

use reqprobe_requirements::import::{self, Import, Options, Update};
use reqprobe_requirements::model::RequirementFile;
use reqprobe_requirements::terminal::safe_line;
use reqprobe_requirements::{Diagnostic, load, load_text, write_atomically};

use super::{Failure, console, rewording, scenario};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  reqprobe import login.capella --component 'Authentication App' -o auth.req.toml
  reqprobe import export.reqifz -o system.req.toml
  reqprobe import pump.xlsx --sheet Software -o pump.req.toml")]
pub(super) struct Arguments {
    /// A Capella model (its file, .aird or folder), ReqIF, a .csv or .xlsx file, StrictDoc's .sdoc (a
    /// file or a folder), or a needs.json
    model: PathBuf,
    /// The requirement file to create or update
    #[arg(short, long, value_name = "FILE", required_unless_present = "scenarios")]
    output: Option<PathBuf>,
    /// Capella: also write each scenario into this folder, as PlantUML
    #[arg(long, value_name = "DIR")]
    scenarios: Option<PathBuf>,
    #[command(flatten)]
    selection: Selection,
    /// Put this before the id of each new requirement
    #[arg(long, value_name = "TEXT")]
    id_prefix: Option<String>,
}

/// What to take from a model.
#[derive(clap::Args)]
pub(super) struct Selection {
    /// Capella: keep what touches this component or its parts (repeatable)
    #[arg(long, value_name = "NAME")]
    component: Vec<String>,
    /// Capella: keep this layer: oa, sa, la, pa or epbs (repeatable)
    #[arg(long, value_name = "LAYER", value_delimiter = ',')]
    layer: Vec<String>,
    /// StrictDoc, needs.json: keep the nodes or needs of this type (repeatable)
    #[arg(long = "type", value_name = "NAME", value_delimiter = ',')]
    types: Vec<String>,
    /// Workbook: read this sheet (repeatable)
    #[arg(long, value_name = "NAME")]
    sheet: Vec<String>,
    /// The attribute, field or column that holds the text (repeatable, best first)
    #[arg(long, visible_alias = "text-column", value_name = "NAME")]
    text_attribute: Vec<String>,
    /// Spreadsheet: the column that holds the id (repeatable, best first)
    #[arg(long, value_name = "NAME")]
    id_column: Vec<String>,
    /// Spreadsheet: the column that holds the title (repeatable, best first)
    #[arg(long, value_name = "NAME")]
    title_column: Vec<String>,
    /// Spreadsheet: the column that holds the ids of the parents (repeatable, best first)
    #[arg(long, value_name = "NAME")]
    parent_column: Vec<String>,
    /// A type of link that leads from a requirement to its parent (repeatable)
    #[arg(long, value_name = "NAME")]
    parent_link: Vec<String>,
    /// A type of link that leads from a requirement to its child (repeatable)
    #[arg(long, value_name = "NAME")]
    child_link: Vec<String>,
    /// The encoding of a CSV file that is not in UTF-8, such as windows-1252
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
}

impl Selection {
    pub(super) fn options(&self) -> Options {
        Options {
            components: self.component.clone(),
            layers: self.layer.clone(),
            types: self.types.clone(),
            sheets: self.sheet.clone(),
            text_attributes: self.text_attribute.clone(),
            id_columns: self.id_column.clone(),
            title_columns: self.title_column.clone(),
            parent_columns: self.parent_column.clone(),
            parent_links: self.parent_link.clone(),
            child_links: self.child_link.clone(),
            encoding: self.encoding.clone(),
            id_prefix: String::new(),
        }
    }
}

pub(super) fn run(arguments: Arguments) -> Result<ExitCode, Failure> {
    let id_prefix = arguments.id_prefix.unwrap_or_default();
    let options = Options { id_prefix, ..arguments.selection.options() };
    let import = Import::read(&arguments.model, &options).map_err(Diagnostic::from)?;
    console::diagnostics(&import.warnings);
    let write_scenarios = || match &arguments.scenarios {
        Some(folder) => scenario::write_scenarios(&import, &options, folder),
        None => Ok(0),
    };
    let Some(output) = &arguments.output else {
        return write_scenarios().map(|_| ExitCode::SUCCESS);
    };
    let existing = read_existing(output)?;
    if !existing.trim().is_empty() {
        // What is no sound requirement file may be some other file, named by mistake.
        load_text(output, &existing).into_result().map_err(Failure::all)?;
    }
    let folder = output.parent().unwrap_or(Path::new(""));
    let update = import::update(&import, output, &existing, || files_in(folder))?;
    if write_scenarios()? == 0 && update.is_empty() {
        return Err(Diagnostic::from(import.nothing_selected()).into());
    }
    if let Some(text) = &update.text {
        fs::create_dir_all(folder).and_then(|()| write_atomically(output, text)).map_err(
            |error| Diagnostic::error(format!("cannot write {}: {error}", output.display())),
        )?;
    }
    for note in &import.notes {
        console::err(&format!("note: {}\n", safe_line(note)));
    }
    if update.lacking_parents > 0 {
        console::err(&format!(
            "note: parents that no requirement file beside the output has, left out: {}; import those, and then this again\n",
            update.lacking_parents
        ));
    }
    if !output.to_string_lossy().ends_with(".req.toml") {
        console::err("note: only files named *.req.toml are found in a folder\n");
    }
    console::out(&summary(output, &update));
    Ok(ExitCode::SUCCESS)
}

/// The requirement files directly in `folder`, as far as they can be read.
fn files_in(folder: &Path) -> Vec<RequirementFile> {
    let entries = fs::read_dir(Path::new(".").join(folder)).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.retain(|path| path.to_string_lossy().ends_with(".req.toml"));
    paths.sort();
    load(&paths).files
}

fn read_existing(path: &Path) -> Result<String, Failure> {
    // A device such as /dev/stdout has no old content.
    if path.exists() && !path.is_file() && !path.is_dir() {
        return Ok(String::new());
    }
    match fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
        read => read.map_err(|error| {
            let message = format!("cannot read {}: {error}", path.display());
            Failure::new(message, "-o names a requirement file, new or in UTF-8")
        }),
    }
}

fn summary(output: &Path, update: &Update) -> String {
    let colour = console::colour(io::stdout());
    let mut text = String::new();
    for suspect in &update.suspect {
        text += &rewording::doubt("suspect", &suspect.id, &suspect.wording, &suspect.doubt, colour);
    }
    for id in &update.cleared {
        text += &format!("cleared {}: the model has its wording again\n", safe_line(id));
    }
    for (id, parents) in &update.moved {
        let parents = if parents.is_empty() { "no other".to_owned() } else { parents.join(", ") };
        text += &format!("{}\n", safe_line(&format!("moved {id}: now a part of {parents}")));
    }
    text += &format!(
        "{}: {} added, {} suspect, {} unchanged\n",
        safe_line(&output.to_string_lossy()),
        update.added.len(),
        update.suspect.len(),
        update.unchanged + update.cleared.len(),
    );
    if !update.suspect.is_empty() {
        text += "Check the links of each suspect requirement, then run `reqprobe accept ID`.\n";
    }
    text
}
