//! Finds the array of items in a page.

use crate::paginate::Layout;
use crate::paginate::page::Document;
use crate::paginate::pointer::{self, Elements, members};
use crate::paginate::signs::{NOUNS, is_one_of, plain};
use crate::paginate::{Error, ErrorKind};

/// Each level is read once more, so this bounds the time as well as the stack.
const MAX_DEPTH: usize = 8;
/// A page with more is a table of records by their keys, and has no one list.
const MAX_ARRAYS: usize = 64;
const MAX_NAMED: usize = 8;

/// What else APIs call a list, whatever it holds.
const LIST_NAMES: &str = "data value values content list entry entities member hydramember \
    collection payload features ordereditems";
/// What describes a list or comes along with it, unless the URL asks for just that.
const SIDE_NAMES: &str = "link links error errors warning warnings included includes linked meta \
    metadata responsemetadata pagination paging pageable pageinfo sort aggregations \
    schemas context columns extensions unreachable";

struct Array {
    pointer: String,
    /// By the URL, or with a word for any list.
    is_named: bool,
    /// Whether it may be one field of a single record.
    is_in_record: bool,
    /// The first character of its first element.
    begins: Option<u8>,
    is_null: bool,
}

/// The pointer of the items. `None` if the page has no array that could hold them.
pub(in crate::paginate) fn find_items(document: &Document) -> Result<Option<String>, Error> {
    let text = document.text();
    if text.starts_with('[') {
        let firsts: Vec<_> = Elements(text).take(3).map(|it| it.as_bytes()[0]).collect();
        // Items are alike, so an object and an array are an envelope.
        return Ok(Some(if firsts == b"{[" { "/1" } else { "" }.into()));
    }
    let segments = document.url.path().rsplit('/').filter(|segment| !segment.is_empty());
    let subjects: Vec<_> =
        segments.take(1).flat_map(|last| last.split(['.', ':'])).map(plain).collect();
    let mut arrays = Vec::new();
    collect(text, "", &subjects, 0, &mut arrays);
    if arrays.iter().any(|array| array.pointer == "/items") {
        return Ok(Some("/items".into()));
    }

    let holds_records = |array: &Array| array.begins == Some(b'{');
    let has_named_items = arrays.iter().any(|array| array.is_named && array.begins.is_some());
    let (has_named, has_records) =
        (arrays.iter().any(|array| array.is_named), arrays.iter().any(holds_records));
    let is_table = arrays.len() >= MAX_ARRAYS;
    arrays.retain(|array| match array.is_named {
        true => !(array.is_null && has_named_items),
        false if has_named => !has_named_items && holds_records(array),
        // An empty array may be the list, at a time when it has nothing.
        false => !has_records || holds_records(array) || array.begins.is_none(),
    });
    let problem = match &arrays[..] {
        [] => return Ok(None),
        [only] if !is_table && (only.is_named || !only.is_in_record) => {
            return Ok(Some(only.pointer.clone()));
        }
        [_] => "the page looks like one record, though its items may be",
        _ => "the page has several arrays that may hold its items:",
    };
    let pointers: Vec<_> = arrays.into_iter().take(MAX_NAMED).map(|it| it.pointer).collect();
    let message = format!("{problem} {}", document.secrets.excerpt(pointers.join(", ")));
    let candidates = pointers.into_iter().map(|it| Layout { items: Some(it), ..Layout::default() });
    Err(Error::new(ErrorKind::Shape, message).with_candidates(candidates.collect()))
}

fn collect(json: &str, at: &str, subjects: &[String], depth: usize, arrays: &mut Vec<Array>) {
    let members = members(json);
    let is_in_record = members.iter().any(|(key, _)| key == "id");
    for (key, json) in members {
        let name = plain(&key);
        let is_subject = !name.is_empty() && subjects.contains(&name);
        let is_full = arrays.len() >= MAX_ARRAYS && (depth > 0 || key != "items");
        let is_side =
            is_one_of(&name, SIDE_NAMES) || name.contains("facet") || key.ends_with("_links");
        if is_full || key.len() > 80 || is_side && !is_subject {
            continue;
        }
        let pointer = format!("{at}/{}", pointer::escape(&key));
        let is_named = is_subject || is_one_of(&name, NOUNS) || is_one_of(&name, LIST_NAMES);
        let is_null = json == "null";
        if json.starts_with('[') || is_null && is_named {
            let begins = Elements(json).next().map(|first| first.as_bytes()[0]);
            arrays.push(Array { pointer, is_named, is_in_record, begins, is_null });
        } else if json.starts_with('{') && depth < MAX_DEPTH {
            collect(json, &pointer, subjects, depth + 1, arrays);
        }
    }
}
