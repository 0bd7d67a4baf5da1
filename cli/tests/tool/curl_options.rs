//! What curl's users reach for, in every command, and signals.

use crate::job::until;
use crate::options::commands;
use crate::program::{Folder, wait};
use crate::server::{Server, read_through, reply};
use crate::site::Site;
use std::sync::Arc;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{RootCertStore, ServerConfig, pki_types::PrivateKeyDer};

#[tokio::test]
async fn a_user_is_sent_and_verbose_lines_hide_what_is_secret() {
    let headers = "set-cookie:id=s3cret | x-node:n7 | link:</?t=s3cret>; rel=prev";
    let site = Site::new(move |_| reply(200, headers, "[]")).await;
    let (folder, commands) = commands(&site.url("/list?key=s3cret"));
    for (command, _, mistake) in commands {
        let output = folder.run(&format!("{command} -v -u me:pa:ß -H x-own:s3cret"), 0).await;
        assert_eq!(site.visits().pop().unwrap().header("authorization"), "Basic bWU6cGE6w58=");
        let output =
            output.says("/list?...\n").says("> authorization: [hidden]").says("< x-node: n7");
        assert!(!output.stderr.contains("s3cret"), "{}", output.stderr);
        folder.run(&format!("{command} -u me"), mistake).await.says("USER:PASSWORD");
        folder
            .run(&format!("{command} -u a:b -H authorization:c"), mistake)
            .await
            .says("cannot go with");
    }
}

#[tokio::test]
async fn quiet_prints_only_failures() {
    let site = Site::new(|visit| match &*visit.path {
        "/" if visit.number % 2 == 1 => reply(502, "retry-after: 0", ""),
        "/" => reply(200, "", "[]"),
        _ => reply(404, "", ""),
    });
    let site = site.await;
    let (folder, all) = commands(&site.url("/"));
    for (command, ..) in all {
        assert_eq!(folder.run(&format!("{command} -q"), 0).await.stderr, "");
    }
    let (folder, all) = commands(&site.url("/absent"));
    for (command, failure, _) in all {
        folder.run(&format!("{command} -q"), failure).await.says("404");
    }
}

#[tokio::test]
async fn a_private_authority_and_a_client_certificate() {
    let [server, client] = ["127.0.0.1", "client"]
        .map(|name| rcgen::generate_simple_self_signed([name.into()]).unwrap());
    let mut clients = RootCertStore::empty();
    clients.add(client.cert.der().clone()).unwrap();
    #[allow(deprecated, reason = "ring, the provider here, has no post-quantum key exchange")]
    let verifier = WebPkiClientVerifier::builder(clients.into()).build().unwrap();
    let key = PrivateKeyDer::try_from(server.signing_key.serialize_der()).unwrap();
    #[allow(deprecated, reason = "ring, the provider here, has no post-quantum key exchange")]
    let config = ServerConfig::builder().with_client_cert_verifier(verifier);
    let config = config.with_single_cert(vec![server.cert.der().clone()], key).unwrap();
    let acceptor = TlsAcceptor::from(Arc::new(config));
    let site = Server::tcp(move |_, stream| {
        let accepting = acceptor.accept(stream);
        async move {
            let Ok(mut stream) = accepting.await else { return };
            assert!(stream.read(&mut [0; 4096]).await.unwrap() > 0);
            stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\n[]").await.unwrap();
            let _ = stream.shutdown().await;
        }
    });
    let site = site.await;
    let (folder, commands) = commands(&site.url("/").replace("http:", "https:"));
    let (certificate, key) = (client.cert.pem(), client.signing_key.serialize_pem());
    let folder = (folder
        .with("ca", format!("\u{feff}{}", server.cert.pem().replace('\n', " \r\n  "))))
    .with("both", format!("{key}{certificate}"))
    .with("cert", certificate)
    .with("key", key)
    .with("wrong", server.signing_key.serialize_pem());
    for (command, failure, mistake) in commands {
        let run = async |options, code| {
            folder.run(&format!("{command} --retries 0 {options}"), code).await
        };
        run("--cert both", failure).await;
        run("--cacert ca", failure).await;
        run("--cacert key", mistake).await.says("key: it holds no certificate");
        run("--cert cert", mistake).await.says("--cert-key names one");
        run("--cert cert --cert-key wrong", mistake).await.says("cannot use cert");
        run("--cacert ca --cert cert --cert-key key", 0).await;
        run("--cacert ca --cert both", 0).await;
    }
}

#[cfg(unix)]
#[tokio::test]
async fn sigterm_leaves_no_unfinished_file() {
    let server = Server::tcp(|_, mut stream| async move {
        read_through(&mut stream, "\r\n\r\n").await;
        let start =
            format!("HTTP/1.1 200 OK\r\ncontent-length: 9000000\r\n\r\n{}", " ".repeat(2_000_000));
        let _ = stream.write_all(start.as_bytes()).await;
        std::future::pending::<()>().await;
    });
    let url = server.await;
    for (command, place, code) in [
        ("fetch URL -o out/f", "out", 1),
        ("export URL -o out/f", "out", 1),
        ("crawl urls --out out", "out/partial", 143),
    ] {
        let folder = Folder::new().with("urls", url.url("/"));
        std::fs::create_dir_all(folder.path(place)).unwrap();
        let files = || std::fs::read_dir(folder.path(place)).unwrap().count();
        let child = folder.command(&command.replace("URL", &url.url("/"))).spawn().unwrap();
        until(|| files() > 0).await;
        let id = child.id().unwrap().to_string();
        assert!(
            std::process::Command::new("sh")
                .args(["-c", "kill $0", &id])
                .status()
                .unwrap()
                .success()
        );
        wait(child, code).await;
        assert_eq!(files(), 0, "{command}");
    }
}

/// Another process has its own clock, so the waits are real, and the runs go side by side.
#[tokio::test]
async fn naming_the_default_retries_changes_nothing_and_an_outage_has_its_own_limit() {
    let requests = async |options: &str, code| {
        let site =
            Site::new(|visit| reply(if visit.number <= 6 { 429 } else { 200 }, "", "")).await;
        Folder::new().run(&format!("fetch {} {options}", site.url("/")), code).await;
        site.visits().len()
    };
    let counts =
        tokio::join!(requests("", 0), requests("--retries 4", 0), requests("--outage-wait 0", 1));
    assert!(matches!(counts, (7, 7, ..=5)), "{counts:?}");
}
