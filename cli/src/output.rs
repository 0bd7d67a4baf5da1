//! Where a body goes. A file appears only once it is complete.

use std::fs::{self, File};
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use tempfile::TempPath;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tower::BoxError;

pub struct Output {
    writer: Box<dyn AsyncWrite + Unpin>,
    /// A scratch file, which is removed on drop, and the name that it gets when it is complete.
    rename: Option<(TempPath, PathBuf)>,
    is_terminal: bool,
}

impl Output {
    pub fn stdout() -> Self {
        let is_terminal = io::stdout().is_terminal();
        Self { writer: Box::new(tokio::io::stdout()), rename: None, is_terminal }
    }

    pub fn file(path: &Path) -> Result<Self, BoxError> {
        Self::create(path)
            .map_err(|error| format!("cannot write {}: {error}", path.display()).into())
    }

    /// A file whose name is the caller's concern.
    pub fn open_file(file: File) -> Self {
        Self { writer: Box::new(tokio::fs::File::from_std(file)), rename: None, is_terminal: false }
    }

    fn create(path: &Path) -> io::Result<Self> {
        // A rename must replace neither a link nor a pipe or device.
        let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let existing = fs::metadata(&path).ok();
        let (file, rename) = match path.parent() {
            Some(folder) if existing.as_ref().is_none_or(fs::Metadata::is_file) => {
                let (file, scratch) = (tempfile::Builder::new().prefix(".fetch-").suffix(".part"))
                    .make_in(folder, |path| File::create_new(path))?
                    .into_parts();
                existing.map_or(Ok(()), |old| file.set_permissions(old.permissions()))?;
                (file, Some((scratch, path)))
            }
            _ => (File::create(path)?, None),
        };
        let is_terminal = file.is_terminal();
        Ok(Self { writer: Box::new(tokio::fs::File::from_std(file)), rename, is_terminal })
    }

    /// Whether nobody sees what is written until it is finished.
    pub fn is_scratch(&self) -> bool {
        self.rename.is_some()
    }

    pub fn is_terminal(&self) -> bool {
        self.is_terminal
    }

    pub async fn write(&mut self, data: &[u8]) -> Result<(), BoxError> {
        let written = async {
            self.writer.write_all(data).await?;
            self.writer.flush().await
        };
        written.await.map_err(|error| format!("cannot write the body: {error}").into())
    }

    pub fn finish(self) -> Result<(), BoxError> {
        drop(self.writer);
        Ok(self.rename.map_or(Ok(()), |(scratch, path)| scratch.persist(path))?)
    }
}
