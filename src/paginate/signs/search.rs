//! Finds what a page says about its list, in its headers and around its items.

use super::names::{self, Clarity, NOUNS, Topic, is_one_of, plain};
use crate::paginate::page::whole_number;
use crate::paginate::pointer::{self, Elements, members};
use crate::paginate::{PageView, next_link};
use crate::util::headers::ContentRange;
use http::HeaderMap;

/// Each level is read once more, so this bounds the time as well as the stack.
const MAX_DEPTH: usize = 16;
const MAX_SIGNS: usize = 64;

pub(in crate::paginate) struct Sign {
    pub(super) topic: Topic,
    /// Whether it cannot well mean anything else.
    pub(super) is_clear: bool,
    /// A pointer, or a header's name. It is the server's text.
    pub(super) place: String,
    /// A count, or 1 and 0 for true and false.
    pub(super) number: u64,
    pub(super) lead: Option<Lead>,
}

pub(in crate::paginate) struct Lead {
    /// The strategy that would follow it.
    pub(in crate::paginate) strategy: String,
    /// The link or cursor.
    pub(in crate::paginate) target: String,
}

impl Lead {
    /// `value` is JSON, or a header's text.
    fn new(strategy: String, value: &str) -> Self {
        Self { strategy, target: serde_json::from_str(value).unwrap_or_else(|_| value.into()) }
    }
}

/// The largest sign of each sort, and the first among equals, unless it `keeps_all`.
pub(super) fn search(page: &PageView, keeps_all: bool) -> Vec<Sign> {
    let path: Vec<_> = page.items_pointer.tokens().collect();
    let own_path = page.document.url.path().trim_end_matches('/').to_owned();
    let lists = path.last().map(String::as_str).into_iter().chain(own_path.rsplit('/').next());
    // Beside `users` stands `user_count`, and beside the `data` of `/orders` stands `totalOrders`.
    let lists = lists.map(plain).flat_map(|name| [name.trim_end_matches('s').to_owned(), name]);
    let aliases = Vec::from_iter(lists).join(" ");
    let list = path.last().map_or_else(String::new, |key| plain(key));
    let mut search = Search { list, aliases, own_path, signs: Vec::new(), keeps_all };
    search.headers(page.headers());
    let top = Level {
        pointer: "",
        name: "",
        path: Some(&path),
        is_near: true,
        is_other_list: false,
        depth: 0,
    };
    search.value(&page.text_without_items(), top);
    search.signs
}

struct Search {
    list: String,
    aliases: String,
    own_path: String,
    signs: Vec<Sign>,
    keeps_all: bool,
}

/// Where a value stands.
#[derive(Clone, Copy)]
struct Level<'a> {
    pointer: &'a str,
    name: &'a str,
    /// The way on to the items, if they are within.
    path: Option<&'a [String]>,
    /// Whether it holds the items, or is there to describe them.
    is_near: bool,
    /// Whether it is within something like `stargazers`, whose count is its own.
    is_other_list: bool,
    depth: usize,
}

impl Level<'_> {
    /// Whether such a field is about the list, if it stands here.
    fn admits(&self, topic: Topic, clarity: Clarity) -> bool {
        match (topic, clarity) {
            (_, Clarity::Anywhere) => true,
            (Topic::Count | Topic::PageCount | Topic::Remaining, Clarity::Nearby) => {
                !self.is_other_list
            }
            _ => self.is_near,
        }
    }
}

impl Search {
    fn headers(&mut self, headers: &HeaderMap) {
        if let Ok(Some(link)) = next_link(headers) {
            self.add_lead("the Link header".into(), Lead::new("link".into(), &link));
        }
        let has_estimate = headers.iter().any(|(name, value)| {
            let value = value.to_str().unwrap_or_default();
            // PostgREST takes such a count from the query planner.
            let is_planned =
                ["count=planned", "count=estimated"].iter().any(|it| value.contains(it));
            name == "preference-applied" && is_planned || marks_estimate(name.as_str(), value)
        });
        for (name, value) in headers {
            let (name, Ok(value)) = (name.as_str(), value.to_str().map(str::trim)) else {
                continue;
            };
            let place = || format!("the header {}", title_case(name));
            if name == "content-range" {
                if let Some(total) =
                    ContentRange::parse(value.as_bytes()).and_then(ContentRange::items)
                {
                    self.add(Topic::Count, !has_estimate, place(), total, None);
                }
            } else if value.starts_with('{') && name.contains("pagin") {
                let pointer = &format!("{}: ", place());
                self.value(
                    value,
                    Level {
                        pointer,
                        name: "paging",
                        path: None,
                        is_near: true,
                        is_other_list: false,
                        depth: 0,
                    },
                );
            } else if let Some((topic, clarity, number)) =
                names::header_endings(name).find_map(|ending| self.read(&ending, value))
            {
                let lead =
                    (topic == Topic::Lead).then(|| Lead::new(format!("header:{name}"), value));
                let is_estimate = topic.is_count() && (has_estimate || names::is_estimate(name));
                let is_clear = clarity != Clarity::Never && !is_estimate;
                self.add(topic, is_clear, place(), number, lead);
            }
        }
    }

    fn value(&mut self, json: &str, level: Level<'_>) {
        match (json.as_bytes().first(), level.path) {
            _ if level.depth > MAX_DEPTH => {}
            (_, Some([])) => {}
            (Some(b'{'), _) => self.object(&members(json), level),
            (Some(b'['), Some([index, path @ ..])) => {
                // As in `[{"page": 1}, […]]`.
                if let ("1", [], Some(head)) = (index.as_str(), path, Elements(json).next()) {
                    let pointer = &format!("{}/0", level.pointer);
                    self.object(&members(head), Level { pointer, path: None, ..level });
                }
                if let Ok(Some(element)) = pointer::child(json, index) {
                    let pointer = &format!("{}/{index}", level.pointer);
                    self.value(element, Level { pointer, path: Some(path), ..level });
                }
            }
            (Some(b'['), None) if level.is_near && self.holds_links(level.name) => {
                self.links(json, level.pointer);
            }
            // Any other array holds records.
            _ => {}
        }
    }

    fn object(&mut self, members: &[(String, &str)], level: Level<'_>) {
        let plain_names: Vec<_> = members.iter().map(|(key, _)| plain(key)).collect();
        let fields =
            || plain_names.iter().zip(members).map(|(name, (key, json))| (name, key, *json));
        let has = |words| plain_names.iter().any(|name| is_one_of(name, words));
        let place = |key: &str| format!("{}/{:.80}", level.pointer, pointer::escape(key));

        if is_one_of(level.name, "shards clusters") && level.path.is_none() {
            let failed = |json: &str| json.parse().is_ok_and(|count: u64| count > 0);
            for (_, key, _) in fields().filter(|(name, _, json)| *name == "failed" && failed(json))
            {
                self.add(Topic::Partial, true, place(key), 1, None);
            }
            return;
        }
        let is_list = |(name, _, json): (&String, _, &str)| {
            json.starts_with('[') && (name == "data" || is_one_of(name, NOUNS))
        };
        // A record that came along, or another list with paging of its own.
        if !level.is_near && (has("id") || fields().any(is_list)) {
            return;
        }

        let is_about_paging = level.path.is_none() && names::is_container(level.name)
            || fields().any(|(name, _, json)| names::is_position(name) && count(json).is_some());
        let is_about_paging = is_about_paging && !has("currency");
        let has_both_links = has("next") && has("previous prev");
        let has_estimate = names::is_estimate(level.name)
            || fields().any(|(name, _, json)| marks_estimate(name, json));
        for (name, key, json) in fields() {
            let path =
                level.path.and_then(|path| path.split_first().filter(|(next, _)| *next == key));
            let path = path.map(|(_, rest)| rest);
            let found = path.is_none().then(|| self.read(name, json)).flatten();
            if let Some((topic, clarity, number)) =
                found.filter(|&(topic, clarity, _)| level.admits(topic, clarity))
            {
                let is_clear = match clarity {
                    _ if topic.is_count() && has_estimate => false,
                    Clarity::Anywhere | Clarity::Nearby => true,
                    // Among paging fields it is often the size of a page.
                    Clarity::InContext if name == "count" => has_both_links,
                    // Elasticsearch writes `{"value": 5, "relation": "eq"}`.
                    Clarity::InContext => is_about_paging || json.contains("\"relation\""),
                    Clarity::Never => false,
                };
                let lead = match topic {
                    Topic::Lead => Some(lead_in(name, &place(key), json)),
                    Topic::More if level.name == "pageinfo" && name == "hasnextpage" => {
                        let connection = level.pointer.strip_suffix("/pageInfo");
                        connection.map(|at| Lead::new(format!("relay:{at}"), ""))
                    }
                    _ => None,
                };
                self.add(topic, is_clear, place(key), number, lead);
            } else if name == "unreachable" && level.is_near && Elements(json).next().is_some() {
                self.add(Topic::Partial, true, place(key), 1, None);
            } else if json.starts_with(['{', '[']) {
                let is_near = path.is_some() || names::is_container(name) || self.holds_links(name);
                let depth = level.depth + usize::from(path.is_none());
                let is_other_list = level.is_other_list || !is_near && names::is_plural(name);
                self.value(
                    json,
                    Level { pointer: &place(key), name, path, is_near, is_other_list, depth },
                );
            } else if self.keeps_all && path.is_none() {
                // A cursor far from the items may be another list's.
                let far = found.filter(|it| it.0 == Topic::Lead).map(|_| Topic::Hunch);
                match (far.or(names::of_vague(name).filter(|_| level.is_near)), count(json)) {
                    (Some(Topic::Hunch), _) if may_be_cursor(json) => {
                        let lead = Lead::new(format!("cursor:{}", place(key)), json);
                        self.add(Topic::Hunch, false, place(key), 1, Some(lead));
                    }
                    (Some(Topic::Hunch), _) => {}
                    (Some(topic), Some(number)) => self.add(topic, false, place(key), number, None),
                    _ => {}
                }
            }
        }
    }

    /// Whether it is `links`, or the list's own, as `servers_links` is.
    fn holds_links(&self, name: &str) -> bool {
        let owner = name.strip_suffix("links").or(name.strip_suffix("link"));
        owner.is_some_and(|owner| owner.is_empty() || is_one_of(owner, &self.aliases))
    }

    /// Whether a value is the page's own URL with another query.
    fn is_same_list(&self, json: &str) -> bool {
        let url = serde_json::from_str::<String>(json).unwrap_or_default();
        let path = url.split_once('?').map(|(path, _)| path.trim_end_matches('/'));
        path.is_some_and(|it| {
            is_url(json) && !it.contains(' ') && (it.is_empty() || it.ends_with(&self.own_path))
        })
    }

    /// An array such as `[{"rel": "next", "href": "…"}]`.
    fn links(&mut self, json: &str, place: &str) {
        for (index, link) in Elements(json).enumerate() {
            let link = members(link);
            let is_next = |(key, json): &(String, &str)| {
                let rels = json.to_ascii_lowercase();
                is_one_of(key, "rel relation name type") && rels.contains("\"next\"")
            };
            let target =
                link.iter().find(|(key, json)| is_one_of(key, "href url uri") && leads_on(json));
            if let Some((key, json)) = target.filter(|_| link.iter().any(is_next)) {
                self.add_lead(place.into(), Lead::new(format!("url:{place}/{index}/{key}"), json));
            }
        }
    }

    /// What a name and its value say, if anything. The value is JSON, or a header's text.
    fn read(&self, name: &str, value: &str) -> Option<(Topic, Clarity, u64)> {
        let text = value.trim_matches('"');
        let is_digit_flag = name.starts_with("has") || name.starts_with("is") || name == "more";
        let is = |word: &str, others| {
            text.eq_ignore_ascii_case(word)
                || is_digit_flag && is_one_of(&text.to_ascii_lowercase(), others)
        };
        if is("true", "1 yes y") || is("false", "0 no n") {
            let (topic, clarity) = names::of_flag(name)?;
            return Some((topic, clarity, is("true", "1 yes y").into()));
        }
        let words = ["next", "more", "older", "following", "forward"];
        if words.iter().any(|word| name.starts_with(word)) && self.is_same_list(value) {
            return Some((Topic::Lead, Clarity::Anywhere, 1));
        }
        let by_value = || {
            // The next run has a time, the next step a word, and the next record is an object.
            let is_token = value.starts_with('"') && is_token(text);
            match name {
                _ if name.ends_with("next") && is_url(value) => Some(Clarity::Anywhere),
                _ => (name.starts_with("next") && is_token).then_some(Clarity::Never),
            }
        };
        let (topic, clarity) = names::of_value(name, &self.list, &self.aliases)
            .or_else(|| Some((Topic::Lead, by_value()?)))?;
        let number = match topic {
            // A number there says where this page began.
            Topic::Lead if name == "offset" && count(value).is_some() => {
                return Some((Topic::Offset, Clarity::Nearby, count(value)?));
            }
            Topic::Lead if leads_on(value) => 1,
            Topic::Lead => {
                return Some((Topic::BlankLead, clarity, 0)).filter(|_| name != "offset");
            }
            // A larger one is a time.
            Topic::Offset => count(value).filter(|offset| *offset < 1_000_000_000)?,
            Topic::Count if value.starts_with('{') => count(pointer::child(value, "value").ok()??)?,
            _ => count(value)?,
        };
        Some((topic, clarity, number))
    }

    fn add_lead(&mut self, place: String, lead: Lead) {
        self.add(Topic::Lead, true, place, 1, Some(lead));
    }

    fn add(
        &mut self,
        topic: Topic,
        is_clear: bool,
        place: String,
        number: u64,
        lead: Option<Lead>,
    ) {
        let sort = |sign: &Sign| (sign.topic, sign.is_clear, sign.number == 0);
        let new = Sign { topic, is_clear, place, number, lead };
        let has_room = self.keeps_all && self.signs.len() < MAX_SIGNS;
        match self.signs.iter_mut().find(|old| sort(old) == sort(&new)) {
            Some(_) if has_room => self.signs.push(new),
            Some(old) if old.number < number => *old = new,
            Some(_) => {}
            None => self.signs.push(new),
        }
    }
}

fn marks_estimate(name: &str, value: &str) -> bool {
    value.trim().trim_matches('"').eq_ignore_ascii_case("true")
        && names::is_estimate_flag(&plain(name))
}

fn count(value: &str) -> Option<u64> {
    whole_number(value.trim_matches('"'))
}

fn is_token(text: &str) -> bool {
    let is_time = text.get(..4).and_then(count).is_some() && text.get(4..5) == Some("-");
    !is_time
        && !text.contains(' ')
        && (text.len() >= 16 || text.contains(|it: char| it.is_ascii_digit()))
}

fn may_be_cursor(json: &str) -> bool {
    leads_on(json) && !is_url(json) && is_token(json.trim_matches('"'))
}

fn leads_on(value: &str) -> bool {
    let is_set = |value: &str| !["", "null", "false", "0", "-1"].contains(&value.trim_matches('"'));
    match value.as_bytes().first() {
        Some(b'{') => match pointer::child(value, "href") {
            Ok(Some(href)) => is_set(href),
            _ => members(value).iter().any(|(_, json)| is_set(json)),
        },
        Some(b'[') => Elements(value).next().is_some(),
        _ => is_set(value),
    }
}

pub(in crate::paginate) fn is_url(json: &str) -> bool {
    let starts = ["\"http:", "\"https:", "\"/", "\"\\/", "\"./", "\"../"];
    starts.iter().any(|start| json.starts_with(start))
        || json.starts_with('"') && json.contains('?')
}

fn lead_in(name: &str, place: &str, json: &str) -> Lead {
    // HAL allows a list of links.
    if let Some(link) =
        Elements(json).next().filter(|it| it.starts_with('{') && it.contains("\"href\""))
    {
        return lead_in(name, &format!("{place}/0"), link);
    }
    // A path beside a whole URL may be relative to the API's root.
    let urls = members(json).into_iter().filter(|(_, json)| is_url(json));
    let strategy = match urls.min_by_key(|(_, url)| !url.starts_with("\"http")) {
        Some((key, url)) => {
            return Lead::new(format!("url:{place}/{:.80}", pointer::escape(&key)), url);
        }
        None if is_url(json) => "url",
        None if name.contains("scroll") => "scroll",
        None if name.contains("page") && count(json).is_some() => "page",
        None => "cursor",
    };
    Lead::new(format!("{strategy}:{place}"), json)
}

fn title_case(name: &str) -> String {
    let starts = [true].into_iter().chain(name.chars().map(|letter| letter == '-'));
    let cased = |(letter, is_start): (char, bool)| match is_start {
        true => letter.to_ascii_uppercase(),
        false => letter,
    };
    name.chars().zip(starts).map(cased).collect()
}
