//! The layers within the retry layer, and the types that they make. An optional one is `Left` when
//! it is on.

use super::ResponseBody;
use super::limits::Limits;
use super::timeout::{TimeoutFuture, Timeouts};
use crate::body::Carried;
use crate::breaker::{self, Breaker};
use crate::classify::{self, Classified, ClassifyLayer};
use crate::failover::{self, Failover, FailoverLayer};
use crate::hedge::{self, Hedge};
use crate::prepare::{self, Prepare, PrepareLayer};
use crate::retry;
use crate::throttle::{self, Throttle};
use std::sync::Arc;
use tower::Layer;
use tower::util::Either;
use tower::util::future::EitherResponseFuture as EitherFuture;

/// All that the clones of one service share, so that a clone counts one reference.
#[derive(Debug)]
pub(super) struct Layers {
    pub(super) retry: Arc<retry::Settings>,
    pub(super) hedge: Option<Hedge<()>>,
    pub(super) failover: Option<FailoverLayer>,
    pub(super) breaker: Breaker<()>,
    pub(super) throttle: Throttle<()>,
    pub(super) classify: ClassifyLayer,
    pub(super) prepare: Option<PrepareLayer>,
    pub(super) limits: Limits,
}

impl Layers {
    pub(super) fn around<S>(&self, client: S) -> Stack<S> {
        let prepared = optional(&self.prepare, Timeouts { inner: client, limits: self.limits });
        let guarded = self.breaker.around(self.throttle.around(self.classify.layer(prepared)));
        let routed = optional(&self.failover, guarded);
        match &self.hedge {
            Some(hedge) => Either::Left(hedge.around(routed)),
            None => Either::Right(routed),
        }
    }

    #[inline]
    pub(super) fn has_optional(&self) -> bool {
        self.hedge.is_some() || self.failover.is_some() || self.prepare.is_some()
    }
}

fn optional<S, L: Layer<S>>(layer: &Option<L>, inner: S) -> Either<L::Service, S> {
    match layer {
        Some(layer) => Either::Left(layer.layer(inner)),
        None => Either::Right(inner),
    }
}

pub(super) type Stack<S> = Either<Hedge<Routed<S>>, Routed<S>>;
type Routed<S> = Either<Failover<Guarded<S>>, Guarded<S>>;
type Guarded<S> = Breaker<Throttle<Classified<Prepared<S>>>>;
type Prepared<S> = Either<Prepare<Timeouts<S>>, Timeouts<S>>;

pub(super) type StackFuture<S, F, B, R> = EitherFuture<
    hedge::ResponseFuture<Routed<S>, RoutedFuture<S, F, B, R>, Carried<B>, ResponseBody<R>>,
    RoutedFuture<S, F, B, R>,
>;
type RoutedFuture<S, F, B, R> = EitherFuture<
    failover::ResponseFuture<Guarded<S>, GuardedFuture<S, F, B, R>, Carried<B>, ResponseBody<R>>,
    GuardedFuture<S, F, B, R>,
>;
type GuardedFuture<S, F, B, R> = breaker::ResponseFuture<
    throttle::ResponseFuture<
        Classified<Prepared<S>>,
        classify::ResponseFuture<PreparedFuture<S, F, B, R>>,
        Carried<B>,
    >,
>;
type PreparedFuture<S, F, B, R> = EitherFuture<
    prepare::ResponseFuture<Timeouts<S>, TimeoutFuture<F, R>, Carried<B>>,
    TimeoutFuture<F, R>,
>;
