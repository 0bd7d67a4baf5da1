//! What layers know about an attempt, and tell each other.

mod error_kind;
mod extensions;
mod history;
mod hops;
mod idempotence;
mod key;
mod method;
mod outcome;
mod overrides;
mod probe;
mod result;
mod snapshot;
mod status;
mod stop;
mod verdict;

pub use error_kind::{ErrorClass, ErrorKind};
pub use history::{Attempt, History};
pub use key::IdempotencyKey;
pub use outcome::{Health, Load, Outcome};
pub use overrides::RetryOverride;
pub use result::{AttemptResult, ResponseView};
pub use stop::Stop;
pub use verdict::Verdict;

pub(crate) use extensions::{
    Buffered, Deadline, NoQueue, Paced, Redirected, Resent, Resumer, RetriedOutside,
};
pub(crate) use history::Ending;
pub(crate) use hops::{CopyMayHaveRun, EndpointInUse, IsHedge, Previous};
pub(crate) use idempotence::{Idempotence, is_effect_unknown};
pub(crate) use method::{
    IDEMPOTENCY_KEY, IDEMPOTENT_METHODS, has_idempotency_key, is_idempotency_key,
};
pub(crate) use probe::Probe;
pub(crate) use snapshot::Snapshot;
pub(crate) use status::{StatusSet, is_failure, is_transient};
pub(crate) use verdict::Timing;
