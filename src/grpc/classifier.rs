//! What a gRPC status means to the other layers.

use super::status::{Pushback, code_in, pushback};
use crate::attempt::{AttemptResult, Health, Load, Outcome, Verdict};
use crate::classify::Classify;
use tonic::Code;

/// Reads a trailers-only status for the breaker, the throttle and the retry layer, to which it
/// would look like any other 200. [The manual](crate::_documentation::grpc#with-the-other-layers)
/// has the table.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct GrpcClassifier;

impl GrpcClassifier {
    /// The classifier. It has no settings.
    pub fn new() -> Self {
        Self
    }
}

impl Classify for GrpcClassifier {
    fn classify(&self, result: AttemptResult<'_>, default: Outcome) -> Outcome {
        let Some(headers) = result.response().map(|it| it.headers()) else { return default };
        let (health, load) = match code_in(headers) {
            None | Some(Code::Ok) => return default,
            Some(Code::Unavailable) => (Health::Failing, Load::Unavailable),
            Some(Code::ResourceExhausted) => (Health::Up, Load::Rejected),
            Some(Code::Unknown | Code::Internal | Code::DeadlineExceeded | Code::Cancelled) => {
                (Health::Unknown, Load::Unknown)
            }
            Some(_) => (Health::Up, Load::Accepted),
        };
        let outcome = default.with_success(false).with_health(health).with_load(load);
        if !matches!(load, Load::Unavailable | Load::Rejected) {
            return outcome;
        }
        match pushback(headers) {
            None => outcome.with_verdict(Verdict::retry()),
            Some(Pushback::After(wait)) => outcome
                .with_verdict(Verdict::retry().exactly(wait))
                .with_retry_after(default.retry_after().max(Some(wait))),
            // What no retry cures, no slower pace cures either.
            Some(Pushback::Stop) => outcome.with_verdict(Verdict::stop()).with_load(Load::Unknown),
        }
    }
}
