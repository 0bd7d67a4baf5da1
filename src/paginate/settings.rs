//! Everything that a paginator can be told.

use super::pointer::Pointer;
use super::total::Total;
use super::{Endpoint, Next};
use http::{Extensions, Uri};

pub(super) struct Settings {
    pub(super) endpoint: Endpoint,
    pub(super) next: Next,
    pub(super) items: Pointer,
    pub(super) allow_missing_items: bool,
    pub(super) total: Option<Total>,
    pub(super) max_pages: u64,
    pub(super) final_uri: fn(&Extensions) -> Option<&Uri>,
}
