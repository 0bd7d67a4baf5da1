//! Small jobs that every body in this crate has.

use crate::error::Error;
use bytes::{Buf, Bytes};
use http_body::{Frame, SizeHint};
use std::io;
use tower::BoxError;

pub(super) type FrameResult = Option<Result<Frame<Bytes>, BoxError>>;

/// Free for a frame that already holds `Bytes`.
pub(crate) fn into_bytes(frame: Frame<impl Buf>) -> Frame<Bytes> {
    frame.map_data(|mut data| data.copy_to_bytes(data.remaining()))
}

/// Appends `data` if the whole stays within `limit`, and says whether it did.
pub(crate) fn append_within(kept: &mut Vec<u8>, data: &[u8], limit: usize) -> bool {
    let needed = kept.len() + data.len();
    if needed > limit {
        return false;
    }
    if needed > kept.capacity() {
        // `Vec` alone would double past the limit.
        kept.reserve_exact(kept.capacity().saturating_mul(2).clamp(needed, limit) - kept.len());
    }
    kept.extend_from_slice(data);
    true
}

/// The hint for a body with `more` bytes before it. The hint's own numbers may be a server's.
pub(crate) fn plus(hint: SizeHint, more: u64) -> SizeHint {
    let mut sum = SizeHint::new();
    sum.set_lower(hint.lower().saturating_add(more));
    if let Some(upper) = hint.upper() {
        sum.set_upper(upper.saturating_add(more));
    }
    sum
}

/// The error for a response body that ended too soon with no error of its own.
pub(crate) fn ended_early() -> Error {
    Error::of_body(io::Error::from(io::ErrorKind::UnexpectedEof))
}
