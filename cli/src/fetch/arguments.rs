//! The command line.

use crate::settings::CommonOptions;
use std::path::PathBuf;

/// Fetches a URL. The body goes to stdout and the attempts to stderr.
///
/// Exits 0 on a complete 2xx, and otherwise 1.
#[derive(Clone, clap::Parser)]
#[command(name = "fetch", version)]
pub struct Arguments {
    /// The method [default: GET, or POST with -d, or PUT with -T]
    #[arg(short = 'X', long = "request")]
    pub method: Option<String>,
    /// Text to send as the body
    #[arg(short, long, allow_hyphen_values = true)]
    pub data: Option<String>,
    /// A file to upload; `-` streams stdin, which can be retried up to 8 MiB
    #[arg(short = 'T', long = "upload-file", value_name = "FILE", conflicts_with = "data")]
    pub upload: Option<PathBuf>,
    /// Where to save a 2xx body; the file appears only once it is complete
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Follow redirects
    #[arg(short = 'L', long = "location")]
    pub follows_redirects: bool,
    /// Keep an unfinished download, and go on with one if the file is unchanged
    #[arg(long = "continue", requires = "output", conflicts_with_all = ["method", "data", "upload"])]
    pub continues: bool,
    /// An http or https URL
    pub url: String,
    #[command(flatten)]
    pub common: CommonOptions,
}
