//! How records are written, and read back: JSON Lines, which the file's name may have compressed.

use flate2::{Compression, read::MultiGzDecoder, write::GzEncoder};
use serde_json::value::RawValue;
use std::borrow::Cow;
use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;

/// Endings that promise something other than JSON Lines.
const OTHER_FORMATS: &str = "csv tsv psv tab xls xlsx ods parquet avro orc arrow feather xml html \
    htm yaml yml toml sql sqlite sqlite3 db duckdb pdf bson cbor msgpack geojson zip tar tgz 7z rar \
    zst zstd bz2 xz z lz lzo lzma lz4 br snappy";

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Plain,
    /// Each piece is a gzip member of its own, so that the file can be cut after any of them.
    Gzip,
}

impl Format {
    pub fn of(path: &Path) -> Result<Self, String> {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let (inner, format) = match name.strip_suffix(".gz").or(name.strip_suffix(".gzip")) {
            Some(inner) => (inner, Self::Gzip),
            None => (&*name, Self::Plain),
        };
        match inner.rsplit_once('.') {
            Some((_, ending)) if OTHER_FORMATS.split(' ').any(|other| other == ending) => {
                Err(format!(
                    "the records are JSON Lines, not .{ending}; end the name with .jsonl or .jsonl.gz"
                ))
            }
            _ => Ok(format),
        }
    }

    pub fn encode(self, lines: &[u8]) -> io::Result<Cow<'_, [u8]>> {
        if self == Self::Plain {
            return Ok(lines.into());
        }
        let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
        encoder.write_all(lines)?;
        encoder.finish().map(Cow::Owned)
    }

    /// The records of a file, without blank lines.
    pub fn read(self, path: &Path) -> io::Result<impl Iterator<Item = io::Result<String>> + use<>> {
        let file = File::open(path)?;
        let reader: Box<dyn Read> = match self {
            Self::Gzip if file.metadata()?.len() > 0 => Box::new(MultiGzDecoder::new(file)),
            _ => Box::new(file),
        };
        let trim = |line: String| line.trim_start_matches('\u{feff}').trim_ascii().to_owned();
        let lines = BufReader::new(reader).lines().map(move |line| line.map(trim));
        Ok(lines.filter(|line| !line.as_ref().is_ok_and(String::is_empty)))
    }
}

pub fn lines(items: &[Box<RawValue>]) -> Vec<u8> {
    let mut lines = Vec::with_capacity(items.iter().map(|item| item.get().len() + 1).sum());
    for item in items {
        lines.extend(compact(item.get()));
        lines.push(b'\n');
    }
    lines
}

/// Valid JSON less the white space between its tokens. Parsing and printing it would round numbers.
fn compact(json: &str) -> impl Iterator<Item = u8> {
    let (mut in_string, mut escaped) = (false, false);
    json.bytes().filter(move |&byte| {
        in_string ^= byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        in_string || !byte.is_ascii_whitespace()
    })
}

/// The text of a record's field.
pub fn field<'a>(record: &'a str, pointer: &str) -> Option<&'a str> {
    pointer.split('/').skip(1).try_fold(record, |json, token| {
        let child = if json.starts_with('[') {
            let elements: Vec<&RawValue> = serde_json::from_str(json).ok()?;
            *if token == "-" {
                elements.last()?
            } else {
                elements.get(token.parse::<usize>().ok()?)?
            }
        } else {
            let members: HashMap<String, &RawValue> = serde_json::from_str(json).ok()?;
            *members.get(&token.replace("~1", "/").replace("~0", "~"))?
        };
        Some(child.get())
    })
}
