//! What a field or header is about, read from the words in its name.

/// What APIs call the members of a list.
pub(in crate::paginate) const NOUNS: &str = "items item results result records record elements entries rows \
    row objects hits matches documents docs resources nodes edges";

/// Objects that describe a list or a response.
const CONTAINER_WORDS: &str = "meta metadata data pagination paging pager page pages info \
    information links link cursors cursor response header result results search list query \
    additional attributes attr navigation properties";

/// Fields that show their neighbours to be about paging.
const POSITIONS: &str = "limit offset page perpage pagesize currentpage pagenumber startat \
    startindex start skip maxresults itemsperpage";

pub(super) const PAGE_SIZES: &str = "limit size pagesize perpage maxresults itemsperpage top";

const LEAD_WORDS: &str = "next continue continuation page paging pagination cursor token link \
    url uri href path offset marker mark key batch start after position index number num id max \
    str params query odata forward since from skip seq starting range";

/// Headers with these words count something other than items.
const OTHER_MEASURES: [&str; 12] = [
    "rate", "limit", "quota", "usage", "time", "duration", "cost", "price", "amount", "credit",
    "byte", "request",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Topic {
    /// A flag that is true if the server gave up before it had found everything.
    Partial,
    /// A flag that is true if more follows, and false at the end.
    More,
    /// A flag that is true if more follows. False is no promise.
    Truncated,
    /// A flag that is true at the end.
    Last,
    /// A link, cursor or number for the next page.
    Lead,
    /// How many items follow.
    Remaining,
    /// How many items there are.
    Count,
    /// How many pages there are.
    PageCount,
    /// This page's number.
    PageNumber,
    /// Where in the list this page begins.
    Offset,
    /// How many items a page can have.
    PageSize,
    /// A place for a lead, with nothing in it.
    BlankLead,
    /// A value that is worth trying as a lead.
    Hunch,
}

impl Topic {
    pub(super) fn is_count(self) -> bool {
        matches!(self, Self::Count | Self::PageCount)
    }
}

/// How much a name says without the help of its surroundings.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Clarity {
    /// It is about paging wherever it stands, as `hasNextPage` is.
    Anywhere,
    /// It may be about something else if it stands far from the items, as `totalCount` may.
    Nearby,
    /// It may be data, as `total` may, unless its neighbours are about paging.
    InContext,
    /// Many APIs send it on the last page too, as they do `cursor`.
    Never,
}

/// Letters only, in lower case, so that every style of naming reads the same.
pub(in crate::paginate) fn plain(name: &str) -> String {
    // The limit keeps `is_made_of` quick.
    name.chars().filter(char::is_ascii_alphabetic).take(48).collect::<String>().to_lowercase()
}

pub(in crate::paginate) fn is_one_of(name: &str, words: &str) -> bool {
    words.split(' ').any(|word| word == name)
}

pub(super) fn is_container(name: &str) -> bool {
    !is_one_of(name, "data result results") && is_made_of(name, &[CONTAINER_WORDS])
}

pub(super) fn is_plural(name: &str) -> bool {
    name.ends_with('s')
        && !is_one_of(name, "stats statistics status details extensions totals counts")
}

pub(super) fn is_position(name: &str) -> bool {
    is_one_of(name, POSITIONS)
}

/// Whether a name calls something an estimate, as `x-approximate-total-count` does.
pub(super) fn is_estimate(name: &str) -> bool {
    name.contains("estimat") || name.contains("approx")
}

/// Whether a flag of this name, such as `totalIsEstimate`, calls the counts beside it estimates.
pub(super) fn is_estimate_flag(name: &str) -> bool {
    let words = "estimate estimated approx approximate is x pagination total count pages";
    is_estimate(name) && is_made_of(name, &[words, NOUNS])
}

/// The topic of a name whose value is true or false.
pub(super) fn of_flag(name: &str) -> Option<(Topic, Clarity)> {
    let says = |own: &str| {
        let filler = "is has was page pages data available in collection search response";
        own.split(' ').any(|word| name.contains(word)) && is_made_of(name, &[own, filler, NOUNS])
    };
    let topic = match name {
        "done" | "complete" | "iscomplete" | "finished" => {
            return Some((Topic::Last, Clarity::InContext));
        }
        _ if says("partial incomplete timedout terminatedearly") => Topic::Partial,
        _ if says("more next additional") => Topic::More,
        _ if says("truncated exceededtransferlimit limitreached") => Topic::Truncated,
        _ if says("last final endofstream endoflist endof") => Topic::Last,
        _ => return None,
    };
    let is_one_word = is_one_of(name, "partial incomplete timedout more next truncated last final");
    Some((topic, if is_one_word { Clarity::Nearby } else { Clarity::Anywhere }))
}

/// The topic of any other name. `list` is the plain name of the items' own field, and `aliases` are
/// others for the list or an item.
pub(super) fn of_value(name: &str, list: &str, aliases: &str) -> Option<(Topic, Clarity)> {
    let has = |words: &str| words.split(' ').any(|word| name.contains(word));
    let counts =
        "total count number num nb of found matched matching available odata filteredtable";
    Some(match name {
        "next" | "continue" | "nextid" | "nextnumber" => (Topic::Lead, Clarity::Nearby),
        "lastevaluatedkey" | "resumptiontoken" => (Topic::Lead, Clarity::Anywhere),
        "cursor" | "after" | "endcursor" | "aftercursor" | "scroll" | "scrollid" | "marker"
        | "bookmark" | "pagetoken" | "paginationtoken" | "offset" | "skiptoken"
        | "startingafter" | "afterurl" | "pagekey" => (Topic::Lead, Clarity::Never),
        "total" | "count" | "totalsize" => (Topic::Count, Clarity::InContext),
        "totalpages" | "lastpage" => (Topic::PageCount, Clarity::Nearby),
        "page" | "number" | "pagenumber" | "currentpage" | "pageindex" | "pageno" | "pagenum" => {
            (Topic::PageNumber, Clarity::Nearby)
        }
        "skip" | "start" | "startat" | "startindex" | "pageoffset" => {
            (Topic::Offset, Clarity::Nearby)
        }
        _ if is_one_of(name, PAGE_SIZES) => (Topic::PageSize, Clarity::Nearby),
        "remaining" => return None,
        _ if has("next continu") && is_made_of(name, &[LEAD_WORDS, NOUNS]) => {
            (Topic::Lead, Clarity::Anywhere)
        }
        _ if has("remaining") && is_made_of(name, &["remaining count", NOUNS]) => {
            (Topic::Remaining, Clarity::Nearby)
        }
        _ if has("pages pagecount") && is_made_of(name, &[counts, "pages page"]) => {
            (Topic::PageCount, Clarity::InContext)
        }
        _ if has("total count num nb") && is_made_of(name, &[counts, NOUNS, list, "hydra"]) => {
            (Topic::Count, Clarity::Nearby)
        }
        // Beside `comments`, a `comment_count` may include replies.
        _ if has("total count num nb") && is_made_of(name, &[counts, aliases]) => {
            (Topic::Count, Clarity::Never)
        }
        _ if is_estimate(name)
            && has("total count size")
            && is_made_of(name, &[counts, NOUNS, "estimate estimated approx approximate size"]) =>
        {
            (Topic::Count, Clarity::Never)
        }
        _ if has("cursor token marker after state lastkey")
            && !is_one_of(name, "token state")
            && !has("start")
            && is_made_of(name, &[LEAD_WORDS, "resume scroll search state last"]) =>
        {
            (Topic::Lead, Clarity::Never)
        }
        _ => return None,
    })
}

/// What a name that is no sign may be about, which only a request can show.
pub(super) fn of_vague(name: &str) -> Option<Topic> {
    let is = |own: &str, others: &str| {
        own.split(' ').any(|word| name.contains(word)) && is_made_of(name, &[own, others])
    };
    if is("page pg pagina seite current", "no nr num number idx index") {
        Some(Topic::PageNumber)
    } else if is("start first from offset skip", "position index row result record item count") {
        Some(Topic::Offset)
    } else {
        let own = "token position anchor resume end last seq sync checkpoint watermark pageinfo";
        is(own, "id key seen page").then_some(Topic::Hunch)
    }
}

/// A header's plain name with each possible vendor's prefix left out, longest first.
pub(super) fn header_endings(name: &str) -> impl Iterator<Item = String> {
    let is_other = OTHER_MEASURES.iter().any(|word| name.contains(word));
    let starts = [0].into_iter().chain(name.match_indices(['-', '_']).map(|(at, _)| at)).take(6);
    // Anything may be counted, so `count` alone needs a prefix that is about paging.
    let may_count = name == "x-count" || name.contains("pagin");
    (starts.filter(move |_| !is_other).map(|start| plain(&name[start..])))
        .filter(move |ending| ending != "count" || may_count)
}

fn is_made_of(name: &str, vocabularies: &[&str]) -> bool {
    // Bit n is set if the first n letters are whole words.
    let mut ends = 1_u64;
    for start in 0..name.len() {
        if ends >> start & 1 == 1 {
            let words = vocabularies.iter().flat_map(|words| words.split(' '));
            for word in words.filter(|word| name[start..].starts_with(word)) {
                ends |= 1 << (start + word.len());
            }
        }
    }
    !name.is_empty() && ends >> name.len() & 1 == 1
}
