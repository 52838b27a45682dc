//! The ELF files of a run, each opened once.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::rc::Rc;

use reqprobe_probes::binary::{Binary, OpenError};
use reqprobe_probes::placement::{self, Placer, SourceSpan};
use reqprobe_requirements::report::{CodeSpan, StepReport};

use super::condition::Binder;

/// A binary, with the caches for placing nodes and binding conditions in it.
pub(crate) struct Image {
    pub binary: Rc<Binary>,
    pub placer: Placer,
    pub binder: Binder,
}

impl Image {
    /// Notes in `step` where a node stands in the source, and what is written there.
    pub fn locate(&self, span: &SourceSpan, step: &mut StepReport) {
        let path = self.placer.source_path(&span.path);
        let SourceSpan { start, end, .. } = span;
        let code = CodeSpan {
            path: path.display().to_string(),
            line: start.line,
            column: start.column,
            end_line: end.line,
            end_column: end.column,
        };
        step.locate(code, |line| self.placer.source_line(&span.path, line));
    }
}

pub(crate) struct Images {
    options: placement::Options,
    /// By device and inode. Each image keeps its file mapped, so no inode is used again meanwhile.
    by_file: HashMap<(u64, u64), Rc<Image>>,
    by_build: HashMap<String, Rc<Image>>,
}

impl Images {
    pub fn new(options: placement::Options) -> Self {
        Self { options, by_file: HashMap::new(), by_build: HashMap::new() }
    }

    /// The same file by whichever path, and any copy of the same build, give the same image.
    pub fn open(&mut self, path: &Path) -> Result<Rc<Image>, OpenError> {
        if let Some(known) = self.known(path) {
            return Ok(known);
        }
        let binary = Rc::new(Binary::open(path)?);
        if let Some(known) = self.of_same_build(&binary) {
            return Ok(known);
        }
        let placer = Placer::new(binary.clone(), self.options.clone());
        let image = Rc::new(Image {
            placer,
            binder: Binder::new(binary.clone(), self.options.source_map.clone()),
            binary,
        });
        self.by_file.extend(identity(path).map(|file| (file, image.clone())));
        self.by_build.extend(image.binary.build_id().map(|build| (build, image.clone())));
        Ok(image)
    }

    /// The image that `path` would give, if that is open already.
    pub fn find(&self, path: &Path) -> Option<Rc<Image>> {
        self.known(path).or_else(|| self.of_same_build(&Binary::open(path).ok()?))
    }

    fn known(&self, path: &Path) -> Option<Rc<Image>> {
        self.by_file.get(&identity(path)?).cloned()
    }

    fn of_same_build(&self, binary: &Binary) -> Option<Rc<Image>> {
        self.by_build.get(&binary.build_id()?).cloned()
    }

    /// The image that holds this very binary.
    pub fn of(&self, binary: &Rc<Binary>) -> Option<&Rc<Image>> {
        self.by_file.values().find(|image| Rc::ptr_eq(&image.binary, binary))
    }
}

fn identity(path: &Path) -> Option<(u64, u64)> {
    fs::metadata(path).ok().map(|metadata| (metadata.dev(), metadata.ino()))
}
