//! The trait for a user's own reading of attempts.

use crate::attempt::{AttemptResult, Outcome};

/// Changes what an attempt means to the layers. Closures implement it. The [module](super) has an
/// example.
pub trait Classify: Send + Sync + 'static {
    /// The outcome of `result`. Return `default` to leave it as it is.
    fn classify(&self, result: AttemptResult<'_>, default: Outcome) -> Outcome;
}

impl<F> Classify for F
where
    F: Fn(AttemptResult<'_>, Outcome) -> Outcome + Send + Sync + 'static,
{
    fn classify(&self, result: AttemptResult<'_>, default: Outcome) -> Outcome {
        self(result, default)
    }
}
