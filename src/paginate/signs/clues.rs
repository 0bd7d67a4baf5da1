//! What a page shows of how its list is paged.

use super::names::{self, Topic, plain};
use super::search::{self, Lead, Sign};
use crate::paginate::PageView;

pub(in crate::paginate) struct Clues {
    /// Each with whether it is clear. The clear ones come first.
    pub(in crate::paginate) leads: Vec<(Lead, bool)>,
    /// Fields that may be leads, and are no sign if they are not.
    pub(in crate::paginate) hunches: Vec<Lead>,
    /// The name of the field that says so, and its value.
    pub(in crate::paginate) page_number: Option<(String, u64)>,
    pub(in crate::paginate) offset: Option<(String, u64)>,
    /// The one field that says that there is more, and its value.
    pub(in crate::paginate) flag: Option<(String, bool)>,
    /// Whether a flag says that this is the last page.
    pub(in crate::paginate) says_end: bool,
    /// Whether there is a place for a lead, with nothing in it.
    pub(in crate::paginate) has_blank_lead: bool,
    /// Whether a count of items or pages says that this is all.
    pub(in crate::paginate) is_counted_out: bool,
    /// Whether the page has fewer items than it says that it could.
    pub(in crate::paginate) has_room: bool,
    /// Whether it has just as many.
    pub(in crate::paginate) is_full: bool,
}

impl Clues {
    pub(in crate::paginate) fn of(page: &PageView) -> Self {
        let mut signs = search::search(page, true);
        let hunches = signs.extract_if(.., |sign| sign.topic == Topic::Hunch);
        let hunches = hunches.filter_map(|sign| sign.lead).collect();
        signs.sort_by_key(|sign| !sign.is_clear);
        // An order or an invoice has a `number` too, but nothing else about paging.
        let is_echo = |sign: &&Sign| signs.len() > 1 || !sign.place.ends_with("/number");
        let echo = |topic| {
            let sign = signs.iter().filter(is_echo).find(|sign| sign.topic == topic)?;
            let name = sign.place.rsplit_once('/').map_or("", |(_, name)| name);
            Some((if name.is_empty() { "offset" } else { name }.to_owned(), sign.number))
        };
        let is_flag = |sign: &&Sign| {
            matches!(sign.topic, Topic::More | Topic::Last)
                && sign.says_more()
                && sign.place.starts_with('/')
        };
        let flag = match signs.iter().filter(is_flag).collect::<Vec<_>>()[..] {
            [only] if only.is_clear => Some((only.place.clone(), only.topic == Topic::More)),
            _ => None,
        };
        let is_whole = |sign: &Sign| match sign.topic {
            // A bare `count` is often the size of the page.
            Topic::Count => {
                sign.number == page.count
                    && (sign.is_clear || !plain(&sign.place).ends_with("count"))
            }
            Topic::PageCount => sign.number <= 1,
            _ => false,
        };
        // A bare `size` is often the size of the page.
        let is_limit = |it: &Sign| it.topic == Topic::PageSize && !it.place.ends_with("/size");
        Self {
            hunches,
            is_full: signs.iter().any(|it| is_limit(it) && it.number == page.count),
            page_number: echo(Topic::PageNumber),
            offset: echo(Topic::Offset),
            flag,
            says_end: signs.iter().any(|sign| sign.is_clear && sign.says_end()),
            has_blank_lead: signs
                .iter()
                .any(|sign| sign.topic == Topic::BlankLead && sign.is_clear),
            is_counted_out: signs.iter().any(is_whole),
            has_room: signs.iter().any(|it| it.topic == Topic::PageSize && it.number > page.count),
            leads: signs.into_iter().filter_map(|sign| Some((sign.lead?, sign.is_clear))).collect(),
        }
    }

    /// For a list's first page, which can only be at the start or where it was asked to be.
    pub(in crate::paginate) fn of_first(page: &PageView) -> Self {
        let mut clues = Self::of(page);
        let was_asked = |at: u64| page.document.url.query_pairs().any(|it| it.1.parse() == Ok(at));
        clues.page_number.take_if(|(_, at)| *at > 1 && !was_asked(*at));
        // Some APIs state the next page's offset.
        clues.offset.take_if(|(_, at)| *at > 1 && !was_asked(*at) && *at != page.count);
        clues
    }

    pub(in crate::paginate) fn is_size(name: &str) -> bool {
        names::is_one_of(&plain(name), names::PAGE_SIZES)
    }
}
