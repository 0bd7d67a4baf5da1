//! Reads from a list's first page where its items are, and which ways may lead to the next.

mod guesses;
mod items;

pub(super) use guesses::{Basis, Effort, Guess, guesses, probes};
pub(super) use items::find_items;

use super::Layout;
use super::next::{Next, ParamLocation};
use crate::util::SettingError;

impl Layout {
    /// The strategy, with what the user has added to [`Next::detect`].
    pub(super) fn next(&self, given: &Next) -> Result<Next, SettingError> {
        let Some(strategy) = &self.strategy else { return Ok(given.clone()) };
        let unknown = || SettingError::new("checkpoint", "its strategy is unknown");
        let param = self.param.clone().unwrap_or_default();
        let found = match strategy.split_once(':').unwrap_or((strategy, "")) {
            ("link", _) => Next::link(),
            ("url", at) => Next::url(at)?,
            ("page", at) => Next::page(at, param)?,
            ("cursor", at) => Next::cursor(at, param)?,
            ("last", at) => Next::last_item(at, param)?,
            ("header", name) => Next::header(name.parse().map_err(|_| unknown())?, param),
            ("offset", _) => Next::offset(param),
            ("number", _) => Next::number(param),
            _ => return Err(unknown()),
        };
        let location = given.location.or(self.in_header.then_some(ParamLocation::Header));
        let next = Next { strategy: found.strategy, location, ..given.clone() };
        match &self.flag {
            Some((pointer, true)) => next.has_more(pointer),
            Some((pointer, false)) => next.last_page_flag(pointer),
            None => Ok(next),
        }
    }
}
