//! The layer and its settings.

use super::Endpoint;
use crate::attempt::Idempotence;
use crate::origin::Table;
use crate::telemetry::Name;
use crate::util::SettingError;
use crate::util::origin::origin;
use http::Uri;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

/// Fails over between endpoints. See the [module](super).
///
/// In a [`StandardLayer`](crate::StandardLayer), the retry layer's settings say which requests are
/// idempotent. Alone it has the retry layer's defaults, and reads a
/// [`RetryOverride`](crate::retry::RetryOverride).
#[derive(Clone, Debug)]
#[must_use]
pub struct FailoverLayer {
    /// In order of preference, and never empty.
    pub(super) endpoints: Arc<[Endpoint]>,
    /// For the named waits that no inner throttle keeps.
    pub(super) table: Arc<Table>,
    /// A gate further in keeps every wait, and can queue for it.
    pub(super) has_gate: bool,
    pub(super) idempotence: Idempotence,
    pub(super) are_keys_shared: bool,
    /// Half of a deadline has proved too short for an endpoint, so the first is given all of it.
    pub(super) needs_whole_deadline: Arc<AtomicBool>,
    pub(crate) name: Name,
}

impl FailoverLayer {
    /// A layer for these endpoints, in order of preference.
    ///
    /// # Errors
    ///
    /// If there is none, or more than 1,000.
    pub fn new(endpoints: impl IntoIterator<Item = Endpoint>) -> Result<Self, SettingError> {
        let endpoints: Arc<[_]> = endpoints.into_iter().collect();
        if !(1..=1000).contains(&endpoints.len()) {
            return Err(SettingError::new(
                "endpoints",
                "there must be at least one, and at most 1,000",
            ));
        }
        Ok(Self {
            endpoints,
            table: Arc::default(),
            has_gate: false,
            idempotence: Idempotence::default(),
            are_keys_shared: false,
            needs_whole_deadline: Arc::default(),
            name: Name::default(),
        })
    }

    /// Says that the endpoints have one store of idempotency keys. Otherwise a write that is
    /// repeatable only by its `Idempotency-Key` stays with the endpoint that may have carried it out.
    pub fn shared_idempotency_keys(self, are_shared: bool) -> Self {
        Self { are_keys_shared: are_shared, ..self }
    }

    /// Names the layer in its [metrics](crate::_documentation::telemetry#naming-a-layer), as the label `layer`.
    pub fn name(self, name: &'static str) -> Self {
        Self { name: Name::new(name), ..self }
    }

    /// For a `StandardLayer`: with its records and its retry layer's rules.
    pub(crate) fn within(&self, table: Arc<Table>, idempotence: Idempotence) -> Self {
        Self { table, has_gate: true, idempotence, ..self.clone() }
    }

    /// The place of the endpoint that a request names. One with only a path names the first.
    pub(super) fn named_by(&self, uri: &Uri) -> Option<usize> {
        if uri.authority().is_none() {
            return Some(0);
        }
        let origin = origin(uri);
        let at_origin = self.endpoints.iter().enumerate().filter(|(_, it)| *it.origin == origin);
        let rests = at_origin.filter_map(|(place, it)| Some((it.path_within(uri)?.len(), place)));
        rests.min().map(|(_, place)| place)
    }
}
