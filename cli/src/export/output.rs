//! What `export` writes: notes on stderr, and the file of `-o`, which has each record
//! once wherever the program is killed.
//!
//! A checkpoint is saved after its page is written. The next run cuts off whatever follows it.

use super::arguments::Arguments;
use super::format::{self, Format};
use super::mark::Reading;
use super::since::Since;
use crate::partial_file::{self, PartialFile};
use crate::stderr;
use crc32fast::Hasher;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use std::fmt::Display;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::time::Duration;
use tower::BoxError;
use tower_http_retry::paginate::{Checkpoint, Page, Paginator};

pub struct ExportFile {
    partial: PartialFile,
    /// `None` if the list cannot be resumed.
    identity: Option<String>,
    format: Format,
    tally: Tally,
    run: Run,
    /// Whether a double may be a later version of its record.
    key_hides_changes: bool,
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
    #[serde(default)]
    run: Run,
}

/// What an incremental run must know of how its list was read, also in earlier tries.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Run {
    /// In milliseconds of Unix time.
    began: i64,
    first_page: u64,
    has_doubles: bool,
    /// How many records the first try had written, if it was not the last.
    first_try: Option<u64>,
}

impl ExportFile {
    /// Also moves the paginator to where an earlier run stopped. After a list that was refused,
    /// it does so only with `--no-check`.
    pub fn open(
        path: &Path,
        identity: Option<String>,
        mut paginator: Paginator,
        arguments: &Arguments,
    ) -> Result<(Self, Paginator), BoxError> {
        let format = Format::of(path)?;
        let partial = PartialFile::open(path, "http-retry-export")?;
        let (mut tally, mut saved) = (Tally::default(), None);
        if let Some(state) = partial.load::<State>()? {
            let is_same = identity.as_ref() == Some(&state.list);
            let written = || Tally::of((&partial.file).take(state.bytes));
            if state.refused && !(is_same && arguments.no_check) {
                note("the last run's list was not whole, so the export starts over");
            } else if !is_same {
                return Err(partial.refusal("it was made for another URL or other options").into());
            } else if let Some(kept) =
                Some(written()?).filter(|it| it.sum() == (state.bytes, state.crc32))
            {
                paginator = (paginator.resume(state.checkpoint.clone()))
                    .map_err(|_| partial.refusal("it was made with other headers"))?;
                note(format_args!("going on after {}", items(state.checkpoint.items())));
                (tally, saved) = (kept, Some(state));
            } else {
                note(
                    "the unfinished file does not match its checkpoint, so the export starts over",
                );
            }
        }
        partial.truncate(tally.sum().0)?;
        if arguments.key.is_some() {
            for record in format.read(&partial_file::beside(&partial.target, ".part"))? {
                paginator.remember(&record?)?;
            }
        }
        let new_run = Run { began: Timestamp::now().as_millisecond(), ..Run::default() };
        let run = saved.as_ref().map_or(new_run, |State { run, checkpoint, .. }| Run {
            first_try: run.first_try.or(Some(checkpoint.items())),
            ..run.clone()
        });
        let key_hides_changes = arguments.key != arguments.since_field;
        Ok((Self { partial, format, identity, tally, run, key_hides_changes, saved }, paginator))
    }

    /// Adds a page, and the place after it if a later run can begin there.
    pub fn append(&mut self, page: &Page<Box<RawValue>>, after: &Checkpoint) -> io::Result<()> {
        let (lines, count) = (format::lines(page.items()), page.items().len() as u64);
        self.write(&lines)?;
        if page.view().number() == 1 && self.run.first_page == 0 {
            self.run.first_page = count;
        }
        self.run.has_doubles |= count < page.view().item_count();
        // A page that leads nowhere is fetched whole by the next run, since it may have changed.
        let has_moved_on = after.page() > page.view().number() || after.is_complete();
        let Some(list) = self.identity.clone().filter(|_| has_moved_on) else { return Ok(()) };
        let ((bytes, crc32), run) = (self.tally.sum(), self.run.clone());
        let state = State { list, bytes, crc32, checkpoint: after.clone(), refused: false, run };
        self.partial.save(self.saved.insert(state))
    }

    fn write(&mut self, lines: &[u8]) -> io::Result<()> {
        let data = self.format.encode(lines)?;
        self.tally.add(&data);
        self.partial.file.write_all(&data)
    }

    pub fn finish(self, since: Option<Since>) -> io::Result<()> {
        let Some(since) = since else { return self.partial.finish() };
        let Run { began, first_page, has_doubles, first_try } = self.run;
        let took = Duration::from_millis(
            Timestamp::now().as_millisecond().abs_diff(began).saturating_add(1),
        );
        let dropped_changes = has_doubles && self.key_hides_changes;
        since.finish(
            self.partial,
            self.format,
            &Reading { took, first_page, first_try, dropped_changes },
        )
    }

    /// Ends a run that has failed, and says what the next one will do.
    pub fn give_up(self, is_refused: bool) -> Option<String> {
        let state = self.saved?;
        let path = stderr::printable(&self.partial.checkpoint_path().to_string_lossy());
        Some(if !is_refused {
            format!("run it again to go on, or delete {path} to start over")
        } else if self.partial.save(&State { refused: true, ..state }).is_ok() {
            "the next run starts over, or with --no-check goes on from here".into()
        } else {
            format!("delete {path} to start over")
        })
    }
}

/// The length and checksum of some bytes.
#[derive(Default)]
pub struct Tally(u64, Hasher);

impl Tally {
    pub fn of(reader: impl Read) -> io::Result<Self> {
        let (mut tally, mut reader) = (Self::default(), BufReader::with_capacity(1 << 16, reader));
        while let chunk @ [_, ..] = reader.fill_buf()? {
            let length = chunk.len();
            tally.add(chunk);
            reader.consume(length);
        }
        Ok(tally)
    }

    pub fn add(&mut self, data: &[u8]) {
        self.0 += data.len() as u64;
        self.1.update(data);
    }

    pub fn sum(&self) -> (u64, u32) {
        (self.0, self.1.clone().finalize())
    }
}

pub fn note(message: impl Display) {
    stderr::note(format_args!("export: {message}"));
}

pub fn items(count: u64) -> String {
    format!("{count} item{}", if count == 1 { "" } else { "s" })
}
