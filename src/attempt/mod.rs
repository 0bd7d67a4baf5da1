//! What layers know about an attempt, and tell each other.

#[cfg(feature = "test-util")]
mod builders;
mod error_kind;
mod history;
mod idempotence;
mod journey;
mod outcome;
mod overrides;
mod result;
mod snapshot;
mod status;
mod step;
mod verdict;

pub use error_kind::{ErrorClass, ErrorKind};
pub use history::{Attempt, History, Stop};
pub use idempotence::IdempotencyKey;
pub use outcome::{Health, Load, Outcome};
pub use overrides::RetryOverride;
pub use result::{AttemptResult, ResponseView};
pub use step::{Activity, Step};
pub use verdict::Verdict;

pub(crate) use history::Ending;
pub(crate) use idempotence::{
    IDEMPOTENCY_KEY, Idempotence, Repeatable, answers_a_repeat, has_content, has_idempotency_key,
    is_effect_unknown, is_read,
};
pub(crate) use journey::{Journey, Log, NamedWaits, Preparation, Previous, Resumer, Waiting, Work};
pub(crate) use result::{Buffered, Redirected};
pub(crate) use snapshot::Snapshot;
pub(crate) use status::{StatusSet, is_failure, is_transient};
pub(crate) use verdict::Timing;
