//! Finds the rate and the concurrency that a server allows. It knows nothing of queues or scopes.
//!
//! Nothing here reads a clock. Times are seconds since a fixed start, and rates are requests a
//! second.

mod adaptive;
mod bucket;
mod controller;
mod density;
mod meter;
mod noise;
#[cfg(test)]
mod tests;
mod tuning;
mod wave;
mod window;

pub(super) use adaptive::RateController;
pub(super) use controller::{Controller, RateEstimate, Rejection, Sent};
pub(super) use meter::Meter;
pub(super) use tuning::TUNING;
