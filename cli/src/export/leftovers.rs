//! Notices when the page that ended a list shows that the API pages in another way.
//!
//! An absent `next_page` is a normal end, so the wrong `--next` would pass off one page as all.

use serde_json::Value;
use tower_http_retry::paginate::{PageView, next_link};

/// Where APIs keep their paging fields.
const PLACES: &[&str] = &[
    "",
    "/meta",
    "/meta/pagination",
    "/pagination",
    "/paging",
    "/links",
    "/_links",
    "/page_info",
    "/pageInfo",
    "/response_metadata",
    "/result_info",
];

/// Names are in lower case, letters only.
const FLAGS: &[&str] = &["hasmore", "hasnext", "hasnextpage", "more", "moreresults"];
const END_FLAGS: &[&str] = &["islast", "islastpage", "last"];
const LEADS: &[&str] = &[
    "next",
    "nextcursor",
    "nextlink",
    "nextoffset",
    "nextpage",
    "nextpagetoken",
    "nextpageurl",
    "nextrecordsurl",
    "nexttoken",
    "nexturl",
    "continuationtoken",
    "odatanextlink",
];
const ITEM_TOTALS: &[&str] =
    &["total", "totalcount", "totalelements", "totalitems", "totalresults", "count", "odatacount"];
const PAGE_TOTALS: &[&str] = &["totalpages", "pagecount", "lastpage"];

/// A sign that more follows `page`, with advice, for use if no page does follow.
///
/// Totals count only when the strategy `is_default`, because a `total` may be a sum of money:
/// naming a strategy is then the way to overrule them.
pub fn find(page: &PageView, is_default: bool) -> Option<String> {
    // A strategy that has turned a page is the right one, and only a flag can contradict it.
    let is_unproven = page.number() == 1;
    if is_unproven && matches!(next_link(page.headers()), Ok(Some(_))) {
        return Some("the Link header has a next link; try --next link".into());
    }
    let links = page.field::<Vec<Value>>("/links").ok().flatten().unwrap_or_default();
    if is_unproven && links.iter().any(|link| link["rel"] == "next" && leads_on(link)) {
        return Some("/links leads to another page; name the paging with --next".into());
    }
    let exceeds = |value: &Value, count: u64| {
        let number = value.as_u64().or_else(|| value.as_str()?.parse().ok());
        is_unproven && is_default && number.is_some_and(|number| number > count)
    };
    let header = page.headers().get("x-total-count").and_then(|value| value.to_str().ok());
    if header.is_some_and(|total| exceeds(&total.into(), page.item_count())) {
        return Some("X-Total-Count is more than was received; name the paging with --next".into());
    }
    fields(page).find_map(|(pointer, name, value)| {
        let is = |names: &[&str]| names.contains(&name.as_str());
        let problem = if is(FLAGS) && value == true {
            "is true"
        } else if is(END_FLAGS) && value == false {
            "is false"
        } else if is(LEADS) && is_unproven && leads_on(&value) {
            "leads to another page"
        } else if is(ITEM_TOTALS) && exceeds(&value, page.item_count())
            || is(PAGE_TOTALS) && exceeds(&value, 1)
        {
            "is more than was received"
        } else {
            return None;
        };
        Some(format!("{pointer} {problem}; name the paging with --next"))
    })
}

fn leads_on(value: &Value) -> bool {
    let value = value.get("href").unwrap_or(value);
    let is_empty = value == "" || value.as_object().is_some_and(|object| object.is_empty());
    !(value.is_null() || value == false || is_empty)
}

/// The pointer, plain name and value of each field that is not a list.
fn fields(page: &PageView) -> impl Iterator<Item = (String, String, Value)> {
    type Object<'a> = std::collections::BTreeMap<String, &'a serde_json::value::RawValue>;
    PLACES.iter().flat_map(|place| {
        let object = page.field::<Object<'_>>(place).ok().flatten().unwrap_or_default();
        object.into_iter().filter(|(_, json)| !json.get().starts_with('[')).filter_map(
            move |(key, json)| {
                let name = key.replace(|c: char| !c.is_ascii_alphabetic(), "").to_lowercase();
                Some((format!("{place}/{key:.40}"), name, serde_json::from_str(json.get()).ok()?))
            },
        )
    })
}
