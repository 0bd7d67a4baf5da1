//! Counts the requests of the last second or two, cheaply enough for a healthy origin.

/// Requests that were sent and not rejected, in two periods of about a second.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::throttle) struct Meter {
    /// When each period began, and its count. The older comes first.
    pub(super) periods: [(f64, u32); 2],
}

impl Meter {
    #[inline]
    pub(in crate::throttle) fn add(&mut self, now: f64) {
        let [_, (start, count)] = self.periods;
        if now - start >= 2.0 || count == 0 {
            self.periods = [(now, 0); 2];
        } else if now - start >= 1.0 {
            self.periods = [(start, count), (now, 0)];
        }
        self.add_in_period(1);
    }

    /// Until when [`add_in_period`](Self::add_in_period) may stand in for `add`.
    pub(in crate::throttle) fn period_end(&self) -> f64 {
        self.periods[1].0 + 1.0
    }

    pub(in crate::throttle) fn add_in_period(&mut self, count: u32) {
        self.periods[1].1 = self.periods[1].1.saturating_add(count);
    }

    pub(in crate::throttle) fn remove(&mut self, sent_at: f64) {
        if let Some((_, count)) = self.periods.iter_mut().rfind(|(start, _)| *start <= sent_at) {
            *count = count.saturating_sub(1);
        }
    }

    /// The count of the last whole period.
    pub(super) fn sustained(&self) -> f64 {
        self.periods[0].1.into()
    }

    pub(in crate::throttle) fn rate(&self, now: f64) -> f64 {
        let [(start, older), (_, newer)] = self.periods;
        (f64::from(older) + f64::from(newer)) / (now - start).max(1.0)
    }
}
