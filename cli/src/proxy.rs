//! Connects through the proxy that the environment names for a URL, if it names one.

use http::Uri;
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_rustls::{HttpsConnector, MaybeHttpsStream};
use hyper_util::client::legacy::connect::{Connected, Connection, HttpConnector, proxy::Tunnel};
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::TokioIo;
use std::env;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};
use tokio::net::TcpStream;
use tower::{BoxError, ServiceExt};

/// Reads the variables as curl does: lower case first, and an empty one is not set. The matcher's
/// own reading differs in both, and does not apply `*` to an IP address.
pub fn from_environment() -> Result<Matcher, String> {
    let variable = |name: &str| {
        [name.to_owned(), name.to_ascii_uppercase()].into_iter().find_map(|name| {
            // A CGI program gets this one from its client's `Proxy` header.
            let is_foreign = name == "HTTP_PROXY" && env::var_os("REQUEST_METHOD").is_some();
            let value = env::var(&name).ok()?.trim().to_owned();
            (!value.is_empty() && !is_foreign).then_some((name, value))
        })
    };
    let proxy = |name| match variable(name) {
        // The matcher passes over what it cannot read, and the request would go out directly.
        Some((name, url)) => (Matcher::builder().all(&url).build())
            .intercept(&Uri::from_static("http://a/"))
            .map(|_| url)
            .ok_or(format!("{name} is not a proxy's URL, such as http://proxy:3128")),
        None => Ok(String::new()),
    };
    let (_, direct) = variable("no_proxy").unwrap_or_default();
    let direct: Vec<_> =
        direct.split([',', ' ', '\t']).map(|it| it.trim_end_matches('.')).collect();
    if direct.contains(&"*") {
        return Ok(Matcher::builder().build());
    }
    let proxies = Matcher::builder().http(proxy("http_proxy")?).https(proxy("https_proxy")?);
    Ok(proxies.all(proxy("all_proxy")?).no(direct.join(",")).build())
}

/// A connection on which to speak to `target`, or for plain http to its proxy.
pub async fn connect(
    target: Uri,
    proxies: &Matcher,
    tcp: HttpConnector,
    to_proxy: HttpsConnector<HttpConnector>,
) -> Result<Stream, BoxError> {
    let Some(proxy) = proxies.intercept(&target) else {
        let inner = MaybeHttpsStream::Http(tcp.oneshot(target).await?);
        return Ok(Stream { inner, is_to_proxy: false });
    };
    if !matches!(proxy.uri().scheme_str(), Some("http" | "https")) {
        return Err("unsupported scheme for a proxy: use http:// or https://, not SOCKS".into());
    }
    if target.scheme_str() != Some("https") {
        return Ok(Stream {
            inner: to_proxy.oneshot(proxy.uri().clone()).await?,
            is_to_proxy: true,
        });
    }
    let tunnel = Tunnel::new(proxy.uri().clone(), to_proxy);
    let tunnel = proxy.basic_auth().into_iter().cloned().fold(tunnel, Tunnel::with_auth);
    Ok(Stream { inner: tunnel.oneshot(target).await?, is_to_proxy: false })
}

/// Tells hyper whether to write whole URLs, as a proxy needs them.
#[derive(Debug)]
pub struct Stream {
    inner: MaybeHttpsStream<TokioIo<TcpStream>>,
    is_to_proxy: bool,
}

impl Connection for Stream {
    fn connected(&self) -> Connected {
        self.inner.connected().proxy(self.is_to_proxy)
    }
}

impl Read for Stream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_read(cx, buffer)
    }
}

impl Write for Stream {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        data: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.inner).poll_write(cx, data)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        data: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.inner).poll_write_vectored(cx, data)
    }

    fn is_write_vectored(&self) -> bool {
        self.inner.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_shutdown(cx)
    }
}
