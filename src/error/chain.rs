//! Walks an error's sources.

use std::error::Error as StdError;
use std::io;

pub(super) type Link<'a> = &'a (dyn StdError + 'static);

/// Real chains are under ten links. The bound ends a cyclic one.
const MAX_LINKS: usize = 64;

/// The error and its sources, outermost first.
pub(crate) fn chain(error: Link<'_>) -> impl Iterator<Item = Link<'_>> {
    // `io::Error::source` skips the error that it wraps.
    std::iter::successors(Some(error), |&link| match link.downcast_ref::<io::Error>() {
        Some(io) => io.get_ref().map(|payload| payload as Link<'_>),
        None => link.source(),
    })
    .take(MAX_LINKS)
}
