//! What compiled files say about themselves.

use std::{io::Read, path::Path};

use goblin::{
    archive::Archive,
    elf::{Elf, section_header::SHF_COMPRESSED},
};

use crate::base::error::Result;

const ELF: &[u8] = b"\x7fELF";
const ARCHIVE: &[u8] = b"!<arch>\n";
const BITCODE: &[u8] = b"BC\xc0\xde";

pub(super) fn is_compiled(start: &[u8]) -> bool {
    [ELF, ARCHIVE, BITCODE].iter().any(|magic| start.starts_with(magic))
}

/// The part of a compiled file where a path could be without showing in its bytes.
pub(super) fn hiding_place(bytes: &[u8]) -> Option<&'static str> {
    if bytes.starts_with(ARCHIVE) {
        let archive = Archive::parse(bytes).ok()?;
        let members = (0..archive.len()).filter_map(|index| archive.get_at(index));
        return members
            .filter_map(|member| bytes.get(member.offset as usize..)?.get(..member.size()))
            .find_map(of_object);
    }
    of_object(bytes)
}

fn of_object(bytes: &[u8]) -> Option<&'static str> {
    const LTO: &str = "LTO code, which can hide paths";
    if bytes.starts_with(BITCODE) {
        return Some(LTO);
    }
    let elf = Elf::parse(bytes).ok()?;
    elf.section_headers.iter().find_map(|section| {
        let name = elf.shdr_strtab.get_at(section.sh_name).unwrap_or_default();
        if name.starts_with(".gnu.lto_") || name == ".llvm.lto" {
            return Some(LTO);
        }
        let compressed = section.sh_flags & u64::from(SHF_COMPRESSED) != 0 || name.starts_with(".zdebug");
        compressed.then_some("compressed debug sections, which can hide paths")
    })
}

/// What the dynamic loader reads from a program or a shared library.
pub struct Linkage {
    pub needed: Vec<String>,
    pub runpath: Vec<String>,
}

/// None for any other kind of file.
pub fn linkage(path: &Path) -> Result<Option<Linkage>> {
    let (mut file, mut bytes) = (fs_err::File::open(path)?, Vec::new());
    (&mut file).take(ELF.len() as u64).read_to_end(&mut bytes)?;
    if bytes != ELF {
        return Ok(None);
    }
    file.read_to_end(&mut bytes)?;
    Ok(Elf::parse(&bytes).ok().map(|elf| Linkage {
        needed: elf.libraries.iter().map(|name| (*name).to_owned()).collect(),
        runpath: elf.runpaths.iter().chain(&elf.rpaths).flat_map(|list| list.split(':')).map(str::to_owned).collect(),
    }))
}
