//! A server on loopback and a plain client, for the examples in this folder.

use axum::handler::Handler;
use axum::handler::HandlerWithoutStateExt;
use hyper_util::client::legacy::{Client, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;
use std::io;
use tokio::net::TcpListener;

/// Answers every request with `handler` until the program ends, and returns its URL.
pub async fn serve<T: 'static>(handler: impl Handler<T, ()>) -> io::Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, handler.into_make_service()).into_future());
    Ok(url)
}

pub fn client() -> Client<HttpConnector, String> {
    Client::builder(TokioExecutor::new()).build_http()
}
