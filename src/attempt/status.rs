//! Sets of statuses.

use http::StatusCode;
use std::fmt;

/// A set of status codes, one bit each.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct StatusSet([u64; 16]);

impl StatusSet {
    pub(crate) fn matching(is_member: impl Fn(StatusCode) -> bool) -> Self {
        let mut set = Self::default();
        for status in Self::all().filter(|status| is_member(*status)) {
            set.0[usize::from(status.as_u16() / 64)] |= 1 << (status.as_u16() % 64);
        }
        set
    }

    #[inline]
    pub(crate) fn contains(&self, status: StatusCode) -> bool {
        self.0[usize::from(status.as_u16() / 64)] >> (status.as_u16() % 64) & 1 == 1
    }

    fn all() -> impl Iterator<Item = StatusCode> {
        (100..1000).filter_map(|code| StatusCode::from_u16(code).ok())
    }
}

impl fmt::Debug for StatusSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(Self::all().filter(|status| self.contains(*status))).finish()
    }
}

#[inline]
pub(crate) fn is_failure(status: StatusCode) -> bool {
    status.as_u16() >= 400
}

/// The statuses that pass with time. 520 to 524 are Cloudflare's for a failing origin, and 529 is
/// "overloaded".
#[inline]
pub(crate) fn is_transient(status: StatusCode) -> bool {
    matches!(status.as_u16(), 408 | 429 | 500 | 502..=504 | 520..=524 | 529)
}
