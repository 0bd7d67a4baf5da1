//! Notices when a page shows that the list is not whole.
//!
//! An absent cursor is a normal end, so the wrong strategy would pass off one page as all.

mod clues;
mod names;
mod search;

pub(super) use clues::Clues;
pub(super) use names::{NOUNS, is_one_of, plain};
pub(super) use search::{Lead, is_url};

use super::checkpoint::{Position, Promise};
use super::{Error, ErrorKind, PageView};
use names::Topic;
use search::Sign;
use url::form_urlencoded;

/// Which signs of missing or doubled items make a list fail.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CompletenessCheck {
    /// None. The strategy alone says where the list ends.
    Off,
    /// Clear ones, such as `has_more`, `next_cursor`, `X-Total-Count` or `timed_out`; an error
    /// beside the items; and pages that do not join.
    #[default]
    Standard,
    /// On a list's only page, doubtful ones too: a bare `total`, which may be money, a count that
    /// the API calls an estimate, or a bare `cursor`. [`Next::detect`](super::Next::detect) implies it.
    Strict,
}

/// What one page says about its list.
pub(super) struct Signs(Vec<Sign>);

/// What is known of a list when its strategy says that it has ended.
pub(super) struct Ending<'a> {
    pub(super) check: CompletenessCheck,
    pub(super) how: End,
    /// The items up to here. `None` if the list was begun at an unknown place.
    pub(super) reached: Option<u64>,
    /// The number of items that the pages have stated.
    pub(super) stated: Option<u64>,
    pub(super) promise: Option<&'a Promise>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum End {
    /// Nothing leads on.
    Plain,
    /// The user has said how this API ends a list, so a cursor that is left over means nothing.
    Declared,
    /// The page came before. So it would if the server ignored the parameter.
    Copy,
}

/// Why a list cannot end where its strategy says.
pub(super) struct Objection {
    pub(super) problem: String,
    strategy: Option<String>,
    /// How many pages had items of their own.
    pages: u64,
    blames_count: bool,
}

impl Signs {
    pub(super) fn of(page: &PageView) -> Self {
        Self(search::search(page, false))
    }

    /// The number of items in the whole list.
    pub(super) fn count(&self) -> Option<u64> {
        self.largest(|sign| sign.topic == Topic::Count && sign.is_clear)
    }

    /// A number that may be something else.
    pub(super) fn doubtful_count(&self) -> Option<u64> {
        self.largest(|sign| sign.topic == Topic::Count && !sign.is_clear)
    }

    pub(super) fn says_end(&self) -> bool {
        self.0.iter().any(|sign| sign.is_clear && sign.says_end())
    }

    pub(super) fn page_count(&self) -> Option<u64> {
        self.largest(|sign| sign.topic == Topic::PageCount)
    }

    /// What the page calls itself.
    pub(super) fn page_number(&self) -> Option<u64> {
        self.0.iter().filter(|sign| sign.topic == Topic::PageNumber).map(|sign| sign.number).min()
    }

    fn largest(&self, test: impl Fn(&&Sign) -> bool) -> Option<u64> {
        self.0.iter().filter(test).map(|sign| sign.number).max()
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
            Err(Error::new(ErrorKind::Incomplete, message).with_status(page.document.head.status))
        })
    }

    /// The sign that stands against an empty page at `next`, if the server did not give that
    /// position itself, or gave it under another name.
    ///
    /// Many APIs offer a next page after every full one. So a lead counts only on the first page,
    /// before the strategy has shown that it works.
    pub(super) fn promise(
        &self,
        page: &PageView,
        next: &Position,
        is_from_server: bool,
        counts_pages: bool,
    ) -> Option<Promise> {
        let (name, value) = next.param()?;
        let find = |test: &dyn Fn(&Sign) -> bool| self.0.iter().find(|it| it.is_clear && test(it));
        let lead = find(&|sign| sign.topic == Topic::Lead);
        let target = lead.and_then(|sign| sign.lead.as_ref()).map(|lead| &lead.target);
        let is_followed = match target.and_then(|target| target.split_once('?')) {
            Some((_, query)) => form_urlencoded::parse(query.as_bytes())
                .any(|pair| (&*pair.0, &*pair.1) == (name, value)),
            None => is_from_server || target.is_some_and(|it| it.rsplit('/').next() == Some(value)),
        };
        let is_untried = page.number() == 1 && !is_followed;
        let last_page = page.number().saturating_add((!is_untried).into());
        let sign = (lead.filter(|_| is_untried && find(&Sign::says_end).is_none()))
            .or(find(&Sign::says_more).filter(|_| !is_followed))
            .or(find(&|it| {
                counts_pages && it.topic == Topic::PageCount && it.number > last_page
            }))?;
        let strategy = self.strategy(Some(sign), page);
        Some(Promise { sign: sign.describe(page), strategy, is_flag: sign.says_more() })
    }

    /// Fails if a flag says that there is more, which even a total that matches does not outweigh.
    pub(super) fn check_flags(&self, page: &PageView) -> Result<(), Error> {
        let flag = self.0.iter().find(|sign| sign.is_clear && sign.says_more());
        flag.filter(|_| page.item_count() > 0).map_or(Ok(()), |flag| {
            Err(goes_on(
                &flag.describe(page),
                self.strategy(Some(flag), page),
                page.number(),
                false,
            ))
        })
    }

    /// Fails if the list goes on after `page`.
    pub(super) fn check_end(&self, page: &PageView, ending: &Ending<'_>) -> Result<(), Error> {
        let objection = self.objection(page, ending);
        objection
            .map_or(Ok(()), |it| Err(goes_on(&it.problem, it.strategy, it.pages, it.blames_count)))
    }

    pub(super) fn objection(&self, page: &PageView, ending: &Ending<'_>) -> Option<Objection> {
        let is_only_page = page.number() == 1;
        let takes_doubtful =
            is_only_page && ending.check == CompletenessCheck::Strict || ending.how == End::Copy;
        let find = |test: &dyn Fn(&Sign) -> bool| {
            let mut signs = self.0.iter().filter(|sign| test(sign));
            signs.clone().find(|sign| sign.is_clear).or(signs.find(|_| takes_doubtful))
        };
        let says_end = find(&Sign::says_end).is_some();
        // Past the end, many APIs still offer a next page, and some a cursor to poll with.
        let heeds_leads =
            ending.how == End::Plain && (is_only_page || page.item_count() > 0) && !says_end;
        let is_short = ending.stated.zip(ending.reached).is_some_and(|(all, had)| all > had);
        // A list may grow while it is read, and what came since is not missing.
        let is_owed = is_short || is_only_page || ending.stated.is_none();
        let exceeds = |sign: &Sign| match (sign.topic, ending.reached) {
            (Topic::Count, Some(reached)) => is_owed && sign.number > reached,
            (Topic::PageCount, Some(_)) => is_owed && sign.number > page.number(),
            _ => false,
        };
        let lead = find(&|sign| sign.topic == Topic::Lead && heeds_leads);
        let found = (lead.filter(|sign| sign.is_clear))
            .or_else(|| find(&Sign::says_more))
            .or_else(|| find(&exceeds))
            .or(lead.filter(|_| page.item_count() > 0));

        let brought_nothing = page.item_count() == 0 || ending.how == End::Copy;
        let is_taken_back = ending.how == End::Declared || says_end && page.number() > 2;
        let promise = ending.promise.filter(|it| brought_nothing && !(it.is_flag && is_taken_back));
        let strategy = self.strategy(found, page).or(promise.and_then(|it| it.strategy.clone()));
        let (problem, blames_count) = match (found, promise, ending.stated) {
            (Some(sign), ..) => (sign.describe(page), sign.topic.is_count()),
            (None, Some(promise), _) => (format!("on the page before, {}", promise.sign), false),
            (None, None, Some(all)) if is_short => {
                (format!("an earlier page counted {all} items"), true)
            }
            _ => return None,
        };
        let pages = page.number().saturating_sub(brought_nothing.into());
        Some(Objection { problem, strategy, pages, blames_count })
    }

    /// The strategy that follows this sign, or any other on the first page.
    fn strategy(&self, sign: Option<&Sign>, page: &PageView) -> Option<String> {
        let others = self.0.iter().filter(|_| page.number() == 1);
        let lead = sign.into_iter().chain(others).find_map(|sign| sign.lead.as_ref())?;
        Some(page.document.secrets.excerpt(&lead.strategy))
    }
}

impl Sign {
    fn says_more(&self) -> bool {
        match self.topic {
            Topic::More | Topic::Truncated | Topic::Remaining => self.number > 0,
            topic => topic == Topic::Last && self.number == 0,
        }
    }

    fn says_end(&self) -> bool {
        matches!((self.topic, self.number), (Topic::More, 0) | (Topic::Last, 1))
    }

    /// For a sign that there is more.
    fn describe(&self, page: &PageView) -> String {
        let says = match self.topic {
            Topic::Lead => "leads to another page",
            Topic::Remaining => "is above zero",
            Topic::Last => "is false",
            Topic::Count | Topic::PageCount => "is more than was received",
            _ => "is true",
        };
        format!("{} {says}", page.document.secrets.excerpt(&self.place))
    }
}

fn goes_on(problem: &str, strategy: Option<String>, pages: u64, blames_count: bool) -> Error {
    let advice = match &strategy {
        Some(strategy) => format!("try the strategy {strategy}"),
        None if pages <= 1 => "try the strategy number, offset or the last item's id".into(),
        None => "the API may cap its lists, so narrow the query or try another strategy".into(),
    };
    let mut message = format!("the list seems to go on: {problem}; {advice}");
    if blames_count {
        message.push_str("; if its count is only an estimate, turn this check off");
    }
    Error::new(ErrorKind::Incomplete, message).with_strategy(strategy)
}
