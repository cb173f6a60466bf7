//! Source text from a file or the command line, and spans in it that errors can mark.

use std::{fmt, io::Read, ops::Range, path::Path, sync::Arc};

use serde::{Deserialize, Serialize};

use super::error::{Error, ErrorKind, Result};

#[derive(Serialize, Deserialize)]
pub struct Text {
    /// The file's path. It is `None` for text from the command line.
    pub origin: Option<String>,
    pub content: String,
}

impl Text {
    /// Drops a byte order mark and carriage returns, so that how a file was saved changes nothing.
    pub fn new(origin: impl Into<String>, content: &str) -> Arc<Self> {
        let content = content.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        Arc::new(Self {
            origin: Some(origin.into()),
            content,
        })
    }

    /// Text that the user typed on the command line.
    pub fn typed(content: impl Into<String>) -> Arc<Self> {
        Arc::new(Self {
            origin: None,
            content: content.into(),
        })
    }

    pub fn read(path: &Path, limit: u64) -> Result<Arc<Self>> {
        // Most files fit into this capacity, so they take only one read.
        let mut bytes = Vec::with_capacity(16 << 10);
        fs_err::File::open(path)
            .and_then(|file| file.take(limit + 1).read_to_end(&mut bytes))
            .map_err(|cause| Error::from(cause).with_kind(ErrorKind::Usage))?;
        let shown = path.display();
        if bytes.len() as u64 > limit {
            return Err(Error::usage(format!(
                "{shown} is larger than the limit of {}",
                bytesize::ByteSize(limit)
            ))
            .help("check that it is the right file"));
        }
        let content = String::from_utf8(bytes)
            .map_err(|cause| Error::usage(format!("{shown} is not UTF-8 text: {cause}")).help("save it as UTF-8"))?;
        Ok(Self::new(shown.to_string(), &content))
    }

    pub fn span(self: &Arc<Self>, range: Range<usize>) -> Span {
        Span {
            text: Arc::clone(self),
            range,
        }
    }

    pub fn whole(self: &Arc<Self>) -> Span {
        self.span(0..self.content.len())
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Span {
    pub text: Arc<Text>,
    pub range: Range<usize>,
}

impl Span {
    pub fn as_str(&self) -> &str {
        self.text.content.get(self.range.clone()).unwrap_or_default()
    }

    /// The number of the line on which the span starts. The first line is 1.
    pub fn line(&self) -> usize {
        1 + self
            .text
            .content
            .bytes()
            .take(self.range.start)
            .filter(|byte| *byte == b'\n')
            .count()
    }

    /// Narrows the span of a string literal to `range` of its `value`. If the literal has escape sequences, the offsets do not
    /// match, so the whole span is returned.
    pub fn inside(&self, value: &str, range: Range<usize>) -> Self {
        match self.as_str().find(value) {
            Some(offset) => {
                let start = self.range.start + offset;
                self.text.span(start + range.start..start + range.end)
            }
            None => self.clone(),
        }
    }
}

impl fmt::Debug for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.as_str())
    }
}
