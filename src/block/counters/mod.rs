//! Counts flagged responses, and says when there are too many.

mod builder;
mod event;
mod handle;
mod interrupt;
mod ledger;
mod limits;
#[cfg(feature = "redis")]
mod shared;
mod snapshot;
mod totals;
mod windows;

pub use builder::CountersBuilder;
pub use handle::Counters;
pub use interrupt::Interrupt;
pub use snapshot::{Snapshot, Tally};
