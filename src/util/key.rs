//! The names under which the throttle and the breaker keep their state.

use super::origin::write_origin;
use http::request::Parts;
use http::uri::{Authority, Scheme};
use std::fmt::Write;
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub(crate) type KeyFn = dyn Fn(&Parts) -> Option<String> + Send + Sync;

/// Stands for the origin of requests whose URI has none, as inside a tonic channel. Each service
/// that a layer makes has its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Channel(u64);

impl Channel {
    pub(crate) fn new() -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(1);
        Self(COUNT.fetch_add(1, Relaxed))
    }

    /// Spells the origin, or else this channel.
    pub(crate) fn write_key(
        self,
        text: &mut String,
        scheme: Option<&Scheme>,
        authority: Option<&Authority>,
    ) {
        if authority.is_some() {
            return write_origin(text, scheme.map(Scheme::as_str), authority);
        }
        text.clear();
        let _ = write!(text, "channel-{}", self.0);
    }
}

/// A user's key may be a credential, so only a hash of it is kept.
pub(crate) fn hash_key(key: &str) -> String {
    static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    format!("{:016x}{:016x}", HASHER.hash_one((0, key)), HASHER.hash_one((1, key)))
}

/// Whether this is the hash of a user's key, and neither an origin nor a channel.
pub(crate) fn is_hashed(key: &str) -> bool {
    key.bytes().all(|byte| byte.is_ascii_hexdigit())
}

#[cfg(feature = "redis")]
pub(crate) fn is_channel(key: &str) -> bool {
    !is_hashed(key) && !key.contains("://")
}

/// What logs and snapshots call a key. Of a hash they show too little to test a guess against.
pub(crate) fn shown(key: &str) -> String {
    if is_hashed(key) { format!("key-{key:.4}") } else { key.to_owned() }
}

/// Puts the [`shown`] name in the place of each key. Two keys may have the same.
pub(crate) fn sorted_by_name<T>(by_key: impl IntoIterator<Item = (String, T)>) -> Vec<(String, T)> {
    let mut named: Vec<_> = by_key.into_iter().map(|(key, it)| (shown(&key), it)).collect();
    named.sort_by(|a, b| a.0.cmp(&b.0));
    named
}
