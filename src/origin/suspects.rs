//! The URLs that may be rejected for what they are, and not for the pace.

use super::scope::{Scope, Traits};
use std::collections::HashMap;

/// Beyond this many, all are forgotten.
const MAX_KEPT: usize = 256;

/// The URLs whose last answer was a rejection, each with the time of its first.
#[derive(Default)]
pub(super) struct Suspects(HashMap<Scope, f64>);

impl Suspects {
    #[inline]
    pub(super) fn since(&self, traits: Traits) -> Option<f64> {
        if self.0.is_empty() { None } else { self.0.get(&Scope::same(traits)).copied() }
    }

    pub(super) fn add(&mut self, traits: Traits, sent_at: f64) {
        if self.0.len() == MAX_KEPT {
            self.0.clear();
        }
        self.0.entry(Scope::same(traits)).or_insert(sent_at);
    }

    #[inline]
    pub(super) fn remove(&mut self, traits: Traits) {
        if !self.0.is_empty() && self.0.remove(&Scope::same(traits)).is_some() && self.0.is_empty()
        {
            self.0 = HashMap::new();
        }
    }
}
