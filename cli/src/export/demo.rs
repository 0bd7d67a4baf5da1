//! An API of 13 made-up orders in pages of 5, which fails in four ways before it has given them.

use http::{Request, Response, StatusCode, header::RETRY_AFTER};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use serde_json::json;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;
use tokio::net::TcpListener;
use tower::BoxError;

/// Short, so that the slow reply is soon given up.
pub const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(2);

const ORDERS: u64 = 13;
const PAGE_SIZE: u64 = 5;

/// Serves the API on loopback until the program ends, and returns its URL.
pub async fn start() -> io::Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/orders", listener.local_addr()?);
    let requests = Arc::new(AtomicU32::new(1));
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let requests = requests.clone();
            let service = service_fn(move |request| {
                answer(requests.fetch_add(1, Ordering::Relaxed), request)
            });
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
        }
    });
    Ok(url)
}

async fn answer(number: u32, request: Request<Incoming>) -> Result<Response<String>, BoxError> {
    let response = Response::builder();
    let response = match number {
        2 => response.status(StatusCode::TOO_MANY_REQUESTS).header(RETRY_AFTER, 1),
        3 => response.status(StatusCode::SERVICE_UNAVAILABLE),
        // On an error, hyper closes the connection without an answer.
        6 => return Err("dropped on purpose".into()),
        _ => {
            if number == 5 {
                tokio::time::sleep(ATTEMPT_TIMEOUT * 5).await;
            }
            return Ok(response.header("content-type", "application/json").body(page(&request))?);
        }
    };
    Ok(response.body(String::new())?)
}

fn page(request: &Request<Incoming>) -> String {
    let mut query = url::form_urlencoded::parse(request.uri().query().unwrap_or("").as_bytes());
    let page = query.find(|(name, _)| name == "page").and_then(|(_, page)| page.parse().ok());
    let page: u64 = page.unwrap_or(1);
    let items: Vec<_> = (1..=ORDERS)
        .filter(|id| id.div_ceil(PAGE_SIZE) == page)
        .map(|id| json!({ "id": id, "customer": format!("customer-{}", id % 4), "cents": id * 1250 }))
        .collect();
    let next_page = (page < ORDERS.div_ceil(PAGE_SIZE)).then(|| page + 1);
    json!({ "items": items, "next_page": next_page, "total": ORDERS }).to_string()
}
