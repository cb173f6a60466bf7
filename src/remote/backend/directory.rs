//! A directory as a remote. It takes no locks, so it works on NFS: each file is written aside, flushed and renamed.

use std::{
    fs::File,
    io::{self, Read},
    path::PathBuf,
    time::SystemTime,
};

use super::{Backend, Blob, Collectable, Fault, Listed, Outcome, Slot, archive_path};
use crate::base::{files, limits};

pub struct Directory(pub PathBuf);

impl Directory {
    fn open(&self, path: &str) -> Outcome<Option<fs_err::File>> {
        let path = self.0.join(path);
        // Opening a pipe would wait for ever.
        match optional(fs_err::metadata(&path))? {
            Some(found) if found.is_file() => optional(fs_err::File::open(path)),
            _ => Ok(None),
        }
    }

    fn put(&self, path: &str, mut content: impl Read) -> Outcome<()> {
        let path = self.0.join(path);
        let directory = path.parent().unwrap_or(&self.0);
        let mut write = || {
            let mut draft = files::draft_in(directory)?;
            io::copy(&mut content, draft.as_file_mut())?;
            draft.as_file().sync_all()?;
            draft.persist(&path).map(drop).map_err(io::Error::from)
        };
        write().map_err(|cause| Fault::Down(format!("failed to write in {}: {cause}", directory.display())))
    }
}

impl Backend for Directory {
    fn read(&self, slot: &Slot) -> Outcome<Option<Vec<u8>>> {
        let Some(file) = self.open(&slot.path())? else {
            return Ok(None);
        };
        let mut bytes = Vec::new();
        Ok(optional(file.take(limits::RECORD_BYTES + 1).read_to_end(&mut bytes))?.map(|_| bytes))
    }

    fn write(&self, slot: &Slot, record: &[u8], _archive: &Blob) -> Outcome<()> {
        self.put(&slot.path(), record)
    }

    fn download(&self, archive: &Blob) -> Outcome<Option<Box<dyn Read>>> {
        Ok(self.open(&archive_path(archive))?.map(|file| Box::new(file) as _))
    }

    fn has(&self, archive: &Blob) -> Outcome<bool> {
        let found = optional(fs_err::metadata(self.0.join(archive_path(archive))))?;
        Ok(found.is_some_and(|found| found.len() == archive.size))
    }

    fn upload(&self, archive: &Blob, content: File) -> Outcome<()> {
        self.put(&archive_path(archive), content)
    }

    fn mark_used(&self, slot: &Slot) {
        files::touch(&self.0.join(slot.path()));
    }

    fn collectable(&self) -> Option<&dyn Collectable> {
        Some(self)
    }
}

impl Collectable for Directory {
    fn list(&self, directory: &str) -> Outcome<Vec<Listed>> {
        let mut listed = Vec::new();
        for entry in optional(fs_err::read_dir(self.0.join(directory)))?.into_iter().flatten() {
            let describe = || {
                let entry = entry?;
                let (path, found) = (format!("{directory}/{}", entry.file_name().to_string_lossy()), entry.metadata()?);
                Ok(Listed { path, size: found.len(), modified: found.modified()? })
            };
            listed.extend(optional(describe())?);
        }
        Ok(listed)
    }

    fn modified(&self, path: &str) -> Outcome<Option<SystemTime>> {
        optional(fs_err::metadata(self.0.join(path)).and_then(|found| found.modified()))
    }

    fn delete(&self, path: &str) -> Outcome<()> {
        optional(fs_err::remove_file(self.0.join(path))).map(drop)
    }
}

fn optional<T>(result: io::Result<T>) -> Outcome<Option<T>> {
    match result {
        Ok(found) => Ok(Some(found)),
        Err(cause) => match cause.kind() {
            io::ErrorKind::NotFound => Ok(None),
            io::ErrorKind::PermissionDenied => Err(Fault::Denied(cause.to_string())),
            io::ErrorKind::StaleNetworkFileHandle => Err(Fault::Transient(cause.to_string())),
            _ => Err(Fault::Down(cause.to_string())),
        },
    }
}
