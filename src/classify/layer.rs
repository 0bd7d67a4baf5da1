//! The layer that classifies for the layers around it.

use super::future::classify;
use super::{Classified, Classify, Rules};
use crate::error::Error;
use http::Response;
use std::sync::Arc;
use tower::Layer;

/// Classifies each attempt, and leaves the [`Outcome`](super::Outcome) for the outer layers.
///
/// ```
/// use tower::ServiceBuilder;
/// use tower_http_retry::classify::{AttemptResult, ClassifyLayer, Health, Outcome};
/// use tower_http_retry::{BreakerLayer, RetryLayer};
///
/// fn maintenance(result: AttemptResult<'_>, default: Outcome) -> Outcome {
///     let is_down = result.response().is_some_and(|it| it.headers().contains_key("x-maintenance"));
///     if is_down { default.with_success(false).with_health(Health::Down) } else { default }
/// }
///
/// let layers = ServiceBuilder::new()
///     .layer(RetryLayer::new())
///     .layer(BreakerLayer::new())
///     .layer(ClassifyLayer::new(maintenance));
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct ClassifyLayer {
    rules: Option<Arc<Rules>>,
}

impl ClassifyLayer {
    /// A layer that asks `classifier` about every attempt.
    pub fn new(classifier: impl Classify) -> Self {
        Self::of(Rules { classifiers: vec![Arc::new(classifier)], ..Rules::default() })
    }

    pub(crate) fn of(rules: Rules) -> Self {
        Self { rules: (!rules.is_empty()).then(|| Arc::new(rules)) }
    }

    /// Does to a result what the layer's service would.
    #[inline]
    pub(crate) fn apply<B>(&self, result: &mut Result<Response<B>, Error>) {
        classify(self.rules.as_deref(), result);
    }
}

impl<S> Layer<S> for ClassifyLayer {
    type Service = Classified<S>;

    fn layer(&self, inner: S) -> Self::Service {
        Classified { inner, rules: self.rules.clone() }
    }
}
