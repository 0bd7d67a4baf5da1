//! The strategies that a page suggests, likeliest first.

use crate::paginate::Layout;
use crate::paginate::PageView;
use crate::paginate::page::whole_number;
use crate::paginate::pointer::{self, members};
use crate::paginate::signs::{Clues, Lead, is_one_of, is_url, plain};

/// Tried after the names that the field itself suggests.
const CURSOR_PARAMS: &str = "cursor after page_token pageToken next_token pagination_token \
    start_cursor starting_after page[cursor] page[after] continuation marker next _next start from";
const PAGE_PARAMS: &str =
    "page pageNumber page_number page[number] pageNo pageNum pageIndex page_no p _page";
const OFFSET_PARAMS: &str = "offset skip start $skip page[offset] startAt startIndex from _start";
/// None of these can mean an offset, for which an id would skip items.
const LAST_ID_PARAMS: &str = "starting_after after after_id since_id start_after last_id marker \
    startingAfter afterId before before_id max_id";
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
        let own = Some(name.as_str()).filter(|name| plain(name).starts_with("page"));
        let names = own.into_iter().chain(PAGE_PARAMS.split(' '));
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
    // From 0 first, because page 2 would pass for the second page in either case.
    let by_count = |pages, offsets| {
        let mut layouts = counting("number", PAGE_PARAMS.split(' ').take(pages), [0, 1]);
        layouts.extend(counting("offset", OFFSET_PARAMS.split(' ').take(offsets), [0, 1]));
        layouts
    };
    let id = members(page.last_item()).into_iter().map(|(key, _)| key);
    let id = id.filter(|key| is_one_of(&plain(key), "id uuid guid uid pk")).min_by_key(String::len);
    let by_id = id.map(|id| format!("last:/{}", pointer::escape(&id))).into_iter();
    let by_id = by_id.flat_map(|by| LAST_ID_PARAMS.split(' ').map(move |it| sending(&by, it)));
    // An id keeps its place in a list that changes, and APIs that take one usually have a flag.
    if clues.flag.is_none() {
        add(Basis::Nothing, by_count(1, 3));
    }
    if tries_all {
        add(Basis::Nothing, by_id.collect());
        add(Basis::Nothing, [by_count(1, 3), by_count(usize::MAX, usize::MAX)].concat());
    }
    all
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
