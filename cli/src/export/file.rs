//! The file of `-o`, which has each record once wherever the program is killed.
//!
//! A checkpoint is saved after its page is written. The next run cuts off whatever follows it.

use super::notes::{items, note};
use crate::partial_file::PartialFile;
use crc32fast::Hasher;
use serde::{Deserialize, Serialize};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use tower::BoxError;
use tower_http_retry::paginate::Checkpoint;

pub struct ExportFile {
    partial: PartialFile,
    /// `None` if the list cannot be resumed.
    identity: Option<String>,
    bytes: u64,
    checksum: Hasher,
}

#[derive(Serialize, Deserialize)]
struct State {
    list: String,
    bytes: u64,
    /// Of those bytes. It shows an edit, or data that a power cut kept from the disk.
    crc32: u32,
    checkpoint: Checkpoint,
}

impl ExportFile {
    /// Also gives the place from which to go on, if an earlier run left one.
    pub fn open(
        path: &Path,
        identity: Option<String>,
    ) -> Result<(Self, Option<Checkpoint>), BoxError> {
        let partial = PartialFile::open(path, "http-retry-export")?;
        let state = partial.load::<State>()?;
        let mut file = Self { partial, identity, bytes: 0, checksum: Hasher::new() };
        let mut checkpoint = None;
        if let Some(state) = state {
            if file.identity.as_ref() != Some(&state.list) {
                return Err(file
                    .partial
                    .refusal("it was made for another URL or other options")
                    .into());
            }
            if file.read_back(state.bytes)? == (state.bytes, state.crc32) {
                note(format_args!("going on after {}", items(state.checkpoint.items())));
                checkpoint = Some(state.checkpoint);
            } else {
                note(
                    "the unfinished file does not match its checkpoint, so the export starts over",
                );
                (file.bytes, file.checksum) = (0, Hasher::new());
            }
        }
        file.partial.truncate(file.bytes)?;
        Ok((file, checkpoint))
    }

    /// Adds a page's lines, and the place after them if a later run can begin there.
    pub fn append(&mut self, lines: &[u8], after: Option<&Checkpoint>) -> io::Result<()> {
        self.partial.file.write_all(lines)?;
        self.count(lines);
        let (Some(list), Some(checkpoint)) = (self.identity.clone(), after.cloned()) else {
            return Ok(());
        };
        self.partial.save(&State {
            list,
            bytes: self.bytes,
            crc32: self.checksum.clone().finalize(),
            checkpoint,
        })
    }

    pub fn finish(self) -> io::Result<()> {
        self.partial.finish()
    }

    /// For a run that has failed.
    pub fn advise(&self) {
        if self.partial.has_checkpoint() {
            let path = crate::stderr::printable(&self.partial.checkpoint_path().to_string_lossy());
            note(format_args!("run it again to go on, or delete {path} to start over"));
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
