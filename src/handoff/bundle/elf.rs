//! Changes a linked ELF file: sets its run path, and drops its debug data. No code or data that it loads is moved.

use std::path::Path;

use goblin::elf::{
    Elf, ProgramHeader, SectionHeader,
    dynamic::{DF_1_PIE, DT_NULL, DT_RPATH, DT_RUNPATH, DT_STRSZ, DT_STRTAB},
    header::{ET_DYN, ET_EXEC},
    program_header::{PF_R, PF_W, PT_DYNAMIC, PT_GNU_PROPERTY, PT_LOAD, PT_NOTE, PT_PHDR},
    section_header::{SHF_ALLOC, SHT_DYNAMIC, SHT_NOBITS},
};

use crate::base::error::{Error, Result};

/// Where a 64-bit file's header has the offset of its segments' table, that of its sections' table, and the number of segments.
const SEGMENTS_AT: usize = 32;
const SECTIONS_AT: usize = 40;
const SEGMENT_COUNT_AT: usize = 56;
const SEGMENT_BYTES: u64 = 56;
const SECTION_BYTES: u64 = 64;
const DYNAMIC_ENTRY_BYTES: u64 = 16;
const WORD_BYTES: u64 = 8;
const SMALLEST_PAGE: u64 = 4096;

/// The tables of a file. They are copies, so that its content can change.
struct Tables {
    segments: Vec<ProgramHeader>,
    segments_at: u64,
    /// Each has its name.
    sections: Vec<(String, SectionHeader)>,
    sections_at: u64,
    /// The tag and the value of each entry of the dynamic section.
    dynamic: Vec<(u64, u64)>,
    /// Where the file has the strings that those entries name.
    strings: std::ops::Range<usize>,
    has_interpreter: bool,
    /// Whether it is a program that needs no loader.
    is_static_program: bool,
}

impl Tables {
    /// It is `None` unless the file is a whole program or shared library for a 64-bit, little-endian CPU.
    fn read(content: &[u8]) -> Option<Self> {
        let elf = Elf::parse(content).ok()?;
        let (dynamic, size) = (elf.dynamic.as_ref(), content.len() as u64);
        let strings = dynamic.map_or(0..0, |found| {
            found.info.strtab..found.info.strtab.saturating_add(found.info.strsz)
        });
        let in_file = elf
            .section_headers
            .iter()
            .filter(|section| section.sh_type != SHT_NOBITS);
        let mut parts = in_file.map(|section| (section.sh_offset, section.sh_size)).chain(
            elf.program_headers
                .iter()
                .map(|segment| (segment.p_offset, segment.p_filesz)),
        );
        let is_whole =
            strings.end <= content.len() && parts.all(|(start, length)| start.saturating_add(length) <= size);
        let name = |section: &SectionHeader| elf.shdr_strtab.get_at(section.sh_name).unwrap_or_default().to_owned();
        let entries = dynamic
            .iter()
            .flat_map(|found| &found.dyns)
            .map(|entry| (entry.d_tag, entry.d_val));
        (is_whole && elf.is_64 && elf.little_endian && [ET_EXEC, ET_DYN].contains(&elf.header.e_type)).then(|| Self {
            segments: elf.program_headers.clone(),
            segments_at: elf.header.e_phoff,
            sections: elf
                .section_headers
                .iter()
                .map(|section| (name(section), section.clone()))
                .collect(),
            sections_at: elf.header.e_shoff,
            dynamic: entries.take_while(|(tag, _)| *tag != DT_NULL).collect(),
            strings,
            has_interpreter: elf.interpreter.is_some(),
            is_static_program: dynamic.is_none_or(|found| found.info.flags_1 & DF_1_PIE != 0),
        })
    }

    fn write(&self, content: &mut Vec<u8>) {
        let halves = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
        let segments = self.segments.iter().flat_map(|it| {
            [
                halves(it.p_type, it.p_flags),
                it.p_offset,
                it.p_vaddr,
                it.p_paddr,
                it.p_filesz,
                it.p_memsz,
                it.p_align,
            ]
        });
        let sections = self.sections.iter().flat_map(|(_, it)| {
            let (kind, links) = (halves(it.sh_name as u32, it.sh_type), halves(it.sh_link, it.sh_info));
            [
                kind,
                it.sh_flags,
                it.sh_addr,
                it.sh_offset,
                it.sh_size,
                links,
                it.sh_addralign,
                it.sh_entsize,
            ]
        });
        put(content, self.segments_at as usize, &bytes_of(segments));
        put(content, self.sections_at as usize, &bytes_of(sections));
        put(content, SEGMENTS_AT, &self.segments_at.to_le_bytes());
        put(content, SECTIONS_AT, &self.sections_at.to_le_bytes());
        put(content, SEGMENT_COUNT_AT, &(self.segments.len() as u16).to_le_bytes());
    }
}

fn bytes_of(words: impl Iterator<Item = u64>) -> Vec<u8> {
    words.flat_map(u64::to_le_bytes).collect()
}

/// The file grows if it must.
fn put(content: &mut Vec<u8>, at: usize, bytes: &[u8]) {
    content.resize(content.len().max(at + bytes.len()), 0);
    content[at..at + bytes.len()].copy_from_slice(bytes);
}

fn is_run_path(tag: u64) -> bool {
    tag == DT_RUNPATH || tag == DT_RPATH
}

/// Some shared libraries can be run too, so the name also counts.
pub fn is_program(file: &Path, content: &[u8]) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let is_library = name.ends_with(".so") || name.contains(".so.");
    let can_run = |tables: Tables| {
        // A file with only the debug data of a program has no code.
        let lacks_code = |(name, section): &(String, SectionHeader)| name == ".text" && section.sh_type == SHT_NOBITS;
        (tables.has_interpreter || tables.is_static_program) && !tables.sections.iter().any(lacks_code)
    };
    !is_library && Tables::read(content).is_some_and(can_run)
}

pub fn can_be_changed(content: &[u8]) -> bool {
    Tables::read(content).is_some()
}

pub fn set_run_path(content: &mut Vec<u8>, run_path: &str) -> Result<()> {
    let refusal = || {
        Error::other("stack cannot give it a run path")
            .help("link it with `-Wl,-rpath,'$ORIGIN/../lib'`, or leave it out")
    };
    let tables = Tables::read(content).ok_or_else(refusal)?;
    let old_starts = tables.dynamic.iter().filter(|(tag, _)| is_run_path(*tag));
    let (mut old_count, mut fits) = (0, true);
    for (_, start) in old_starts {
        let strings = content[tables.strings.clone()].get_mut(*start as usize..);
        let old = strings
            .and_then(|rest| rest.split_mut(|byte| *byte == 0).next())
            .ok_or_else(refusal)?;
        // A linker may store the name of a symbol as the end of a longer string. So what follows the last slash stays.
        let room = old.iter().rposition(|byte| *byte == b'/').map_or(0, |slash| slash + 1);
        old[..room].fill(0);
        if run_path.len() < room {
            old[..run_path.len()].copy_from_slice(run_path.as_bytes());
        } else {
            fits = false;
        }
        old_count += 1;
    }
    // With two entries, both may name one string, and the second round would have cut it.
    if fits && old_count == 1 {
        return Ok(());
    }
    append_run_path(content, tables, run_path).ok_or_else(refusal)
}

/// Adds a segment at the end, with a longer copy of the dynamic section and of its strings.
fn append_run_path(content: &mut Vec<u8>, mut tables: Tables, run_path: &str) -> Option<()> {
    let loaded = || tables.segments.iter().filter(|segment| segment.p_type == PT_LOAD);
    let page = loaded().map(|segment| segment.p_align).max()?.max(SMALLEST_PAGE);
    let used_addresses = loaded()
        .map(|segment| segment.p_vaddr.saturating_add(segment.p_memsz))
        .max()?;
    let start = (content.len() as u64).next_multiple_of(WORD_BYTES);
    let first_address = used_addresses
        .checked_next_multiple_of(page)?
        .checked_add(start % page)?;
    let address_of = |offset: u64| first_address + (offset - start);
    let place = |segment: &mut ProgramHeader, offset: u64, size: u64| {
        (segment.p_offset, segment.p_filesz, segment.p_memsz) = (offset, size, size);
        (segment.p_vaddr, segment.p_paddr) = (address_of(offset), address_of(offset));
    };

    let mut dynamic_at = start;
    if tables.has_interpreter {
        // Before Linux 5.18, the table of a program's segments cannot move. So a note gives up its entry, and keeps its
        // section. The note of properties is taken if there is one, since it has a second entry.
        let properties = tables.segments.iter().find(|segment| segment.p_type == PT_GNU_PROPERTY);
        let is_repeated =
            |segment: &ProgramHeader| properties.is_some_and(|other| other.file_range() == segment.file_range());
        let notes = tables
            .segments
            .iter()
            .enumerate()
            .filter(|(_, segment)| segment.p_type == PT_NOTE);
        let (note, _) = notes.max_by_key(|(_, segment)| is_repeated(segment))?;
        tables.segments.remove(note);
    } else {
        tables.segments_at = start;
        dynamic_at += SEGMENT_BYTES * (tables.segments.len() as u64 + 1);
    }

    let mut strings = content[tables.strings.clone()].to_vec();
    let tags = tables.dynamic.iter().map(|(tag, _)| *tag);
    let kind = tags.filter(|tag| is_run_path(*tag)).max().unwrap_or(DT_RUNPATH);
    tables.dynamic.retain(|(tag, _)| !is_run_path(*tag));
    tables.dynamic.extend([(kind, strings.len() as u64), (DT_NULL, 0)]);
    strings.extend(run_path.bytes().chain([0]));
    let (dynamic_size, strings_size) = (DYNAMIC_ENTRY_BYTES * tables.dynamic.len() as u64, strings.len() as u64);
    let strings_at = dynamic_at + dynamic_size;
    let entries = tables.dynamic.iter().flat_map(|&(tag, value)| match tag {
        DT_STRTAB => [tag, address_of(strings_at)],
        DT_STRSZ => [tag, strings_size],
        _ => [tag, value],
    });
    put(content, dynamic_at as usize, &bytes_of(entries));
    put(content, strings_at as usize, &strings);

    let mut added = ProgramHeader {
        p_type: PT_LOAD,
        p_flags: PF_R | PF_W,
        p_align: page,
        ..ProgramHeader::default()
    };
    place(&mut added, start, strings_at + strings_size - start);
    // Loaded segments are listed in the order of their addresses.
    let last_loaded = tables.segments.iter().rposition(|segment| segment.p_type == PT_LOAD)?;
    tables.segments.insert(last_loaded + 1, added);
    for segment in &mut tables.segments {
        match segment.p_type {
            PT_DYNAMIC => place(segment, dynamic_at, dynamic_size),
            PT_PHDR if !tables.has_interpreter => place(segment, start, dynamic_at - start),
            _ => {}
        }
    }
    for (name, section) in &mut tables.sections {
        let (offset, size) = match name.as_str() {
            _ if section.sh_type == SHT_DYNAMIC => (dynamic_at, dynamic_size),
            ".dynstr" => (strings_at, strings_size),
            _ => continue,
        };
        (section.sh_offset, section.sh_size, section.sh_addr) = (offset, size, address_of(offset));
    }
    tables.write(content);
    Some(())
}

/// Returns whether the file had any. The names of its functions stay, for backtraces.
pub fn strip_debug_data(content: &mut Vec<u8>) -> bool {
    let is_debug = |(name, section): &(String, SectionHeader)| {
        let is_loaded = section.sh_flags & u64::from(SHF_ALLOC) != 0;
        !is_loaded && section.sh_type != SHT_NOBITS && (name.starts_with(".debug_") || name.starts_with(".zdebug_"))
    };
    let Some(mut tables) = Tables::read(content).filter(|tables| tables.sections.iter().any(is_debug)) else {
        return false;
    };
    let ends = tables
        .segments
        .iter()
        .map(|segment| segment.p_offset + segment.p_filesz);
    let loaded_end = ends.max().unwrap_or_default();
    let ends = tables
        .sections
        .iter()
        .map(|(_, section)| section)
        .filter(|section| section.sh_type != SHT_NOBITS);
    let ends = ends.map(|section| section.sh_offset + section.sh_size);
    let table_end = tables.sections_at + SECTION_BYTES * tables.sections.len() as u64;
    // Some programs read data that was appended to their own file.
    if ends
        .chain([loaded_end, table_end])
        .all(|end| end < content.len() as u64)
    {
        return false;
    }
    let mut stripped = content[..loaded_end as usize].to_vec();
    for named in &mut tables.sections {
        let (start, size) = (named.1.sh_offset as usize, named.1.sh_size as usize);
        if is_debug(named) {
            // After patchelf, it can lie before a segment. Zeros then keep its room.
            stripped
                .iter_mut()
                .take(loaded_end as usize)
                .skip(start)
                .take(size)
                .for_each(|byte| *byte = 0);
            // An unused header stays in the table, since symbols name sections by their numbers.
            named.1 = SectionHeader::default();
        } else if named.1.sh_offset >= loaded_end && named.1.sh_type != SHT_NOBITS {
            let at = stripped
                .len()
                .next_multiple_of(named.1.sh_addralign.clamp(1, SMALLEST_PAGE) as usize);
            put(&mut stripped, at, &content[start..start + size]);
            named.1.sh_offset = at as u64;
        }
    }
    tables.sections_at = (stripped.len() as u64).next_multiple_of(WORD_BYTES);
    tables.write(&mut stripped);
    *content = stripped;
    true
}
