//! The strategies that a page suggests, likeliest first.

use crate::paginate::Layout;
use crate::paginate::PageView;
use crate::paginate::endpoint::query_value;
use crate::paginate::page::whole_number;
use crate::paginate::pointer::{self, members};
use crate::paginate::signs::{Clues, Lead, is_one_of, is_url, plain};
use url::Url;

/// Tried after the names that the field itself suggests.
const CURSOR_PARAMS: &str = "cursor after page_token pageToken next_token pagination_token \
    start_cursor starting_after page[cursor] page[after] continuation marker next _next start from \
    token nextToken continuationToken since";
const PAGE_PARAMS: &str = "page pageNumber page_number page[number] pageNo pageNum pageIndex \
    page_no p _page pagination[page]";
const OFFSET_PARAMS: &str = "offset skip start $skip page[offset] startAt startIndex from _start \
    $offset resultOffset skipCount";
/// None of these can mean an offset, for which an id would skip items.
const LAST_ID_PARAMS: &str = "starting_after after after_id since_id start_after last_id marker \
    startingAfter afterId before before_id max_id";
/// These have other meanings too, so they can show that a list goes on, but not be its strategy.
const VAGUE_OFFSET_PARAMS: &str = "first";
const VAGUE_ID_PARAMS: &str = "since fromId from_id";
const SIZE_PARAMS: &str = "limit per_page perPage page_size pageSize size count max maxResults \
    max_results $limit $top page[size]";
const IDS: &str = "id uuid guid uid pk";
const MAX_LEADS: usize = 4;

/// What a guess rests on, best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::paginate) enum Basis {
    /// The next page's number, in `next_page`.
    NextPage,
    /// The whole request.
    Link,
    /// A value that is named as the way to the next page.
    Token,
    /// A value that may be there for another purpose, as a bare `cursor` may.
    BareToken,
    /// The page says where it is.
    Echo,
    /// A field whose name may mean anything, as `end` or `token` may.
    Hunch,
    /// Habit.
    Nothing,
}

pub(in crate::paginate) struct Guess {
    pub(in crate::paginate) layout: Layout,
    pub(in crate::paginate) basis: Basis,
    /// Guesses that follow the same field have the same number.
    pub(in crate::paginate) field: usize,
}

/// How many of the strategies that need no lead are worth a request.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::paginate) enum Effort {
    None,
    Commonest,
    All,
}

pub(in crate::paginate) fn guesses(page: &PageView, clues: &Clues, effort: Effort) -> Vec<Guess> {
    let mut all = Vec::new();
    for (field, (lead, is_clear)) in clues.leads.iter().take(MAX_LEADS).enumerate() {
        for (layout, basis) in following(lead, page, clues) {
            let basis = if *is_clear { basis } else { Basis::BareToken };
            all.push(Guess { layout, basis, field });
        }
    }
    all.sort_by_key(|guess| guess.basis);
    if effort == Effort::None {
        return all;
    }
    let tries_all = effort == Effort::All;

    let mut add = |basis, layouts: Vec<Layout>| {
        all.extend(layouts.into_iter().map(|layout| Guess { layout, basis, field: MAX_LEADS }));
    };
    let limit = |few: usize| if tries_all { usize::MAX } else { few };
    if let Some((name, number)) = &clues.page_number {
        // The parameter need not count as the reply does.
        let starts = if *number == 0 { [0, 1] } else { [*number, number - 1] };
        let mut names: Vec<_> = PAGE_PARAMS.split(' ').collect();
        if !is_one_of(name, "number offset") {
            // `current_page` is mostly asked for as `page`.
            names.insert(usize::from(!plain(name).starts_with("page")), name);
        }
        let names = names.into_iter();
        add(Basis::Echo, counting("number", names.take(limit(3)), starts));
    }
    if let Some((name, offset)) = &clues.offset {
        let names = [name.as_str()].into_iter().chain(OFFSET_PARAMS.split(' '));
        let first = u64::from(*offset == 1 && page.count > 1);
        add(Basis::Echo, counting("offset", names.take(limit(3)), [first, 1 - first]));
    }
    if !tries_all && (clues.page_number.is_some() || clues.offset.is_some()) {
        return all;
    }
    for lead in clues.hunches.iter().take(MAX_LEADS) {
        // An id in place of an offset would skip items.
        let is_safe = |it: &Layout| {
            whole_number(&lead.target).is_none_or(|number| number == page.count)
                || !it.param().is_some_and(|name| is_one_of(name, OFFSET_PARAMS))
        };
        let layouts = following(lead, page, clues).into_iter().map(|(layout, _)| layout);
        add(Basis::Hunch, layouts.filter(is_safe).collect());
    }
    // From 0 first, because page 2 would pass for the second page in either case.
    let by_count = |pages, offsets| {
        let mut layouts = counting("number", PAGE_PARAMS.split(' ').take(pages), [0, 1]);
        layouts.extend(counting("offset", OFFSET_PARAMS.split(' ').take(offsets), [0, 1]));
        layouts
    };
    let by_last = |names, params: &str| -> Vec<_> {
        let by = last_field(page, names).map(|(key, _)| format!("last:/{}", pointer::escape(&key)));
        by.iter().flat_map(|by| params.split(' ').map(|it| sending(by, it))).collect()
    };
    add(Basis::Hunch, by_last("cursor pagingtoken", "cursor after"));
    // An id keeps its place in a list that changes, and APIs that take one usually have a flag.
    if clues.flag.is_none() {
        add(Basis::Nothing, by_count(1, 3));
    }
    if tries_all {
        add(Basis::Nothing, by_last(IDS, LAST_ID_PARAMS));
        add(Basis::Nothing, [by_count(1, 3), by_count(usize::MAX, usize::MAX)].concat());
    }
    all
}

/// Queries that ask for more than the first page in every known way at once. Most servers ignore
/// the parameters that they do not know.
pub(in crate::paginate) fn probes(page: &PageView, url: &Url) -> [Vec<(String, String)>; 2] {
    let all = |names: &str, value: String| -> Vec<_> {
        names.split(' ').map(|name| (name.to_owned(), value.clone())).collect()
    };
    let count = page.count.to_string();
    let mut counting =
        [OFFSET_PARAMS, VAGUE_OFFSET_PARAMS].map(|it| all(it, count.clone())).concat();
    counting.extend(all(PAGE_PARAMS, "2".into()));
    let id = last_field(page, IDS).map(|(_, id)| id.trim_matches('"'));
    let by_id = id
        .iter()
        .flat_map(|id| [LAST_ID_PARAMS, VAGUE_ID_PARAMS].map(|it| all(it, id.to_string())));
    // A bound on both sides would leave nothing.
    let mut by_id: Vec<_> =
        by_id.flatten().filter(|(name, _)| !is_one_of(name, "before before_id max_id")).collect();
    // What the caller has set may be a filter.
    for pairs in [&mut counting, &mut by_id] {
        pairs.retain(|(name, _)| query_value(url, name).is_none());
    }
    let is_limit = |name: &str| query_value(url, name).is_none_or(|own| own == count);
    let sizes = all(SIZE_PARAMS, (page.count + 1).to_string());
    by_id.extend(sizes.into_iter().filter(|(name, _)| is_limit(name)));
    [by_id, counting]
}

/// The last item's member with the shortest of these names.
fn last_field<'a>(page: &'a PageView, names: &str) -> Option<(String, &'a str)> {
    let fields = members(page.last_item()).into_iter();
    fields.filter(|(key, _)| is_one_of(&plain(key), names)).min_by_key(|(key, _)| key.len())
}

fn counting<'a>(
    strategy: &str,
    names: impl Iterator<Item = &'a str>,
    starts: [u64; 2],
) -> Vec<Layout> {
    let from = |name| starts.map(|start| Layout { start: Some(start), ..sending(strategy, name) });
    names.flat_map(from).collect()
}

fn sending(strategy: &str, param: &str) -> Layout {
    Layout { strategy: Some(strategy.into()), param: Some(param.into()), ..Layout::default() }
}

fn following(lead: &Lead, page: &PageView, clues: &Clues) -> Vec<(Layout, Basis)> {
    let link = |strategy| (Layout { strategy: Some(strategy), ..Layout::default() }, Basis::Link);
    let token = |strategy: &str, name: &str, value: &str| -> Vec<_> {
        let params = params(name, value, page, clues);
        params.iter().map(|param| (sending(strategy, param), Basis::Token)).collect()
    };
    let (strategy, value) = (lead.strategy.as_str(), lead.target.as_str());
    let name = |at: &str| at.rsplit('/').next().unwrap_or_default().to_owned();
    match strategy.split_once(':').unwrap_or((strategy, "")) {
        ("link", _) => vec![link("link".into())],
        ("header", header) => {
            let mut all = token(strategy, header, value);
            all.push((Layout { in_header: true, ..sending(strategy, header) }, Basis::Token));
            all
        }
        // A request moves a scroll on, so it cannot be tried. A field of a header has no pointer.
        (kind, at) if kind == "scroll" || !at.starts_with('/') => Vec::new(),
        // A token in base64 can begin with a slash.
        ("url", at) if value.starts_with('/') && !value.contains('?') => {
            let mut all = vec![link(strategy.into())];
            all.extend(token(&format!("cursor:{at}"), &name(at), value));
            all
        }
        ("url", _) => vec![link(strategy.into())],
        (_, at) if value.starts_with('{') => {
            // A body can carry all of it. Otherwise each member is named after its parameter.
            let mut all = token(strategy, &name(at), value);
            all.truncate(3);
            for (key, json) in members(value).into_iter().take(MAX_LEADS) {
                if !pointer::is_blank(json) && !is_url(json) && !Clues::is_size(&key) {
                    let strategy = format!("cursor:{at}/{}", pointer::escape(&key));
                    all.push((sending(&strategy, &key), Basis::Token));
                }
            }
            all
        }
        (_, at) => {
            let mut all = token(strategy, &name(at), value);
            if strategy == "page:/next_page" {
                all.insert(0, (sending(strategy, "page"), Basis::NextPage));
            }
            all
        }
    }
}

/// The parameters that may take the value of a field or header with this name.
fn params(name: &str, value: &str, page: &PageView, clues: &Clues) -> Vec<String> {
    let mut names = Vec::new();
    // `nextPageToken` suggests `pageToken`, and `X-Next-Cursor` suggests `cursor`.
    let rest = name.to_ascii_lowercase().find("next").map(|at| &name[at + "next".len()..]);
    let rest = rest.unwrap_or(name.trim_start_matches("x-")).trim_matches(['_', '-', '.', '@']);
    let words = words(rest);
    if !words.is_empty() {
        let camel = rest[..1].to_ascii_lowercase() + &rest[1..];
        let is_header = name.contains('-');
        let own = [camel, name.into(), rest.into()].into_iter().filter(|_| !is_header);
        names.extend(own.chain([words.join("_"), words.join("-")]));
        // A bare `token` or `key` is more often a credential.
        if is_one_of(&plain(rest), "token key") && !is_header {
            names.swap(0, 1);
        }
    }
    if plain(name) == "lastevaluatedkey" {
        names.insert(0, "ExclusiveStartKey".into());
    }
    // A number in the wrong one of these would skip items, so it has to fit.
    let here = clues.page_number.as_ref().map_or(1, |(_, number)| *number);
    let offset = clues.offset.as_ref().map_or(0, |(_, offset)| *offset).saturating_add(page.count);
    let number = whole_number(value);
    let is_page = number.is_some_and(|it| it == here.saturating_add(1) || it == 1);
    let is_offset = number.is_some_and(|it| it.abs_diff(offset) <= 1);
    let cursors = CURSOR_PARAMS.split(' ').filter(|_| !(is_page && plain(name).contains("page")));
    let pages = PAGE_PARAMS.split(' ').take(if is_page { usize::MAX } else { 0 });
    let offsets = OFFSET_PARAMS.split(' ').filter(|_| is_offset);
    let opaque = ["page", "offset"].into_iter().filter(|_| number.is_none());
    names.extend(cursors.chain(pages).chain(offsets).chain(opaque).map(String::from));
    names
}

/// In lower case. Nothing for a name that is not plain ASCII.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for letter in name.chars().filter(|_| name.is_ascii()) {
        if letter.is_ascii_uppercase() || !letter.is_ascii_alphanumeric() {
            spaced.push(' ');
        }
        spaced.extend(Some(letter.to_ascii_lowercase()).filter(char::is_ascii_alphanumeric));
    }
    spaced.split_whitespace().map(String::from).collect()
}
