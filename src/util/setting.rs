//! The error for a setting that cannot work.

use std::fmt;

/// A setting was refused. The message names it and says what is allowed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SettingError {
    setting: &'static str,
    problem: String,
}

impl SettingError {
    pub(crate) fn new(setting: &'static str, problem: impl Into<String>) -> Self {
        Self { setting, problem: problem.into() }
    }

    /// Refuses zero for a setting at which nothing could ever be sent.
    pub(crate) fn check_nonzero(setting: &'static str, value: usize) -> Result<(), Self> {
        if value == 0 { Err(Self::new(setting, "it must be at least 1")) } else { Ok(()) }
    }

    /// The seconds between requests at a rate.
    pub(crate) fn interval(requests: u32, period: std::time::Duration) -> Result<f64, Self> {
        if requests == 0 || period.is_zero() {
            return Err(Self::new(
                "rate",
                format!("{requests} in {period:?}: neither may be zero"),
            ));
        }
        Ok(period.as_secs_f64() / f64::from(requests))
    }

    /// The name of the refused setting, such as `"factor"`.
    pub fn setting(&self) -> &'static str {
        self.setting
    }
}

impl fmt::Display for SettingError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "invalid {}: {}", self.setting, self.problem)
    }
}

impl std::error::Error for SettingError {}
