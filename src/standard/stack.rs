//! The types of the parts within the retry layer. An optional part is `Left` when it is on.

use super::ResponseBody;
use super::timeout::{TimeoutFuture, Timeouts};
use crate::body::Carried;
use crate::breaker::{self, Breaker};
use crate::classify::{self, Classified};
use crate::failover::{self, Failover};
use crate::hedge::{self, Hedge};
use crate::prepare::{self, Prepare};
use crate::throttle::{self, Throttle};
use tower::util::Either;
use tower::util::future::EitherResponseFuture as EitherFuture;

pub(super) type Attempts<S> = Either<Hedge<Routed<S>>, Routed<S>>;
type Routed<S> = Either<Failover<Guarded<S>>, Guarded<S>>;
type Guarded<S> = Breaker<Throttle<Classified<Prepared<S>>>>;
type Prepared<S> = Either<Prepare<Timeouts<S>>, Timeouts<S>>;

pub(super) type AttemptFuture<S, F, B, R> = EitherFuture<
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

/// Follows one accessor, such as `get_ref`, from the retry layer to the timeouts.
macro_rules! timeouts {
    ($stack:expr, $step:ident) => {{
        let routed = timeouts!(@past $stack.$step(), $step);
        let guarded = timeouts!(@past routed, $step);
        timeouts!(@past guarded.$step().$step().$step(), $step)
    }};
    (@past $optional:expr, $step:ident) => {
        match $optional {
            tower::util::Either::Left(on) => on.$step(),
            tower::util::Either::Right(off) => off,
        }
    };
}
pub(super) use timeouts;
