//! Reads the headers of compiled files. Only their tables are read, because a library can be larger than memory.

use std::{fs::File, os::unix::fs::FileExt, path::Path};

use goblin::{
    container::Ctx,
    elf::{
        Dynamic, Elf, Header, ProgramHeader, SectionHeader,
        dynamic::{DT_NEEDED, DT_RPATH, DT_RUNPATH},
        program_header::PT_DYNAMIC,
        section_header::{SHF_COMPRESSED, SHN_XINDEX},
    },
};

use crate::{base::error::Result, spec::Version};

pub const ELF_MAGIC: &[u8] = b"\x7fELF";
pub const ARCHIVE_MAGIC: &[u8] = b"!<arch>\n";
const BITCODE: &[u8] = b"BC\xc0\xde";
const LTO: &str = "LTO code, which can hide paths";
/// The length of the header before each member of a static library, and where it has the member's size.
const MEMBER_HEADER: u64 = 60;
const MEMBER_SIZE: std::ops::Range<usize> = 48..58;

/// The parts of the C library, by the name before `.so`.
const C_LIBRARY: [&str; 9] = [
    "libc",
    "libm",
    "libmvec",
    "libdl",
    "libpthread",
    "librt",
    "libutil",
    "libresolv",
    "libanl",
];

/// A file, or a member of an archive.
#[derive(Clone, Copy)]
struct Region<'a> {
    file: &'a File,
    start: u64,
    size: u64,
}

impl<'a> Region<'a> {
    fn whole(file: &'a File) -> Option<Self> {
        Some(Self {
            file,
            start: 0,
            size: file.metadata().ok()?.len(),
        })
    }

    /// Reads `length` bytes, or fewer at the end of the region.
    fn read(self, offset: u64, length: u64) -> Option<Vec<u8>> {
        let mut bytes = vec![0; usize::try_from(length.min(self.size.checked_sub(offset)?)).ok()?];
        self.file
            .read_exact_at(&mut bytes, self.start + offset)
            .ok()
            .map(|()| bytes)
    }

    fn starts_with(self, magic: &[u8]) -> bool {
        self.read(0, magic.len() as u64).is_some_and(|start| start == magic)
    }

    fn header(self) -> Option<(Header, Ctx)> {
        let header = Elf::parse_header(&self.read(0, 64)?).ok()?;
        Some((header, Ctx::new(header.container().ok()?, header.endianness().ok()?)))
    }

    fn members(self) -> impl Iterator<Item = Self> {
        let mut offset = ARCHIVE_MAGIC.len() as u64;
        std::iter::from_fn(move || {
            let header = self.read(offset, MEMBER_HEADER)?;
            let size: u64 = str::from_utf8(header.get(MEMBER_SIZE)?).ok()?.trim().parse().ok()?;
            let start = offset + MEMBER_HEADER;
            offset = start + size.next_multiple_of(2);
            Some(Self {
                start,
                size: size.min(self.size.checked_sub(start)?),
                ..self
            })
        })
    }

    fn sections(self) -> Option<(Vec<SectionHeader>, Vec<u8>)> {
        let (header, context) = self.header().filter(|(header, _)| header.e_shoff != 0)?;
        let first_sections = |count: u64| {
            let table = self.read(header.e_shoff, count.checked_mul(header.e_shentsize.into())?)?;
            SectionHeader::parse_from(&table, 0, usize::try_from(count).ok()?, context).ok()
        };
        // If the count or the index is too large for the file's header, it is in the first section's header.
        let sections = first_sections(if header.e_shnum == 0 {
            first_sections(1)?.first()?.sh_size
        } else {
            header.e_shnum.into()
        })?;
        let index = Some(u32::from(header.e_shstrndx)).filter(|index| *index != SHN_XINDEX);
        let names = sections.get(index.unwrap_or(sections.first()?.sh_link) as usize)?;
        let names = self.read(names.sh_offset, names.sh_size)?;
        Some((sections, names))
    }

    fn unsearchable_part(self) -> Option<&'static str> {
        if self.starts_with(BITCODE) {
            return Some(LTO);
        }
        let (sections, names) = self.sections()?;
        sections.iter().find_map(|section| {
            let name = names.get(section.sh_name..).unwrap_or_default();
            if name.starts_with(b".gnu.lto_") || name.starts_with(b".llvm.lto\0") {
                return Some(LTO);
            }
            let compressed = section.sh_flags & u64::from(SHF_COMPRESSED) != 0 || name.starts_with(b".zdebug");
            compressed.then_some("compressed debug sections, which can hide paths")
        })
    }

    fn linkage(self) -> Option<Linkage> {
        let (header, context) = self.header()?;
        let table = self.read(
            header.e_phoff,
            u64::from(header.e_phnum) * u64::from(header.e_phentsize),
        )?;
        let mut segments = ProgramHeader::parse(&table, 0, header.e_phnum.into(), context).ok()?;
        let segment = segments.iter_mut().find(|segment| segment.p_type == PT_DYNAMIC)?;
        // The parser gets only this segment's bytes, so the segment's offset becomes zero.
        let entries = self.read(std::mem::take(&mut segment.p_offset), segment.p_filesz)?;
        let dynamic = Dynamic::parse(&entries, &segments, context).ok()??;
        let strings = self.read(dynamic.info.strtab as u64, dynamic.info.strsz as u64)?;
        let texts = |tag: u64| {
            let starts = dynamic.dyns.iter().filter(move |entry| entry.d_tag == tag);
            starts.filter_map(|entry| std::ffi::CStr::from_bytes_until_nul(strings.get(entry.d_val as usize..)?).ok())
        };
        let runpath = texts(DT_RUNPATH)
            .chain(texts(DT_RPATH))
            .filter_map(|list| list.to_str().ok());
        // The names of the versions that it needs are in the same table as those of its libraries.
        let version_of = |name: &[u8]| {
            let version = str::from_utf8(name.strip_prefix(b"GLIBC_")?).ok()?;
            // Packed relocations are a feature with a name, which came with this version.
            version.replace("ABI_DT_RELR", "2.36").parse::<Version>().ok()
        };
        let versions = strings.split(|byte| *byte == 0).filter_map(version_of);
        Some(Linkage {
            newest_glibc: versions
                .filter(|version| version.as_str().starts_with(|first: char| first.is_ascii_digit()))
                .max(),
            needed: texts(DT_NEEDED)
                .map(|name| name.to_string_lossy().into_owned())
                .collect(),
            runpath: runpath.flat_map(|list| list.split(':')).map(str::to_owned).collect(),
        })
    }
}

/// Whether a file with these first bytes is an ELF file, a static library or LLVM bitcode.
pub(super) fn is_compiled(start: &[u8]) -> bool {
    [ELF_MAGIC, ARCHIVE_MAGIC, BITCODE]
        .iter()
        .any(|magic| start.starts_with(magic))
}

/// Names a part of a compiled file that can contain a path in an encoded form, which a search does not find.
pub(super) fn unsearchable_part(file: &File) -> Option<&'static str> {
    let whole = Region::whole(file)?;
    if whole.starts_with(ARCHIVE_MAGIC) {
        whole.members().find_map(Region::unsearchable_part)
    } else {
        whole.unsearchable_part()
    }
}

/// Whether a needed library is the loader or another part of glibc.
pub fn is_of_c_library(name: &str) -> bool {
    name.starts_with("ld-") || name.split(".so").next().is_some_and(|stem| C_LIBRARY.contains(&stem))
}

/// What the dynamic loader reads from a program or a shared library.
pub struct Linkage {
    pub needed: Vec<String>,
    pub runpath: Vec<String>,
    /// The newest version of glibc whose symbols it uses.
    pub newest_glibc: Option<Version>,
}

/// Returns `None` if the file is not dynamically linked.
pub fn linkage(path: &Path) -> Result<Option<Linkage>> {
    Ok(Region::whole(fs_err::File::open(path)?.file()).and_then(Region::linkage))
}
