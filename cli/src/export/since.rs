//! Incremental runs: `FILE.since` says from where to ask, and what comes is merged into `FILE`.
//!
//! The state is saved before the file is replaced, with a mark for the old file and one for the
//! new. So whichever of them a kill leaves, the next run loses nothing.

use super::arguments::Arguments;
use super::format::{Format, field};
use super::mark::{self, Reading, Value};
use super::output::{Tally, items, note};
use crate::partial_file::{self, PartialFile};
use serde::{Deserialize, Serialize};
use serde_json::{json, value::RawValue};
use sha2::{Digest, Sha256};
use std::collections::{HashMap, HashSet};
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use tempfile::TempPath;
use tower::BoxError;
use tower_http_retry::paginate::{Checkpoint, Paginator};

const FORMAT: &str = "http-retry-since";
/// How much is gathered for one write, and for one gzip member.
const PIECE: usize = 256 * 1024;

pub struct Since {
    field: String,
    key: Option<String>,
    path: PathBuf,
    state: State,
    /// Whether the file holds the records of earlier runs.
    adds_to_file: bool,
}

#[derive(Serialize, Deserialize)]
struct State {
    /// A digest of the options that give the marks their meaning.
    options: String,
    /// The start of the unfiltered list, which recognises its request.
    list: Checkpoint,
    /// The latest first.
    files: Vec<Version>,
}

#[derive(Serialize, Deserialize)]
struct Version {
    bytes: u64,
    crc32: u32,
    /// JSON text. `None` asks for everything.
    mark: Option<String>,
}

impl Since {
    /// `list` makes the paginator without a filter, and no request is sent through it.
    pub fn open(
        arguments: &Arguments,
        list: impl Fn() -> Result<Paginator, BoxError>,
    ) -> Result<Option<Self>, BoxError> {
        let Some(field) = &arguments.since_field else { return Ok(None) };
        let file = arguments.output.as_ref().ok_or("--since-field needs a file for -o")?;
        if !field.is_empty() && !field.starts_with('/') {
            return Err("--since-field is a JSON pointer, such as /updated_at".into());
        }
        let path = partial_file::beside(file, ".since");
        let options = json!([field, arguments.since_param, arguments.items]).to_string();
        let (options, mut files) = (partial_file::digest(&options), Vec::new());
        let stored = partial_file::load::<State>(&path, FORMAT)?;
        let adds_to_file = stored.is_some() && file.exists();
        if let Some(stored) = stored {
            if stored.options != options || list()?.resume(stored.list).is_err() {
                let problem = "it was made for another URL, or other options or headers";
                return Err(partial_file::refusal(&path, problem).into());
            }
            let found = File::open(file).and_then(Tally::of).ok().map(|tally| tally.sum());
            files.extend(stored.files.into_iter().find(|it| found == Some((it.bytes, it.crc32))));
            if files.is_empty() {
                if adds_to_file {
                    check_edited(file, field)?;
                }
                note("the file is not as the last run left it, so everything is fetched");
            }
        }
        let state = State { options, list: list()?.pages::<()>().checkpoint().clone(), files };
        Ok(Some(Self {
            field: field.clone(),
            key: arguments.key.clone(),
            path,
            state,
            adds_to_file,
        }))
    }

    /// The JSON of the value to filter by.
    pub fn mark(&self) -> Option<&str> {
        self.state.files.first()?.mark.as_deref()
    }

    /// No filter would find a later change to a record without a value.
    pub fn check(&self, records: &[Box<RawValue>]) -> io::Result<()> {
        records.iter().try_for_each(|record| self.value(record.get()).map(drop))
    }

    fn value(&self, record: &str) -> io::Result<(Value, String)> {
        let json = field(record, &self.field);
        json.and_then(|json| Some((Value::read(json)?, json.into()))).ok_or_else(|| {
            let problem =
                if json.is_none() { "missing" } else { "neither a number nor an ISO 8601 time" };
            io::Error::other(format!("in a record, the --since-field {} is {problem}", self.field))
        })
    }

    /// Merges the run's records into the file.
    pub fn finish(mut self, run: PartialFile, format: Format, reading: &Reading) -> io::Result<()> {
        let (new, target) = (partial_file::beside(&run.target, ".part"), run.target.clone());
        let values = || Ok(format.read(&new)?.map(|record| self.value(&record?)));
        let chosen = mark::choose(values, reading)?;
        let marks = chosen.into_iter().chain(self.mark().map(String::from));
        let mark = marks.max_by_key(|mark| Value::read(mark));

        let scratch = TempPath::try_from_path(partial_file::beside(&target, ".merged"))?;
        let mut merged = File::create(&scratch)?;
        merged.set_permissions(run.file.metadata()?.permissions())?;
        let (mut tally, mut piece) = (Tally::default(), Vec::new());
        let mut write = |record: Option<&str>| {
            record.iter().try_for_each(|record| writeln!(piece, "{record}"))?;
            if piece.len() >= PIECE || record.is_none() {
                let data = format.encode(&piece)?;
                tally.add(&data);
                merged.write_all(&data)?;
                piece.clear();
            }
            Ok(())
        };
        let old = self.adds_to_file.then_some(&*target);
        let added = self.merge(old, &new, format, |record| write(Some(record)))?;
        write(None)?;
        merged.sync_all()?;

        // The checkpoint belongs to the old mark, so it goes first.
        run.truncate(0)?;
        let (bytes, crc32) = tally.sum();
        self.state.files.insert(0, Version { bytes, crc32, mark });
        partial_file::save(&self.path, FORMAT, &self.state)?;
        fs::rename(&scratch, &target)?;
        note(format_args!("{} new or changed", items(added)));
        Ok(())
    }

    /// Writes the old records, less those whose key has come again with other content, and then the
    /// new ones that were not among them. Returns how many those were.
    fn merge(
        &self,
        old: Option<&Path>,
        new: &Path,
        format: Format,
        mut write: impl FnMut(&str) -> io::Result<()>,
    ) -> io::Result<u64> {
        let key = |record: &str| Some(digest(field(record, self.key.as_ref()?)?));
        // Records can be alike, so each is counted: how often it has come, and how often it was there.
        let (mut counts, mut keys) = (HashMap::<_, [u32; 2]>::new(), HashSet::new());
        if let Some(old) = old {
            for record in format.read(new)? {
                let record = record?;
                counts.entry(digest(&record)).or_default()[0] += 1;
                keys.extend(key(&record));
            }
            for record in format.read(old)? {
                let record = record?;
                match counts.get_mut(&digest(&record)) {
                    Some([came, was_there]) if *was_there < *came => *was_there += 1,
                    _ if key(&record).is_some_and(|key| keys.contains(&key)) => continue,
                    _ => {}
                }
                write(&record)?;
            }
        }
        let mut added = 0;
        for record in format.read(new)? {
            let record = record?;
            match old.and_then(|_| counts.get_mut(&digest(&record))) {
                Some([_, was_there]) if *was_there > 0 => *was_there -= 1,
                _ => {
                    write(&record)?;
                    added += 1;
                }
            }
        }
        Ok(added)
    }
}

/// What is kept of a file that someone has changed must still be records.
fn check_edited(file: &Path, pointer: &str) -> Result<(), String> {
    let unusable = |problem: &dyn Display| {
        format!("cannot add to {}: {problem}; mend it, or delete it to start over", file.display())
    };
    for (number, record) in (1..).zip(Format::of(file)?.read(file).map_err(|it| unusable(&it))?) {
        if field(&record.map_err(|it| unusable(&it))?, pointer).is_none() {
            return Err(unusable(&format_args!(
                "its record {number} is not one line of JSON with {pointer}"
            )));
        }
    }
    Ok(())
}

fn digest(text: &str) -> [u8; 16] {
    *Sha256::digest(text).first_chunk().expect("SHA-256 has 32 bytes")
}
