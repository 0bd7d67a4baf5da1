//! The options that every command has, and the configuration file that they override.

use crate::stderr::{self, Verbosity};
use crate::tls::{Tls, TlsOptions};
use crate::{header, text_file};
use http::HeaderMap;
use jiff::SignedDuration;
use serde::Deserialize;
use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use std::time::Duration;
use tower::BoxError;
use tower_http_retry::{RetryLayer, StandardLayer, config::Config};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Options of every command")]
pub struct CommonOptions {
    /// A header to send, or @FILE for a file with one a line; may be repeated
    #[arg(short = 'H', long = "header", value_name = "NAME: VALUE")]
    headers: Vec<String>,
    /// A name and password for basic authentication
    #[arg(short, long, value_name = "USER:PASSWORD")]
    user: Option<String>,
    #[command(flatten)]
    tls: TlsOptions,
    /// Print only failures
    #[arg(short, long, short_alias = 's', alias = "silent")]
    quiet: bool,
    /// Also print the head of each request and response, without credentials and queries
    #[arg(short, long, conflicts_with = "quiet")]
    verbose: bool,
    /// A TOML file of settings, which the options below override
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// How often a failed request is sent again [default: 4]
    #[arg(long, value_name = "N")]
    retries: Option<u32>,
    /// How long to wait out an outage, or a rate limit that names no time; 0 fails fast [default: 2m]
    #[arg(long, value_name = "TIME", value_parser = wait)]
    pub outage_wait: Option<Duration>,
    /// How long the server may keep an attempt waiting, such as 30, 1.5s or 2m
    #[arg(long, value_name = "TIME", value_parser = duration)]
    timeout: Option<Duration>,
    /// The most requests to one origin, such as 5 (a second), 30/m or 100/15m
    #[arg(long, value_name = "N[/TIME]", value_parser = rate)]
    rate: Option<(u32, Duration)>,
}

pub struct Settings {
    pub headers: HeaderMap,
    pub tls: Tls,
    outage_wait: Option<Duration>,
    config: Config,
    /// What `config` was read from, for the layers that it does not cover.
    tree: Value,
}

impl Settings {
    pub fn read(options: &CommonOptions) -> Result<Self, BoxError> {
        stderr::set_verbosity(match (options.quiet, options.verbose) {
            (true, _) => Verbosity::Quiet,
            (_, true) => Verbosity::Verbose,
            _ => Verbosity::Normal,
        });
        let mut tree = options.config.as_deref().map_or(Ok(json!({})), read_file)?;
        let text = |time: Duration| json!(format!("{:.9}s", time.as_secs_f64()));
        if let Some(retries) = options.retries {
            tree["retry"]["max_retries"] = retries.into();
        }
        if let Some(timeout) = options.timeout {
            tree["timeouts"] = json!({ "attempt": text(timeout), "idle": text(timeout) });
        }
        if let Some((requests, period)) = options.rate {
            tree["throttle"]["rate"] = requests.into();
            tree["throttle"]["per"] = text(period);
        }
        let config = Config::deserialize(&tree)?;
        let headers = header::collect(&options.headers, options.user.as_deref())?;
        Ok(Self {
            headers,
            tls: Tls::read(&options.tls)?,
            outage_wait: options.outage_wait,
            config,
            tree,
        })
    }

    pub fn retry_layer(&self) -> RetryLayer {
        self.outage_wait.into_iter().fold(RetryLayer::new(), RetryLayer::max_outage_wait)
    }

    pub fn apply<M>(&self, defaults: StandardLayer<M>) -> Result<StandardLayer<M>, BoxError> {
        Ok(self.config.apply(defaults)?)
    }

    pub fn retries(&self) -> u32 {
        // The one value that is no number is "unlimited".
        self.text("retry", "max_retries").map_or(4, |text| text.parse().unwrap_or(u32::MAX))
    }

    pub fn max_retry_after(&self, default: Duration) -> Duration {
        let text = self.text("retry", "max_retry_after");
        text.map_or(default, |text| duration(&text).unwrap_or_default())
    }

    /// The timeout `attempt` or `idle`. `None` if it is turned off.
    pub fn timeout(&self, key: &str, default: Duration) -> Option<Duration> {
        self.text("timeouts", key).map_or(Some(default), |text| duration(&text).ok())
    }

    pub fn rate(&self) -> Option<(u32, Duration)> {
        let period = self.text("throttle", "per").unwrap_or_else(|| "1s".into());
        Some((self.text("throttle", "rate")?.parse().ok()?, duration(&period).ok()?))
    }

    /// Every key that is set, as `section.key`.
    pub fn keys(&self) -> impl Iterator<Item = String> {
        let entries = |table| Value::as_object(table).into_iter().flatten();
        entries(&self.tree).flat_map(move |(section, keys)| {
            entries(keys).map(move |(key, _)| format!("{section}.{key}"))
        })
    }

    fn text(&self, section: &str, key: &str) -> Option<String> {
        let value = self.tree.get(section)?.get(key)?;
        Some(value.as_str().map_or_else(|| value.to_string(), |text| text.trim().into()))
    }
}

fn read_file(path: &Path) -> Result<Value, String> {
    let text = text_file::read(path)?;
    let tree: Value = toml::from_str(&text).map_err(|error| {
        let before = &text.as_bytes()[..error.span().map_or(0, |span| span.start).min(text.len())];
        let line = before.split(|byte| *byte == b'\n').count();
        format!("{}, line {line}: {}", path.display(), error.message())
    })?;
    Config::deserialize(&tree).map_err(|error| format!("{}: {error}", path.display()))?;
    // serde also reads a table from an array, by position.
    match tree.as_object().into_iter().flatten().find(|(_, section)| !section.is_object()) {
        Some((name, _)) => Err(format!("{}: {name} must be a table", path.display())),
        None => Ok(tree),
    }
}

/// A time above zero. A bare number is seconds.
fn duration(text: &str) -> Result<Duration, String> {
    let text = text.trim().to_ascii_lowercase();
    let unit = if text.ends_with(|last: char| last.is_ascii_digit()) { "s" } else { "" };
    let time = format!("{text}{unit}").parse::<SignedDuration>().ok();
    (time.and_then(|time| Duration::try_from(time).ok()).filter(|time| !time.is_zero()))
        .ok_or_else(|| "expected a time above zero, such as 30, 1.5s or 2m".into())
}

/// Like [`duration`], but it may be zero.
fn wait(text: &str) -> Result<Duration, String> {
    let number = text.trim().trim_end_matches(char::is_alphabetic);
    if number.parse() == Ok(0.0) { Ok(Duration::ZERO) } else { duration(text) }
}

fn rate(text: &str) -> Result<(u32, Duration), String> {
    let (count, period) = text.split_once('/').unwrap_or((text, "s"));
    let one = if period.trim().starts_with(char::is_alphabetic) { "1" } else { "" };
    let read = || {
        let (count, period) = (count.trim(), duration(&format!("{one}{}", period.trim())).ok()?);
        match count.parse() {
            Ok(count) => (count > 0).then_some((count, period)),
            // As in 0.5, which is one in two seconds.
            Err(_) => {
                Duration::try_from_secs_f64(period.as_secs_f64() / count.parse::<f64>().ok()?)
                    .ok()
                    .filter(|gap| !gap.is_zero())
                    .map(|gap| (1, gap))
            }
        }
    };
    read().ok_or_else(|| "expected a rate above zero, such as 5, 0.5/s, 30/m or 100/15m".into())
}
