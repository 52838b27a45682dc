//! The options that say what to verify.

use std::path::PathBuf;

use crate::engine::{Options, Probes};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Requirements")]
pub(super) struct Selection {
    /// A requirement file, or a folder to search for *.req.toml (repeatable)
    #[arg(short, long, value_name = "PATH", default_value = ".")]
    requirements: Vec<PathBuf>,

    /// Take only this requirement and its parts (repeatable)
    #[arg(long, value_name = "ID")]
    only: Vec<String>,

    /// Place nodes in optimised code as well as can be, and mark them approximate
    #[arg(long, alias = "trust-optimized")]
    trust_optimised: bool,

    /// Look under NEW for sources that were compiled under OLD (repeatable)
    #[arg(long, value_name = "OLD=NEW", value_parser = path_pair)]
    source_map: Vec<(PathBuf, PathBuf)>,

    /// How the probes in a Linux process stop or check it
    #[arg(long, value_name = "KIND", default_value = "auto")]
    probes: Probes,
}

impl Selection {
    pub(super) fn options(self, allow_changes: bool) -> Options {
        let Self { requirements, only, trust_optimised, source_map, probes } = self;
        let may_divide = false;
        Options {
            requirements,
            only,
            trust_optimised,
            source_map,
            allow_changes,
            probes,
            may_divide,
            coverage: false,
        }
    }
}

pub(super) fn path_pair(text: &str) -> Result<(PathBuf, PathBuf), &'static str> {
    let (old, new) = text.split_once('=').ok_or("write it as OLD=NEW, such as /build/src=./src")?;
    Ok((old.into(), new.into()))
}
