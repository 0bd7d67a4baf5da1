//! Starts a flaky server, sends it three requests, and prints each attempt.

use http::{Request, Response};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::{
    client::legacy::Client,
    rt::{TokioExecutor, TokioIo},
};
use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering};
use tower::{BoxError, ServiceBuilder, ServiceExt};
use tower_http_retry::{History, RetryLayer};

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let server = start_flaky_server().await?;
    let client = ServiceBuilder::new()
        .layer(RetryLayer::new().on_retry(|retry| println!("  {}", retry.attempt())))
        .service(Client::builder(TokioExecutor::new()).build_http());

    for (method, path) in [("GET", "/flaky"), ("GET", "/missing"), ("POST", "/orders")] {
        println!("{method} {path}");
        let request = Request::builder().method(method).uri(format!("http://{server}{path}"));
        let response = client.clone().oneshot(request.body(String::new())?).await?;
        match History::of(&response) {
            Some(history) => println!(
                "  attempt {}: {}\n  => {history}",
                history.attempt_count(),
                response.status()
            ),
            None => println!("  attempt 1: {}", response.status()),
        }
    }
    Ok(())
}

async fn start_flaky_server() -> std::io::Result<SocketAddr> {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let stream = TokioIo::new(stream);
            tokio::spawn(http1::Builder::new().serve_connection(stream, service_fn(answer)));
        }
    });
    Ok(address)
}

async fn answer(request: Request<Incoming>) -> http::Result<Response<String>> {
    static VISITS: AtomicUsize = AtomicUsize::new(0);
    let response = Response::builder();
    let response = match request.uri().path() {
        "/flaky" => match VISITS.fetch_add(1, Ordering::Relaxed) {
            0 => response.status(429).header("retry-after", "1"),
            1 => response.status(503),
            _ => response.status(200),
        },
        "/orders" => response.status(503),
        _ => response.status(404),
    };
    response.body(String::new())
}
