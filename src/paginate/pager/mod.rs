//! Goes from page to page, until the list ends or fails.

mod checks;
mod probe;
mod trial;

use super::checkpoint::{Fingerprint, Position, Previous};
use super::detect::find_items;
use super::doubles::{RecentItems, RecentPages, identity};
use super::fetch::Client;
use super::keys::Keys;
use super::next::{Context, Onward, Source, Strategy};
use super::page::Document;
use super::pointer::Pointer;
use super::settings::Settings;
use super::signs::{End, Signs};
use super::{Checkpoint, Error, ErrorKind, PageView, failure};
use crate::attempt::{Attempt, ErrorClass, History};
use http::StatusCode;
use url::Url;

pub(super) struct Pager {
    client: Client,
    settings: Settings,
    /// Where the reader is once it has taken all that was handed out.
    pub(super) at: Checkpoint,
    seen: RecentPages,
    items: RecentItems,
    keys: Option<Keys>,
    /// A reply that has come already, and need not be asked for again.
    ahead: Option<(Position, Document)>,
    /// Why the first page, for which no strategy was found, cannot be the last.
    dead_end: Option<Error>,
    pages_read: u64,
    /// Until the server refuses a link to which the endpoint's parameters were added.
    completes_links: bool,
    /// Whether a second reading of a page can show what has changed.
    rereads: bool,
    /// The caller's own offset or page number.
    first_number: Option<u64>,
    /// A failure to go on from the latest page, whose items are delivered first.
    failure: Option<Error>,
}

/// A page that is being delivered.
pub(super) struct CurrentPage {
    pub(super) view: PageView,
    /// Where the undelivered items begin in the page's text.
    pub(super) rest: usize,
    /// For each item, if there is a key.
    pub(super) are_new: Vec<bool>,
    /// The places before and after those items.
    pub(super) start: Checkpoint,
    pub(super) end: Checkpoint,
}

impl Pager {
    pub(super) fn new(
        client: Client,
        settings: Settings,
        mut at: Checkpoint,
        keys: Option<Keys>,
    ) -> Self {
        at.distinct = keys.as_ref().map(|_| at.items());
        at.request = Some(settings.fingerprint());
        let mut seen = RecentPages::default();
        // A link may lead back to the first page.
        let first = settings.endpoint.without_credentials(settings.endpoint.url.clone());
        let first = Position::Url(first).fingerprint();
        for &fingerprint in at.seen.iter().chain([&first]) {
            seen.insert(fingerprint, ());
        }
        let (first_number, failure) = match settings.first_number() {
            Ok(number) => (number.or(at.layout().and_then(|layout| layout.start)), None),
            Err(error) => (None, Some(error)),
        };
        Self {
            rereads: settings.body.as_ref().is_none_or(|body| body.is_read_only),
            client,
            settings,
            at,
            seen,
            items: RecentItems::default(),
            keys,
            ahead: None,
            dead_end: None,
            pages_read: 0,
            completes_links: true,
            first_number,
            failure,
        }
    }

    pub(super) async fn advance(&mut self) -> Result<Option<CurrentPage>, Error> {
        if let Some(failure) = self.failure.take() {
            return Err(failure);
        }
        let (position, page, signs, count) = loop {
            let Some(position) = self.at.position.clone() else { return Ok(None) };
            let Some(page) = self.fetch(&position).await? else {
                return self.end(None).await.map(|()| None);
            };
            let signs = Signs::of(&page);
            if self.settings.checks() {
                signs.check_page(&page)?;
            }
            let count = self.possible_count(&page, &signs)?;
            if !self.has_previous_grown(&page, &position, count).await? {
                break (position, page, signs, count);
            }
            self.at.turn_back();
            if self.keys.is_some() {
                self.at = self.at.clone().restart_page();
            }
        };
        let rest = page.skip(&self.at)?;
        if matches!(self.settings.next.strategy, Strategy::Detect(_)) {
            self.choose(&page, &signs).await?;
        }
        self.note_totals(&page, &signs)?;

        self.seen.insert(position.fingerprint(), ());
        let onward = match self.onward(&page, &position, &signs) {
            Ok(Onward::To(next)) if self.ends_as_usual(&page, &position, &next) => {
                Ok(Onward::DeclaredEnd)
            }
            onward => self.dead_end.take().map_or(onward, Err),
        };
        let leads_back = match (&onward, self.settings.next.source()) {
            (_, Some(Source::Scroll(_))) => None,
            (Ok(Onward::To(next)), _) => Some(next.fingerprint()),
            _ => None,
        };
        let leads_back = leads_back.filter(|&next| self.seen.contains(next));
        self.at.seen.extend(leads_back.filter(|next| !self.at.seen.contains(next)));
        let mut are_new = Vec::new();
        if let Some(keys) = &mut self.keys {
            are_new = keys.take_in(&page, self.at.skip)?;
            if keys.have_dried_up(leads_back.is_some()) {
                self.check_dried_up(&page, &signs, leads_back.is_some())?;
                return self.end(Some((&page, &signs, End::Copy))).await.map(|()| None);
            }
        } else if self.is_copy(&page, &position, leads_back.is_some()) {
            self.at.seen = leads_back.into_iter().chain([page.fingerprint]).collect();
            // Some servers answer a number past the end with the last page.
            if self.settings.is_by_number() && self.is_at_stated_end() {
                return self.end(None).await.map(|()| None);
            }
            self.repeat(
                "the server sent the same items again; does it know the parameter, \
                 or was that its end value?",
            )?;
            return self.end(Some((&page, &signs, End::Copy))).await.map(|()| None);
        }
        self.check_doubles(&page, rest, &position, count)?;

        let start = self.at.clone();
        self.seen.insert(page.fingerprint, ());
        self.at.move_past(page.count, page.fingerprint);
        let new = are_new.iter().filter(|is_new| **is_new).count() as u64;
        self.at.distinct = self.at.distinct.map(|before| before.saturating_add(new));
        self.at.trail.count = count.or(self.at.trail.count);
        self.at.trail.pages = signs.page_count().or(self.at.trail.pages);
        // Under an inclusive bound all of a page may share its value, and the next one tells whether more do.
        let may_be_tie = new > 0
            && !self.settings.next.repeat_is_end
            && matches!(&onward, Ok(Onward::To(next)) if *next == position);
        let onward = match leads_back.filter(|_| !may_be_tie) {
            Some(_) => self
                .repeat(
                    "the next cursor or link repeats an earlier one; if the server keeps the \
                     place, try the strategy scroll",
                )
                .map(|()| Onward::DeclaredEnd),
            None => onward,
        };
        self.failure = match onward {
            Ok(Onward::To(next)) => {
                self.turn_page(&page, position, next, &signs);
                None
            }
            Ok(Onward::End) => self.end(Some((&page, &signs, End::Plain))).await.err(),
            Ok(Onward::DeclaredEnd) => self.end(Some((&page, &signs, End::Declared))).await.err(),
            Err(error) => Some(error),
        };
        Ok(Some(CurrentPage { view: page, rest, are_new, start, end: self.at.clone() }))
    }

    /// `None` if the server refuses a page at which its own count says that the list ends.
    async fn fetch(&mut self, position: &Position) -> Result<Option<PageView>, Error> {
        let may_be_past_end = self.settings.next.needs_request_past_end()
            && self.at.skip == 0
            && self.at.total.is_none_or(|total| self.has_reached(total));
        let max_pages = self.settings.max_pages;
        let at_limit = self.pages_read >= max_pages;
        let over_limit = || {
            let message = format!("the page limit of {max_pages} was reached, and more remain");
            Error::new(ErrorKind::PageLimit, message)
        };
        if at_limit && !may_be_past_end {
            return Err(over_limit());
        }

        let page = match self.read(position).await {
            Err(error) if may_be_past_end && self.is_at_stated_end() && self.is_no_page(&error) => {
                return Ok(None);
            }
            result => result?,
        };
        // Some servers call it an error that nothing is left.
        let is_past_end = may_be_past_end && page.count == 0 && self.has_stated_count();
        if (self.settings.checks() || page.items.is_empty()) && !is_past_end {
            failure::check(&page, &mut self.at.trail)?;
        }
        if at_limit && page.count > 0 {
            return Err(over_limit());
        }
        self.pages_read += 1;
        Ok(Some(page))
    }

    async fn read(&mut self, position: &Position) -> Result<PageView, Error> {
        let mut document = self.request(position).await?;
        let arrived = (self.settings.final_uri)(&document.head.extensions);
        if let Some(url) = arrived.and_then(|uri| Url::parse(&uri.to_string()).ok()) {
            document.url = url;
        }
        if !self.settings.items.is_known {
            self.locate_items(&document)?;
        }
        let Settings { next, items, .. } = &self.settings;
        if self.settings.is_graphql() {
            failure::check_graphql(&document)?;
        }
        let was_promised = *position != Position::First && !next.needs_request_past_end();
        PageView::new(document, items, was_promised, &self.at)
    }

    fn locate_items(&mut self, document: &Document) -> Result<(), Error> {
        let (found, items) = (find_items(document)?, &mut self.settings.items);
        if found.is_none() && !items.may_be_missing && document.require_content().is_ok() {
            let excerpt = document.secrets.excerpt(document.text());
            let message = format!("the page has no array of items: {excerpt}");
            return Err(Error::new(ErrorKind::Shape, message));
        }
        items.pointer = Pointer::new("items", found.as_deref().unwrap_or("/items"))?;
        items.is_known = found.is_some();
        self.at.layout.get_or_insert_default().items = found;
        Ok(())
    }

    async fn request(&mut self, position: &Position) -> Result<Document, Error> {
        if let Some((_, document)) = self.ahead.take().filter(|(at, _)| at == position) {
            return Ok(document);
        }
        let Self { client, settings, completes_links, .. } = self;
        let request = settings.request(position, *completes_links)?;
        let (url, moves_server_on) = (request.url.clone(), request.is_idempotent == Some(false));
        let result = client.fetch(&settings.endpoint, request).await;
        let history = match &result {
            Ok(document) => document.head.extensions.get(),
            Err(error) => error.history(),
        };
        if let Ok(document) = &result
            && moves_server_on
            && history.is_some_and(may_have_lost_a_reply)
        {
            let message = "a reply was lost, and the server may have moved on to the page after it";
            return Err(
                Error::new(ErrorKind::Incomplete, message).with_status(document.head.status)
            );
        }
        let error = match result {
            Err(error)
                if error.status().is_some_and(|status| matches!(status.as_u16(), 400 | 422)) =>
            {
                error
            }
            result => return result,
        };
        // Some links hold the whole query in a token, and may have nothing beside it.
        let as_sent = settings.request(position, false)?;
        if as_sent.url == url {
            return Err(error);
        }
        let document = client.fetch(&settings.endpoint, as_sent).await.map_err(|second| {
            if second.status().is_some_and(|status| status.is_client_error()) {
                error
            } else {
                second
            }
        })?;
        *completes_links = false;
        Ok(document)
    }

    fn note_totals(&mut self, page: &PageView, signs: &Signs) -> Result<(), Error> {
        // What was added after the last item is not missing.
        let is_past_end = page.count == 0 && self.has_stated_count();
        if let Some(total) = self.settings.total.as_ref().filter(|_| !is_past_end) {
            let totals = self.at.total.into_iter().chain(total.read(&page.document)?);
            // A list with a key may grow behind the reader.
            self.at.total = if self.keys.is_some() { totals.min() } else { totals.max() };
        }
        // A count that is made from a page's rows is 0 past the end.
        let count = signs.count().filter(|&count| count > 0 || page.count > 0);
        // The smallest holds, since the list may grow or shrink while it is read.
        self.at.stated_count = self.at.stated_count.into_iter().chain(count).min();
        Ok(())
    }

    fn onward(&self, page: &PageView, position: &Position, signs: &Signs) -> Result<Onward, Error> {
        let Settings { endpoint, next, .. } = &self.settings;
        let says_more = next.says_more(&page.document)?;
        if says_more == Some(false) {
            return Ok(Onward::DeclaredEnd);
        }
        let sent_number = position.value().and_then(|value| value.parse().ok());
        let context = Context {
            location: self.settings.param_location(),
            end_value: next.end_value.as_deref(),
            first_offset: self.first_offset(),
            page_number: sent_number
                .or(self.first_number)
                .unwrap_or((signs.page_number() != Some(0)).into()),
        };
        match next.strategy.onward(page, &context)? {
            Onward::To(Position::Url(link)) => {
                let url = endpoint.origins.admit("the next link", &page.document.url, &link)?;
                Ok(Onward::To(Position::Url(endpoint.without_credentials(url))))
            }
            Onward::End | Onward::DeclaredEnd if says_more == Some(true) => {
                let message = "the end flag says that more remain, but nothing leads to them";
                Err(Error::new(ErrorKind::Next, message))
            }
            onward => Ok(onward),
        }
    }

    /// Equal pages can be genuine, so they count only where the position does not vouch for them.
    fn is_copy(&self, page: &PageView, position: &Position, leads_back: bool) -> bool {
        let next = &self.settings.next;
        let is_unvouched =
            matches!(next.source(), Some(Source::Offset | Source::Number | Source::Scroll(_)));
        // Asking for an end value can start the list over, whose first page may have changed since.
        let has_started_over = leads_back
            && !next.repeat_is_end
            && position.value().is_some_and(|value| matches!(value, "0" | "-1"));
        page.count > 0
            && (has_started_over
                || self.seen.contains(page.fingerprint) && (leads_back || is_unvouched))
    }

    fn repeat(&self, message: &str) -> Result<(), Error> {
        if self.settings.next.repeat_is_end {
            Ok(())
        } else {
            Err(Error::new(ErrorKind::Repeat, message))
        }
    }

    fn turn_page(&mut self, page: &PageView, position: Position, next: Position, signs: &Signs) {
        let is_counting = matches!(
            self.settings.next.source(),
            Some(Source::Offset | Source::Number | Source::LastItem(_))
        );
        let counts_pages = !self.settings.begins_midway() && self.first_offset() <= 1;
        let (trail, last) = (&mut self.at.trail, page.last_item());
        trail.promise = signs.promise(page, &next, !is_counting, counts_pages);
        if position == Position::First
            && !(self.settings.is_by_number() && signs.page_number().is_some())
        {
            trail.first = page.all_items().next().map(identity);
        }
        if page.count > 0 {
            let (items, fingerprint) = (page.count, page.fingerprint);
            let (last, last_id) = (Fingerprint::of(last), identity(last));
            trail.previous = Some(Previous { position, items, fingerprint, last, last_id });
        }
        self.at.turn_page(Some(next));
    }

    /// Whether there are as many items as the API says, in the named total or else in its own way.
    fn has_stated_count(&self) -> bool {
        let Checkpoint { total, stated_count, trail, .. } = &self.at;
        // A list that has grown meets its latest count.
        let counts = match self.settings.total {
            Some(_) => [*total, None],
            None => [*stated_count, stated_count.and(trail.count)],
        };
        counts.into_iter().flatten().any(|count| self.has_reached(count))
    }

    /// Where the API counts no items, its count of pages will do.
    fn is_at_stated_end(&self) -> bool {
        let Checkpoint { total, stated_count, trail, .. } = &self.at;
        let is_paged_out = self.settings.is_by_number()
            && total.or(*stated_count).is_none()
            && trail.pages.is_some_and(|pages| self.at.page() > pages);
        self.has_stated_count() || is_paged_out
    }

    /// The caller's own offset may count from 0 or from 1. With a key, items that have been deleted
    /// since they were read are in no count.
    fn has_reached(&self, count: u64) -> bool {
        count == self.reached()
            || self.keys.is_some() && count < self.reached()
            || self.first_offset() > 0 && count == self.reached() - 1
    }

    fn is_no_page(&self, error: &Error) -> bool {
        match error.status() {
            Some(StatusCode::NOT_FOUND | StatusCode::RANGE_NOT_SATISFIABLE) => true,
            Some(StatusCode::BAD_REQUEST | StatusCode::UNPROCESSABLE_ENTITY) => {
                self.settings.is_by_number()
            }
            _ => false,
        }
    }

    fn first_offset(&self) -> u64 {
        self.first_number.filter(|_| !self.settings.is_by_number()).unwrap_or(0)
    }

    fn reached(&self) -> u64 {
        self.first_offset().saturating_add(self.at.items())
    }
}

/// Whether an attempt before the last may have been served. A rule can force such a retry.
fn may_have_lost_a_reply(history: &History) -> bool {
    let was_turned_away = |attempt: &Attempt| {
        attempt.error_class() == Some(ErrorClass::NeverSent)
            || attempt.status().is_some_and(|status| status.is_client_error())
    };
    !history.attempts().iter().rev().skip(1).all(was_turned_away)
}
