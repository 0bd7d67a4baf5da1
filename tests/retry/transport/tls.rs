//! TLS failures, under rustls and native-tls.

use super::{assert_class, classified, https};
use crate::support::server::{Server, reply};
use crate::support::{get, post};
use hyper_rustls::HttpsConnectorBuilder;
use hyper_tls::{HttpsConnector, native_tls};
use hyper_util::client::legacy::{Client, connect::HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioIo};
use std::sync::Arc;
use std::{fmt, io};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio_rustls::{TlsAcceptor, server::TlsStream};
use tower::{Layer, ServiceExt, service_fn};
use tower_http_retry::classify::ErrorClass::{self, *};
use tower_http_retry::{FailoverLayer, failover::Endpoint};

struct Site {
    server: Server,
    certificate: CertificateDer<'static>,
}

fn roots(certificate: &CertificateDer<'static>) -> RootCertStore {
    let mut roots = RootCertStore::empty();
    roots.add(certificate.clone()).unwrap();
    roots
}

impl Site {
    /// `serve` gets each connection whose handshake succeeds.
    async fn start<F: Future<Output = ()> + Send>(
        name: &str,
        wants_client_certificate: bool,
        serve: impl Fn(TlsStream<TcpStream>) -> F + Copy + Send + 'static,
    ) -> Self {
        let identity = rcgen::generate_simple_self_signed([name.into()]).unwrap();
        let certificate = identity.cert.der().clone();
        let verifier = if wants_client_certificate {
            WebPkiClientVerifier::builder(roots(&certificate).into()).build().unwrap()
        } else {
            WebPkiClientVerifier::no_client_auth()
        };
        let tls = ServerConfig::builder()
            .with_client_cert_verifier(verifier)
            .with_single_cert(vec![certificate.clone()], identity.signing_key.into());
        let acceptor = TlsAcceptor::from(Arc::new(tls.unwrap()));
        let server = Server::tcp(move |_, stream| {
            let handshake = acceptor.accept(stream).into_fallible();
            async move {
                match handshake.await {
                    Ok(stream) => serve(stream).await,
                    Err((_, mut stream)) => linger(&mut stream).await,
                }
            }
        });
        Self { server: server.await, certificate }
    }

    /// Checks both libraries, which trust the certificate, under both versions of HTTP.
    async fn assert_class(&self, class: ErrorClass) {
        for is_http2 in [false, true] {
            let mut builder = Client::builder(TokioExecutor::new());
            builder.http2_only(is_http2).pool_max_idle_per_host(0);

            let tls = ClientConfig::builder()
                .with_root_certificates(roots(&self.certificate))
                .with_no_client_auth();
            let rustls = HttpsConnectorBuilder::new().with_tls_config(tls).https_only();
            assert_class(builder.build(rustls.enable_http1().build()), &url(&self.server), class)
                .await;

            let native = native(Some(&self.certificate));
            assert_class(builder.build(native), &url(&self.server), class).await;
        }
    }
}

fn native(root: Option<&CertificateDer<'_>>) -> HttpsConnector<HttpConnector> {
    let mut tls = native_tls::TlsConnector::builder();
    tls.disable_built_in_roots(true);
    if let Some(root) = root {
        tls.add_root_certificate(native_tls::Certificate::from_der(root).unwrap());
    }
    let mut http = HttpConnector::new();
    http.enforce_http(false);
    (http, tls.build().unwrap().into()).into()
}

fn url(server: &Server) -> String {
    format!("https://{}/", server.address)
}

/// Closing with unread bytes would send a reset, which can overtake what was written.
async fn linger(stream: &mut TcpStream) {
    let _ = stream.read_to_end(&mut Vec::new()).await;
}

/// Checks both libraries, which trust no certificate.
async fn assert_handshake_class(server: &Server, class: ErrorClass) {
    assert_class(https(), &url(server), class).await;
    assert_class(Client::builder(TokioExecutor::new()).build(native(None)), &url(server), class)
        .await;
}

async fn answering_the_hello(answer: &'static [u8]) -> Server {
    Server::tcp(move |_, mut stream| async move {
        stream.read_u8().await.unwrap();
        stream.write_all(answer).await.unwrap();
        stream.shutdown().await.unwrap();
        linger(&mut stream).await;
    })
    .await
}

#[tokio::test]
async fn a_handshake_that_is_cut_was_never_sent() {
    assert_handshake_class(&answering_the_hello(b"").await, NeverSent).await;
}

#[tokio::test]
async fn an_internal_error_alert_in_the_handshake_was_never_sent() {
    assert_handshake_class(&answering_the_hello(&[21, 3, 3, 0, 2, 2, 80]).await, NeverSent).await;
}

#[tokio::test]
async fn a_server_that_does_not_speak_tls_gets_one_attempt() {
    let server = answering_the_hello(b"HTTP/1.1 400 Bad Request\r\n\r\n").await;
    assert_handshake_class(&server, Permanent).await;
}

#[tokio::test]
async fn an_unknown_certificate_issuer_gets_one_attempt() {
    let site = Site::start("127.0.0.1", false, |_| async {}).await;
    assert_handshake_class(&site.server, Permanent).await;
    assert_eq!(site.server.connections(), 4);
}

#[tokio::test]
async fn even_a_post_fails_over_from_a_bad_certificate() {
    let site = Site::start("127.0.0.1", false, |_| async {}).await;
    let backup = Server::http(|_, _| async { reply(200, "", "") }).await;
    let endpoints = [url(&site.server), backup.url("")].map(|url| Endpoint::new(&url).unwrap());
    let client = FailoverLayer::new(endpoints).unwrap().layer(https());
    assert_eq!(client.oneshot(post("/")).await.unwrap().status(), 200);
}

#[tokio::test]
async fn a_certificate_for_another_host_gets_one_attempt() {
    Site::start("other.test", false, |_| async {}).await.assert_class(Permanent).await;
}

#[tokio::test]
async fn a_missing_client_certificate_gets_one_attempt() {
    let site = Site::start("127.0.0.1", true, |_| async {}).await;
    let tls = ClientConfig::builder()
        .with_root_certificates(roots(&site.certificate))
        .with_no_client_auth();
    let connector = tokio_rustls::TlsConnector::from(Arc::new(tls));
    let socket = TcpStream::connect(site.server.address).await.unwrap();
    // In TLS 1.3 the alert comes after the client's handshake is over.
    let mut stream = connector.connect("127.0.0.1".try_into().unwrap(), socket).await.unwrap();
    let error = classified(stream.read_u8().await.unwrap_err());
    assert_eq!(error.class(), Permanent, "{error:?}");
}

#[tokio::test]
async fn a_damaged_record_may_have_been_processed() {
    // A wrong checksum, a wrong type and a wrong length.
    for head in [[23, 3, 3, 0, 32], [99, 3, 3, 0, 32], [23, 3, 3, 255, 255]] {
        let site = Site::start("127.0.0.1", false, move |mut stream| async move {
            stream.read_u8().await.unwrap();
            let (mut stream, _) = stream.into_inner();
            stream.write_all(&[&head[..], &[0; 32]].concat()).await.unwrap();
            linger(&mut stream).await;
        });
        site.await.assert_class(MaybeProcessed).await;
    }
}

#[tokio::test]
async fn a_record_that_reaches_the_server_damaged_may_have_been_processed() {
    let site = Site::start("127.0.0.1", false, |mut stream| async move {
        stream.read_u8().await.unwrap();
        // The server answers this with the alert `bad_record_mac`.
        let (mut socket, mut tls) = stream.into_inner();
        tls.read_tls(&mut &[&[23, 3, 3, 0, 32][..], &[0; 32]].concat()[..]).unwrap();
        tls.process_new_packets().unwrap_err();
        let mut alert = Vec::new();
        tls.write_tls(&mut alert).unwrap();
        socket.write_all(&alert).await.unwrap();
        linger(&mut socket).await;
    });
    site.await.assert_class(MaybeProcessed).await;
}

/// No server here can be made to send this alert once its handshake is over.
#[test]
fn an_internal_error_alert_on_an_open_connection_may_have_been_processed() {
    use tokio_rustls::rustls::{AlertDescription, Error};
    let alert = Error::AlertReceived(AlertDescription::InternalError);
    // The second is what h2 keeps of it.
    for payload in [tower::BoxError::from(alert.clone()), alert.to_string().into()] {
        let error = classified(io::Error::new(io::ErrorKind::InvalidData, payload));
        assert!(error.class() == MaybeProcessed && !error.is_connect(), "{error:?}");
    }
}

/// native-tls's error on another platform, from its `Debug` form. The message may be translated.
struct Platform(&'static str);

impl fmt::Debug for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("in the user's language")
    }
}

impl std::error::Error for Platform {}

#[tokio::test]
async fn the_certificate_errors_of_windows_and_macos_are_known_by_their_codes() {
    for (debug, class) in [
        (r#"Os { code: -2146762487, kind: Uncategorized, message: "untrusted root" }"#, Permanent),
        (r#"Os { code: -2146762495, kind: Uncategorized, message: "expired" }"#, Permanent),
        (r#"Os { code: -2146885613, kind: Uncategorized, message: "CRL offline" }"#, NeverSent),
        (r#"Error { code: -67843, message: "The certificate was not trusted." }"#, Permanent),
        ("Error { code: -9807 }", Permanent),
        (r#"Error { code: -9806, message: "connection closed via error" }"#, NeverSent),
    ] {
        let connector =
            service_fn(move |_| std::future::ready(Err::<TokioIo<TcpStream>, _>(Platform(debug))));
        let client = Client::builder(TokioExecutor::new()).build(connector);
        let error = client.request(get("https://api.test/")).await.unwrap_err();
        assert_eq!(classified(error).class(), class, "{debug}");
    }
}
