//! A reverse proxy on axum that hides a flaky upstream's failures, streaming uploads included.
//!
//! ```text
//! cargo run --example proxy
//! curl -T Cargo.toml http://127.0.0.1:3000/echo
//! ```

mod config_file;
mod flaky;
mod forward;

use axum::Router;
use clap::Parser;
use forward::Proxy;
use http::Uri;
use http_retry::{stderr, transport};
use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;
use tokio::net::TcpListener;
use tower::{BoxError, Layer};
use tower_http_retry::config::Config;
use tower_http_retry::failover::Endpoint;
use tower_http_retry::{BoxClient, FailoverLayer, HedgeLayer, StandardLayer};

/// A larger upload is still forwarded whole, once.
const REPLAY_LIMIT: usize = 8 * 1024 * 1024;

/// Forwards requests to an upstream, and retries those that are safe to send again.
#[derive(Parser)]
#[command(name = "proxy")]
struct Arguments {
    /// The address to listen on
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:3000")]
    listen: SocketAddr,
    /// How long one attempt may take to get an answer once its upload has stopped moving [default: 30]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(1..))]
    timeout: Option<u64>,
    /// Send a second copy of an idempotent request whose answer is late
    #[arg(long)]
    hedge: bool,
    /// A TOML file of settings, as docs/configuration.md describes. The flags win over it
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Such as http://localhost:8080, in order of preference [default: a built-in echo server that
    /// fails twice in three]
    #[arg(value_name = "UPSTREAM")]
    upstreams: Vec<String>,
}

#[tokio::main]
async fn main() -> ExitCode {
    match run(Arguments::parse()).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            stderr::report("proxy", &*error);
            ExitCode::FAILURE
        }
    }
}

async fn run(arguments: Arguments) -> Result<(), BoxError> {
    let config =
        arguments.config.as_deref().map(config_file::read).transpose()?.unwrap_or_default();
    let mut layer = layer(&arguments, &config)?;
    let mut upstreams =
        (arguments.upstreams.iter().map(|text| origin(text))).collect::<Result<Vec<Uri>, _>>()?;
    if !upstreams.is_empty() && config.endpoints().next().is_some() {
        return Err("give the upstreams as UPSTREAM or as `endpoints` in the file, not both".into());
    }
    if upstreams.len() > 1 {
        let endpoints = upstreams.iter().map(|url| Endpoint::new(&url.to_string()));
        layer = layer.failover(FailoverLayer::new(endpoints.collect::<Result<Vec<_>, _>>()?)?);
    }
    upstreams.extend(config.endpoints().cloned());
    if upstreams.is_empty() {
        upstreams.push(origin(&flaky::start().await?)?);
    }

    let listener = (TcpListener::bind(arguments.listen).await)
        .map_err(|error| format!("cannot listen on {}: {error}", arguments.listen))?;
    let names: Vec<String> = upstreams.iter().map(Uri::to_string).collect();
    writeln!(io::stdout(), "http://{} forwards to {}", listener.local_addr()?, names.join(", "))?;

    let layer = layer.map_retry(|retry| {
        retry
            .replay_bodies(REPLAY_LIMIT)
            .on_retry(|event| stderr::note(format_args!("proxy: {}", event.attempt())))
    });
    let client = BoxClient::new(layer.layer(transport::direct()));
    let proxy = Proxy { client, upstream: upstreams.swap_remove(0) };
    Ok(axum::serve(listener, Router::new().fallback(forward::forward).with_state(proxy)).await?)
}

fn layer(arguments: &Arguments, config: &Config) -> Result<StandardLayer, BoxError> {
    let mut layer = config.layer()?;
    if let Some(seconds) = arguments.timeout {
        layer = layer.attempt_timeout(Duration::from_secs(seconds));
    }
    if arguments.hedge && !config.hedges() {
        layer = layer.hedge(HedgeLayer::new());
    }
    Ok(layer)
}

/// The message does not repeat the text, which may hold a password.
fn origin(text: &str) -> Result<Uri, &'static str> {
    let is_origin = |url: &url::Url| {
        matches!(url.scheme(), "http" | "https")
            && url.as_str() == format!("{}/", url.origin().ascii_serialization())
    };
    (url::Url::parse(text).ok().filter(is_origin))
        .and_then(|url| url.as_str().parse().ok())
        .ok_or("UPSTREAM must be http(s)://HOST[:PORT], with no path, query or credentials")
}
