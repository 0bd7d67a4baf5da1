//! Tells a limit's rejections from strays, which come at any pace.

use std::collections::BTreeMap;
use std::f64::consts::LN_2;

/// The least share of strays that is reckoned with,
const MIN_STRAYS: f64 = 0.001;
/// and the most.
const MAX_STRAYS: f64 = 0.9;
/// The share of strays is a mean over about this many requests.
const STRAY_MEMORY: f64 = 24.0;
/// The log-likelihood ratio at which rejections show a limit. Half is enough for one that the pace
/// is climbing towards.
const PROOF: f64 = 9.0;
/// The rejections that are remembered.
const MAX_KEPT: usize = 256;

/// A likelihood-ratio test between the known share of strays and a share halfway from that to all.
///
/// Requests are numbered in the order of sending. Rejections come back first and in any order, so a
/// request counts as accepted until it is rejected.
#[derive(Default)]
pub(super) struct Evidence {
    strays: f64,
    /// The number of the latest request.
    sent: u64,
    /// The numbers that were rejected since the last wave, each with what it counted for then.
    rejected: BTreeMap<u64, f64>,
    /// The acceptances, and the runs of rejections, that are not yet part of `strays`. A run counts
    /// once, since one that a limit causes lasts until it is noticed.
    pending: (f64, f64),
    /// They are added when a request after this one is rejected, so no run is judged by itself.
    pending_until: u64,
}

impl Evidence {
    pub(super) fn strays(&self) -> f64 {
        self.strays
    }

    /// Numbers a request. One that is no evidence shares the number before it.
    #[inline]
    pub(super) fn number(&mut self, is_evidence: bool) -> u64 {
        self.sent += u64::from(is_evidence);
        self.pending.0 += f64::from(is_evidence);
        self.sent.max(1)
    }

    /// Whether the rejections before this request have been outweighed by acceptances.
    pub(super) fn is_clear_at(&self, number: u64) -> bool {
        self.rejected
            .last_key_value()
            .is_none_or(|(latest, _)| number.saturating_sub(*latest) as f64 > PROOF)
    }

    /// Takes in the rejection of the request with this number, and says whether a limit has shown.
    pub(super) fn shows_limit(&mut self, number: u64, is_expected: bool) -> bool {
        let starts_run = self.rejected.range(number - 1..=number + 1).next().is_none();
        let (accepted, runs) = self.pending;
        // Rejections while the pace is probing are our own doing, so they cannot raise the share.
        let may_learn = !is_expected || runs <= self.strays * accepted;
        if starts_run && number > self.pending_until && may_learn {
            self.learn();
        }
        self.pending = ((self.pending.0 - 1.0).max(0.0), self.pending.1 + f64::from(starts_run));

        let strays = self.strays.max(MIN_STRAYS);
        let for_each = ((1.0 + strays) / (2.0 * strays)).ln();
        let stretch = |sum: &mut f64, (other, weight): (&u64, &f64)| {
            *sum += weight + LN_2;
            Some(*sum - number.abs_diff(*other) as f64 * LN_2)
        };
        let before = self.rejected.range(..number).rev().scan(0.0, stretch).fold(0.0, f64::max);
        let after = self.rejected.range(number + 1..).scan(0.0, stretch).fold(0.0, f64::max);
        self.rejected.insert(number, for_each);
        if self.rejected.len() > MAX_KEPT {
            self.rejected.pop_first();
        }
        before + for_each + after >= if is_expected { PROOF / 2.0 } else { PROOF }
    }

    fn learn(&mut self) {
        let (accepted, runs) = std::mem::take(&mut self.pending);
        // A run must count even if it has begun a wave before anything was accepted.
        let accepted = if runs > 0.0 { accepted.max(1.0) } else { accepted };
        let weight = 1.0 - (-accepted / STRAY_MEMORY).exp();
        self.strays += weight * ((runs / accepted.max(1.0)).min(MAX_STRAYS) - self.strays);
        self.pending_until = self.sent;
    }

    /// Starts afresh. If the wave has found a real limit, the strays before it were mostly its work.
    pub(super) fn after_wave(&mut self, has_found_limit: bool) {
        self.rejected.clear();
        self.learn();
        if has_found_limit {
            self.strays /= 10.0;
        }
    }
}
