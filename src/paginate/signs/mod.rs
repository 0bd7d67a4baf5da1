//! Notices when a page shows that the list is not whole.
//!
//! An absent cursor is a normal end, so the wrong strategy would pass off one page as all.

mod names;
mod search;

pub(super) use search::is_byte_range;

use super::pointer::Pointer;
use super::{Error, ErrorKind, PageView};
use names::Topic;
use search::Sign;

/// Which signs of missing items make a list fail with [`ErrorKind::Incomplete`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CompletenessCheck {
    /// None. The strategy alone says where the list ends.
    Off,
    /// Clear ones, such as `has_more`, `next_cursor`, `X-Total-Count` or `timed_out`.
    #[default]
    Standard,
    /// On a list's only page, doubtful ones too: a bare `total`, which may be money, a count that
    /// the API calls an estimate, or a bare `cursor`. It suits a strategy that is a guess.
    Strict,
}

/// What one page says about its list.
pub(super) struct Signs(Vec<Sign>);

/// What is known of a list when its strategy says that it has ended.
pub(super) struct Ending {
    pub(super) check: CompletenessCheck,
    /// The user has said how this API ends a list, so a cursor that is left over means nothing.
    pub(super) is_declared: bool,
    /// The items up to here. `None` if the list was begun at an unknown place.
    pub(super) reached: Option<u64>,
    /// The number of items that the pages have stated.
    pub(super) stated: Option<u64>,
}

impl Signs {
    pub(super) fn of(page: &PageView, items: &Pointer) -> Self {
        Self(search::search(page, items))
    }

    /// The number of items in the whole list.
    pub(super) fn count(&self) -> Option<u64> {
        self.0
            .iter()
            .filter(|sign| sign.topic == Topic::Count && sign.is_clear)
            .map(|sign| sign.number)
            .max()
    }

    /// Whether the page calls itself page 0.
    pub(super) fn is_page_zero(&self) -> bool {
        self.0.iter().any(|sign| sign.topic == Topic::PageNumber && sign.number == 0)
    }

    /// Fails if the server admits that it left items out, which no strategy can mend.
    pub(super) fn check_page(&self, page: &PageView) -> Result<(), Error> {
        let partial = self.0.iter().find(|sign| sign.topic == Topic::Partial && sign.number > 0);
        partial.map_or(Ok(()), |sign| {
            let place = page.document.secrets.excerpt(&sign.place);
            let message = format!(
                "the page is incomplete: {place} says that the server left results out; \
                 try again, or narrow the query"
            );
            Err(Error::new(ErrorKind::Incomplete, message))
        })
    }

    /// Fails if the list goes on after `page`.
    pub(super) fn check_end(&self, page: &PageView, ending: &Ending) -> Result<(), Error> {
        let is_only_page = page.number() == 1;
        let takes_doubtful = is_only_page && ending.check == CompletenessCheck::Strict;
        let find = |test: &dyn Fn(Topic, u64) -> bool| {
            let mut signs = self.0.iter().filter(|sign| test(sign.topic, sign.number));
            signs.clone().find(|sign| sign.is_clear).or(signs.find(|_| takes_doubtful))
        };
        let says_more = |topic, number| match topic {
            Topic::More | Topic::Truncated | Topic::Remaining => number > 0,
            _ => false,
        };
        let says_end =
            |topic, number| matches!((topic, number), (Topic::More, 0) | (Topic::Last, 1));
        // Past the end, many APIs still offer a next page, and some a cursor to poll with.
        let heeds_leads = !ending.is_declared
            && (is_only_page || page.item_count() > 0)
            && find(&says_end).is_none();
        let exceeds = |topic, number| match (topic, ending.reached) {
            (Topic::Count, Some(reached)) => number > reached,
            (Topic::PageCount, Some(_)) => number > page.number(),
            _ => false,
        };
        let is_short = ending.stated.zip(ending.reached).is_some_and(|(all, had)| all > had);

        let lead = find(&|topic, _| topic == Topic::Lead && heeds_leads);
        let found = (lead.filter(|sign| sign.is_clear).map(|sign| (sign, "leads to another page")))
            .or_else(|| {
                find(&says_more).map(|sign| match sign.topic {
                    Topic::Remaining => (sign, "is above zero"),
                    _ => (sign, "is true"),
                })
            })
            .or_else(|| {
                Some((find(&|topic, number| topic == Topic::Last && number == 0)?, "is false"))
            })
            .or_else(|| {
                // A list may grow while it is read, and what came since is not missing.
                let is_owed = is_short || is_only_page || ending.stated.is_none();
                Some((find(&exceeds).filter(|_| is_owed)?, "is more than was received"))
            })
            .or_else(|| Some((lead.filter(|_| page.item_count() > 0)?, "leads to another page")));

        let secrets = &page.document.secrets;
        let problem = match (found, ending.stated) {
            (Some((sign, problem)), _) => format!("{} {problem}", secrets.excerpt(&sign.place)),
            (None, Some(stated)) if is_short => format!("an earlier page counted {stated} items"),
            (None, _) => return Ok(()),
        };
        let strategy = (found.and_then(|(sign, _)| sign.strategy.as_ref()))
            .or_else(|| {
                self.0.iter().find_map(|sign| sign.strategy.as_ref()).filter(|_| is_only_page)
            })
            .map(|strategy| secrets.excerpt(strategy));
        let advice = match &strategy {
            Some(strategy) => format!("try the strategy {strategy}"),
            None if is_only_page => "try the strategy number, offset or the last item's id".into(),
            None => "the API may cap its lists, so narrow the query or try another strategy".into(),
        };
        let mut message = format!("the list seems to go on: {problem}; {advice}");
        if found.is_none_or(|(sign, _)| sign.topic.is_count()) {
            message.push_str("; if its count is only an estimate, turn this check off");
        }
        Err(Error::new(ErrorKind::Incomplete, message).with_strategy(strategy))
    }
}
