//! `fetch`, and a server that answers 200 before it has the whole upload.

use crate::feed::noise;
use crate::fetch::{command, fetch};
use crate::support::server::{Server, read_through};
use std::process::Stdio;
use std::time::Duration;
use tempfile::NamedTempFile;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::mpsc;

/// More than the sockets' buffers hold.
const SIZE: usize = 16 << 20;

fn large_file() -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, noise(SIZE)).unwrap();
    file
}

#[tokio::test]
async fn the_upload_goes_on_while_the_server_reads() {
    let (report, mut received) = mpsc::unbounded_channel();
    let server = Server::tcp(move |_, mut stream| {
        let report = report.clone();
        async move {
            read_through(&mut stream, "\r\n\r\n").await;
            stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n").await.unwrap();
            let (mut body, mut piece) = (Vec::new(), vec![0; 64 * 1024]);
            while let Ok(length @ 1..) = stream.read(&mut piece).await {
                body.extend_from_slice(&piece[..length]);
                // Slower than the client, so that it still holds bytes when the file has ended.
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
            report.send(body).unwrap();
        }
    });
    let (server, file) = (server.await, large_file());
    let output = fetch(&["-T", file.path().to_str().unwrap(), &server.url("/")]).await;
    assert_eq!(output.code, Some(0), "{}", output.stderr);
    assert!(received.recv().await.unwrap() == noise(SIZE));
}

#[tokio::test]
async fn an_upload_that_the_server_cuts_off_is_a_failure() {
    let server = Server::tcp(|_, mut stream| async move {
        read_through(&mut stream, "\r\n\r\n").await;
        stream.write_all(b"HTTP/1.1 204 \r\nconnection: close\r\n\r\n").await.unwrap();
        std::future::pending().await
    });
    let (server, file) = (server.await, large_file());
    let output = fetch(&["-T", file.path().to_str().unwrap(), &server.url("/")]).await;
    assert!(output.code == Some(1) && output.stderr.contains("upload"), "{}", output.stderr);
    assert_eq!(server.connections(), 1);
}

#[tokio::test]
async fn stdin_is_whole_at_the_length_that_the_user_gave() {
    let server = Server::tcp(|_, mut stream| async move {
        read_through(&mut stream, "\r\n\r\nabc").await;
        stream.write_all(b"HTTP/1.1 204 \r\n\r\n").await.unwrap();
    });
    let (server, mut fetch) = (server.await, command());
    fetch.args(["-T", "-", "-H", "content-length: 3", &server.url("/")]);
    let mut fetch = fetch.stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    fetch.stdin.take().unwrap().write_all(b"abc").await.unwrap();
    assert_eq!(fetch.wait().await.unwrap().code(), Some(0));
}
