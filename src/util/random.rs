//! Numbers that no other process will draw.

use std::hash::{BuildHasher, RandomState};

/// The operating system seeds each `RandomState`. The generator for jitter is seeded from the
/// clock, which is too weak for identifiers.
pub(crate) fn unique_bits() -> u128 {
    let keyed = RandomState::new();
    u128::from(keyed.hash_one(0)) << 64 | u128::from(keyed.hash_one(1))
}
