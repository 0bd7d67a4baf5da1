//! A chat API that is overloaded twice: once in its status, and once in its event stream.

mod demo;

use http::{Request, Response};
use http_body_util::BodyExt;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use tower::{BoxError, Layer};
use tower_http_retry::{BoxClient, History, StandardLayer};

async fn messages() -> Response<String> {
    static REQUESTS: AtomicU32 = AtomicU32::new(0);
    let (status, events) = match REQUESTS.fetch_add(1, Relaxed) {
        0 => (529, ""),
        1 => (200, "event: error\ndata: {\"error\": {\"type\": \"overloaded_error\"}}\n\n"),
        _ => (200, "data: {\"text\": \"Hello\"}\n\ndata: [DONE]\n\n"),
    };
    let head = Response::builder().status(status).header("content-type", "text/event-stream");
    head.body(events.into()).expect("the head is valid")
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let url = demo::serve(messages).await?;
    let client = BoxClient::new(StandardLayer::llm().layer(demo::client()));

    let request = Request::post(format!("{url}/v1/messages")).body(r#"{"stream": true}"#.into())?;
    let response = client.send(request).await?;
    for attempt in History::of(&response).map(History::attempts).unwrap_or_default() {
        println!("{attempt}");
    }
    let mut events = response.into_body();
    while let Some(frame) = events.frame().await {
        print!("{}", String::from_utf8_lossy(&frame?.into_data().unwrap_or_default()));
    }
    Ok(())
}
