//! Small tools that know nothing of retries.

pub(crate) mod clock;
pub(crate) mod credential;
pub(crate) mod headers;
pub(crate) mod known_header;
pub(crate) mod origin;

mod closing;
mod setting;

pub use setting::SettingError;

pub(crate) use closing::{Closed, Closing};

use std::hash::{BuildHasher, RandomState};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Our critical sections leave their state whole, so a panic elsewhere need not spread.
#[inline]
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A number that no other process will draw. The operating system seeds each `RandomState`. The generator for jitter is seeded from the
/// clock, which is too weak for identifiers.
pub(crate) fn unique_bits() -> u128 {
    let keyed = RandomState::new();
    u128::from(keyed.hash_one(0)) << 64 | u128::from(keyed.hash_one(1))
}

/// Processes compare these through Redis, so it cannot be a library's hash, which may change.
#[inline]
pub(crate) fn hash(seed: u64, bytes: &[u8]) -> u64 {
    let mix = |state: u64, word: u64| {
        let product = u128::from(state ^ word ^ 0x243f_6a88_85a3_08d3) * 0x9e37_79b9_7f4a_7c15;
        product as u64 ^ (product >> 64) as u64
    };
    let (words, rest) = bytes.as_chunks();
    let last = rest.iter().fold(1, |word, byte| word << 8 | u64::from(*byte));
    mix(words.iter().map(|word| u64::from_le_bytes(*word)).fold(seed, mix), last)
}

/// The accessors that tower's middleware has by convention, for the field `inner: S` or the one named.
macro_rules! inner_accessors {
    () => {
        crate::util::inner_accessors!(inner);
    };
    ($($field:ident).+) => {
        /// The inner service.
        pub fn get_ref(&self) -> &S {
            &self.$($field).+
        }

        /// The inner service, mutably.
        pub fn get_mut(&mut self) -> &mut S {
            &mut self.$($field).+
        }

        /// Removes this middleware and returns the inner service.
        pub fn into_inner(self) -> S {
            self.$($field).+
        }
    };
}
pub(crate) use inner_accessors;

/// A `Debug` that shows only the name, for a type that holds closures, futures or secrets.
macro_rules! opaque_debug {
    ($name:ident $(<$($parameter:ident),+>)?) => {
        impl $(<$($parameter),+>)? std::fmt::Debug for $name $(<$($parameter),+>)? {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    };
}
pub(crate) use opaque_debug;

/// Takes the instance of a service that was polled ready, with whatever it has reserved.
#[inline]
pub(crate) fn take_ready<S: Clone>(service: &mut S) -> S {
    let unready = service.clone();
    std::mem::replace(service, unready)
}
