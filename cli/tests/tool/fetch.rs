//! `fetch`, run as a user runs it.

use crate::feed::{Feed, noise, read};
use crate::program::{Folder, Output, finish};
use crate::site::Site;
use crate::support::server::{Server, read_through, refusing, reply};
use crate::support::{secs, text};
use std::future::ready;
use std::process::Stdio;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::Command;
use tokio::time::sleep;

pub fn command() -> Command {
    let mut command = crate::program::command();
    command.arg("fetch");
    command
}

pub async fn fetch(arguments: &[&str]) -> Output {
    Output::of(command().args(arguments).output().await.unwrap())
}

pub fn answer(status: u16, headers: &str, body: Feed) -> http::Response<Feed> {
    reply(status, headers, "").map(|_| body)
}

#[tokio::test]
async fn the_body_goes_to_stdout_and_attempts_to_stderr() {
    let server =
        Server::http(|number, _| ready(reply(if number == 1 { 503 } else { 200 }, "", "hi")));
    let server = server.await;
    let output = fetch(&[&server.url("/")]).await;
    assert_eq!((output.code, output.stdout.as_str()), (Some(0), "hi"));
    let lines: Vec<_> = output.stderr.lines().collect();
    assert!(
        matches!(lines[..], [first, "attempt 2: 200 OK"] if first.starts_with("attempt 1: 503")),
        "{lines:?}"
    );
}

#[tokio::test]
async fn method_headers_and_data_are_sent_as_typed() {
    let server = Server::http(|_, request| async {
        let (head, body) = request.into_parts();
        let sent = |name| Vec::from_iter(head.headers.get_all(name));
        let echo =
            format!("{} {} {:?} {:?}", head.method, head.uri, sent("x-a"), sent("content-type"));
        reply(200, "", format!("{echo} {}", text(body).await))
    });
    let server = server.await;
    let headers = ["-H", "X-A:1", "-H", " x-a : 2:3 ", "-H", "Content-Type: a/b"];
    let output =
        fetch(&[&headers[..], &["-X", "patch", "-d", "-é", &server.url("/a b#c")]].concat()).await;
    assert_eq!(output.stdout, r#"PATCH /a%20b ["1", "2:3"] ["a/b"] -é"#);
}

#[tokio::test]
async fn a_failure_exits_1_with_its_cause_and_a_post_is_sent_once() {
    for (status, extra, cause) in
        [(404, ["-X", "GET"], "404 Not Found"), (503, ["-d", "x"], "not idempotent")]
    {
        let server = Server::http(move |_, _| ready(reply(status, "", "why"))).await;
        let output = fetch(&[extra[0], extra[1], &server.url("/")]).await;
        assert_eq!((output.code, output.stdout.as_str(), server.requests()), (Some(1), "why", 1));
        assert!(output.stderr.lines().last().unwrap().contains(cause), "{}", output.stderr);
    }
}

#[tokio::test]
async fn bad_arguments_are_named_without_their_secrets() {
    let (url, _socket) = refusing();
    let cases: [(&[&str], &str); 7] = [
        (&["-H", "Bearer s3cret", &url], "name: value"),
        (&["-H", "a b: s3cret", &url], "valid name"),
        (&["-H", "a: s3cret\r\nb: c", &url], "control character"),
        (&[&url.replace("http://", "http://me:s3cret@")], "credentials"),
        (&[&url.replace("http", "ftp")], "http://"),
        (&["/path?key=s3cret"], "URL is not valid"),
        (&["-T", "no\x1bfile", &url], r"cannot read no\u{1b}file"),
    ];
    for (arguments, cause) in cases {
        let Output { code, stderr, .. } = fetch(arguments).await;
        assert!(
            code == Some(1) && stderr.contains(cause) && !stderr.contains("s3cret"),
            "{stderr}"
        );
    }
}

#[tokio::test]
async fn https_needs_a_trusted_certificate_and_http_needs_none() {
    use tokio_rustls::{TlsAcceptor, rustls::ServerConfig};
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let key = identity.signing_key.serialize_der().try_into().unwrap();
    #[allow(deprecated, reason = "ring, the provider here, has no post-quantum key exchange")]
    let config = ServerConfig::builder()
        .with_no_client_auth()
        .with_single_cert(vec![identity.cert.der().clone()], key);
    let acceptor = TlsAcceptor::from(std::sync::Arc::new(config.unwrap()));
    let secure = Server::tcp(move |_, stream| {
        let handshake = acceptor.accept(stream);
        async {
            let Ok(mut stream) = handshake.await else { return };
            stream.read_u8().await.unwrap();
            stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nhi").await.unwrap();
            let _ = stream.read_to_end(&mut Vec::new()).await;
        }
    });
    let (secure, plain) = (secure.await, Server::http(|_, _| ready(reply(200, "", "hi"))).await);
    let https = secure.url("/").replace("http", "https");
    for (roots, url, body) in [
        (identity.cert.pem(), &https, "hi"),
        (String::new(), &https, ""),
        (String::new(), &plain.url("/"), "hi"),
    ] {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, roots).unwrap();
        let mut fetch = command();
        let output = fetch
            .env("SSL_CERT_FILE", file.path())
            .env_remove("SSL_CERT_DIR")
            .arg(url)
            .output()
            .await
            .unwrap();
        assert_eq!(
            (&output.stdout[..], output.status.success()),
            (body.as_bytes(), !body.is_empty())
        );
    }
    assert_eq!(secure.connections(), 2);
}

/// Another process has its own clock, so these waits are real. They all run at once.
#[tokio::test]
async fn ten_idle_seconds_end_an_attempt_but_a_long_upload_goes_on() {
    const SIZE: usize = 32 << 20;
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, noise(SIZE)).unwrap();
    let upload = ["-T", file.path().to_str().unwrap()];

    let silent = Server::http(|number, request| async move {
        if number == 1 {
            std::future::pending::<()>().await;
        }
        reply(200, "", read(request).await.whole().len().to_string())
    });
    let stalled = |prefix: usize| {
        Server::http(move |_, _| ready(answer(200, "", Feed::of(noise(prefix)).hang())))
    };
    let slow = Server::tcp(|_, mut stream| async move {
        read_through(&mut stream, "\r\n\r\n").await;
        // After one read the kernel may buffer all the rest, so each pause is short by itself.
        for _ in 0..2 {
            sleep(secs(6.0)).await;
            stream.read_exact(&mut vec![0; SIZE / 2]).await.unwrap();
        }
        stream.write_all(b"HTTP/1.1 204 \r\n\r\n").await.unwrap();
    });
    let (silent, slow, small, large) =
        (silent.await, slow.await, stalled(9).await, stalled(2 << 20).await);

    let mut program = [(); 4].map(|()| command());
    let (silent_run, slow_run, small_run, large_run) = {
        let [a, b, c, d] = &mut program;
        tokio::join!(
            a.args(upload).arg(silent.url("/")).output(),
            b.args(upload).arg(slow.url("/")).output(),
            c.args(["-d", "x"]).arg(small.url("/")).output(),
            d.arg(large.url("/")).stdin(Stdio::null()).output(),
        )
    };
    assert_eq!((silent_run.unwrap().stdout, silent.requests()), (SIZE.to_string().into(), 2));
    assert_eq!((slow_run.unwrap().status.code(), slow.connections()), (Some(0), 1));
    for output in [small_run.unwrap(), large_run.unwrap()] {
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(1) && stderr.contains("timed out"), "{stderr}");
    }
}

#[tokio::test]
async fn a_handshake_that_hangs_times_out_as_never_sent() {
    let server = Server::tcp(|_, mut stream| async move {
        let _ = stream.read_to_end(&mut Vec::new()).await;
    });
    let (server, mut fetch) = (server.await, command());
    fetch.args(["-d", "x", &server.url("/").replace("http", "https")]).stderr(Stdio::piped());
    let mut fetch = fetch.spawn().unwrap();
    let line = BufReader::new(fetch.stderr.take().unwrap()).lines().next_line().await.unwrap();
    // A POST is retried only after the connect timeout, not after the read timeout.
    assert!(
        line.as_ref().unwrap().starts_with("attempt 1: timed out while connecting, retrying"),
        "{line:?}"
    );
}

#[tokio::test]
async fn a_refused_connection_is_tried_five_times_and_named() {
    let (url, _socket) = refusing();
    let Output { code, stderr, .. } = fetch(&[&format!("{url}?key=s3cret")]).await;
    let last = stderr.lines().last().unwrap();
    assert!(last.starts_with("fetch: connection refused (5 attempts"), "{stderr}");
    assert!(code == Some(1) && !stderr.contains("s3cret"));
}

#[tokio::test]
async fn a_closed_stderr_changes_neither_the_body_nor_the_exit_code() {
    for (status, code) in [(200, 0), (404, 1)] {
        let server = Server::http(move |_, _| ready(reply(status, "", "hi"))).await;
        let (_, closed) = std::io::pipe().unwrap();
        let mut fetch = command();
        let fetch = fetch.arg(server.url("/")).stdout(Stdio::piped()).stderr(closed).spawn();
        let output = fetch.unwrap().wait_with_output().await.unwrap();
        assert_eq!((output.status.code(), &output.stdout[..]), (Some(code), &b"hi"[..]));
    }
}

#[tokio::test]
async fn data_comes_from_a_file_and_a_dash_is_stdout_as_in_curl() {
    let site = Site::new(|visit| match &*visit.path {
        "/moved" => reply(307, "location: /", ""),
        _ => reply(
            200,
            "",
            format!("{} {} {}", visit.method, visit.header("content-type"), visit.body),
        ),
    });
    let (site, folder) = (site.await, Folder::new().with("body.json", "{\r\n \"é\": 1\n}\n"));
    for options in
        ["-d @body.json", "-d @-", "--data-binary @body.json", "--data-raw @body.json", "-d a@b"]
    {
        let arguments = format!("-L -o - {options} {}", site.url("/moved"));
        let mut curl = Command::new("curl");
        curl.args(["-qs", "--noproxy", "*"])
            .args(arguments.split(' '))
            .current_dir(folder.path(""));
        let stdin = || std::fs::File::open(folder.path("body.json")).unwrap();
        let ours = finish(folder.command(&format!("fetch {arguments}")).stdin(stdin()), 0).await;
        assert_eq!(ours.stdout, finish(curl.stdin(stdin()), 0).await.stdout);
        assert!(ours.stdout.starts_with("POST ") && folder.names() == ["body.json"]);
    }
    let visits = site.visits().len();
    folder.run(&format!("fetch -d @absent {}", site.url("/")), 1).await.says("cannot read absent");
    folder.run(&format!("fetch --continue -o - {}", site.url("/")), 1).await.says("needs a file");
    assert_eq!(site.visits().len(), visits);
}
