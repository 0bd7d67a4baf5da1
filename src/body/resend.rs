//! What a layer can do with a request body that has more than one attempt.

use super::{Progress, shares_stream};
use crate::attempt::Stop;
use http::Extensions;

/// A body that can be sent again: any that is `Clone`, a `ReplayBody`, or the reqwest adapter's.
///
/// A second impl of `BodyMode` for `CloneBodies` in its place would stop rustc from inferring body
/// types once its feature was turned on.
#[diagnostic::on_unimplemented(
    message = "a request body of type `{Self}` cannot be sent again",
    note = "for a body that is not `Clone`, use an outer `RetryLayer::new().replay_bodies(limit)`"
)]
pub trait Resend: Sized {
    /// Readies the body to be sent, and returns a spare for the two methods that follow.
    fn spare(&mut self, request: &Extensions) -> Self;

    /// A body that takes the place of the one that was sent.
    fn rewind(&self) -> Result<Self, Stop>;

    /// A body that can be sent while the first is still in use.
    fn fork(&self) -> Option<Self>;

    /// Whether all copies read from one stream, so that only the first to read gets the content.
    fn is_shared(&self) -> bool {
        false
    }

    /// Whether it can be rewound once this many bytes have been read.
    fn can_rewind_after(&self, _bytes: u64) -> bool {
        !self.is_shared()
    }

    /// How the upload is going, if that can be seen. A spare shows that of the body it came from.
    fn progress(&self) -> Option<Progress> {
        None
    }
}

impl<B: Clone> Resend for B {
    #[inline]
    fn spare(&mut self, _: &Extensions) -> B {
        self.clone()
    }

    fn rewind(&self) -> Result<B, Stop> {
        Ok(self.clone())
    }

    fn fork(&self) -> Option<B> {
        Some(self.clone())
    }

    fn is_shared(&self) -> bool {
        shares_stream::<B>()
    }
}
