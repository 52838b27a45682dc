//! The ELF files of a run, each opened once.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::rc::{Rc, Weak};
use std::time::SystemTime;

use file_id::FileId;
use reqprobe_probes::address::FileAddress;
use reqprobe_probes::binary::{Binary, OpenError};
use reqprobe_probes::placement::{self, Placer, SourceSpan};
use reqprobe_requirements::report::{CodeSpan, StepReport};

use super::condition::Binder;
use super::search::UndescribedUnits;

/// A binary, with the caches for placing nodes and binding conditions in it.
pub(crate) struct Image {
    pub binary: Rc<Binary>,
    pub placer: Rc<Placer>,
    pub binder: Binder,
    /// Where its test frameworks start a test, once that was looked up.
    pub test_starts: OnceCell<Vec<FileAddress>>,
    pub(super) undescribed: UndescribedUnits,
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

/// The images that any of a suite's programs has open.
pub(crate) type SharedImages = Rc<RefCell<HashMap<Stamp, Weak<Image>>>>;

#[derive(Clone)]
pub(crate) struct Images {
    options: placement::Options,
    shared: SharedImages,
    /// In the order in which they were opened.
    all: Vec<Rc<Image>>,
    by_file: HashMap<Identity, Rc<Image>>,
    by_build: HashMap<String, Rc<Image>>,
}

impl Images {
    pub fn new(options: placement::Options) -> Self {
        Self::sharing(options, SharedImages::default())
    }

    /// A file that another user of `shared` has open is not analysed again.
    pub fn sharing(options: placement::Options, shared: SharedImages) -> Self {
        Self { options, shared, all: Vec::new(), by_file: HashMap::new(), by_build: HashMap::new() }
    }

    /// The same file by whichever path, and any copy of the same build, give the same image.
    pub fn open(&mut self, path: &Path) -> Result<Rc<Image>, OpenError> {
        self.open_with(path, || Binary::open(path))
    }

    /// As [`Self::open`], for a library that users know as `known_as`.
    pub fn open_library(&mut self, path: &Path, known_as: &Path) -> Result<Rc<Image>, OpenError> {
        self.open_with(path, || Binary::open_library(path, known_as))
    }

    /// All that have been opened.
    pub fn binaries(&self) -> Vec<Rc<Binary>> {
        self.all.iter().map(|image| image.binary.clone()).collect()
    }

    fn open_with(
        &mut self,
        path: &Path,
        open: impl FnOnce() -> Result<Binary, OpenError>,
    ) -> Result<Rc<Image>, OpenError> {
        if let Some(known) = self.known(path) {
            return Ok(known);
        }
        let stamp = Stamp::of(path);
        let shared = stamp.and_then(|stamp| self.shared.borrow().get(&stamp)?.upgrade());
        let image = shared.map_or_else(|| open().map(|binary| self.image_of(binary)), Ok)?;
        if let Some(known) = self.of_same_build(&image.binary) {
            return Ok(known);
        }
        self.shared.borrow_mut().extend(stamp.map(|stamp| (stamp, Rc::downgrade(&image))));
        self.all.push(image.clone());
        self.by_file.extend(identity(path).map(|file| (file, image.clone())));
        self.by_build.extend(image.binary.build_id().map(|build| (build, image.clone())));
        Ok(image)
    }

    fn image_of(&self, binary: Binary) -> Rc<Image> {
        let binary = Rc::new(binary);
        let placer = Rc::new(Placer::new(binary.clone(), self.options.clone()));
        Rc::new(Image {
            placer: placer.clone(),
            binder: Binder::new(binary.clone(), placer, self.options.source_map.clone()),
            binary,
            test_starts: OnceCell::new(),
            undescribed: UndescribedUnits::default(),
        })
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
        self.all.iter().find(|image| Rc::ptr_eq(&image.binary, binary))
    }
}

/// A file's device and inode, with its size and age, since a plugin may be overwritten and loaded again.
type Identity = (FileId, u64, Option<SystemTime>);

fn identity(path: &Path) -> Option<Identity> {
    let file = fs::metadata(path).ok()?;
    Some((file_id::get_file_id(path).ok()?, file.len(), file.modified().ok()))
}

/// One version of a file. Unlike its age, the time of its last change cannot be set back by `cp -p`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Stamp(Identity, [i64; 2]);

impl Stamp {
    pub fn of(path: &Path) -> Option<Self> {
        #[cfg(unix)]
        let changed = {
            use std::os::unix::fs::MetadataExt;
            fs::metadata(path).map(|file| [file.ctime(), file.ctime_nsec()]).ok()?
        };
        // Only suites run long enough for that to matter.
        #[cfg(not(unix))]
        let changed = [0; 2];
        Some(Self(identity(path)?, changed))
    }

    /// When it was last changed, in seconds since 1970.
    pub fn changed(self) -> i64 {
        self.1[0]
    }

    /// In bytes.
    pub fn size(self) -> u64 {
        self.0.1
    }
}
