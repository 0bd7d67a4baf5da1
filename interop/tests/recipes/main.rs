//! The recipes in `docs/clients.md`. Each stands between two `// recipe` comments in its file.

mod kube;
mod object_store;
mod octocrab;
mod openai;
mod opentelemetry;

use axum::body::Bytes;
use axum::http::StatusCode;
use std::sync::{Arc, Mutex};

/// The bodies that a server has received.
type Seen = Arc<Mutex<Vec<Bytes>>>;

/// A server that rejects so many requests with a 429, and answers the rest with `success`.
async fn limited(rejections: usize, success: &'static str) -> (String, Seen) {
    let seen = Seen::default();
    let log = seen.clone();
    let answer = move |body: Bytes| async move {
        let mut log = log.lock().unwrap();
        log.push(body);
        match log.len() <= rejections {
            true => (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "0.01")], "{}"),
            false => (StatusCode::OK, [("etag", "\"1\"")], success),
        }
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let app = axum::Router::new().fallback(answer);
    tokio::spawn(axum::serve(listener, app).into_future());
    (url, seen)
}

/// Checks that the same body, which holds `text`, came so many times.
#[track_caller]
fn assert_sent(seen: &Seen, times: usize, text: &str) {
    let seen = seen.lock().unwrap();
    assert_eq!(*seen, vec![seen[0].clone(); times]);
    assert!(String::from_utf8_lossy(&seen[0]).contains(text));
}

/// What `RetryLayer` makes of a server that rejects for ever. More would be the client's own.
const ATTEMPTS: usize = 5;

#[test]
fn the_manual_shows_each_recipe() {
    let words = |text: &str| text.split_whitespace().collect::<String>();
    let manual = words(include_str!("../../../docs/clients.md"));
    for file in [
        include_str!("kube.rs"),
        include_str!("object_store.rs"),
        include_str!("octocrab.rs"),
        include_str!("openai.rs"),
        include_str!("opentelemetry.rs"),
    ] {
        let recipe = file.split("// recipe").nth(1).unwrap();
        assert!(manual.contains(&words(recipe)), "{recipe}");
    }
}
