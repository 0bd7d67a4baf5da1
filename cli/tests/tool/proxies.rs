//! The proxy variables, with tinyproxy.

use crate::options::commands;
use crate::process::{Daemon, free_port};
use crate::program::{Folder, finish};
use crate::server::{Server, reply};
use crate::site::Site;
use std::sync::{Arc, Mutex};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio_rustls::{TlsAcceptor, rustls::ServerConfig};

/// A proxy that wants a password, and its URL with that password.
fn tinyproxy() -> (Daemon, Folder, String) {
    let port = free_port();
    let config = format!("Port {port}\nListen 127.0.0.1\nTimeout 60\nBasicAuth me s3cret\n");
    let folder = Folder::new().with("conf", config);
    let daemon = Daemon::start(
        std::process::Command::new("tinyproxy").arg("-dc").arg(folder.path("conf")),
        port,
    );
    (daemon, folder, format!("http://me:s3cret@127.0.0.1:{port}"))
}

#[tokio::test]
async fn plain_http_goes_through_the_proxy_unless_no_proxy_names_the_host() {
    let ((_proxy, _config, proxy), site) = (tinyproxy(), Site::new(|_| reply(200, "", "[]")).await);
    for (no_proxy, is_proxied) in [("", true), ("a.test, 127.0.0.1", false)] {
        let (folder, commands) = commands(&site.url("/"));
        for (command, ..) in commands {
            finish(folder.command(&command).env("http_proxy", &proxy).env("no_proxy", no_proxy), 0)
                .await;
            let visit = site.visits().pop().unwrap();
            assert_eq!(visit.header("via").contains("tinyproxy"), is_proxied, "{command}");
            assert_eq!(visit.header("proxy-authorization"), "");
        }
    }
}

#[tokio::test]
async fn https_is_tunnelled_and_the_proxys_password_stays_outside() {
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let (chain, key) = (vec![identity.cert.der().clone()], identity.signing_key.serialize_der());
    #[allow(deprecated, reason = "ring has no post-quantum key exchange")]
    let tls = ServerConfig::builder()
        .with_no_client_auth()
        .with_single_cert(chain, key.try_into().unwrap());
    let (tls, heads) =
        (TlsAcceptor::from(Arc::new(tls.unwrap())), Arc::new(Mutex::new(String::new())));
    let log = heads.clone();
    let secure = Server::tcp(move |_, stream| {
        let (handshake, log) = (tls.accept(stream), log.clone());
        async move {
            let (mut stream, mut head) = (BufReader::new(handshake.await.unwrap()), String::new());
            while stream.read_line(&mut head).await.unwrap() > 2 {}
            log.lock().unwrap().push_str(&head);
            stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nhi").await.unwrap();
            let _ = stream.shutdown().await;
        }
    });
    let (secure, (_proxy, _config, proxy)) = (secure.await, tinyproxy());
    let folder = Folder::new().with("roots", identity.cert.pem());
    let fetch = async |proxy: &str, code| {
        let mut command = folder.command(&format!("fetch --retries 0 https://{}/", secure.address));
        finish(command.env("HTTPS_PROXY", proxy).env("SSL_CERT_FILE", "roots"), code).await
    };
    assert_eq!(fetch(&proxy, 0).await.stdout, "hi");
    assert!(!heads.lock().unwrap().contains("proxy-authorization"));

    for (proxy, cause) in [
        (proxy.replace("s3cret", "s3cret2"), "tunnel"),
        (proxy.replace("http", "socks5"), "not SOCKS"),
        (proxy.replace("http", "ftp"), "HTTPS_PROXY is not a proxy's URL"),
    ] {
        assert!(!fetch(&proxy, 1).await.says(cause).stderr.contains("s3cret"));
    }
    assert_eq!(secure.connections(), 1);
}

#[tokio::test]
async fn the_variables_mean_what_they_mean_to_curl() {
    let ((_proxy, _config, proxy), site) = (tinyproxy(), Site::new(|_| reply(200, "", "")).await);
    let (closed, _socket) = crate::server::refusing();
    for (variables, is_proxied) in [
        ("HTTP_PROXY=;http_proxy=PROXY_URL", true),
        ("ALL_PROXY=;all_proxy=PROXY_URL", true),
        ("ALL_PROXY=PROXY_URL;all_proxy=;http_proxy=", true),
        ("HTTP_PROXY=CLOSED;http_proxy=PROXY_URL", true),
        ("http_proxy=PROXY_URL;REQUEST_METHOD=GET", true),
        ("HTTP_PROXY=PROXY_URL;REQUEST_METHOD=GET", false),
        ("http_proxy=PROXY_URL;NO_PROXY=;no_proxy=127.0.0.1", false),
        ("http_proxy=PROXY_URL;NO_PROXY=127.0.0.1;no_proxy=", false),
        ("http_proxy=PROXY_URL;no_proxy=*", false),
        ("http_proxy=PROXY_URL;no_proxy=a.test, 127.0.0.0/8", false),
        ("http_proxy=PROXY_URL;no_proxy=a.test", true),
    ] {
        let folder = Folder::new();
        let mut curl = tokio::process::Command::new("curl");
        curl.args(["-qs", &site.url("/")])
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap());
        for mut command in [curl, folder.command(&format!("fetch {}", site.url("/")))] {
            let variables = variables.replace("PROXY_URL", &proxy).replace("CLOSED", &closed);
            finish(command.envs(variables.split(';').filter_map(|it| it.split_once('='))), 0).await;
            let via = site.visits().pop().unwrap().header("via").to_owned();
            assert_eq!(via.contains("tinyproxy"), is_proxied, "{command:?}");
        }
    }
}
