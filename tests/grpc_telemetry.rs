//! Logs and metrics of calls between a real tonic client and server.

#[allow(dead_code, reason = "the other gRPC tests use the rest")]
#[path = "grpc/client.rs"]
mod client;
#[path = "grpc/codec.rs"]
mod codec;
#[path = "support/observer.rs"]
mod observer;
#[allow(dead_code, reason = "the other gRPC tests use the rest")]
#[path = "grpc/server.rs"]
mod server;
mod support;

use client::{ECHO, call, connect, hedging, layer, ping, retrying};
use observer::observe;
use tonic::{Code, body::Body};
use tower::Layer;
use tower_http_retry::{StandardLayer, body::ReplayBody, grpc::GrpcClassifier};

const METHOD: &str = r#"rpc.method="test.Echo/Echo""#;

#[test]
fn a_retry_names_its_status_and_the_origin_that_tonic_was_given() {
    let seen = observe(async {
        let (channel, _server) = connect(&retrying(2), &["8 pushback:3000"]);
        let origin = "http://user:secret@api.test:50051".parse().unwrap();
        let mut grpc = tonic::client::Grpc::with_origin(channel, origin);
        grpc.ready().await.unwrap();
        grpc.unary(ping(None), ECHO.parse().unwrap(), codec::Raw).await.unwrap_err();
    });
    let call = format!(
        r#"server.address="api.test" server.port=50051 {METHOD} http.request.resend_count"#
    );
    let status = r#"grpc.status="RESOURCE_EXHAUSTED""#;
    seen.assert_logged(&format!("retrying {call}=0 {status} retry.wait_seconds=3.0"));
    seen.assert_logged(&format!(r#"giving up {call}=1 {status} retry.stop="exhausted""#));
    assert_eq!(
        seen.metrics,
        [
            "give_ups_total reason=exhausted: 1",
            "grpc_attempts_total kind=first: 1",
            "grpc_attempts_total kind=retry: 1",
            "retries_total reason=RESOURCE_EXHAUSTED: 1",
            "wait_seconds in=backoff: 3",
        ]
    );
}

#[test]
fn a_hedge_says_what_made_it_due_and_is_no_retry() {
    let seen = observe(async {
        let (channel, _server) = connect(&hedging(3), &["0 after:9000", "14", "0"]);
        assert_eq!(call(&channel).await, Code::Ok);
    });
    seen.assert_logged(&format!(
        r#"hedging {METHOD} hedge.reason="fixed_delay" hedge.delay_seconds=0.5"#
    ));
    seen.assert_logged(&format!(r#"hedging {METHOD} hedge.reason="failure""#));
    assert_eq!(
        seen.metrics,
        [
            "grpc_attempts_total kind=first: 1",
            "grpc_attempts_total kind=hedge: 2",
            "hedges_total reason=failure: 1",
            "hedges_total reason=fixed_delay: 1",
        ]
    );
}

#[test]
fn an_inner_retry_layer_adds_nothing_to_the_account() {
    let seen = observe(async {
        let server = server::Scripted::new(&["14", "14", "0"]);
        let standard = StandardLayer::new().map_retry(|retry| retry.replay_bodies(1024));
        let channel = tower::ServiceBuilder::new()
            .layer(layer(&retrying(3)))
            .layer(standard.classify(GrpcClassifier::new()))
            .map_request(|request: http::Request<ReplayBody<Body>>| request.map(Body::new))
            .service(server.channel.clone());
        assert_eq!(call(&channel).await, Code::Ok);
    });
    assert_eq!(seen.metrics_named("attempts"), ["attempts_total: 3"]);
    assert_eq!(seen.metrics_named("retries"), ["retries_total reason=UNAVAILABLE: 2"]);
    assert_eq!((seen.times_logged("retrying"), seen.times_logged("giving up")), (2, 0));
}

#[test]
fn a_name_labels_every_metric_of_retries_and_of_hedges() {
    let seen = observe(async {
        for config in [retrying(2), hedging(2)] {
            let server = server::Scripted::new(&["14 after:600"]);
            let channel = layer(&config).name("catalog").layer(server.channel.clone());
            assert_eq!(call(&channel).await, Code::Unavailable);
        }
    });
    for name in ["give_ups", "grpc_attempts", "hedges", "retries", "wait_seconds"] {
        assert!(!seen.metrics_named(name).is_empty(), "{name} is not in {:?}", seen.metrics);
    }
    assert!(seen.metrics.iter().all(|it| it.contains(" layer=catalog")), "{:?}", seen.metrics);
}

#[test]
fn inner_layers_run_in_a_span_for_each_attempt_and_hedge() {
    let seen = observe(async {
        for config in [retrying(2), hedging(2)] {
            let server = server::Scripted::new(&["14 after:600", "0 after:600"]);
            let channel = tower::ServiceBuilder::new()
                .layer(layer(&config))
                .map_request(|request| {
                    tracing::info!("calling");
                    request
                })
                .map_response(|response| {
                    tracing::info!("answered");
                    response
                })
                .service(server.channel.clone());
            assert_eq!(call(&channel).await, Code::Ok);
        }
    });
    let span = r#"attempt{otel.name="test.Echo/Echo" otel.kind="client""#;
    for (count, event) in [(0, "calling"), (0, "answered"), (1, "calling"), (1, "answered")] {
        let line =
            format!("{span} {METHOD} http.request.resend_count={count}}}: grpc_telemetry: {event}");
        assert_eq!(seen.times_logged(&line), 2, "{line} in\n{}", seen.log);
    }
}
