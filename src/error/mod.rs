//! The one error type of every layer, and what other libraries' errors mean.

mod as_error;
mod chain;
mod opaque;
mod text;
mod transport;

pub use as_error::AsError;
pub use opaque::Error;

pub(crate) use chain::chain;
pub(crate) use opaque::{Answer, attach_log, attach_outcome};
#[cfg(any(feature = "grpc", feature = "reqwest"))]
pub(crate) use transport::is_unsent_but_for_head;
