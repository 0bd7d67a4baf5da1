//! An output file that a later run can finish.
//!
//! The content grows in `FILE.part`, `FILE.checkpoint` says how to go on, and `FILE` appears only
//! when it is whole.

use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use std::fs::{self, File, TryLockError};
use std::io::{self, Seek};
use std::path::{Path, PathBuf};

const VERSION: u64 = 1;

pub struct PartialFile {
    /// Locked, so that two runs cannot mix their output.
    pub file: File,
    pub target: PathBuf,
    format: &'static str,
}

impl PartialFile {
    /// `format` names the kind of checkpoint.
    pub fn open(target: &Path, format: &'static str) -> Result<Self, String> {
        Self::create(target, format)
            .map_err(|error| format!("cannot write {}: {error}", target.display()))
    }

    fn create(target: &Path, format: &'static str) -> io::Result<Self> {
        // The rename must replace neither a link nor a pipe or device.
        let target = fs::canonicalize(target).unwrap_or_else(|_| target.into());
        let existing = fs::metadata(&target).ok();
        if existing.as_ref().is_some_and(|old| !old.is_file()) {
            return Err(io::Error::other("it is not a regular file"));
        }
        let part = beside(&target, ".part");
        let file =
            File::options().read(true).write(true).create(true).truncate(false).open(part)?;
        // Some file systems have no locks.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(io::Error::other("another run is writing it"));
        }
        existing.map_or(Ok(()), |old| file.set_permissions(old.permissions()))?;
        Ok(Self { file, target, format })
    }

    pub fn checkpoint_path(&self) -> PathBuf {
        beside(&self.target, ".checkpoint")
    }

    pub fn has_checkpoint(&self) -> bool {
        self.checkpoint_path().exists()
    }

    /// What an earlier run saved.
    pub fn load<T: DeserializeOwned>(&self) -> Result<Option<T>, String> {
        load(&self.checkpoint_path(), self.format)
    }

    pub fn refusal(&self, problem: &str) -> String {
        refusal(&self.checkpoint_path(), problem)
    }

    pub fn save(&self, state: &impl Serialize) -> io::Result<()> {
        save(&self.checkpoint_path(), self.format, state)
    }

    /// Keeps this many bytes, and goes on after them. With none, the checkpoint goes too.
    pub fn truncate(&self, length: u64) -> io::Result<()> {
        if length == 0 {
            self.remove_checkpoint()?;
        }
        self.file.set_len(length)?;
        (&self.file).seek(io::SeekFrom::Start(length)).map(drop)
    }

    pub fn finish(self) -> io::Result<()> {
        self.file.sync_all()?;
        fs::rename(beside(&self.target, ".part"), &self.target)?;
        self.remove_checkpoint()
    }

    fn remove_checkpoint(&self) -> io::Result<()> {
        let _ = fs::remove_file(beside(&self.target, ".checkpoint.new"));
        if self.has_checkpoint() { fs::remove_file(self.checkpoint_path()) } else { Ok(()) }
    }
}

/// Without a checkpoint, no later run has a use for the content.
impl Drop for PartialFile {
    fn drop(&mut self) {
        if !self.has_checkpoint() {
            let _ = fs::remove_file(beside(&self.target, ".part"));
        }
    }
}

/// The state in a file of this `format`, if the file is there.
pub fn load<T: DeserializeOwned>(path: &Path, format: &str) -> Result<Option<T>, String> {
    if !path.exists() {
        return Ok(None);
    }
    let text = crate::text_file::read(path);
    let stored =
        text.and_then(|text| serde_json::from_str::<Value>(&text).map_err(|it| it.to_string()));
    let state = stored.and_then(|stored| match &stored["version"] {
        _ if stored["format"] != format => Err("another command wrote it".into()),
        version if version == VERSION => {
            T::deserialize(&stored["state"]).map_err(|it| it.to_string())
        }
        version => Err(format!("it has version {version}, and this program reads {VERSION}")),
    });
    state.map(Some).map_err(|problem| refusal(path, &problem))
}

pub fn refusal(path: &Path, problem: &str) -> String {
    format!("cannot use {}: {problem}; delete it to start over", path.display())
}

/// Replaces the file in one step.
pub fn save(path: &Path, format: &str, state: &impl Serialize) -> io::Result<()> {
    let stored = json!({ "format": format, "version": VERSION, "state": state });
    let scratch = beside(path, ".new");
    fs::write(&scratch, format!("{stored}\n"))?;
    fs::rename(scratch, path)
}

/// Lets a checkpoint recognise a request without holding its secrets.
pub fn digest(request: &str) -> String {
    format!("{:x}", Sha256::digest(request))
}

pub fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}
