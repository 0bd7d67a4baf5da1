//! What the preset for LLM APIs reads: a call's model, and errors by their shape and words. It
//! knows no provider.

use super::json;
use crate::attempt::{Buffered, Health, Journey, Load, Outcome, Redirected, Verdict, is_read};
use crate::body::Resend;
use crate::hint;
use crate::util::hash;
use bytes::Bytes;
use http::request::Parts;
use http::{Response, StatusCode};

/// For a retry layer that has no list of its own.
pub(super) fn is_retried(status: StatusCode) -> bool {
    matches!(status.as_u16(), 408 | 429 | 500..600)
}

/// Tells the origin's record which model a call is for. It is in the body, or in a segment of the
/// path that would otherwise be taken for an id.
pub(super) fn note_model(head: &mut Parts, body: &mut impl Resend) {
    if is_read(&head.method) {
        return;
    }
    // Only the types that can be rebuilt are known to survive a look. Others may share a stream.
    let bytes = body.replaced_by(Bytes::new()).and_then(|_| body.peek(&head.extensions).ok()?);
    let in_body = bytes.as_deref().and_then(|it| json::member(str::from_utf8(it).ok()?, "model"));
    let segments = head.uri.path().split('/').filter(|it| it.contains(char::is_numeric));
    // Google writes `model:action`.
    let in_path = segments.filter_map(|segment| segment.split(':').next());
    let subject = in_path.chain(in_body).map(str::as_bytes).fold(0, hash);
    Journey::edit(&mut head.extensions).subject = Some(subject);
}

/// What a response with a status of failure means, before any rule of the user's.
pub(super) fn read_failure<B>(response: &Response<B>) -> Outcome {
    let (status, mut outcome) = (response.status(), Outcome::of(response));
    let body = response.extensions().get::<Buffered>().map_or(&[][..], |body| &body.0);
    let body = &body[..body.len().min(hint::MAX_BODY_SIZE)];
    // An error may be framed as an event.
    let start = body.iter().position(|byte| *byte == b'{').unwrap_or(0);
    let wait_in_body = [body, &body[start..]].map(|it| hint::read_body(it).retry_after);
    let wait_in_body = wait_in_body.into_iter().flatten().max();
    let words = Words::of(&String::from_utf8_lossy(body));
    // After a redirect, the request itself has been carried out.
    let is_own = response.extensions().get::<Redirected>().is_none();
    // No wait and no slower pace cures these.
    let incurable = |verdict| {
        let outcome = outcome.with_verdict(verdict).with_retry_after(None);
        outcome.with_load(Load::Unknown).with_health(Health::Up)
    };

    if status == StatusCode::TOO_MANY_REQUESTS && words.tell_of_oversize() {
        return incurable(Verdict::stop());
    }
    let is_spent = status.is_client_error()
        && status != StatusCode::UNAUTHORIZED
        && wait_in_body.is_none()
        && words.tell_of_spent_account(outcome.retry_after.is_some_and(|wait| !wait.is_zero()));
    if is_spent || status == StatusCode::PAYMENT_REQUIRED {
        return incurable(if is_own { Verdict::elsewhere() } else { Verdict::stop() });
    }
    if is_retried(status) && outcome.retry_after.is_none_or(|wait| wait.is_zero()) {
        outcome.retry_after = wait_in_body.or(outcome.retry_after);
    }
    // These APIs bill nothing for a failure that they report. A gateway that has stopped waiting
    // does not know of one.
    let may_be_running = matches!(status.as_u16(), 504 | 524 | 598 | 599)
        && !(outcome.is_explicit && outcome.verdict.retry);
    outcome.verdict.unprocessed |= is_own && !may_be_running;
    outcome
}

/// What an error means that a stream reports before any output: the same as the response that the
/// server would have sent, had it known in time. `None` if the request is at fault.
pub(super) fn read_stream_error(error: &str, is_redirected: bool) -> Option<Outcome> {
    let words = Words::of(error);
    let codes = ["code", "status", "status_code", "statusCode", "http_status"].into_iter();
    let mut codes =
        codes.filter_map(|key| json::member(error, key)?.trim_matches('"').parse().ok());
    let status = codes.find(|code| (400..600).contains(code)).unwrap_or_else(|| match () {
        () if words.has_any(OVERLOAD) => 529,
        () if words.has_any(PACE) || words.has_any(SHORT_PERIODS) => 429,
        () if words.has_any(SERVER_FAULTS) => 500,
        () if words.has_any(CLIENT_FAULTS) || words.tell_of_spent_account(false) => 400,
        () => 500,
    });
    let mut response = Response::builder().status(status).body(()).ok()?;
    response.extensions_mut().insert(Buffered(Bytes::copy_from_slice(error.as_bytes())));
    if is_redirected {
        response.extensions_mut().insert(Redirected);
    }
    let outcome = Outcome { is_explicit: true, ..read_failure(&response) };
    (outcome.verdict.retry || outcome.verdict.is_for_elsewhere).then_some(outcome)
}

/// An account is spent if one of these stands near a word of `LACK`.
const MONEY: &str = "balance, billing, credit, credits, funds, payment, spend, spending, wallet";
/// So it is with these, unless something shows that a rate limit is meant.
const ALLOWANCE: &str = "\
    allowance, budget, daily, month, monthly, plan, quota, subscription, trial, usage";
const LACK: &str = "\
    depleted, empty, ended, enough, error, exceeded, exceeds, exhausted, expired, hit, \
    inactive, insufficient, low, negative, no, not, out, overdue, reached, required, spent, \
    used";
/// How many words apart two may stand to be read together.
const NEAR: usize = 5;
/// These need no second word.
const SPENT: &str = "insufficient quota, arrearage, arrears, recharge, top up, 余额不足, 欠费";
const SHORT_PERIODS: &str = "concurrency, concurrent, min, minute, qps, rpm, rps, second, tpm";
const PACE: &str = "rate, ratelimit, resource exhausted, throttled, throttling, too many requests";
const OVERLOAD: &str = "busy, capacity, demand, overload, overloaded, unavailable";
const SERVER_FAULTS: &str = "api error, internal, server error, upstream";
const CLIENT_FAULTS: &str = "\
    authentication, bad request, blocked, context, denied, filter, forbidden, invalid, \
    moderation, not found, permission, policy, refusal, safety, too large, too long, \
    unauthenticated, unauthorized, unsupported, validation";

/// A text as sentences of words in lower case, so that `rate_limit`, `RateLimit` and `rate limit`
/// read alike. Each JSON string is a sentence, and links are left out.
pub(super) struct Words(Vec<Vec<String>>);

impl Words {
    pub(super) fn of(text: &str) -> Self {
        let text = &text[..(0..=hint::MAX_BODY_SIZE.min(text.len()))
            .rfind(|end| text.is_char_boundary(*end))
            .unwrap_or(0)];
        let sentences = text.split(['"', '\n', ';', '!']).flat_map(|it| it.split(". "));
        let sentences = sentences.map(|sentence| {
            let (mut spaced, mut last) = (String::new(), ' ');
            let prose = sentence.split_inclusive(' ').filter(|word| !word.contains("://"));
            for c in prose.flat_map(str::chars) {
                if c.is_uppercase() && last.is_lowercase() {
                    spaced.push(' ');
                }
                // A comma may group digits.
                if !(c == ',' && last.is_ascii_digit()) {
                    spaced.push(if c.is_alphanumeric() { c.to_ascii_lowercase() } else { ' ' });
                }
                last = c;
            }
            Vec::from_iter(spaced.split_whitespace().map(String::from))
        });
        Self(sentences.filter(|words| !words.is_empty()).collect())
    }

    pub(super) fn all(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.0.iter().flatten().map(String::as_str)
    }

    pub(super) fn has_any(&self, phrases: &str) -> bool {
        let has = |sentence: &[String], phrase: &str| match phrase.is_ascii() {
            true => sentence
                .windows(phrase.split(' ').count())
                .any(|words| words.iter().eq(phrase.split(' '))),
            // Chinese has no spaces.
            false => sentence.iter().any(|word| word.contains(phrase)),
        };
        self.0.iter().any(|sentence| phrases.split(", ").any(|phrase| has(sentence, phrase)))
    }

    fn lacks_any(&self, things: &str) -> bool {
        let has = |words: &[String], list: &str| {
            list.split(", ").any(|it| words.iter().any(|word| word == it))
        };
        let mut spans = self.0.iter().flat_map(|it| it.windows(it.len().min(NEAR + 1)));
        spans.any(|words| has(words, things) && has(words, LACK))
    }

    fn tell_of_spent_account(&self, head_names_wait: bool) -> bool {
        let may_be_pace = head_names_wait || self.has_any(PACE);
        !self.has_any(SHORT_PERIODS)
            && (self.has_any(SPENT)
                || self.lacks_any(MONEY)
                || !may_be_pace && self.lacks_any(ALLOWANCE))
    }

    /// Whether the request is larger than a quota is when full, in so many words or by the figures.
    fn tell_of_oversize(&self) -> bool {
        let after = |name: &str| {
            let pairs = self.all().zip(self.all().skip(1));
            pairs.filter(|pair| pair.0 == name).find_map(|pair| pair.1.parse::<u64>().ok())
        };
        match after("limit").zip(after("requested")) {
            Some((limit, requested)) => requested > limit,
            None => self.has_any("too large, too big, larger than"),
        }
    }
}
