//! The layer.

use super::pool::Pool;
use super::{Endpoint, Failover};
use crate::attempt::Idempotence;
use crate::util::SettingError;
use std::sync::Arc;
use tower::Layer;

/// Fails over between endpoints. See the [module](super).
///
/// In a [`StandardLayer`](crate::StandardLayer), the retry layer's settings say which requests are
/// idempotent. Alone it has the retry layer's defaults, and reads a
/// [`RetryOverride`](crate::retry::RetryOverride).
#[derive(Clone, Debug)]
#[must_use]
pub struct FailoverLayer {
    pool: Arc<Pool>,
    idempotence: Idempotence,
}

impl FailoverLayer {
    /// A layer for these endpoints, in order of preference.
    ///
    /// # Errors
    ///
    /// If there is none.
    pub fn new(endpoints: impl IntoIterator<Item = Endpoint>) -> Result<Self, SettingError> {
        let endpoints: Vec<_> = endpoints.into_iter().collect();
        if endpoints.is_empty() {
            return Err(SettingError::new("endpoints", "there must be at least one"));
        }
        Ok(Self { pool: Arc::new(Pool::new(endpoints)), idempotence: Idempotence::default() })
    }

    pub(crate) fn following(&self, idempotence: Idempotence) -> Self {
        Self { pool: self.pool.clone(), idempotence }
    }
}

impl<S> Layer<S> for FailoverLayer {
    type Service = Failover<S>;

    fn layer(&self, inner: S) -> Self::Service {
        Failover { inner, pool: self.pool.clone(), idempotence: self.idempotence.clone() }
    }
}
