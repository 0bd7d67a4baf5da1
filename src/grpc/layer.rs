//! The layer and its settings.

use super::policy::{Limits, ServiceConfig};
use super::tokens::Tokens;
use super::{Grpc, config};
use crate::util::SettingError;
use std::sync::Arc;
use std::time::Duration;
use tower::Layer;

/// Retries or hedges gRPC calls as a service config says. See the [module](super).
#[derive(Clone, Debug)]
#[must_use]
pub struct GrpcLayer {
    config: Arc<ServiceConfig>,
    limits: Limits,
}

impl GrpcLayer {
    /// A layer with no policy. It keeps deadlines, retries transparently, and turns errors into
    /// statuses.
    pub fn new() -> Self {
        let limits = Limits {
            max_attempts: 5,
            max_retry_after: Duration::from_secs(120),
            replay_bytes: 256 * 1024,
        };
        Self { config: Arc::default(), limits }
    }

    /// A layer that follows the JSON of a service config.
    ///
    /// # Errors
    ///
    /// If it is not JSON, or breaks a rule of gRFC A6. The message names the field.
    pub fn from_service_config(json: &str) -> Result<Self, SettingError> {
        Ok(Self { config: Arc::new(config::parse(json)?), ..Self::new() })
    }

    /// Caps every policy's `maxAttempts`; 5 by default. With 1, nothing is retried or hedged but
    /// transparently.
    ///
    /// # Errors
    ///
    /// If it is not from 1 to 50.
    pub fn max_attempts(mut self, attempts: u32) -> Result<Self, SettingError> {
        if !(1..=50).contains(&attempts) {
            return Err(SettingError::new(
                "max_attempts",
                format!("{attempts} is not from 1 to 50"),
            ));
        }
        self.limits.max_attempts = attempts;
        Ok(self)
    }

    /// The longest pushback that is waited for; 120 s by default. A longer one ends the retries.
    pub fn max_retry_after(mut self, maximum: Duration) -> Self {
        self.limits.max_retry_after = maximum;
        self
    }

    /// How many bytes of a call's messages are kept for further attempts; 256 KiB by default. A
    /// call that sends more is committed to the attempt that sent them.
    pub fn replay_limit(mut self, bytes: usize) -> Self {
        self.limits.replay_bytes = bytes;
        self
    }
}

impl Default for GrpcLayer {
    fn default() -> Self {
        Self::new()
    }
}

impl<S> Layer<S> for GrpcLayer {
    type Service = Grpc<S>;

    fn layer(&self, inner: S) -> Self::Service {
        let tokens = Tokens::new(self.config.throttling);
        Grpc { inner, config: self.config.clone(), limits: self.limits, tokens }
    }
}
