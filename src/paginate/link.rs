//! The `Link` header of RFC 8288.

use super::{Error, ErrorKind};
use http::{HeaderMap, header::LINK};

/// The target of the link with `rel="next"`, as it was written, from any of the `Link` headers.
/// One with `results="false"`, which Sentry sends on its last page, is left out.
///
/// ```
/// # use tower_http_retry::paginate::next_link;
/// let mut headers = http::HeaderMap::new();
/// headers.insert("link", r#"<?page=1>; rel="prev", <?page=3>; rel="next""#.parse()?);
/// assert_eq!(next_link(&headers)?.as_deref(), Some("?page=3"));
/// # Ok::<(), tower::BoxError>(())
/// ```
///
/// # Errors
///
/// If a header is malformed, since it may hide a next link, or if two next links differ.
pub fn next_link(headers: &HeaderMap) -> Result<Option<String>, Error> {
    let malformed =
        |problem| Error::new(ErrorKind::Next, format!("the Link header is malformed: {problem}"));
    let mut next: Option<String> = None;
    for line in headers.get_all(LINK) {
        let line = String::from_utf8_lossy(line.as_bytes());
        let mut parser = Parser(&line);
        while let Some((target, relations)) = parser.link().map_err(malformed)? {
            let mut relations = relations.split([' ', '\t', ',', '\'']);
            if !relations.any(|relation| relation.eq_ignore_ascii_case("next")) {
                continue;
            }
            if target.contains(char::REPLACEMENT_CHARACTER) {
                return Err(malformed("the next link is not UTF-8"));
            }
            if next.replace(target.into()).is_some_and(|earlier| earlier != target) {
                return Err(malformed("it has two different next links"));
            }
        }
    }
    Ok(next)
}

/// Holds what is still unread. Its errors quote none of it, because links hold query strings.
struct Parser<'a>(&'a str);

impl<'a> Parser<'a> {
    /// A link's target and its `rel`, which is empty if the link leads to no results.
    fn link(&mut self) -> Result<Option<(&'a str, String)>, &'static str> {
        while self.eat(',') {}
        if self.0.is_empty() {
            return Ok(None);
        }
        if !self.eat('<') {
            return Err("a link does not begin with <");
        }
        let target = self.until(&['<', '>']);
        if !self.eat('>') {
            return Err("a link does not end with >");
        }
        let (mut relations, mut has_results) = (None, true);
        while self.eat(';') {
            let name = self.word()?;
            let value = if self.eat('=') { self.value()? } else { String::new() };
            if name.eq_ignore_ascii_case("rel") {
                // The RFC has every `rel` after the first ignored.
                relations.get_or_insert(value);
            } else if name.eq_ignore_ascii_case("results") {
                has_results = !value.eq_ignore_ascii_case("false");
            }
        }
        if !self.eat(',') && !self.0.is_empty() {
            return Err("a semicolon or comma is missing");
        }
        Ok(Some((target, relations.filter(|_| has_results).unwrap_or_default())))
    }

    fn value(&mut self) -> Result<String, &'static str> {
        if !self.eat('"') {
            return self.word().map(String::from);
        }
        let (mut value, mut characters) = (String::new(), self.0.chars());
        while let Some(character) = characters.next() {
            match character {
                '"' => {
                    self.0 = characters.as_str();
                    return Ok(value);
                }
                '\\' => value.extend(characters.next()),
                _ => value.push(character),
            }
        }
        Err("a quoted value is not closed")
    }

    /// A name or an unquoted value. Servers put more in these than the RFC's tokens allow.
    fn word(&mut self) -> Result<&'a str, &'static str> {
        let word = self.until(&[';', ',', '=', '<', '"']);
        let last = word.rsplit([' ', '\t']).next().unwrap_or(word);
        // As in `type=json rel=next`, which would otherwise read as a link without a relation.
        if last != word && self.0.starts_with('=') {
            return Err("a semicolon or comma is missing");
        }
        Ok(word)
    }

    fn until(&mut self, ends: &[char]) -> &'a str {
        let (taken, rest) = self.0.split_at(self.0.find(ends).unwrap_or(self.0.len()));
        self.0 = rest;
        taken.trim_ascii()
    }

    /// Skips white space, and then `expected` if it is there.
    fn eat(&mut self, expected: char) -> bool {
        self.0 = self.0.trim_ascii_start();
        self.0.strip_prefix(expected).inspect(|rest| self.0 = rest).is_some()
    }
}
