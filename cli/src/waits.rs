//! Explains long waits, for a command that makes one request at a time.
//!
//! A retry announces its own wait. Any other shows as a request that has not left for a while.

use http::{Response, StatusCode};
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;
use tokio::time::{Instant, sleep};
use tower_http_retry::classify::{Load, Outcome};
use tower_http_retry::retry::RetryEvent;

/// A shorter wait is not worth a line.
pub const LONG_WAIT: Duration = Duration::from_millis(1500);
const CHECK_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Waits {
    state: Arc<Mutex<State>>,
    print: Arc<dyn Fn(String) + Send + Sync>,
}

#[derive(Default)]
struct State {
    /// Since when a request has waited without an explanation. It is later than now during a
    /// retry's own wait.
    unexplained_since: Option<Instant>,
    /// The latest attempt's status and load, if it was answered.
    latest: Option<(StatusCode, Load)>,
    /// When the latest response came, and the wait that it named.
    named: Option<(Instant, Duration)>,
}

impl Waits {
    pub fn new(print: impl Fn(String) + Send + Sync + 'static) -> Self {
        Self { state: Arc::default(), print: Arc::new(print) }
    }

    /// For the retry layer's hook.
    pub fn on_retry(&self) -> impl Fn(RetryEvent<'_>) + Send + Sync + use<> {
        let waits = self.clone();
        move |event| {
            let wait = event.attempt().wait().unwrap_or_default();
            waits.state().unexplained_since = Instant::now().checked_add(wait);
            (waits.print)(event.attempt().to_string());
        }
    }

    /// Wraps the future of a whole request, outside the layers that wait.
    pub async fn explain<F: Future>(self, request: F) -> F::Output {
        self.state().unexplained_since = Some(Instant::now());
        let mut request = pin!(request);
        loop {
            tokio::select! {
                output = &mut request => return output,
                () = sleep(CHECK_INTERVAL) => {}
            }
            let explanation = self.state().take_explanation();
            explanation.into_iter().for_each(&*self.print);
        }
    }

    /// Wraps the future of one attempt, inside the layers that wait.
    pub async fn observe<B, E>(
        self,
        attempt: impl Future<Output = Result<Response<B>, E>>,
    ) -> Result<Response<B>, E> {
        *self.state() = State::default();
        let response = attempt.await?;
        let (outcome, now) = (Outcome::of(&response), Instant::now());
        *self.state() = State {
            unexplained_since: Some(now).filter(|_| !outcome.is_success()),
            latest: Some((response.status(), outcome.load())),
            named: outcome.retry_after().map(|wait| (now, wait)),
        };
        Ok(response)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }
}

impl State {
    fn take_explanation(&mut self) -> Option<String> {
        let waited = Instant::now().checked_duration_since(self.unexplained_since?)?;
        let left =
            self.named.map_or(Duration::ZERO, |(at, wait)| wait.saturating_sub(at.elapsed()));
        let line = match self.latest {
            _ if waited + left < LONG_WAIT => return None,
            Some((status, _)) if !left.is_zero() => {
                let reason = match status.is_success() {
                    true => "the rate limit's quota is used up".into(),
                    false => format!("the server asked for it with {status}"),
                };
                format!("waiting {:.1}s: {reason}", left.as_secs_f64())
            }
            Some((status, Load::Rejected)) => {
                format!("waiting for the rate limit to pass: the server answered {status}")
            }
            Some((_, Load::Accepted)) => "waiting to keep to the rate limit".into(),
            _ => "waiting for the server to recover".into(),
        };
        self.unexplained_since = None;
        Some(line)
    }
}
