//! Uploads and downloads with `fetch`.

use crate::cutter::cutter;
use crate::feed::{Feed, Read, noise, read};
use crate::fetch::{answer, command, fetch};
use crate::support::nginx::Nginx;
use crate::support::server::{Server, read_through, reply};
use http::HeaderValue;
use std::fs;
use std::future::ready;
use std::process::Stdio;
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

const REPLAY_LIMIT: usize = 8 << 20;

type Seen = UnboundedReceiver<(Option<HeaderValue>, Read<hyper::Error>)>;

/// Reports each upload with its announced length, and accepts only the third.
async fn flaky_sink() -> (Server, Seen) {
    let (report, seen) = unbounded_channel();
    let server = Server::http(move |number, request| {
        let (report, length) = (report.clone(), request.headers().get("content-length").cloned());
        async move {
            let _ = report.send((length, read(request).await));
            reply(if number < 3 { 503 } else { 200 }, "", "")
        }
    });
    (server.await, seen)
}

fn scratch() -> (TempDir, String) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("file").to_str().unwrap().to_owned();
    (folder, path)
}

#[tokio::test]
async fn a_file_of_any_size_is_uploaded_again() {
    for size in [0, REPLAY_LIMIT + 1] {
        let ((server, mut seen), (_folder, path)) = (flaky_sink().await, scratch());
        fs::write(&path, noise(size)).unwrap();
        assert_eq!(fetch(&["-T", &path, &server.url("/")]).await.code, Some(0));
        for _ in 0..3 {
            let (length, read) = seen.recv().await.unwrap();
            assert!(length == Some(size.into()) && read.whole() == noise(size));
        }
    }
}

#[tokio::test]
async fn stdin_is_replayed_up_to_8_mib() {
    for (size, attempts, end) in
        [(REPLAY_LIMIT, 3, "200 OK"), (REPLAY_LIMIT + 1, 1, "replay limit")]
    {
        let (server, mut seen) = flaky_sink().await;
        let mut fetch = command();
        fetch.args(["-T", "-", &server.url("/")]).stdin(Stdio::piped()).stderr(Stdio::piped());
        let mut fetch = fetch.spawn().unwrap();
        fetch.stdin.take().unwrap().write_all(&noise(size)).await.unwrap();
        let stderr = String::from_utf8(fetch.wait_with_output().await.unwrap().stderr).unwrap();
        assert!(stderr.contains(end) && server.requests() == attempts, "{stderr}");
        for _ in 0..attempts {
            assert!(seen.recv().await.unwrap().1.whole() == noise(size));
        }
    }
}

#[tokio::test]
async fn a_download_from_nginx_is_resumed_into_the_file() {
    const SIZE: usize = 500_000;
    let (nginx, (folder, path)) = (Nginx::start("", ""), scratch());
    fs::write(nginx.path("www/file"), noise(SIZE)).unwrap();
    let proxy = cutter(nginx.port, |number| 100_000 + number as u64).await;
    let output = fetch(&["-o", &path, &proxy.url("/file")]).await;
    assert_eq!((output.code, output.stdout.as_str()), (Some(0), ""));
    assert_eq!(output.stderr.matches("resuming at byte").count(), 5, "{}", output.stderr);
    assert!(!output.stderr.contains('\x1b'));
    assert!(fs::read(path).unwrap() == noise(SIZE));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

/// Announces `size` bytes with no validator, and sends only half of them the first time.
async fn cut_once(size: usize) -> Server {
    Server::tcp(move |number, mut stream| async move {
        read_through(&mut stream, "\r\n\r\n").await;
        let head = format!("HTTP/1.1 200 OK\r\ncontent-length: {size}\r\n\r\n");
        let body = "x".repeat(if number == 1 { size / 2 } else { size });
        stream.write_all((head + &body).as_bytes()).await.unwrap();
    })
    .await
}

#[tokio::test]
async fn a_small_cut_response_with_no_validator_is_fetched_again() {
    let output = fetch(&[&cut_once(4).await.url("/")]).await;
    assert_eq!((output.code, output.stdout.as_str()), (Some(0), "xxxx"));
}

#[tokio::test]
async fn a_failed_download_leaves_no_file_and_spares_an_old_one() {
    for old in [None, Some("old")] {
        let missing = Server::http(|_, _| ready(reply(404, "", "no"))).await;
        for (server, cause) in [(cut_once(4 << 20).await, "cut short"), (missing, "404")] {
            let (folder, path) = scratch();
            old.inspect(|old| fs::write(&path, old).unwrap());
            let output = fetch(&["--retries=0", "-o", &path, &server.url("/")]).await;
            assert!(output.code == Some(1) && output.stderr.contains(cause), "{}", output.stderr);
            assert_eq!(fs::read_to_string(path).ok().as_deref(), old);
            assert_eq!(fs::read_dir(folder.path()).unwrap().count(), old.iter().count());
        }
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_link_or_a_pipe_is_written_through_and_not_replaced() {
    let server = Server::http(|_, _| ready(reply(200, "", "new"))).await;
    let ((_folder, link), (_other, target), (_third, pipe)) = (scratch(), scratch(), scratch());
    fs::write(&target, "old").unwrap();
    std::os::unix::fs::symlink(&target, &link).unwrap();
    fetch(&["-o", &link, &server.url("/")]).await;
    assert_eq!(fs::read_to_string(target).unwrap(), "new");

    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let arguments = ["-o", &pipe, &server.url("/")];
    let (_, piped) = tokio::join!(fetch(&arguments), tokio::fs::read_to_string(&pipe));
    assert_eq!(piped.unwrap(), "new");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_terminal_gets_a_progress_bar() {
    let body = || Feed::of(noise(2 << 20)).pause(0.3).then(Feed::of("x")).sized((2 << 20) + 1);
    let server = Server::http(move |_, _| ready(answer(200, "", body()))).await;
    let ((_folder, path), (_other, log)) = (scratch(), scratch());
    let mut terminal = tokio::process::Command::new("script");
    terminal.args(["-qec", r#""$PROGRAM" fetch -o "$FILE" "$URL""#, &log]).stdin(Stdio::null());
    terminal.env("PROGRAM", command().as_std().get_program()).env("FILE", path);
    let output = terminal.env("URL", server.url("/")).env("TERM", "xterm").output().await.unwrap();
    let screen = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && screen.contains("/2.00 MiB"), "{screen}");
}

#[cfg(unix)]
#[tokio::test]
async fn an_interrupted_download_leaves_no_file() {
    let body = || Feed::of("x").hang().sized(2 << 20);
    let server = Server::http(move |_, _| ready(answer(200, "", body()))).await;
    let ((folder, path), mut fetch) = (scratch(), command());
    let mut fetch =
        fetch.args(["-o", &path, &server.url("/")]).stderr(Stdio::piped()).spawn().unwrap();
    fetch.stderr.as_mut().unwrap().read_u8().await.unwrap();
    assert!(!fs::exists(&path).unwrap());
    let interrupt = ["-c", r#"kill -INT "$0""#, &fetch.id().unwrap().to_string()];
    assert!(std::process::Command::new("sh").args(interrupt).status().unwrap().success());
    let output = fetch.wait_with_output().await.unwrap();
    assert!(output.status.code() == Some(1) && output.stderr.ends_with(b"interrupted\n"));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}
