//! A tonic client that follows a service config.

fn main() {}
