//! Lines and inlined frames, against what the `addr2line` crate reads from the same file.

use harness::installed;
use object::{Object, ObjectSection};
use reqprobe_probes::address::{Address, LoadBias};

use crate::support::Workshop;

#[test]
fn every_address_has_the_frames_that_addr2line_finds() {
    let workshop = Workshop::new();
    for line in ["gcc -g -O2 shop.c stock.c", "clang -gdwarf-4 -O1 shop.c stock.c"] {
        if !installed(line) {
            continue;
        }
        let binary = workshop.build(line);
        let bytes = std::fs::read(workshop.path("program")).unwrap();
        let file = object::File::parse(&*bytes).unwrap();
        let section = |id: gimli::SectionId| {
            let data = file.section_by_name(id.name()).map(|section| section.data().unwrap());
            gimli::Result::Ok(gimli::EndianSlice::new(
                data.unwrap_or_default(),
                gimli::LittleEndian,
            ))
        };
        let oracle = addr2line::Context::from_dwarf(gimli::Dwarf::load(section).unwrap()).unwrap();

        let (text, mut inlined) = (file.section_by_name(".text").unwrap(), 0);
        for address in text.address()..text.address() + text.size() {
            let mut frames = oracle.find_frames(address).skip_all_loads().unwrap();
            let expected: Vec<_> = std::iter::from_fn(|| frames.next().unwrap())
                .filter_map(|frame| frame.location)
                .filter_map(|at| Some((at.file?.into(), at.line?, at.column.unwrap_or(0))))
                .collect();
            let frames = binary.frames_at(Address(address), LoadBias(0)).into_iter();
            let found: Vec<_> = frames
                .filter_map(|frame| frame.location)
                .map(|at| (at.file.path.clone(), at.line, at.column))
                .collect();
            assert_eq!(found, expected, "at {address:#x}");
            inlined += usize::from(found.len() > 1);
        }
        assert!(inlined > 0, "nothing was inlined");
    }
}
