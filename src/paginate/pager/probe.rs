//! Tests a page that shows no sign of paging, which may be the whole list or only its start.

use super::Pager;
use crate::paginate::checkpoint::{Fingerprint, Position};
use crate::paginate::detect::probes;
use crate::paginate::doubles::identity;
use crate::paginate::next::{Source, Strategy, Value};
use crate::paginate::{Error, ErrorKind, PageView, ParamLocation};
use std::collections::HashSet;

/// A page number or an offset that is past the end of any list without ids.
const FAR: u64 = 100_000_000;

impl Pager {
    /// Whether many parameters at once bring an item that the first page lacks.
    pub(super) async fn reveals_more(&mut self, first: &PageView) -> Result<bool, Error> {
        if self.settings.param_location() != ParamLocation::Query || !self.settings.checks() {
            return Ok(false);
        }
        for pairs in probes(first, &self.settings.endpoint.url) {
            if self.try_read(&Position::Query(pairs)).await?.is_some_and(|it| news(&it, first) > 0)
            {
                // The list may just have grown.
                return Ok(news(&self.read(&Position::First).await?, first) == 0);
            }
        }
        Ok(false)
    }

    /// Items without ids that change at each reading, as measurements do, make any guess look
    /// right. Then only a place far past the end shows that the server ignores the parameter.
    pub(super) async fn is_illusion(&mut self, first: &PageView) -> Result<bool, Error> {
        let Strategy::Param(Source::Number | Source::Offset, name) = &self.settings.next.strategy
        else {
            return Ok(false);
        };
        let far = Value::number(FAR).sent_as(name, self.settings.param_location());
        if identity(first.last_item()) != Fingerprint::of(first.last_item())
            || !self.rereads
            || news(&self.read(&Position::First).await?, first) * 2 <= first.count
        {
            return Ok(false);
        }
        if self.try_read(&far).await?.is_some_and(|page| page.count == first.count) {
            return Ok(true);
        }
        let message = "the items have no ids and differ at each reading, so no guess about the \
            next page can be checked; name the strategy";
        Err(Error::new(ErrorKind::Next, message))
    }

    /// `None` if the server does not take the request.
    async fn try_read(&mut self, position: &Position) -> Result<Option<PageView>, Error> {
        match self.read(position).await {
            Err(error) if is_passing(&error) => Err(error),
            result => Ok(result.ok()),
        }
    }
}

/// Whether the error says nothing about the request.
pub(super) fn is_passing(error: &Error) -> bool {
    error.kind() == ErrorKind::Transport
        || matches!(error.status().map(u16::from), Some(408 | 429 | 502..))
}

/// How many of a page's items the first page lacks.
fn news(page: &PageView, first: &PageView) -> u64 {
    let known: HashSet<_> = first.all_items().map(identity).collect();
    page.all_items().filter(|item| !known.contains(&identity(item))).count() as u64
}
