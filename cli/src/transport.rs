//! What the example programs share. Each includes it with `#[path = "../common/mod.rs"]`.
#![allow(dead_code, reason = "each example uses its own part")]

use clap::builder::TypedValueParser;
use clap::error::ErrorKind;
use http::{HeaderName, HeaderValue, Uri};
use http_body::Body;
use hyper_rustls::{ConfigBuilderExt, HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioIo};
use std::error::Error;
use std::ffi::OsStr;
use std::fmt::Display;
use std::io::{self, Write};
use std::time::Duration;
use tokio::net::TcpStream;
use tokio_rustls::rustls::{ClientConfig, RootCertStore};
use tower::util::BoxCloneSyncService;
use tower::{BoxError, timeout::Timeout};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

type Connector = BoxCloneSyncService<Uri, MaybeHttpsStream<TokioIo<TcpStream>>, BoxError>;

pub type Client<B> = legacy::Client<Connector, B>;

/// A client for http and https, with 3 s for DNS, TCP and TLS together.
pub fn client<B: Body<Data: Send> + Send>() -> Client<B> {
    #[allow(deprecated, reason = "ring, the provider here, has no post-quantum key exchange")]
    let tls = ClientConfig::builder();
    // A machine without root certificates can still fetch plain http.
    let tls = (tls.clone().with_native_roots())
        .unwrap_or_else(|_| tls.with_root_certificates(RootCertStore::empty()));

    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    // Left alone, the kernel takes megabytes at once, and a slow upload then looks stalled.
    tcp.set_send_buffer_size(Some(256 * 1024));
    // This one is divided among a host's addresses, so that a dead one does not use it all.
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    let https = HttpsConnectorBuilder::new()
        .with_tls_config(tls.with_no_client_auth())
        .https_or_http()
        .enable_all_versions()
        .wrap_connector(tcp);
    legacy::Client::builder(TokioExecutor::new())
        .build(Connector::new(Timeout::new(https, CONNECT_TIMEOUT)))
}

pub type Header = (HeaderName, HeaderValue);

/// Reads `name: value`, for `#[arg(short = 'H', value_parser = HeaderParser)] headers: Vec<Header>`.
///
/// A plain function would not do: clap repeats a refused argument, which may hold a token.
#[derive(Clone)]
pub struct HeaderParser;

impl TypedValueParser for HeaderParser {
    type Value = Header;

    fn parse_ref(
        &self,
        command: &clap::Command,
        _: Option<&clap::Arg>,
        line: &OsStr,
    ) -> Result<Header, clap::Error> {
        parse_header(line)
            .map_err(|problem| command.clone().error(ErrorKind::InvalidValue, problem))
    }
}

fn parse_header(line: &OsStr) -> Result<Header, String> {
    let (name, value) = (line.to_str().and_then(|line| line.split_once(':')))
        .ok_or("a header must be written as 'name: value'")?;
    let name: HeaderName =
        name.trim().parse().map_err(|_| "the text before a header's colon is not a valid name")?;
    let mut value: HeaderValue = (value.trim().parse())
        .map_err(|_| format!("the value of the header {name} holds a control character"))?;
    value.set_sensitive(true);
    Ok((name, value))
}

/// Prints `program: error: source: source` to stderr.
pub fn report(program: &str, error: &(dyn Error + 'static)) {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    let messages: Vec<String> = chain.map(ToString::to_string).collect();
    note(format_args!("{program}: {}", printable(&messages.join(": "))));
}

/// Prints a line to stderr. Unlike `eprintln!`, it does not panic if nobody is reading.
pub fn note(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// The text with its control characters escaped, so that it cannot steer a terminal.
pub fn printable(text: &str) -> String {
    let escape = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.into() };
    text.chars().map(escape).collect()
}
