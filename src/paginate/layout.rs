//! What was found out about a list, as a checkpoint stores it.

use serde::{Deserialize, Serialize};
use std::fmt;

/// What a paginator has found out by itself, from [`Checkpoint::layout`](super::Checkpoint::layout).
/// What it was told is left out. The names come from the server.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Layout {
    pub(super) items: Option<String>,
    pub(super) strategy: Option<String>,
    pub(super) param: Option<String>,
    pub(super) in_header: bool,
    pub(super) start: Option<u64>,
    /// A field, and the value of it that means "there is more".
    pub(super) flag: Option<(String, bool)>,
    pub(super) end_value: Option<String>,
    pub(super) repeat_is_end: bool,
}

impl Layout {
    /// The pointer of the array of items.
    pub fn items(&self) -> Option<&str> {
        self.items.as_deref()
    }

    /// A [`Next`](super::Next) constructor and its first argument: `link`, `offset`, `number`, `header:NAME`, or
    /// `url`, `page`, `cursor` or `last` with a colon and a pointer. A list of one page has none.
    pub fn strategy(&self) -> Option<&str> {
        self.strategy.as_deref()
    }

    /// The strategy's parameter.
    pub fn param(&self) -> Option<&str> {
        self.param.as_deref()
    }

    /// Whether the parameter is sent as a header.
    pub fn is_param_in_header(&self) -> bool {
        self.in_header
    }

    /// The first page's number or offset.
    pub fn start(&self) -> Option<u64> {
        self.start
    }

    /// The pointer of a flag, and the value that it has while there is more.
    pub fn flag(&self) -> Option<(&str, bool)> {
        self.flag.as_ref().map(|(pointer, more)| (pointer.as_str(), *more))
    }

    /// The [value](super::Next::end_value) with which the list has ended.
    pub fn end_value(&self) -> Option<&str> {
        self.end_value.as_deref()
    }

    /// Whether the list has ended by [repeating its cursor](super::Next::repeat_is_end).
    pub fn repeat_is_end(&self) -> bool {
        self.repeat_is_end
    }
}

/// For example `cursor:/meta/next as after`.
impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.strategy().or(self.items()).unwrap_or_default())?;
        self.param.iter().try_for_each(|param| write!(f, " as {param}"))
    }
}
