//! Goes from page to page, and decides whether the list has ended or failed.

use super::fetch::Client;
use super::fingerprint::RecentFingerprints;
use super::settings::Settings;
use super::step::Position;
use super::{Checkpoint, Error, ErrorKind, PageView};
use http::StatusCode;
use url::Url;

pub(super) struct Pager {
    client: Client,
    settings: Settings,
    /// Where the reader is once it has taken all that was handed out.
    pub(super) at: Checkpoint,
    seen: RecentFingerprints,
    pages_read: u64,
    /// A failure to go on from the latest page, whose items are delivered first.
    failure: Option<Error>,
}

impl Pager {
    pub(super) fn new(client: Client, settings: Settings, at: Checkpoint) -> Self {
        let mut seen = RecentFingerprints::default();
        // A link may lead back to the first page.
        seen.insert(Position::Url(settings.endpoint.url.as_str().into()).fingerprint());
        at.seen.iter().for_each(|&fingerprint| seen.insert(fingerprint));
        Self { client, settings, at, seen, pages_read: 0, failure: None }
    }

    /// The next page, and where the undelivered items begin in its text.
    pub(super) async fn advance(&mut self) -> Result<Option<(PageView, usize)>, Error> {
        if let Some(failure) = self.failure.take() {
            return Err(failure);
        }
        let Some(position) = self.at.position.clone() else { return Ok(None) };
        let first_offset = self.settings.next.first_offset(&self.settings.endpoint)?;
        let Some(page) = self.fetch(&position, first_offset).await? else {
            self.at.turn_page(None);
            return Ok(None);
        };
        let rest = page.skip(&self.at)?;
        if let Some(total) = &self.settings.total {
            self.at.total = self.at.total.max(total.read(&page.document)?);
        }

        self.seen.insert(position.fingerprint());
        let next = self.next_position(&page, first_offset);
        let next_fingerprint =
            next.as_ref().ok().and_then(Option::as_ref).map(Position::fingerprint);
        let leads_back = next_fingerprint.filter(|&fingerprint| self.seen.contains(fingerprint));
        // Equal pages can be genuine, so they count only where the position does not vouch for them.
        let is_copy = page.count > 0
            && self.seen.contains(page.fingerprint)
            && (leads_back.is_some() || self.settings.next.is_offset());
        self.at.seen.extend(leads_back.filter(|fingerprint| !self.at.seen.contains(fingerprint)));
        if is_copy {
            self.at.seen = leads_back.into_iter().chain([page.fingerprint]).collect();
            self.repeat("the server sent the same items again; does it know the parameter?")?;
            self.turn_page(None, first_offset)?;
            return Ok(None);
        }

        self.seen.insert(page.fingerprint);
        self.at.move_past(page.count, page.fingerprint);
        let next = match leads_back {
            Some(_) => self.repeat("the next cursor or link repeats an earlier one").map(|()| None),
            None => next,
        };
        self.failure = next.and_then(|next| self.turn_page(next, first_offset)).err();
        Ok(Some((page, rest)))
    }

    /// `None` if the server refuses an offset at which its own total says that the list ends.
    async fn fetch(
        &mut self,
        position: &Position,
        first_offset: u64,
    ) -> Result<Option<PageView>, Error> {
        let Settings { endpoint, next, max_pages, final_uri, .. } = &self.settings;
        let reached = first_offset.saturating_add(self.at.items());
        let may_be_past_end = next.needs_request_past_end()
            && self.at.skip == 0
            && self.at.total.is_none_or(|total| total == reached);
        let at_limit = self.pages_read >= *max_pages;
        let over_limit = || {
            let message = format!("the page limit of {max_pages} was reached, and more remain");
            Error::new(ErrorKind::PageLimit, message)
        };
        if at_limit && !may_be_past_end {
            return Err(over_limit());
        }

        let mut document = match self.client.get(endpoint, endpoint.url_at(position)?).await {
            Err(error) if may_be_past_end && self.at.total.is_some() && is_no_page(&error) => {
                return Ok(None);
            }
            result => result?,
        };
        let arrived = final_uri(&document.head.extensions);
        if let Some(url) = arrived.and_then(|uri| Url::parse(&uri.to_string()).ok()) {
            document.url = url;
        }
        let Settings { items, allow_missing_items, .. } = &self.settings;
        let page = PageView::new(document, items, *allow_missing_items, &self.at)?;
        if at_limit && page.count > 0 {
            return Err(over_limit());
        }
        self.pages_read += 1;
        Ok(Some(page))
    }

    fn next_position(&self, page: &PageView, first_offset: u64) -> Result<Option<Position>, Error> {
        let Settings { endpoint, next, .. } = &self.settings;
        let says_more = next.says_more(&page.document)?;
        if says_more == Some(false) {
            return Ok(None);
        }
        match next.step(page, first_offset)?.map(|step| step.0) {
            None if says_more == Some(true) => {
                let message = "the end flag says that more remain, but nothing leads to them";
                Err(Error::new(ErrorKind::Next, message))
            }
            Some(Position::Url(link)) => {
                let url = endpoint.origins.admit("the next link", &page.document.url, &link)?;
                Ok(Some(Position::Url(url.into())))
            }
            position => Ok(position),
        }
    }

    fn repeat(&self, message: &str) -> Result<(), Error> {
        if self.settings.next.repeat_is_end {
            Ok(())
        } else {
            Err(Error::new(ErrorKind::Repeat, message))
        }
    }

    fn turn_page(&mut self, next: Option<Position>, first_offset: u64) -> Result<(), Error> {
        if let (None, Some(total)) = (&next, &self.settings.total) {
            total.check(self.at.total, first_offset.saturating_add(self.at.items()))?;
        }
        self.at.turn_page(next);
        Ok(())
    }
}

fn is_no_page(error: &Error) -> bool {
    matches!(error.status(), Some(StatusCode::NOT_FOUND | StatusCode::RANGE_NOT_SATISFIABLE))
}
