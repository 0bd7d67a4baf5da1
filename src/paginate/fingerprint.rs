//! Recognises cursors and pages that came before, in bounded memory.

use serde::{Deserialize, Serialize};
use std::collections::HashSet;

/// A fingerprint of some texts.
///
/// Checkpoints store it, so it cannot be std's hash, which may change between releases. It is
/// FNV-1a cut to 53 bits, which survive a store that reads numbers as floats.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Fingerprint(u64);

impl Fingerprint {
    const BITS: u64 = (1 << 53) - 1;

    pub(super) fn add(self, text: &str) -> Self {
        // No UTF-8 holds 0xff, so it parts one text from the next.
        let bytes = text.bytes().chain([0xff]);
        let mix = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        Self(bytes.fold(self.0, mix) & Self::BITS)
    }
}

impl Default for Fingerprint {
    fn default() -> Self {
        Self(0xcbf2_9ce4_8422_2325 & Self::BITS)
    }
}

/// The fingerprints of at least the latest 10,000 pages. A longer cycle runs into the page limit.
#[derive(Default)]
pub(super) struct RecentFingerprints {
    newer: HashSet<Fingerprint>,
    older: HashSet<Fingerprint>,
}

impl RecentFingerprints {
    /// Each page leaves two: its position and its items.
    const GENERATION: usize = 2 * 10_000;

    pub(super) fn contains(&self, fingerprint: Fingerprint) -> bool {
        self.newer.contains(&fingerprint) || self.older.contains(&fingerprint)
    }

    pub(super) fn insert(&mut self, fingerprint: Fingerprint) {
        if self.newer.len() == Self::GENERATION {
            std::mem::swap(&mut self.newer, &mut self.older);
            self.newer.clear();
        }
        self.newer.insert(fingerprint);
    }
}
