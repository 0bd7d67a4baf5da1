//! The HTTP client beneath the layers.

use http::Uri;
use http_body::Body;
use hyper_rustls::{ConfigBuilderExt, HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioIo};
use std::time::Duration;
use tokio::net::TcpStream;
use tokio_rustls::rustls::{ClientConfig, RootCertStore};
use tower::util::BoxCloneSyncService;
use tower::{BoxError, timeout::Timeout};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

type Connector = BoxCloneSyncService<Uri, MaybeHttpsStream<TokioIo<TcpStream>>, BoxError>;

/// What [`direct`] makes.
pub type Client<B> = legacy::Client<Connector, B>;

/// A client for http and https, with 3 s for DNS, TCP and TLS together.
pub fn direct<B: Body<Data: Send> + Send>() -> Client<B> {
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
