//! Locking without poisoning.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Our critical sections leave their state whole, so a panic elsewhere need not spread.
#[inline]
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
