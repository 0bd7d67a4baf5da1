//! Shares holds and learned rates through Redis, in the background.

mod exchange;
mod link;
mod wire;

pub(super) use exchange::Shared;
pub(super) use link::{Link, Update};
