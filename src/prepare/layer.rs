//! The layer, and its settings as builder methods.

use super::steps::Steps;
use super::{Outgoing, Prepare, Token};
use std::sync::Arc;
use std::time::Duration;
use tower::{BoxError, Layer};

/// Adds tokens to each attempt and runs hooks on it. See the [module](super).
#[derive(Clone, Debug)]
#[must_use]
pub struct PrepareLayer {
    steps: Arc<Steps>,
}

impl PrepareLayer {
    /// A layer with nothing to do yet.
    pub fn new() -> Self {
        let timeout = Some(Duration::from_secs(30));
        Self { steps: Arc::new(Steps { tokens: Vec::new(), hooks: Vec::new(), timeout }) }
    }

    /// Adds a hook. Hooks run in order, after the tokens have been added. If one fails, nothing is
    /// sent, and the request ends with [`ErrorKind::Prepare`](crate::ErrorKind::Prepare).
    pub fn hook<F>(mut self, hook: impl Fn(Outgoing) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Outgoing, BoxError>> + Send + 'static,
    {
        Arc::make_mut(&mut self.steps).hooks.push(Arc::new(move |attempt| Box::pin(hook(attempt))));
        self
    }

    /// Adds a token. Servers that need different ones each have their own.
    pub fn token(mut self, token: Token) -> Self {
        Arc::make_mut(&mut self.steps).tokens.push(token);
        self
    }

    /// How long a hook, or the fetch of a token, may take; 30 s by default. `None` is no limit.
    pub fn timeout(mut self, limit: impl Into<Option<Duration>>) -> Self {
        Arc::make_mut(&mut self.steps).timeout = limit.into();
        self
    }
}

impl Default for PrepareLayer {
    fn default() -> Self {
        Self::new()
    }
}

impl<S> Layer<S> for PrepareLayer {
    type Service = Prepare<S>;

    fn layer(&self, inner: S) -> Self::Service {
        Prepare { inner, steps: self.steps.clone() }
    }
}
