//! A server that answers by a function and remembers what it was asked.

use crate::server::Server;
use bytes::Bytes;
use http::{HeaderMap, Response};
use http_body::Body;
use http_body_util::{BodyExt, Full};
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use tower::BoxError;

#[derive(Clone)]
pub struct Visit {
    /// Among all of the site's visits, from 1.
    pub number: usize,
    pub method: String,
    /// With the query.
    pub path: String,
    pub headers: HeaderMap,
    pub body: String,
    time: Instant,
}

impl Visit {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}

pub struct Site {
    server: Server,
    visits: Arc<Mutex<Vec<Visit>>>,
}

impl Site {
    pub async fn new<B>(answer: impl Fn(&Visit) -> Response<B> + Send + Sync + 'static) -> Self
    where
        B: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        let visits = Arc::new(Mutex::new(Vec::new()));
        let shared = Arc::new((answer, visits.clone()));
        let server = Server::http(move |number, request| {
            let (shared, time, (head, body)) =
                (shared.clone(), Instant::now(), request.into_parts());
            async move {
                let body =
                    String::from_utf8(body.collect().await.unwrap().to_bytes().into()).unwrap();
                let (method, path) = (head.method.to_string(), head.uri.to_string());
                let visit = Visit { number, method, path, headers: head.headers, body, time };
                shared.1.lock().unwrap().push(visit.clone());
                shared.0(&visit)
            }
        });
        Self { server: server.await, visits }
    }

    /// The function is told the path with its query, and how often that was asked for, from 1.
    pub async fn by_path(
        answer: impl Fn(&str, usize) -> Response<Full<Bytes>> + Send + Sync + 'static,
    ) -> Self {
        let counts = Mutex::new(HashMap::new());
        Self::new(move |visit| {
            let mut counts = counts.lock().unwrap();
            answer(
                &visit.path,
                *counts.entry(visit.path.clone()).and_modify(|n| *n += 1).or_insert(1),
            )
        })
        .await
    }

    pub fn url(&self, path: &str) -> String {
        self.server.url(path)
    }

    /// A line for each of the paths, which spaces part.
    pub fn list(&self, paths: &str) -> String {
        paths.split(' ').map(|path| self.url(path) + "\n").collect()
    }

    pub fn visits(&self) -> Vec<Visit> {
        self.visits.lock().unwrap().clone()
    }

    pub fn paths(&self) -> Vec<String> {
        self.visits().into_iter().map(|visit| visit.path).collect()
    }

    pub fn times(&self) -> Vec<Instant> {
        self.visits().into_iter().map(|visit| visit.time).collect()
    }

    /// Load can lengthen a gap, but never shorten a wait that began with an answer.
    pub fn shortest_gap(&self) -> Duration {
        self.visits().windows(2).map(|pair| pair[1].time - pair[0].time).min().unwrap()
    }
}

/// Headers written as `name: value | name: value`.
pub fn headers(lines: &str) -> HeaderMap {
    crate::support::headers(&lines.replace(": ", ":"))
}
