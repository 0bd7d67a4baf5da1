//! The recipe for octocrab in `docs/clients.md`, against a server that answers as GitHub does.

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use http::{HeaderMap, StatusCode, Uri, header::USER_AGENT};
use hyper_util::{client::legacy::Client, rt::TokioExecutor};
use octocrab::service::middleware::{base_uri::BaseUriLayer, extra_headers::ExtraHeadersLayer};
use octocrab::{AuthState, Octocrab, OctocrabBuilder};
use serde_json::{Value, json};
use std::sync::{Arc, Mutex};
use tower::{BoxError, Layer};
use tower_http_retry::{RetryLayer, StandardLayer};

fn github(api: Uri, token: &str) -> Result<Octocrab, BoxError> {
    let client = Client::builder(TokioExecutor::new()).build_http();
    // recipe
    let layer = StandardLayer::new().retry(RetryLayer::new().replay_bodies(1024 * 1024));
    let headers = vec![
        (USER_AGENT, "my-app".parse()?),
        (http::header::AUTHORIZATION, format!("Bearer {token}").parse()?),
    ];
    let github = OctocrabBuilder::new_empty()
        .with_service(layer.layer(client))
        .with_layer(&BaseUriLayer::new(api))
        .with_layer(&ExtraHeadersLayer::new(Arc::new(headers)))
        .with_auth(AuthState::None)
        .build()?;
    // recipe
    Ok(github)
}

type Bodies = Arc<Mutex<Vec<String>>>;

/// Answers the first request with a rate limit's 403, the second with a 502, and then succeeds.
async fn start() -> (Octocrab, Bodies) {
    async fn answer(State(bodies): State<Bodies>, headers: HeaderMap, body: String) -> Response {
        assert_eq!(headers["authorization"], "Bearer token");
        let mut bodies = bodies.lock().unwrap();
        bodies.push(body);
        let limited = r#"{"message": "You have exceeded a secondary rate limit."}"#;
        let head = [("content-type", "application/json"), ("retry-after", "0.05")];
        match bodies.len() {
            1 => (StatusCode::FORBIDDEN, head, limited).into_response(),
            2 => StatusCode::BAD_GATEWAY.into_response(),
            _ => r#"{"ok": true}"#.into_response(),
        }
    }
    let (bodies, listener) = (Bodies::default(), tokio::net::TcpListener::bind("127.0.0.1:0"));
    let listener = listener.await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let app = axum::Router::new().fallback(answer).with_state(bodies.clone());
    tokio::spawn(axum::serve(listener, app).into_future());
    (github(url.parse().unwrap(), "token").unwrap(), bodies)
}

#[tokio::test]
async fn a_get_outlasts_a_rate_limit_and_an_outage() {
    let (github, bodies) = start().await;
    let answer: Value = github.get("/user", None::<&()>).await.unwrap();
    assert_eq!((answer, bodies.lock().unwrap().len()), (json!({"ok": true}), 3));
}

#[tokio::test]
async fn a_put_is_sent_whole_each_time_and_a_post_once() {
    let labels = json!({"labels": ["bug"]});
    let (github, bodies) = start().await;
    let _: Value = github.put("/repos/a/b/issues/1/labels", Some(&labels)).await.unwrap();
    assert_eq!(*bodies.lock().unwrap(), vec![labels.to_string(); 3]);

    let (github, bodies) = start().await;
    let error = github.post::<_, Value>("/repos/a/b/issues", Some(&labels)).await.unwrap_err();
    assert!(matches!(error, octocrab::Error::GitHub { source, .. } if source.status_code == 403));
    assert_eq!(bodies.lock().unwrap().len(), 1);
}
