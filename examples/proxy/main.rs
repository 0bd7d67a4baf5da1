//! A reverse proxy on axum that hides a flaky upstream's failures, streaming uploads included.
//!
//! ```text
//! cargo run --example proxy
//! curl -T Cargo.toml http://127.0.0.1:3000/echo
//! ```

mod flaky;
mod forward;

use axum::Router;
use clap::Parser;
use forward::Proxy;
use http::Uri;
use http_retry::{stderr, transport};
use std::io::{self, Write};
use std::net::SocketAddr;
use std::process::ExitCode;
use std::time::Duration;
use tokio::net::TcpListener;
use tower::{BoxError, Layer};
use tower_http_retry::{RetryLayer, StandardLayer};

/// A larger upload is still forwarded whole, once.
const REPLAY_LIMIT: usize = 8 * 1024 * 1024;

/// Forwards requests to an upstream, and retries those that are safe to send again.
#[derive(Parser)]
#[command(name = "proxy")]
struct Arguments {
    /// The address to listen on
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:3000")]
    listen: SocketAddr,
    /// How long one attempt may take to get an answer, the upload included
    #[arg(long, value_name = "SECONDS", default_value_t = 30, value_parser = clap::value_parser!(u64).range(1..))]
    timeout: u64,
    /// Such as http://localhost:8080 [default: a built-in echo server that fails twice in three]
    upstream: Option<String>,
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
    let upstream = origin(&match arguments.upstream {
        Some(upstream) => upstream,
        None => flaky::start().await?,
    })?;
    let listener = (TcpListener::bind(arguments.listen).await)
        .map_err(|error| format!("cannot listen on {}: {error}", arguments.listen))?;
    writeln!(io::stdout(), "http://{} forwards to {upstream}", listener.local_addr()?)?;

    let retry = RetryLayer::new()
        .replay_bodies(REPLAY_LIMIT)
        .on_retry(|event| stderr::note(format_args!("proxy: {}", event.attempt())));
    let client = StandardLayer::new()
        .retry(retry)
        .attempt_timeout(Duration::from_secs(arguments.timeout))
        .layer(transport::direct());
    let app = Router::new().fallback(forward::forward).with_state(Proxy { client, upstream });
    Ok(axum::serve(listener, app).await?)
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
