//! Servers for the clients to talk to.

use crate::support::server::{Server, read_through, reply};
use bytes::Bytes;
use http::Request;
use http_body_util::BodyExt;
use std::sync::{Arc, Mutex};
use tokio::io::AsyncWriteExt;

/// Reads each request whole, keeps it, and answers with the next of its replies. The last repeats.
pub struct Recorder {
    pub server: Server,
    seen: Arc<Mutex<Vec<Request<Bytes>>>>,
}

impl Recorder {
    /// Each reply is a status with optional headers, or `hang`.
    pub async fn start(replies: &[&str]) -> Self {
        let replies: Vec<String> = replies.iter().map(ToString::to_string).collect();
        let seen = Arc::<Mutex<Vec<_>>>::default();
        let record = seen.clone();
        let server = Server::http(move |number, request| {
            let (step, record) = (replies[number.min(replies.len()) - 1].clone(), record.clone());
            async move {
                let (head, body) = request.into_parts();
                let body = body.collect().await.unwrap().to_bytes();
                record.lock().unwrap().push(Request::from_parts(head, body));
                match step.split_once(' ').unwrap_or((&step, "")) {
                    ("hang", _) => std::future::pending().await,
                    (status, headers) => {
                        reply(status.parse().unwrap(), headers, format!("reply {number}"))
                    }
                }
            }
        });
        Self { server: server.await, seen }
    }

    pub fn url(&self) -> String {
        self.server.url("/")
    }

    pub fn requests(&self) -> Vec<Request<Bytes>> {
        self.seen.lock().unwrap().clone()
    }

    pub fn bodies(&self) -> Vec<Bytes> {
        self.requests().into_iter().map(Request::into_body).collect()
    }
}

/// Writes the next of its replies to each connection as it is, and closes. The last repeats.
pub async fn raw(replies: &'static [&'static str]) -> Server {
    Server::tcp(move |number, mut stream| async move {
        read_through(&mut stream, "\r\n\r\n").await;
        stream.write_all(replies[number.min(replies.len()) - 1].as_bytes()).await.unwrap();
    })
    .await
}

pub const CUT: &str =
    "HTTP/1.1 200 OK\r\netag: \"a\"\r\naccept-ranges: bytes\r\ncontent-length: 10\r\n\r\n01234";
pub const WHOLE: &str = "HTTP/1.1 200 OK\r\ncontent-length: 10\r\n\r\n0123456789";

/// An HTTP/2 server that resets every stream, and the count of them.
pub async fn resetting(reason: h2::Reason) -> (Server, impl Fn() -> usize) {
    let streams = Arc::new(Mutex::new(0));
    let count = streams.clone();
    let server = Server::tcp(move |_, stream| {
        let streams = streams.clone();
        async move {
            let mut connection = h2::server::handshake(stream).await.unwrap();
            while let Some(Ok((_request, mut respond))) = connection.accept().await {
                *streams.lock().unwrap() += 1;
                respond.send_reset(reason);
            }
        }
    });
    (server.await, move || *count.lock().unwrap())
}

/// A client that no proxy setting of the machine diverts.
pub fn builder() -> reqwest::ClientBuilder {
    reqwest::Client::builder().no_proxy()
}

pub fn client() -> reqwest::Client {
    builder().build().unwrap()
}

/// A body of unknown length, in pieces of 1000 bytes.
pub fn stream(bytes: &[u8]) -> reqwest::Body {
    let pieces: Vec<std::io::Result<_>> = bytes.chunks(1000).map(|it| Ok(it.to_vec())).collect();
    reqwest::Body::wrap_stream(futures_util::stream::iter(pieces))
}

pub fn numbers(length: usize) -> Vec<u8> {
    (0..length).map(|index| (index % 251) as u8).collect()
}

pub fn history(response: &reqwest::Response) -> &tower_http_retry::History {
    response.extensions().get().expect("the response has a history")
}

pub fn at_once() -> tower_http_retry::backoff::Schedule {
    tower_http_retry::backoff::Schedule::constant(std::time::Duration::ZERO)
}
