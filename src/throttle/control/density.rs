//! Tells a limit's rejections, which come close together, from strays.

use super::TUNING;

/// Which of the latest requests were rejected, in the order of sending. The order of answers would
/// mislead, since rejections come back sooner than successes.
#[derive(Debug, Default)]
pub(super) struct Density {
    /// Bit `n` stands for the request `n` places before `latest`.
    rejected: u128,
    latest: u64,
}

impl Density {
    /// Notes a rejection, and says whether it is one of a dense run.
    pub(super) fn add(&mut self, number: u64) -> bool {
        let shift = |places: u64| u32::try_from(places).unwrap_or(u32::MAX);
        self.rejected = self.rejected.unbounded_shl(shift(number.saturating_sub(self.latest)));
        self.latest = self.latest.max(number);
        let place = shift(self.latest - number);
        self.rejected |= 1u128.unbounded_shl(place);
        let (rejections, among) = TUNING.dense;
        let count = |first| (self.rejected.unbounded_shr(first) % (1 << among)).count_ones();
        (place.saturating_sub(among - 1)..=place).any(|first| count(first) >= rejections)
    }
}

#[cfg(test)]
mod tests {
    use super::Density;

    fn is_dense(numbers: &[u64]) -> bool {
        let mut density = Density::default();
        numbers.iter().fold(false, |_, number| density.add(*number))
    }

    #[test]
    fn rejections_are_counted_in_the_order_of_sending() {
        assert!(is_dense(&[10, 11, 13, 14, 16, 17]));
        assert!(is_dense(&[17, 10, 16, 11, 14, 13]));
        assert!(!is_dense(&[10, 12, 14, 16, 18, 20, 22, 24]));
        assert!(!is_dense(&[1, 2, 3, 4, 5, 1_000_000]));
    }
}
