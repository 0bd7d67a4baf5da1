//! The command line.

use super::strategy::STRATEGIES;
use crate::settings::CommonOptions;
use std::path::PathBuf;

/// Writes every item of a paginated JSON API, one to a line.
///
/// Exits 0 only when the list is complete, and otherwise 1.
#[derive(clap::Parser)]
#[command(name = "export", version)]
pub struct Arguments {
    /// The first page. Without it, a built-in API with made-up orders and faults is exported
    pub url: Option<String>,
    /// Write to this file, not to stdout. If it is stopped, the same command goes on
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// The JSON pointer of the array of items; '' if the body is the array [default: /items]
    #[arg(long, value_name = "POINTER")]
    pub items: Option<String>,
    #[arg(long, value_name = "STRATEGY", help = format!("{STRATEGIES} [default: page:/next_page]"))]
    pub next: Option<String>,
    /// The name under which the page, cursor or offset is sent; in a body, it may be a pointer
    #[arg(long, value_name = "NAME")]
    pub param: Option<String>,
    /// Where it is sent [default: body if there is one, or else query]
    #[arg(long, value_name = "PLACE", ignore_case = true)]
    pub param_in: Option<Place>,
    /// The JSON pointer of a flag that is false on the last page
    #[arg(long, value_name = "POINTER")]
    pub has_more: Option<String>,
    /// The cursor or page number that means "no more"
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true)]
    pub end_value: Option<String>,
    /// The API ends a list by repeating its cursor or link
    #[arg(long)]
    pub repeat_is_end: bool,
    /// The API's count of all items, which the export must match: a JSON pointer, or header:NAME
    #[arg(long, value_name = "POINTER")]
    pub total: Option<String>,
    /// A query parameter for every page, not yet encoded
    #[arg(long, value_name = "NAME=VALUE")]
    pub query: Vec<String>,
    /// POST this JSON, or that in @FILE. With --graphql, the query's variables
    #[arg(short, long, value_name = "JSON")]
    pub data: Option<String>,
    /// POST the GraphQL query in this file, and follow the Relay connection around --items
    #[arg(long, value_name = "FILE", requires = "items")]
    pub graphql: Option<PathBuf>,
    /// The POST changes nothing, so it may be retried
    #[arg(long)]
    pub read_only: bool,
    /// Where the pages after the first are, if not at the same URL
    #[arg(long, value_name = "URL")]
    pub next_url: Option<String>,
    /// The JSON, or @FILE, to POST there
    #[arg(long, value_name = "JSON", requires_all = ["next_url", "data"])]
    pub next_data: Option<String>,
    /// Read a page without the items' field as empty
    #[arg(long)]
    pub allow_missing_items: bool,
    /// Ignore signs that the list is not whole
    #[arg(long)]
    pub no_check: bool,
    /// Fail if the list has more pages than this
    #[arg(long, value_name = "N", default_value_t = 10_000)]
    pub max_pages: u64,
    #[command(flatten)]
    pub common: CommonOptions,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Place {
    Query,
    Body,
    Header,
}

impl Arguments {
    pub fn items(&self) -> &str {
        self.items.as_deref().unwrap_or("/items")
    }
}
