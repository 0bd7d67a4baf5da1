//! The output folder, which stays sound wherever the program is killed.
//!
//! A page is written in `partial/`, moved to `pages/` once whole, and only then added to the index.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;
use tempfile::NamedTempFile;
use url::Url;

const VERSION: u64 = 1;
const HEADER: &str = "{\"format\":\"crawl-index\",\"version\":1}\n";
/// Another process may be writing a younger partial file.
const ABANDONED_AFTER: Duration = Duration::from_secs(600);

pub struct Folder {
    root: PathBuf,
    index: File,
}

/// One line of the index.
#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub url: String,
    pub file: String,
    pub bytes: u64,
    pub final_url: String,
    pub status: u16,
    pub content_type: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub etag: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_modified: Option<String>,
}

impl Folder {
    /// Also gives the entries of the pages that are there, by URL.
    pub fn open(root: &Path) -> Result<(Self, HashMap<String, Entry>), String> {
        Self::prepare(root).map_err(|error| format!("cannot use {}: {error}", root.display()))
    }

    pub fn begin_page(&self) -> io::Result<NamedTempFile> {
        // The usual constructors would hide the page from other users.
        let create = |path: &Path| File::create_new(path);
        tempfile::Builder::new().prefix("page-").make_in(self.root.join("partial"), create)
    }

    pub fn keep_page(&self, page: NamedTempFile, entry: &Entry) -> io::Result<()> {
        page.as_file().sync_all()?;
        page.persist(self.root.join(&entry.file))?;
        // One write, so that lines from several workers and processes never mix.
        (&self.index).write_all((serde_json::to_string(entry)? + "\n").as_bytes())
    }

    fn prepare(root: &Path) -> io::Result<(Self, HashMap<String, Entry>)> {
        fs::create_dir_all(root)?;
        let path = root.join("index.jsonl");
        let mut index = File::options().read(true).append(true).create(true).open(path)?;
        let lines = read_index(&mut index)?;
        let entries = lines.split(|byte| *byte == b'\n').flat_map(serde_json::from_slice::<Entry>);
        let is_whole = |entry: &Entry| {
            fs::metadata(root.join(&entry.file)).is_ok_and(|file| file.len() == entry.bytes)
        };
        let mut saved: HashMap<_, _> = entries.map(|entry| (entry.url.clone(), entry)).collect();
        saved.retain(|_, entry| is_whole(entry));
        fs::create_dir_all(root.join("pages"))?;
        fs::create_dir_all(root.join("partial"))?;
        for partial in fs::read_dir(root.join("partial"))?.flatten() {
            let age = partial.metadata().ok().and_then(|file| file.modified().ok()?.elapsed().ok());
            let is_ours = partial.file_name().to_string_lossy().starts_with("page-");
            if is_ours && age > Some(ABANDONED_AFTER) {
                let _ = fs::remove_file(partial.path());
            }
        }
        Ok((Self { root: root.to_owned(), index }, saved))
    }
}

/// The whole lines of the index. Starts a new index, and cuts off a torn last line.
fn read_index(index: &mut File) -> io::Result<Vec<u8>> {
    let mut lines = Vec::new();
    index.read_to_end(&mut lines)?;
    if !HEADER.as_bytes().starts_with(&lines) {
        check_version(lines.split(|byte| *byte == b'\n').next().unwrap_or_default())?;
    }
    let whole = lines.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
    if whole < lines.len() {
        index.set_len(whole as u64)?;
        lines.truncate(whole);
    }
    if lines.is_empty() {
        index.write_all(HEADER.as_bytes())?;
    }
    Ok(lines)
}

fn check_version(header: &[u8]) -> io::Result<()> {
    let header: serde_json::Value = serde_json::from_slice(header).unwrap_or_default();
    let problem = match &header["version"] {
        _ if header["format"] != "crawl-index" => "was not written by crawl".to_owned(),
        version if version == VERSION => return Ok(()),
        version => format!("has format version {version}, and this program knows only {VERSION}"),
    };
    Err(io::Error::other(format!("its index.jsonl {problem}; choose another folder")))
}

/// `pages/HASH-HINT`. The hash makes the name unique; the hint is for people, and holds no
/// character that a file system gives a meaning.
pub fn file_name(url: &Url) -> String {
    let hash = format!("{:x}", Sha256::digest(url.as_str()));
    let place = format!("{}{}", url.host_str().unwrap_or_default(), url.path());
    let hint = place.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.' && c != '-', "_");
    let hint = hint[hint.len().saturating_sub(80)..].trim_end_matches(['.', '_']);
    format!("pages/{}-{hint}", &hash[..32])
}
