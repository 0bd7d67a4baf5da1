//! The HTTP client inside the layers, and its way through the proxy that the environment names.

use crate::stderr::{self, Verbosity};
use crate::tls::Tls;
use crate::trace;
use http::header::PROXY_AUTHORIZATION;
use http::{Request, Response, Uri};
use http_body::Body;
use hyper::body::Incoming;
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_util::client::legacy;
use hyper_util::client::legacy::connect::{Connected, Connection, HttpConnector, proxy::Tunnel};
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::{TokioExecutor, TokioIo};
use std::env;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;
use tokio::net::TcpStream;
use tokio_rustls::rustls::ClientConfig;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, Service, ServiceExt, service_fn, timeout::Timeout};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// A proxy has its own connection to make.
const TUNNEL_TIMEOUT: Duration = Duration::from_secs(10);

type Connector = BoxCloneSyncService<Uri, MaybeHttpsStream<Stream>, BoxError>;

/// What [`direct`] makes.
pub type Client<B> = legacy::Client<Connector, B>;

pub(crate) type Transport<B> = BoxCloneSyncService<Request<B>, Response<Incoming>, legacy::Error>;

/// A client for http and https that uses no proxy, with 3 s for DNS, TCP and TLS together.
pub fn direct<B: Body<Data: Send> + Send>() -> Client<B> {
    client(Arc::new(Matcher::builder().build()), &Tls::of_system())
}

pub(crate) fn unproxied() -> Transport<String> {
    traced(direct())
}

/// A client that uses the proxies in the environment.
pub(crate) fn proxied<B>(tls: &Tls) -> Result<Transport<B>, String>
where
    B: Body<Data: Send, Error: Into<BoxError>> + Send + Unpin + 'static,
{
    let proxies = Arc::new(read_proxies()?);
    Ok(traced(client::<B>(proxies.clone(), tls).map_request(move |mut request: Request<B>| {
        // For https the credentials open the tunnel, and must not go through it.
        let proxy =
            proxies.intercept(request.uri()).filter(|_| request.uri().scheme_str() == Some("http"));
        if let Some(credentials) = proxy.as_ref().and_then(|proxy| proxy.basic_auth()) {
            request.headers_mut().insert(PROXY_AUTHORIZATION, credentials.clone());
        }
        request
    })))
}

fn traced<B: Send + 'static, S>(client: S) -> Transport<B>
where
    S: Service<Request<B>, Response = Response<Incoming>, Error = legacy::Error, Future: Send>,
    S: Clone + Send + Sync + 'static,
{
    if stderr::verbosity() != Verbosity::Verbose {
        return Transport::new(client);
    }
    Transport::new(service_fn(move |request| {
        let (name, answer) = (trace::request(&request), client.clone().oneshot(request));
        async move { answer.await.inspect(|response| trace::response(response, &name)) }
    }))
}

fn client<B: Body<Data: Send> + Send>(proxies: Arc<Matcher>, tls: &Tls) -> Client<B> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    // Left alone, the kernel takes megabytes at once, and a slow upload then looks stalled.
    tcp.set_send_buffer_size(Some(256 * 1024));
    // This one is divided among a host's addresses, so that a dead one does not use it all.
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));

    let https = |tls: &ClientConfig| {
        HttpsConnectorBuilder::new().with_tls_config(tls.clone()).https_or_http()
    };
    let (to_proxy, matcher) =
        (https(&tls.to_proxies).enable_http1().wrap_connector(tcp.clone()), proxies.clone());
    let connector =
        https(&tls.to_servers).enable_all_versions().wrap_connector(service_fn(move |target| {
            let (proxies, tcp, to_proxy) = (matcher.clone(), tcp.clone(), to_proxy.clone());
            async move { connect(target, &proxies, tcp, to_proxy).await }
        }));
    let timed = service_fn(move |target: Uri| {
        let limit =
            if proxies.intercept(&target).is_some() { TUNNEL_TIMEOUT } else { CONNECT_TIMEOUT };
        Timeout::new(connector.clone(), limit).oneshot(target)
    });
    legacy::Client::builder(TokioExecutor::new()).build(Connector::new(timed))
}

/// Reads the variables as curl does: lower case first, and an empty one is not set. The matcher's
/// own reading differs in both, and does not apply `*` to an IP address.
fn read_proxies() -> Result<Matcher, String> {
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
async fn connect(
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
