//! The origins that have reached their own interrupt.

use std::collections::HashSet;
use std::sync::{Arc, PoisonError, RwLock};
use url::Url;

#[derive(Clone, Default)]
pub struct StoppedOrigins(Arc<RwLock<HashSet<String>>>);

impl StoppedOrigins {
    /// Takes an origin as the counters spell it, and says whether it is new.
    pub fn insert(&self, origin: &str) -> bool {
        self.0.write().unwrap_or_else(PoisonError::into_inner).insert(origin.into())
    }

    pub fn contains(&self, url: &Url) -> bool {
        let host = url.host_str().unwrap_or_default().trim_end_matches('.');
        let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
        let origin = format!("{}://{host}{port}", url.scheme());
        self.0.read().unwrap_or_else(PoisonError::into_inner).contains(&origin)
    }
}
