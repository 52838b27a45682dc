//! Gathers the units of a binary, of its supplement and of its split files into one list.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::convert::Infallible;
use std::ops::Range;
use std::sync::Arc;

use gimli::{DwoId, SectionId, UnitType};
use object::{Object, ObjectSection};

use super::debug_file::{DebugFile, as_path};
use super::unit::UnitData;
use super::{DieId, Language, Stored, Unit, reader};
use crate::binary::range_map::RangeMap;
use crate::binary::{Binary, NoDebugInfo};

type Sections = gimli::Dwarf<Stored>;

#[derive(Default)]
pub(in crate::binary) struct DebugInfo {
    pub(super) units: Vec<UnitData>,
    /// The units of the supplementary file.
    pub(super) supplement: Range<usize>,
    /// The types that live in type units.
    pub(super) signatures: HashMap<gimli::DebugTypeSignature, DieId>,
    pub(super) by_address: OnceCell<RangeMap<u32>>,
    /// The first reason why some of it is missing.
    problem: Option<NoDebugInfo>,
}

struct Loader<'b> {
    binary: &'b Binary,
    info: DebugInfo,
}

impl Loader<'_> {
    fn load(&mut self) {
        if let DebugFile::Absent(problem) = self.binary.debug_file() {
            return self.note(problem.clone());
        }
        let mut main = self.sections(self.binary.debug_object(), |id| Some(id.name()));
        match self.binary.find_supplement() {
            Ok(Some(supplement)) => {
                main.set_sup(self.sections(&supplement.file, |id| Some(id.name())))
            }
            Ok(None) => {}
            Err(problem) => self.note(NoDebugInfo::PartMissing(problem.into())),
        }
        let main = Arc::new(main);
        let own = self.add_units(&main);
        if let Some(supplement) = &main.sup {
            self.info.supplement = self.add_units(supplement);
        }
        let skeletons: Vec<_> = own
            .filter_map(|index| Some((index, self.info.units.get(index)?.dwarf.dwo_id?)))
            .collect();
        if !skeletons.is_empty() {
            self.add_split_units(&main, &skeletons);
        }
    }

    fn note(&mut self, problem: NoDebugInfo) {
        self.info.problem.get_or_insert(problem);
    }

    fn sections(
        &self,
        file: &object::File<'static>,
        name: impl Fn(SectionId) -> Option<&'static str>,
    ) -> Sections {
        let Ok(sections) = Sections::load(|id| {
            let unused = matches!(id, SectionId::DebugAranges | SectionId::DebugNames);
            let bytes =
                name(id).filter(|_| !unused).map(|name| self.binary.storage.section(file, name));
            Ok::<_, Infallible>(reader(bytes.unwrap_or_default()))
        });
        sections
    }

    /// Adds all units of `sections`, and returns the places of those from `.debug_info`.
    fn add_units(&mut self, sections: &Arc<Sections>) -> Range<usize> {
        let start = self.info.units.len();
        self.add_each(sections, sections.units());
        let neighbours = start..self.info.units.len();
        self.add_each(sections, sections.type_units());
        for unit in self.info.units.iter_mut().skip(start) {
            unit.neighbours = neighbours.clone();
        }
        neighbours
    }

    fn add_each(
        &mut self,
        sections: &Arc<Sections>,
        headers: impl Iterator<Item = gimli::Result<gimli::UnitHeader<Stored>>>,
    ) {
        let mut tables = HashMap::new();
        for header in headers {
            let unit = header.and_then(|header| {
                let table = tables
                    .entry(header.debug_abbrev_offset().0)
                    .or_insert_with(|| sections.abbreviations(&header));
                gimli::Unit::new_with_abbreviations(sections, header, table.clone()?)
            });
            let index = self.info.units.len() as u32;
            match unit {
                Ok(unit) => {
                    if let UnitType::Type { type_signature, type_offset }
                    | UnitType::SplitType { type_signature, type_offset } = unit.header.type_()
                    {
                        self.info
                            .signatures
                            .entry(type_signature)
                            .or_insert(DieId::new(index, type_offset));
                    }
                    self.info.units.push(UnitData::new(index, sections.clone(), unit));
                }
                Err(error) => {
                    return self.note(NoDebugInfo::Damaged {
                        path: self.binary.path.clone(),
                        reason: error.to_string(),
                    });
                }
            }
        }
    }

    fn add_split_units(&mut self, main: &Sections, skeletons: &[(usize, DwoId)]) {
        let package = self.package();
        if let Some(package) = &package {
            for row in 1..=package.tu_index.unit_count() {
                let sections = self.binary.unless_damaged(package.tu_sections(row, main));
                let Some(sections) = sections else { break };
                self.add_units(&Arc::new(sections));
            }
        }
        for &(skeleton, id) in skeletons {
            let packaged =
                package.as_ref().and_then(|package| package.find_cu(id, main).ok().flatten());
            match packaged
                .map_or_else(|| self.split_file(main, skeleton, id), |sections| Ok(vec![sections]))
            {
                Ok(parts) => {
                    for sections in parts {
                        let added = self.add_units(&Arc::new(sections));
                        self.join(skeleton, id, added);
                    }
                }
                Err(problem) => self.note(NoDebugInfo::PartMissing(problem.into())),
            }
        }
    }

    /// Ties a skeleton to its other half, if that is among `candidates`.
    fn join(&mut self, skeleton: usize, id: DwoId, candidates: Range<usize>) {
        for index in candidates {
            if let Ok([skeleton, split]) = self.info.units.get_disjoint_mut([skeleton, index])
                && split.dwarf.dwo_id == Some(id)
            {
                split.dwarf.copy_relocated_attributes(&skeleton.dwarf);
                split.skeleton = Some(skeleton.index);
                skeleton.split = Some(split.index);
            }
        }
    }

    fn package(&self) -> Option<gimli::DwarfPackage<Stored>> {
        let (given, real) = (&self.binary.path, self.binary.real_path());
        let places = vec![
            given.with_added_extension("dwp"),
            real.with_added_extension("dwp"),
            real.with_extension("dwp"),
        ];
        let file = self.binary.find_companion("", places, |_, _| true).ok()?.file;
        let section =
            |id: SectionId| id.dwo_name().map(|name| self.binary.storage.section(&file, name));
        gimli::DwarfPackage::load(
            |id| Ok::<_, gimli::Error>(reader(section(id).unwrap_or_default())),
            reader(&[]),
        )
        .ok()
    }

    /// The sections of the `.dwo` file that a skeleton names.
    fn split_file(
        &self,
        main: &Sections,
        skeleton: usize,
        id: DwoId,
    ) -> Result<Vec<Sections>, NoDebugInfo> {
        let Some(unit) = self.info.units.get(skeleton) else { return Ok(Vec::new()) };
        let name = unit
            .dwarf
            .dwo_name()
            .ok()
            .flatten()
            .and_then(|name| main.attr_string(&unit.dwarf, name).ok());
        let name = name.map(|name| name.slice()).unwrap_or_default();
        let built_in = unit.dwarf.comp_dir.map(|folder| folder.slice()).unwrap_or_default();
        let portable = self.binary.source_path(&[name]);
        let (name, built_in) = (as_path(name), as_path(built_in));
        let beside = self.binary.real_path().with_file_name("");
        let places = vec![
            beside.join(built_in).join(name),
            beside.join(&portable),
            beside.join(portable.file_name().unwrap_or_default()),
        ];

        let mut parts = Vec::new();
        self.binary.find_companion(&name.to_string_lossy(), places, |file, _| {
            parts = self.split_sections(main, file);
            parts.iter().any(|sections| {
                let mut units =
                    sections.units().map_while(|header| sections.unit(header.ok()?).ok());
                units.any(|unit| unit.dwo_id == Some(id))
            })
        })?;
        Ok(parts)
    }

    /// One set for each section of units: gcc gives every type unit a section of its own.
    fn split_sections(&self, main: &Sections, file: &object::File<'static>) -> Vec<Sections> {
        let holds_units = |id| matches!(id, SectionId::DebugInfo | SectionId::DebugTypes);
        let mut shared = self.sections(file, |id| id.dwo_name().filter(|_| !holds_units(id)));
        shared.make_dwo(main);
        let part = |section: object::Section<'static, '_>| {
            #[allow(deprecated, reason = "the only way to copy a set of sections")]
            let mut sections = shared.borrow(|bytes| *bytes);
            let contents = || self.binary.storage.contents(&section).map(reader);
            match section.name().ok()?.trim_start_matches(['.', 'z']) {
                "debug_info.dwo" => sections.debug_info = contents()?.into(),
                "debug_types.dwo" => sections.debug_types = contents()?.into(),
                _ => return None,
            }
            Some(sections)
        };
        file.sections().filter_map(part).collect()
    }
}

impl Binary {
    pub(super) fn debug_info(&self) -> &DebugInfo {
        self.debug_info.get_or_init(|| {
            let mut loader = Loader { binary: self, info: DebugInfo::default() };
            loader.load();
            loader.info
        })
    }

    /// Every unit, with a split one in place of its skeleton.
    pub fn units(&self) -> impl Iterator<Item = Unit<'_>> {
        self.debug_info()
            .units
            .iter()
            .filter(|data| data.split.is_none())
            .map(|data| Unit { binary: self, data })
    }

    pub(super) fn unit(&self, index: u32) -> Option<Unit<'_>> {
        Some(Unit { binary: self, data: self.debug_info().units.get(index as usize)? })
    }

    /// Succeeds if the program's own code has debug information, all of it could be found, and
    /// nothing that has been read of it so far is damaged.
    pub fn require_debug_info(&self) -> Result<(), NoDebugInfo> {
        if let Some(problem) = &self.debug_info().problem {
            return Err(problem.clone());
        }
        let path = self.path.clone();
        if let Some(reason) = self.damage.get().cloned() {
            return Err(NoDebugInfo::Damaged { path, reason });
        }
        if self.units().next().is_none() {
            return Err(NoDebugInfo::Damaged { path, reason: "it holds no unit".to_owned() });
        }
        // Rust's standard library brings its debug information into a program built without any.
        let mut rust = self.units().filter(|unit| unit.language() == Language::Rust).peekable();
        let only_standard = rust.peek().is_some()
            && rust.all(|unit| {
                as_path(unit.build_folder()).starts_with("/rustc")
                    || as_path(unit.build_folder()).starts_with("/rust/deps")
            })
            && self.symbol("main").is_some_and(|main| self.unit_at(main.address).is_none());
        if only_standard { Err(NoDebugInfo::OnlyStandardLibrary { path }) } else { Ok(()) }
    }
}
