//! Spaces requests out at a rate, as the generic cell rate algorithm does.

use crate::origin::demand::Stage;

/// Timers fire late. A slot this recent may still be used, or the rate would fall short.
const TIMER_SLACK: f64 = 0.004;

/// The latest slots that were taken.
///
/// A request whose hooks run again has its turn first and is sent later. Turns and sends are spaced
/// apart, so that a slow hook neither lowers the rate nor lets requests leave in a bunch.
#[derive(Clone, Copy)]
pub(in crate::origin) struct Spacing {
    turn: f64,
    send: f64,
}

impl Default for Spacing {
    fn default() -> Self {
        Self { turn: f64::MIN, send: f64::MIN }
    }
}

impl Spacing {
    #[inline]
    pub(in crate::origin) fn due(&self, stage: Stage, interval: f64) -> f64 {
        interval
            + match stage {
                Stage::Send => self.turn.max(self.send),
                Stage::Prepare => self.turn,
                Stage::Prepared => self.send,
            }
    }

    /// Takes the slot that is due. Up to `saved` slots that went unused stay available.
    #[inline]
    pub(in crate::origin) fn take(
        &mut self,
        stage: Stage,
        interval: f64,
        saved: f64,
        has_waited: bool,
        now: f64,
    ) {
        let earliest = now - saved * interval - if has_waited { TIMER_SLACK } else { 0.0 };
        let slot = self.due(stage, interval).clamp(earliest, now);
        if stage != Stage::Prepared {
            self.turn = slot;
        }
        if stage != Stage::Prepare {
            self.send = slot;
        }
    }

    /// Gives a slot back.
    pub(in crate::origin) fn refund(&mut self, interval: f64) {
        (self.turn, self.send) = (self.turn - interval, self.send - interval);
    }

    /// Saves no slot from before `time`.
    pub(super) fn restart(&mut self, time: f64) {
        (self.turn, self.send) = (time, time);
    }
}
