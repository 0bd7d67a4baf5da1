//! The HTTP client inside the layers.

use crate::proxy;
use http::header::PROXY_AUTHORIZATION;
use http::{Request, Response, Uri};
use http_body::Body;
use hyper::body::Incoming;
use hyper_rustls::{ConfigBuilderExt, HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::TokioExecutor;
use std::sync::Arc;
use std::time::Duration;
use tokio_rustls::rustls::{ClientConfig, RootCertStore};
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceExt, service_fn, timeout::Timeout};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// A proxy has its own connection to make.
const TUNNEL_TIMEOUT: Duration = Duration::from_secs(10);

type Connector = BoxCloneSyncService<Uri, MaybeHttpsStream<proxy::Stream>, BoxError>;

/// What [`direct`] makes.
pub type Client<B> = legacy::Client<Connector, B>;

pub(crate) type Transport<B> = BoxCloneSyncService<Request<B>, Response<Incoming>, legacy::Error>;

/// A client for http and https that uses no proxy, with 3 s for DNS, TCP and TLS together.
pub fn direct<B: Body<Data: Send> + Send>() -> Client<B> {
    client(Arc::new(Matcher::builder().build()))
}

pub(crate) fn unproxied() -> Transport<String> {
    Transport::new(direct())
}

/// A client that uses the proxies in the environment.
pub(crate) fn proxied<B>() -> Result<Transport<B>, String>
where
    B: Body<Data: Send, Error: Into<BoxError>> + Send + Unpin + 'static,
{
    let proxies = Arc::new(proxy::from_environment()?);
    Ok(Transport::new(client::<B>(proxies.clone()).map_request(move |mut request: Request<B>| {
        // For https the credentials open the tunnel, and must not go through it.
        let proxy =
            proxies.intercept(request.uri()).filter(|_| request.uri().scheme_str() == Some("http"));
        if let Some(credentials) = proxy.as_ref().and_then(|proxy| proxy.basic_auth()) {
            request.headers_mut().insert(PROXY_AUTHORIZATION, credentials.clone());
        }
        request
    })))
}

fn client<B: Body<Data: Send> + Send>(proxies: Arc<Matcher>) -> Client<B> {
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

    let tls = tls.with_no_client_auth();
    let https = || HttpsConnectorBuilder::new().with_tls_config(tls.clone()).https_or_http();
    let (to_proxy, matcher) = (https().enable_http1().wrap_connector(tcp.clone()), proxies.clone());
    let connector = https().enable_all_versions().wrap_connector(service_fn(move |target| {
        let (proxies, tcp, to_proxy) = (matcher.clone(), tcp.clone(), to_proxy.clone());
        async move { proxy::connect(target, &proxies, tcp, to_proxy).await }
    }));
    let timed = service_fn(move |target: Uri| {
        let limit =
            if proxies.intercept(&target).is_some() { TUNNEL_TIMEOUT } else { CONNECT_TIMEOUT };
        Timeout::new(connector.clone(), limit).oneshot(target)
    });
    legacy::Client::builder(TokioExecutor::new()).build(Connector::new(timed))
}
