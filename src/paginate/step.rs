//! The way to a page.

use super::fingerprint::Fingerprint;
use super::query::Pair;
use serde::{Deserialize, Serialize};
use std::fmt;

/// Where a [custom](super::Next::custom) strategy goes next.
#[derive(Clone)]
pub struct Step(pub(super) Position);

impl Step {
    /// To a URL, which may be relative to the current page. The endpoint's rules on origins apply.
    pub fn url(link: impl Into<String>) -> Self {
        Self(Position::Url(link.into()))
    }

    /// To the endpoint's URL, with these parameters in place of any of the same names.
    pub fn query(pairs: impl IntoIterator<Item = (impl Into<String>, impl ToString)>) -> Self {
        let pairs = pairs.into_iter().map(|(name, value)| (name.into(), value.to_string()));
        Self(Position::Query(pairs.collect()))
    }

    /// To the endpoint's URL, with these fields set in the [body](super::JsonBody). A field is a
    /// pointer or a top-level name, and its value a number, a string or any other JSON value.
    pub fn body(
        fields: impl IntoIterator<Item = (impl Into<String>, impl Into<serde_json::Value>)>,
    ) -> Self {
        let fields =
            fields.into_iter().map(|(field, value)| (field.into(), value.into().to_string()));
        Self(Position::Body(fields.collect()))
    }
}

impl fmt::Debug for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Step").finish_non_exhaustive()
    }
}

/// Part of the stored form of a checkpoint. It leaves out the caller's own parameters.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Position {
    First,
    Query(Vec<Pair>),
    Url(String),
    /// The values are JSON text.
    Body(Vec<Pair>),
    Header(Vec<Pair>),
}

impl Position {
    /// The page number, cursor or offset.
    pub(super) fn value(&self) -> Option<&str> {
        match self {
            Self::Query(pairs) | Self::Body(pairs) | Self::Header(pairs) => Some(&pairs.first()?.1),
            Self::First | Self::Url(_) => None,
        }
    }

    pub(super) fn fingerprint(&self) -> Fingerprint {
        // A start of its own keeps a position apart from a page of items with the same text.
        let start = Fingerprint::default().add("position");
        match self {
            Self::First => start,
            Self::Query(pairs) | Self::Body(pairs) | Self::Header(pairs) => pairs
                .iter()
                .fold(start, |fingerprint, (name, value)| fingerprint.add(name).add(value)),
            Self::Url(url) => start.add(url),
        }
    }
}
