//! Through a real nginx, which ends each connection with a GOAWAY after 1,000 calls.

use crate::client::*;
use crate::layers::{around, standard};
use crate::server::Scripted;
use crate::support::nginx::Nginx;
use crate::support::process::free_port;
use bytes::Bytes;
use futures_util::future::join_all;
use serde_json::json;
use std::collections::BTreeSet;
use tonic::transport::Channel;
use tower::Layer;
use tower_http_retry::RetryLayer;

const CALLS: usize = 4000;

async fn each_call_is_carried_out_once<C: Client>(wrap: impl Fn(Channel) -> C) {
    for callers in [32, 200] {
        let (server, port) = (Scripted::on_loopback(&["0"]), free_port());
        let _nginx = Nginx::start(
            &format!(
                "upstream echo {{ server {}; keepalive 256; }}
                 server {{
                   listen 127.0.0.1:{port} http2; keepalive_requests 1000;
                   location / {{ grpc_pass grpc://echo; }}
                 }}",
                server.address
            ),
            "",
        );
        let client = &wrap(channel(format!("http://127.0.0.1:{port}")));
        let failures = join_all((0..callers).map(|caller| async move {
            let mut failures = Vec::new();
            for number in (caller..CALLS).step_by(callers) {
                let request = tonic::Request::new(Bytes::from(number.to_string()));
                failures.extend(unary(client, ECHO, request).await.err());
            }
            failures
        }));
        let failures = failures.await.concat();
        assert!(failures.is_empty(), "{} of {callers}: {:?}", failures.len(), failures[0]);
        let messages: Vec<_> = server.seen().into_iter().filter_map(|it| it.messages).collect();
        assert_eq!((messages.len(), BTreeSet::from_iter(&messages).len()), (CALLS, CALLS));
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn no_call_fails_and_none_is_carried_out_twice() {
    each_call_is_carried_out_once(|channel| layer(&json!({})).layer(channel)).await;
    let stack = |channel| around(&json!({}), &standard(RetryLayer::new()), &channel);
    each_call_is_carried_out_once(stack).await;
}
