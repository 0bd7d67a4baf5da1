//! One record for each origin, which the breaker, the throttle, failover and hedging share.
//!
//! A request asks the [`Gate`] for leave just before it is sent, and its [`Permit`] reports what
//! became of it. Only `gate`, `waiter`, `table` and `shared` read a clock. The other files count
//! in seconds since the origin was first seen.

mod budget;
mod demand;
mod gate;
mod hedging;
mod holds;
#[cfg(feature = "redis")]
mod link;
mod outage;
mod pace;
mod permit;
mod queue;
mod quota;
mod record;
mod refusal;
mod scope;
mod settings;
#[cfg(feature = "redis")]
mod shared;
mod snapshot;
mod suspects;
mod table;
mod waiter;

pub use demand::{Cost, Priority, Tenant};
pub use gate::ResponseFuture;
pub use outage::CircuitState;
pub use snapshot::OriginSnapshot;

pub(crate) use gate::{Desk, Gate, Passage};
pub(crate) use outage::Thresholds;
pub(crate) use permit::BodyWatch;
pub(crate) use settings::Limits;
pub(crate) use table::{Channel, KeyFn, Origin, Table};
