//! The endpoints that all clones of a layer share.

use super::Endpoint;
use crate::util::origin::origin;
use crate::util::{clock, lock};
use http::Uri;
use std::sync::Mutex;
use std::time::Duration;
use tokio::time::Instant;

#[derive(Debug)]
pub(super) struct Pool {
    /// In order of preference, and never empty.
    pub(super) endpoints: Vec<Endpoint>,
    /// For each endpoint, the end of a named wait that no throttle keeps.
    holds: Mutex<Vec<Option<Instant>>>,
}

impl Pool {
    pub(super) fn new(endpoints: Vec<Endpoint>) -> Self {
        Self { holds: Mutex::new(vec![None; endpoints.len()]), endpoints }
    }

    pub(super) fn serves(&self, uri: &Uri) -> bool {
        let origin = origin(uri);
        uri.authority().is_none() || self.endpoints.iter().any(|it| it.origin == origin)
    }

    pub(super) fn hold(&self, index: usize, wait: Duration) {
        let until = &mut lock(&self.holds)[index];
        *until = (*until).max(Some(clock::after(Instant::now(), wait)));
    }

    pub(super) fn held_for(&self, index: usize) -> Option<Duration> {
        let left = lock(&self.holds)[index]?.saturating_duration_since(Instant::now());
        Some(left).filter(|left| !left.is_zero())
    }
}
