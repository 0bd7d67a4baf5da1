//! Headers that describe a body, as servers really write them.

use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use http::{HeaderMap, HeaderName};

/// A header's value, unless it is missing or is repeated with different values.
pub(crate) fn sole<'a>(headers: &'a HeaderMap, name: &HeaderName) -> Option<&'a [u8]> {
    let mut values = headers.get_all(name).into_iter().map(|value| value.as_bytes().trim_ascii());
    values.next().filter(|first| values.all(|other| other == *first))
}

/// The `Content-Type` in lower case and without parameters; empty if there is none. The `mime`
/// crate refuses much that browsers read, such as a space before the semicolon.
pub(crate) fn media_type(headers: &HeaderMap) -> String {
    let value = headers.get(CONTENT_TYPE).map(|value| value.as_bytes()).unwrap_or_default();
    let essence = value.split(|byte| b";,".contains(byte)).next().unwrap_or_default();
    String::from_utf8_lossy(essence.trim_ascii()).to_ascii_lowercase()
}

/// The body's content codings in lower case, parted by commas; empty if it has none. Servers also
/// put `none` and `utf-8` in this header.
pub(crate) fn codings(headers: &HeaderMap) -> String {
    let codings = (headers.get_all(CONTENT_ENCODING).into_iter())
        .flat_map(|line| line.as_bytes().split(|byte| *byte == b','))
        .map(|coding| String::from_utf8_lossy(coding.trim_ascii()).to_ascii_lowercase())
        .filter(|coding| !["", "identity", "none", "utf-8"].contains(&coding.as_str()));
    codings.collect::<Vec<_>>().join(",")
}

/// A `Content-Range`, such as `bytes 0-24/3573`. Some APIs count items in it, with any unit or none.
#[derive(Clone, Copy)]
pub(crate) struct ContentRange {
    pub(crate) counts_bytes: bool,
    /// The first and the last position. `None` for `*`, and if any part is malformed.
    pub(crate) range: Option<(u64, u64)>,
    pub(crate) total: Option<u64>,
}

impl ContentRange {
    pub(crate) fn parse(value: &[u8]) -> Option<Self> {
        let (start, total) = str::from_utf8(value).ok()?.trim().rsplit_once('/')?;
        let range = start.trim_start_matches(char::is_alphabetic);
        let counts_bytes = start[..start.len() - range.len()].eq_ignore_ascii_case("bytes");
        let number = |text: &str| text.trim().parse::<u64>().ok();
        // Some servers write `bytes=`, as in a request.
        let range = (range.trim_start().trim_start_matches('=').split_once('-'))
            .filter(|_| total.trim() == "*" || number(total).is_some())
            .and_then(|(first, last)| number(first).zip(number(last)));
        Some(Self { counts_bytes, range, total: number(total) })
    }

    /// The total, if it counts anything but bytes.
    #[cfg(feature = "paginate")]
    pub(crate) fn items(self) -> Option<u64> {
        self.total.filter(|_| !self.counts_bytes)
    }
}
