//! How an upload is going, for the attempt timeout to see.

use crate::util::lock;
use std::sync::{Arc, Mutex};
use tokio::time::Instant;

/// Written by a body as the connection reads it.
#[derive(Clone, Debug, Default)]
pub struct Progress(Arc<Mutex<Upload>>);

#[derive(Clone, Copy, Debug, Default)]
pub(crate) enum Upload {
    #[default]
    NotBegun,
    /// When the connection last took a piece.
    Moved(Instant),
    /// The connection wants more, and the source has had nothing since the last piece.
    AwaitingSource(Option<Instant>),
}

impl Upload {
    pub(crate) fn last_moved(self) -> Option<Instant> {
        match self {
            Self::NotBegun => None,
            Self::Moved(at) => Some(at),
            Self::AwaitingSource(since) => since,
        }
    }
}

impl Progress {
    pub(crate) fn get(&self) -> Upload {
        *lock(&self.0)
    }

    pub(super) fn restart(&self) {
        *lock(&self.0) = Upload::NotBegun;
    }

    pub(super) fn note_poll(&self, is_ready: bool) {
        let mut upload = lock(&self.0);
        *upload = if is_ready {
            Upload::Moved(Instant::now())
        } else {
            Upload::AwaitingSource(upload.last_moved())
        };
    }
}
