//! Quotas that are spread over several headers, such as `X-RateLimit-Remaining` and its siblings.

use super::moment::ServerClock;
use super::name::{QuotaName, Role, is_candidate};
use super::{Quota, amount, values::values};
use http::HeaderMap;
use std::time::Duration;

/// Anthropic sends the most, with 18. Each is compared with all others, so their number is bounded.
const MAX_HEADERS: usize = 64;
/// Values in one header. Brave Search lists two windows.
const MAX_VALUES: usize = 8;

pub(super) struct Families<'a> {
    headers: &'a HeaderMap,
    names: Vec<(&'a str, QuotaName<'a>)>,
    clock: ServerClock,
}

impl<'a> Families<'a> {
    pub(super) fn of(headers: &'a HeaderMap, clock: ServerClock) -> Self {
        let candidates = headers.keys().filter(|name| is_candidate(name)).map(|name| name.as_str());
        let names = candidates.filter_map(|name| Some((name, QuotaName::parse(name)?)));
        Self { headers, names: names.take(MAX_HEADERS).collect(), clock }
    }

    pub(super) fn quotas(&self) -> Vec<Quota> {
        self.with_role(Role::Remaining).flat_map(|(header, name)| self.read(header, name)).collect()
    }

    /// The reset of a limit that is stated without what is left of it, as Contentful does.
    pub(super) fn bare_reset(&self) -> Option<Duration> {
        if self.with_role(Role::Remaining).next().is_some() {
            return None;
        }
        let limits = self
            .with_role(Role::Limit)
            .filter(|(header, _)| self.counts(header).any(|n| n > Some(0)));
        limits.flat_map(|(_, limit)| self.resets(limit)).flatten().min()
    }

    /// The quotas whose remainder stands in `header`.
    fn read(&self, header: &str, name: &QuotaName<'_>) -> Vec<Quota> {
        let remainders: Vec<_> = self.counts(header).collect();
        let limits: Vec<_> = (self.with_role(Role::Limit))
            .filter(|(_, limit)| limit.subject == name.subject)
            .map(|(header, _)| self.counts(header).collect::<Vec<_>>())
            .filter(|limits| limits.iter().any(Option::is_some))
            .max()
            .unwrap_or_default();
        let resets = self.resets(name);
        let quota = |place: usize, remaining: Option<u64>, reset: Option<Duration>| {
            let limit = limits.get(place).copied().flatten();
            let name = format!("{header}/{place}");
            // A limit of zero is how a plan without that limit is written.
            remaining.filter(|_| limit != Some(0)).map(|remaining| Quota {
                name,
                remaining,
                limit,
                reset,
            })
        };
        if remainders.len() == resets.len() {
            // Parallel lists: each place is a window of its own.
            let windows = remainders.into_iter().zip(resets).enumerate();
            return windows
                .filter_map(|(place, (left, reset))| quota(place, left, reset))
                .collect();
        }
        let (least, latest) =
            (remainders.into_iter().flatten().min(), resets.into_iter().flatten().max());
        quota(0, least, latest).into_iter().collect()
    }

    /// The values of the reset header whose subject is closest to this one, and adds nothing to it.
    /// Among equally close ones the latest wins.
    fn resets(&self, of: &QuotaName<'_>) -> Vec<Option<Duration>> {
        let candidates = (self.with_role(Role::Reset).chain(self.with_role(Role::ResetAfter)))
            .filter(|(_, reset)| reset.subject.iter().all(|word| of.subject.contains(word)))
            .filter_map(|(header, reset)| {
                let texts = values(self.headers, *header).take(MAX_VALUES);
                let waits: Vec<_> = texts.map(|text| self.clock.reset(&text, reset.unit)).collect();
                let latest = waits.iter().flatten().max().copied()?;
                Some(((reset.subject.len(), reset.role == Role::ResetAfter), latest, waits))
            });
        candidates.max().map(|(.., waits)| waits).unwrap_or_default()
    }

    fn counts(&self, header: &str) -> impl Iterator<Item = Option<u64>> {
        // Early drafts add the window, as in `100;w=60`.
        let count = |text: String| amount::count(text.split(';').next()?.trim());
        values(self.headers, header).take(MAX_VALUES).map(count)
    }

    fn with_role(&self, role: Role) -> impl Iterator<Item = &(&'a str, QuotaName<'a>)> {
        self.names.iter().filter(move |(_, name)| name.role == role)
    }
}
