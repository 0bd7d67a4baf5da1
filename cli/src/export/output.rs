//! What `export` writes: JSON Lines, notes on stderr, and the file of `-o`, which has each record
//! once wherever the program is killed.
//!
//! A checkpoint is saved after its page is written. The next run cuts off whatever follows it.

use crate::{partial_file::PartialFile, stderr};
use crc32fast::Hasher;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use std::fmt::Display;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use tower::BoxError;
use tower_http_retry::paginate::{Checkpoint, Paginator};

pub struct ExportFile {
    partial: PartialFile,
    /// `None` if the list cannot be resumed.
    identity: Option<String>,
    bytes: u64,
    checksum: Hasher,
    saved: Option<State>,
}

#[derive(Serialize, Deserialize)]
struct State {
    list: String,
    bytes: u64,
    /// Of those bytes. It shows an edit, or data that a power cut kept from the disk.
    crc32: u32,
    checkpoint: Checkpoint,
    /// The list was found not to be whole, so going on from here would fail again.
    #[serde(default)]
    refused: bool,
}

impl ExportFile {
    /// Also moves the paginator to where an earlier run stopped. After a list that was refused,
    /// it does so only if the user now `takes_any`.
    pub fn open(
        path: &Path,
        identity: Option<String>,
        mut paginator: Paginator,
        takes_any: bool,
    ) -> Result<(Self, Paginator), BoxError> {
        let partial = PartialFile::open(path, "http-retry-export")?;
        let state = partial.load::<State>()?;
        let mut file = Self { partial, identity, bytes: 0, checksum: Hasher::new(), saved: None };
        if let Some(state) = state {
            let is_same = file.identity.as_ref() == Some(&state.list);
            if state.refused && !(is_same && takes_any) {
                note("the last run's list was not whole, so the export starts over");
            } else if !is_same {
                let problem = "it was made for another URL or other options";
                return Err(file.partial.refusal(problem).into());
            } else if file.read_back(state.bytes)? == (state.bytes, state.crc32) {
                paginator = (paginator.resume(state.checkpoint.clone()))
                    .map_err(|_| file.partial.refusal("it was made with other headers"))?;
                note(format_args!("going on after {}", items(state.checkpoint.items())));
                file.saved = Some(state);
            } else {
                note(
                    "the unfinished file does not match its checkpoint, so the export starts over",
                );
                (file.bytes, file.checksum) = (0, Hasher::new());
            }
        }
        file.partial.truncate(file.bytes)?;
        Ok((file, paginator))
    }

    /// Adds a page's lines, and the place after them if a later run can begin there.
    pub fn append(&mut self, lines: &[u8], after: Option<&Checkpoint>) -> io::Result<()> {
        self.partial.file.write_all(lines)?;
        self.count(lines);
        let (Some(list), Some(checkpoint)) = (self.identity.clone(), after.cloned()) else {
            return Ok(());
        };
        let (bytes, crc32) = (self.bytes, self.checksum.clone().finalize());
        let state = State { list, bytes, crc32, checkpoint, refused: false };
        self.partial.save(self.saved.insert(state))
    }

    pub fn finish(self) -> io::Result<()> {
        self.partial.finish()
    }

    /// Ends a run that has failed, and says what the next one will do.
    pub fn give_up(self, is_refused: bool) {
        let Some(state) = self.saved else { return };
        let path = stderr::printable(&self.partial.checkpoint_path().to_string_lossy());
        if !is_refused {
            note(format_args!("run it again to go on, or delete {path} to start over"));
        } else if self.partial.save(&State { refused: true, ..state }).is_ok() {
            note("the next run starts over, or with --no-check goes on from here");
        } else {
            note(format_args!("delete {path} to start over"));
        }
    }

    /// The length and checksum of the file, up to `limit` bytes.
    fn read_back(&mut self, limit: u64) -> io::Result<(u64, u32)> {
        let mut reader =
            BufReader::with_capacity(1 << 16, self.partial.file.try_clone()?.take(limit));
        while let chunk @ [_, ..] = reader.fill_buf()? {
            let length = chunk.len();
            self.count(chunk);
            reader.consume(length);
        }
        Ok((self.bytes, self.checksum.clone().finalize()))
    }

    fn count(&mut self, data: &[u8]) {
        self.bytes += data.len() as u64;
        self.checksum.update(data);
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

pub fn note(message: impl Display) {
    stderr::note(format_args!("export: {message}"));
}

pub fn items(count: u64) -> String {
    format!("{count} item{}", if count == 1 { "" } else { "s" })
}
