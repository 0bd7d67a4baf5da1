//! One request. Client and server both work it out from the seed and its number.

use bytes::Bytes;
use http::Method;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use std::sync::LazyLock;
use std::time::Duration;

pub const REPLAY_LIMIT: usize = 48 * 1024;
pub const BUFFER_LIMIT: usize = 16 * 1024;
pub const SCAN_LIMIT: usize = 4 * 1024;
/// Above every limit, so that bodies fall on both sides of each.
const MAX_BODY: usize = 64 * 1024;

/// Every body is a stretch of this, so a byte from another place or request shows.
static LETTERS: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut rng = StdRng::seed_from_u64(0);
    (0..2 * MAX_BODY).map(|_| rng.random_range(b'a'..=b'z')).collect()
});

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Get,
    Put,
    KeyedPost,
    UnkeyedPost,
}

#[derive(Clone, Copy, Debug)]
pub struct Job {
    pub id: u64,
    pub kind: Kind,
    pub frame_size: usize,
    /// Whether both bodies announce their length.
    pub is_sized: bool,
    /// Whether the upload pauses between frames, so that an answer can overtake it.
    pub is_slow: bool,
    /// Only text is scanned for block pages.
    pub is_text: bool,
    pub has_etag: bool,
    /// The caller gives up at this wait. A count, unlike a time, is the same on any machine.
    pub cancel_at: Option<u32>,
    /// Shorter than the attempt timeout, so that it ends a stall.
    pub deadline: Option<Duration>,
    offset: usize,
    upload_size: usize,
    download_size: usize,
}

impl Job {
    pub fn new(seed: u64, id: u64) -> Self {
        let mut rng = rng(seed, id, 0);
        let kind = match rng.random_range(0..10) {
            0..5 => Kind::Get,
            5 => Kind::Put,
            6..8 => Kind::KeyedPost,
            _ => Kind::UnkeyedPost,
        };
        let mut size = || {
            let largest = if rng.random_bool(0.4) { MAX_BODY } else { 2048 };
            rng.random_range(0..largest)
        };
        Self {
            id,
            kind,
            upload_size: if kind == Kind::Get { 0 } else { size() },
            download_size: if kind == Kind::Get { size() } else { size() / 8 },
            offset: rng.random_range(0..MAX_BODY / 2),
            frame_size: rng.random_range(1024..16 * 1024),
            is_sized: rng.random(),
            is_slow: rng.random(),
            is_text: rng.random(),
            has_etag: rng.random_bool(0.9),
            cancel_at: rng.random_bool(0.08).then(|| rng.random_range(1..=3)),
            deadline: rng
                .random_bool(0.15)
                .then(|| Duration::from_millis(rng.random_range(0..240))),
        }
    }

    pub fn method(&self) -> Method {
        match self.kind {
            Kind::Get => Method::GET,
            Kind::Put => Method::PUT,
            Kind::KeyedPost | Kind::UnkeyedPost => Method::POST,
        }
    }

    pub fn upload(&self) -> &'static [u8] {
        &LETTERS[self.offset..][..self.upload_size]
    }

    /// Editions have one size and different bytes.
    pub fn download(&self, edition: usize) -> &'static [u8] {
        &LETTERS[self.offset + 1 + edition..][..self.download_size]
    }

    /// Copies, so that a frame that is never freed shows in the heap.
    pub fn frames(&self, data: &'static [u8]) -> impl Iterator<Item = Bytes> + use<> {
        data.chunks(self.frame_size).map(Bytes::copy_from_slice)
    }
}

/// The generator for a request's attempt, from 1, or with 0 for the request itself.
pub fn rng(seed: u64, id: u64, attempt: u64) -> StdRng {
    let words = [seed, id, attempt, 0].map(u64::to_le_bytes);
    StdRng::from_seed(words.as_flattened().try_into().unwrap())
}
