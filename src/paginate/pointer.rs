//! JSON pointers into text. `serde_json::Value` would round numbers and hide repeated keys.

use crate::util::SettingError;
use serde::de::{self, Deserialize, Deserializer as _, IgnoredAny, MapAccess, Visitor};
use serde_json::{Deserializer, value::RawValue};
use std::fmt;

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
        for token in self.0.split('/').skip(1) {
            let child = match json.as_bytes().first() {
                Some(b'{') => Deserializer::from_str(json).deserialize_map(Member(token))?,
                Some(b'[') if token == "-" => Elements(json).last(),
                Some(b'[') => token.parse().ok().and_then(|index| Elements(json).nth(index)),
                _ => None,
            };
            let Some(child) = child else { return Ok(None) };
            json = child;
        }
        Ok(Some(json))
    }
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
        let name = self.0.replace("~1", "/").replace("~0", "~");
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
