//! JSON pointers into text. `serde_json::Value` would round numbers and hide repeated keys.

use crate::util::SettingError;
use serde::de::{self, Deserialize, Deserializer as _, IgnoredAny, MapAccess, Visitor};
use serde_json::{Deserializer, value::RawValue};
use std::fmt;
use std::ops::Range;

#[derive(Clone, Debug, Default)]
pub(super) struct Pointer(String);

impl Pointer {
    pub(super) fn new(setting: &'static str, pointer: &str) -> Result<Self, SettingError> {
        let problem = if !pointer.is_empty() && !pointer.starts_with('/') {
            "begins with a slash, as in /data/items"
        } else if pointer.split('~').skip(1).any(|rest| !rest.starts_with(['0', '1'])) {
            "writes a tilde as ~0"
        } else {
            return Ok(Self(pointer.into()));
        };
        Err(SettingError::new(setting, format!("a JSON pointer {problem}, unlike {pointer:?}")))
    }

    /// The part of `json`, a valid and trimmed document, that is pointed at.
    pub(super) fn find<'a>(&self, mut json: &'a str) -> serde_json::Result<Option<&'a str>> {
        for token in self.tokens() {
            let Some(child) = child(json, &token)? else { return Ok(None) };
            json = child;
        }
        Ok(Some(json))
    }

    /// A pointer, or the name of a top-level member.
    pub(super) fn of_field(field: &str) -> Result<Self, SettingError> {
        match field.starts_with('/') {
            true => Self::new("parameter", field),
            false => Ok(Self(format!("/{}", escape(field)))),
        }
    }

    /// This pointer, continued by `rest`, which is empty or begins with a slash.
    pub(super) fn join(&self, rest: impl fmt::Display) -> Self {
        Self(format!("{self}{rest}"))
    }

    pub(super) fn is_within(&self, parent: &str) -> bool {
        self.0.strip_prefix(parent).is_some_and(|rest| rest.starts_with('/'))
    }

    /// The keys and indexes, unescaped.
    pub(super) fn tokens(&self) -> impl Iterator<Item = String> {
        self.0.split('/').skip(1).map(|token| token.replace("~1", "/").replace("~0", "~"))
    }

    /// `json` with `value` at this place, in new objects if need be. `None` if something other
    /// than an object is in the way.
    pub(super) fn set(&self, json: &str, value: &str) -> Option<String> {
        set(json, &self.tokens().collect::<Vec<_>>(), value)
    }
}

fn set(json: &str, tokens: &[String], value: &str) -> Option<String> {
    let [token, rest @ ..] = tokens else { return Some(value.into()) };
    let json = if json == "null" { "{}" } else { json };
    Some(match child(json, token).ok()? {
        Some(old) => {
            let span = span(json, old);
            [&json[..span.start], &set(old, rest, value)?, &json[span.end..]].concat()
        }
        None => {
            let members = json.strip_prefix('{')?.strip_suffix('}')?;
            let comma = if members.trim_ascii().is_empty() { "" } else { "," };
            let key = serde_json::Value::from(token.as_str());
            format!("{{{members}{comma}{key}:{}}}", set("null", rest, value)?)
        }
    })
}

/// Where `part`, a slice of `whole`, is in it.
pub(super) fn span(whole: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - whole.as_ptr().addr();
    start..start + part.len()
}

/// The member or element that one token names.
pub(super) fn child<'a>(json: &'a str, token: &str) -> serde_json::Result<Option<&'a str>> {
    Ok(match json.as_bytes().first() {
        Some(b'{') => Deserializer::from_str(json).deserialize_map(Member(token))?,
        Some(b'[') if token == "-" => Elements(json).last(),
        Some(b'[') => token.parse().ok().and_then(|index| Elements(json).nth(index)),
        _ => None,
    })
}

/// An object's members in order, and nothing for any other value.
pub(super) fn members(json: &str) -> Vec<(String, &str)> {
    let object =
        json.starts_with('{').then(|| Deserializer::from_str(json).deserialize_map(Members));
    object.and_then(Result::ok).unwrap_or_default()
}

/// Whether a value is null, false, 0 or empty.
pub(super) fn is_blank(json: &str) -> bool {
    let inner =
        json.strip_prefix(['[', '{', '"']).and_then(|rest| rest.strip_suffix([']', '}', '"']));
    inner.map_or(matches!(json, "null" | "false" | "0"), |inner| inner.trim_ascii().is_empty())
}

impl fmt::Display for Pointer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

pub(super) fn escape(key: &str) -> String {
    key.replace('~', "~0").replace('/', "~1")
}

/// The elements of a valid array. Holds the text from its `[`, or from the end of an element.
pub(super) struct Elements<'a>(pub(super) &'a str);

impl<'a> Iterator for Elements<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let rest = self.0.trim_ascii_start().strip_prefix(['[', ','])?.trim_ascii_start();
        // In valid JSON, only the `]` of an empty array is not a value here.
        let element = <&RawValue>::deserialize(&mut Deserializer::from_str(rest)).ok()?.get();
        self.0 = &rest[element.len()..];
        Some(element)
    }
}

/// Finds the member of an object that a token names.
struct Member<'a>(&'a str);

impl<'de> Visitor<'de> for Member<'_> {
    type Value = Option<&'de str>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Self::Value, A::Error> {
        let name = self.0;
        let mut found = None;
        while let Some(key) = object.next_key::<String>()? {
            if key != name {
                object.next_value::<IgnoredAny>()?;
                continue;
            }
            let value = object.next_value::<&RawValue>()?.get();
            if found.replace(value).is_some_and(|earlier| earlier != value) {
                let problem = format!("the key {name:?} appears twice, with different values");
                return Err(de::Error::custom(problem));
            }
        }
        Ok(found)
    }
}

struct Members;

impl<'de> Visitor<'de> for Members {
    type Value = Vec<(String, &'de str)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::new();
        while let Some((key, value)) = object.next_entry::<String, &RawValue>()? {
            members.push((key, value.get()));
        }
        Ok(members)
    }
}
