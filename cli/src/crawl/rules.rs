//! Reads a `robots.txt`, and compares its rules with URLs (RFC 9309, 2.2).
//!
//! Text is held with one character for each byte, so that a file in any encoding can be read.

use percent_encoding::percent_decode;
use url::{Position, Url};

/// Stand for `%2F` and `%3F`, which differ from the delimiters `/` and `?`.
const ESCAPED_SLASH: char = '\u{12f}';
const ESCAPED_QUESTION_MARK: char = '\u{13f}';

/// What the file says to one crawler.
#[derive(Default)]
pub struct Rules {
    rules: Vec<Rule>,
    /// The longest `Crawl-delay`, in seconds.
    pub delay: f64,
}

struct Rule {
    /// The text between the wildcards. An open end is a last, empty piece.
    pieces: Vec<String>,
    length: usize,
    allows: bool,
}

impl Rules {
    /// Joins the groups that name this `User-Agent`, or if there is none, those for `*`.
    pub fn parse(file: &[u8], user_agent: &str) -> Self {
        let (me, file) = (product(user_agent), file.strip_prefix(b"\xef\xbb\xbf").unwrap_or(file));
        let (mut mine, mut general) = (None::<Self>, Self::default());
        let (mut is_mine, mut is_general, mut has_members) = (false, false, false);
        for (key, value) in file.split(|byte| b"\r\n".contains(byte)).filter_map(record) {
            let text = String::from_utf8_lossy(value);
            let (rule, delay) = match &*key {
                "useragent" => {
                    if std::mem::take(&mut has_members) {
                        (is_mine, is_general) = (false, false);
                    }
                    is_general |= text.split_whitespace().next() == Some("*");
                    if !me.is_empty() && product(&text).eq_ignore_ascii_case(me) {
                        is_mine = true;
                        mine.get_or_insert_default();
                    }
                    continue;
                }
                "allow" => (Rule::new(value, true), None),
                "disallow" | "dissallow" | "dissalow" | "disalow" | "diasllow" | "disallaw" => {
                    (Rule::new(value, false), None)
                }
                "crawldelay" => (None, text.parse().ok()),
                _ => continue,
            };
            has_members = true;
            let own = mine.as_mut().filter(|_| is_mine);
            if let Some(group) = own.or(is_general.then_some(&mut general)) {
                group.rules.extend(rule);
                group.delay = group.delay.max(delay.unwrap_or(0.0));
            }
        }
        mine.unwrap_or(general)
    }

    /// The longest rule that matches decides, and `Allow` wins a tie.
    pub fn allow(&self, url: &Url) -> bool {
        let path = unescape(url.path().as_bytes());
        let query = unescape(url[Position::AfterPath..Position::AfterQuery].as_bytes());
        // In a query these two delimit nothing, so a rule may have them escaped or not.
        let plain_query = query.replace(ESCAPED_SLASH, "/").replace(ESCAPED_QUESTION_MARK, "?");
        let escaped_query = plain_query.replace('/', &ESCAPED_SLASH.to_string());
        let mut spellings =
            Vec::from([query, plain_query, escaped_query].map(|it| path.clone() + &it));
        spellings.dedup();
        let matching = self.rules.iter().filter(|rule| spellings.iter().any(|it| rule.matches(it)));
        let longest = matching.max_by_key(|rule| (rule.length, rule.allows));
        path == "/robots.txt" || longest.is_none_or(|rule| rule.allows)
    }
}

impl Rule {
    /// `None` for an empty pattern, which matches nothing.
    fn new(pattern: &[u8], allows: bool) -> Option<Self> {
        let closed = pattern.strip_suffix(b"$");
        let mut pieces: Vec<_> =
            closed.unwrap_or(pattern).split(|byte| *byte == b'*').map(unescape).collect();
        let marks = pieces.len() - 1 + usize::from(closed.is_some());
        let length = pieces.iter().map(|piece| piece.chars().count()).sum::<usize>() + marks;
        pieces.extend(closed.is_none().then(String::new));
        (length > 0).then_some(Self { pieces, length, allows })
    }

    /// Each piece takes its first place, so no number of wildcards calls for going back.
    fn matches(&self, target: &str) -> bool {
        let [first, middle @ .., last] = &self.pieces[..] else { return self.pieces == [target] };
        let rest = target.strip_prefix(first).and_then(|rest| {
            middle.iter().try_fold(rest, |rest, piece| Some(rest.split_once(piece)?.1))
        });
        rest.is_some_and(|rest| rest.ends_with(last))
    }
}

/// A line's key in lower-case letters alone, and its value. People leave out the colon too.
fn record(line: &[u8]) -> Option<(String, &[u8])> {
    let line = line.split(|byte| *byte == b'#').next()?.trim_ascii();
    let colon = line.iter().position(|byte| *byte == b':');
    let (key, value) = line.split_at(colon.or(line.iter().position(u8::is_ascii_whitespace))?);
    let letters = key.iter().filter(|byte| byte.is_ascii_alphabetic());
    Some((letters.map(|byte| byte.to_ascii_lowercase() as char).collect(), value[1..].trim_ascii()))
}

/// The name in `name/1.0 (details)`.
fn product(agent: &str) -> &str {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    agent.split(|c| !is_in_name(c)).next().unwrap_or_default()
}

/// One spelling for all the ways to write the same bytes.
fn unescape(text: &[u8]) -> String {
    let mut plain = String::new();
    for part in text.split_inclusive(|byte| b"/?".contains(byte)) {
        let (escaped, delimiter) = match part {
            [start @ .., last @ (b'/' | b'?')] => (start, Some(char::from(*last))),
            _ => (part, None),
        };
        plain.extend(percent_decode(escaped).map(|byte| match byte {
            b'/' => ESCAPED_SLASH,
            b'?' => ESCAPED_QUESTION_MARK,
            other => other.into(),
        }));
        plain.extend(delimiter);
    }
    plain
}
