//! Checks that each page joins the one before, and that the list is whole at its end.

use super::Pager;
use crate::paginate::checkpoint::{Fingerprint, Position};
use crate::paginate::doubles::{Double, identity};
use crate::paginate::keys::Keys;
use crate::paginate::next::{Source, Strategy, Value};
use crate::paginate::settings::Settings;
use crate::paginate::signs::{End, Ending, Signs};
use crate::paginate::{Error, ErrorKind, PageView, failure};

impl Pager {
    /// What may be the page's count of all items. It is only compared with others of its kind.
    pub(super) fn possible_count(
        &self,
        page: &PageView,
        signs: &Signs,
    ) -> Result<Option<u64>, Error> {
        let count = match &self.settings.total {
            Some(total) => total.read(&page.document)?,
            // A bare `count` is often the size of the page.
            None => signs.count().or(signs.doubtful_count().filter(|&count| count != page.count)),
        };
        Ok(count.filter(|&count| count > 0))
    }

    /// When the count changes under offsets or page numbers, reads the page before again. It fails
    /// if that page's last item has moved. A numbered page that was short may have filled up.
    pub(super) async fn has_previous_grown(
        &mut self,
        page: &PageView,
        position: &Position,
        count: Option<u64>,
    ) -> Result<bool, Error> {
        let trail = &self.at.trail;
        let (Some(previous), Some(old), Some(new)) = (&trail.previous, trail.count, count) else {
            return Ok(false);
        };
        if old == new || !self.settings.checks() || !self.is_counted(position) {
            return Ok(false);
        }
        let previous = previous.clone();
        let has_known = |keys: &Keys, page: &PageView| page.all_items().any(|it| keys.contains(it));
        if self.keys.as_ref().is_some_and(|keys| has_known(keys, page)) {
            return Ok(false);
        }
        if self.rereads {
            let again = self.read(&previous.position).await?;
            failure::check(&again, &mut self.at.trail)?;
            // The old number comes from a cache, or belongs to that page, as a sum of money does.
            self.rereads = self.possible_count(&again, &Signs::of(&again))? != Some(old);
            if let Some(keys) = self.keys.as_ref().filter(|_| self.rereads) {
                if !has_known(keys, &again) {
                    return Err(shifted(&format!("its count went from {old} to {new}")));
                }
                // What has moved onto that page is taken from it.
                let has_gap = !keys.contains(again.last_item());
                self.ahead = Some((previous.position, again.document)).filter(|_| has_gap);
                return Ok(has_gap);
            }
            if self.rereads {
                let last = again.all_items().nth(previous.items.saturating_sub(1) as usize);
                if last.map(identity) != Some(previous.last_id) {
                    return Err(shifted(&format!("its count went from {old} to {new}")));
                }
                let has_gap = again.count > previous.items && page.count > 0 && self.at.skip == 0;
                return Ok(has_gap && self.settings.is_by_number());
            }
        }
        self.at.trail.count_fell |= new < old;
        Ok(false)
    }

    pub(super) fn check_doubles(
        &mut self,
        page: &PageView,
        rest: usize,
        position: &Position,
        count: Option<u64>,
    ) -> Result<(), Error> {
        if !self.settings.checks() || self.keys.is_some() {
            return Ok(());
        }
        let (first, sent) = (page.all_items().next().unwrap_or_default(), position.value());
        let is_inclusive = match (self.settings.next.source(), sent) {
            (Some(Source::LastItem(field)), Some(sent)) => {
                matches!(field.find(first), Ok(Some(own)) if own.trim_matches('"') == sent)
            }
            _ => false,
        };
        let double = self.items.find_double(page.elements(rest), page.number(), &mut self.at.trail);
        let problem = match double {
            _ if is_inclusive => {
                "the page begins with the item that it should follow; send the cursor in a \
                 parameter that leaves that item out, name a key, or use another strategy"
            }
            None => return Ok(()),
            Some(double) if self.is_counted(position) => {
                let can_wait = count.is_some() && count == self.at.trail.count;
                self.at.trail.overlapped |= double == Double::Overlap && can_wait;
                let is_proven = double == Double::Certain || !can_wait;
                return if is_proven { Err(self.overlap()) } else { Ok(()) };
            }
            // The server's cursor vouches for items that are alike, unless it is a part of them.
            Some(Double::Overlap) if sent.is_none_or(|sent| !first.contains(sent)) => return Ok(()),
            Some(_) => {
                "an item of an earlier page came again; start over, sorted by a unique field \
                 that never changes, or use another strategy"
            }
        };
        Err(Error::new(ErrorKind::Repeat, problem))
    }

    /// Fails if the pages bring nothing new because they are stuck, with items still behind them.
    pub(super) fn check_dried_up(
        &self,
        page: &PageView,
        signs: &Signs,
        leads_back: bool,
    ) -> Result<(), Error> {
        let is_first_again = page.all_items().any(|it| Some(identity(it)) == self.at.trail.first);
        // An inclusive bound gives the last item once more, also in a list of one.
        let is_bound = leads_back && page.count == 1 && self.at.items() == 1;
        let is_full = self.keys.as_ref().is_some_and(|keys| keys.are_pages_full(page));
        let is_stuck =
            is_full && !is_bound && (leads_back || is_first_again || self.at.items() <= page.count);
        if is_stuck && !self.is_at_stated_end() && !signs.says_end() {
            return self.repeat(
                "a full page had nothing new; does the server know the parameter, or do more \
                 items share one value of it than a page holds?",
            );
        }
        Ok(())
    }

    fn overlap(&self) -> Error {
        let is_offset = matches!(self.settings.next.source(), Some(Source::Offset));
        if !is_offset || self.first_offset() > 0 || self.at.page() > 2 && !self.at.trail.overlapped
        {
            return shifted("an item came twice");
        }
        let message = "an item came twice; if the API counts from 1, give the first request the \
            offset 1; if the list has changed, start over";
        Error::new(ErrorKind::Shifted, message).with_start(1)
    }

    /// Completes the list, if nothing speaks against that. A refused page has nothing to say.
    pub(super) async fn end(
        &mut self,
        last: Option<(&PageView, &Signs, End)>,
    ) -> Result<(), Error> {
        let is_counted_out = self.at.trail.count.is_some_and(|count| self.has_reached(count));
        if self.settings.checks() {
            self.check_start(is_counted_out).await?;
            match &self.at.trail {
                trail if trail.count_fell && is_counted_out => {
                    return Err(shifted("its count fell"));
                }
                trail if trail.overlapped && !is_counted_out => return Err(self.overlap()),
                _ => {}
            }
        }
        let Settings { next, total, check, .. } = &self.settings;
        if let Some(total) = total.as_ref().filter(|_| !self.has_stated_count()) {
            return Err(total.mismatch(self.at.total, self.reached()));
        }
        // A function may stop early on purpose.
        let heeds_signs = self.settings.checks() && !matches!(next.strategy, Strategy::Custom(_));
        match last.filter(|_| heeds_signs) {
            Some((page, signs, _)) if total.is_some() => signs.check_flags(page)?,
            Some((page, signs, how)) => {
                let reached = (!self.settings.begins_midway()).then(|| self.reached());
                let promise = self.at.trail.promise.as_ref().filter(|_| !is_counted_out);
                let stated = self.at.stated_count;
                signs.check_end(page, &Ending { check: *check, how, reached, stated, promise })?;
            }
            None => {}
        }
        self.at.turn_page(None);
        Ok(())
    }

    /// Asks whether the API counts from 0 or from 1, where the wrong guess would hide a gap.
    async fn check_start(&mut self, is_counted_out: bool) -> Result<(), Error> {
        let Some(first) = self.at.trail.first else { return Ok(()) };
        // Page 0 is asked too, because items can change or move between two readings.
        if self.settings.is_by_number()
            && self.first_number.is_none()
            && !is_counted_out
            && self.place_of(first, 1).await? == Some(None)
            && self.place_of(first, 0).await?.flatten().is_some()
        {
            let message = "the API counts its pages from 0, so its page 1 was skipped; \
                start over, and give the first request the page number 0";
            return Err(Error::new(ErrorKind::Shifted, message).with_start(0));
        }
        // One item fewer than the count is right only if the offset 1 has skipped it.
        if self.first_offset() == 1
            && self.at.trail.count == Some(self.reached())
            && !self.at.trail.has_alike
            && self.place_of(first, 0).await?.flatten() == Some(0)
        {
            let message = "the list ended one item short of its count";
            return Err(Error::new(ErrorKind::Incomplete, message));
        }
        Ok(())
    }

    /// Where an item is on the page with this number or offset. `None` if there is no such page.
    async fn place_of(
        &mut self,
        item: Fingerprint,
        number: u64,
    ) -> Result<Option<Option<usize>>, Error> {
        let Strategy::Param(_, name) = &self.settings.next.strategy else { return Ok(None) };
        let position = Value::number(number).sent_as(name, self.settings.param_location());
        match self.read(&position).await {
            Ok(page) if page.count == 0 => Ok(None),
            Ok(page) => Ok(Some(page.all_items().position(|it| identity(it) == item))),
            Err(error) if self.is_no_page(&error) || error.kind() == ErrorKind::Shape => Ok(None),
            Err(error) if matches!(error.status().map(u16::from), Some(400 | 422)) => Ok(None),
            // An API that counts from 1 may answer 0 with any error.
            Err(error) if number == 0 && error.kind() != ErrorKind::Transport => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn is_counted(&self, position: &Position) -> bool {
        self.settings.is_counted(position, self.at.items_before_page())
    }
}

fn shifted(sign: &str) -> Error {
    let message = format!(
        "items have moved between the pages of the list: {sign}; start over, and if it keeps \
         changing, use a cursor, or an order that puts new items last"
    );
    Error::new(ErrorKind::Shifted, message)
}
