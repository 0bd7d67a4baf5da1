//! Request replay, response buffering and resumed downloads.

#[path = "../support/mod.rs"]
mod support;

mod cutter;
mod feed;
mod origin;

mod buffer;
mod properties;
mod remake;
mod replay;
mod replay_sockets;
mod resume;
mod resume_refusals;
mod resume_sockets;
mod resume_waits;
