//! The retry policy, pushback and retry throttling.

use crate::client::*;
use crate::server::Scripted;
use crate::support::secs;
use tonic::Code;
use tower::Layer;
use tower_http_retry::History;
use tower_http_retry::retry::RetryOverride;

#[tokio::test(start_paused = true)]
async fn a_listed_code_is_retried_with_a_capped_backoff() {
    let (client, server) = connect(&retrying(5), &["14", "8", "14", "14", "0"]);
    let response = unary(&client, ECHO, ping(None)).await.unwrap();
    assert_backoffs(&server.gaps(), &[100, 200, 400, 500]);
    assert_eq!(server.header("grpc-previous-rpc-attempts"), ["", "1", "2", "3", "4"]);
    assert!(server.seen().iter().all(|seen| seen.messages.as_deref() == Some(b"ping")));
    assert_eq!(response.metadata().get("grpc-previous-rpc-attempts").unwrap(), "4");
    assert_eq!(response.extensions().get::<History>().unwrap().attempt_count(), 5);
}

#[tokio::test(start_paused = true)]
async fn jitter_spans_a_fifth_on_either_side() {
    let (client, server) = connect(&retrying(2), &["14"]);
    for _ in 0..300 {
        call(&client).await;
    }
    let gaps: Vec<_> = server.gaps().into_iter().step_by(2).collect();
    assert_backoffs(&gaps, &[100; 300]);
    assert!(gaps.iter().any(|gap| *gap < 86) && gaps.iter().any(|gap| *gap > 114), "{gaps:?}");
}

#[tokio::test(start_paused = true)]
async fn the_last_status_is_returned_and_the_client_caps_the_attempts() {
    for (asked, cap, attempts) in [(3, None, 3), (100, None, 5), (100, Some(7), 7), (3, Some(1), 1)]
    {
        let server = Scripted::new(&["14"]);
        let layer =
            cap.into_iter().fold(layer(&retrying(asked)), |it, cap| it.max_attempts(cap).unwrap());
        let status =
            unary(&layer.layer(server.channel.clone()), ECHO, ping(None)).await.unwrap_err();
        assert_eq!(
            (status.code(), status.message()),
            (Code::Unavailable, &*format!("attempt {attempts}"))
        );
        assert_eq!(server.count(), attempts);
    }
}

#[tokio::test(start_paused = true)]
async fn another_code_or_response_headers_end_the_call() {
    for (step, code) in [
        ("13", Code::Internal),
        ("13 pushback:10", Code::Internal),
        ("14 headers", Code::Unavailable),
    ] {
        let (client, server) = connect(&retrying(5), &[step, "0"]);
        assert_eq!((call(&client).await, server.count()), (code, 1), "{step}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_pushback_is_waited_exactly_and_resets_the_backoff() {
    let (client, server) =
        connect(&retrying(5), &["14", "14 pushback:1500", "14", "14 pushback:0", "0"]);
    assert_eq!(call(&client).await, Code::Ok);
    let gaps = server.gaps();
    assert_eq!((gaps[1], gaps[3]), (1500, 0));
    assert_backoffs(&[gaps[0], gaps[2]], &[100, 100]);
}

#[tokio::test(start_paused = true)]
async fn a_negative_unreadable_or_overlong_pushback_ends_the_retries() {
    for pushback in ["-1", "soon", "1.5", "", "99999999999", "120001", "5 pushback:5", "5,9"] {
        let (client, server) = connect(&retrying(5), &[&format!("14 pushback:{pushback}"), "0"]);
        assert_eq!((call(&client).await, server.count()), (Code::Unavailable, 1), "{pushback}");
    }
    let server = Scripted::new(&["14 pushback:120001", "0"]);
    let patient = layer(&retrying(5)).max_retry_after(secs(600.0)).layer(server.channel.clone());
    assert_eq!((call(&patient).await, server.gaps()), (Code::Ok, vec![120_001]));
}

#[tokio::test(start_paused = true)]
async fn an_override_limits_one_call() {
    for (own, attempts) in [(RetryOverride::off(), 1), (RetryOverride::new().max_retries(1), 2)] {
        let (client, server) = connect(&retrying(5), &["14"]);
        let mut request = ping(None);
        request.extensions_mut().insert(own);
        unary(&client, ECHO, request).await.unwrap_err();
        assert_eq!(server.count(), attempts);
    }
}

/// How many attempts each of so many calls gets, with 6 tokens and half a token for a success.
async fn attempts_when_throttled(steps: &[&str], calls: usize) -> Vec<usize> {
    let (client, server) = connect(&throttled(retrying(5), 6, 0.5), steps);
    let mut attempts = Vec::new();
    for _ in 0..calls {
        let before = server.count();
        call(&client).await;
        attempts.push(server.count() - before);
    }
    attempts
}

#[tokio::test(start_paused = true)]
async fn retries_stop_at_half_the_tokens_and_successes_bring_them_back() {
    assert_eq!(attempts_when_throttled(&["14"], 2).await, [3, 1]);
    // From 3 tokens, two successes and a failure leave 3. Three leave 3.5.
    let steps = ["14", "14", "14", "0", "0", "14", "0", "0", "0", "14"];
    assert_eq!(attempts_when_throttled(&steps, 8).await, [3, 1, 1, 1, 1, 1, 1, 2]);
    assert_eq!(attempts_when_throttled(&["0", "0", "0", "14"], 4).await, [1, 1, 1, 3]);
}

#[tokio::test(start_paused = true)]
async fn only_listed_codes_and_refusals_to_retry_cost_tokens() {
    for (step, attempts) in [("3", 3), ("3 headers", 3), ("14 headers", 2), ("3 pushback:-1", 2)] {
        assert_eq!(attempts_when_throttled(&[step, "14"], 2).await, [1, attempts], "{step}");
    }
}

#[tokio::test(start_paused = true)]
async fn each_channel_has_its_own_tokens() {
    let layer = layer(&throttled(retrying(5), 6, 0.5));
    for server in [Scripted::new(&["14"]), Scripted::new(&["14"])] {
        call(&layer.layer(server.channel.clone())).await;
        assert_eq!(server.count(), 3);
    }
}

#[tokio::test(start_paused = true)]
async fn retry_info_in_the_details_is_waited_for() {
    for (step, gaps) in [
        ("8 info:5000", &[5000][..]),
        ("14 info:1250", &[1250]),
        ("14 info:3000 pushback:10", &[3000]),
        ("14 info:300000", &[]),
        ("13 info:5000", &[]),
    ] {
        let (client, server) = connect(&retrying(5), &[step, "0"]);
        call(&client).await;
        assert_eq!(server.gaps(), gaps, "{step}");
    }
}

#[tokio::test(start_paused = true)]
async fn details_that_cannot_be_read_name_no_wait() {
    for details in ["!", "Gv////////////8B", "GgUKAw", "/////////////////w"] {
        let failure = format!("200 grpc-status: 14 | grpc-status-details-bin:{details}");
        let server = crate::support::script::Script::new(&[&failure, "200 grpc-status:0"]);
        let client = layer(&retrying(5)).layer(server.clone());
        tower::ServiceExt::oneshot(client, crate::support::post(ECHO)).await.unwrap();
        assert_backoffs(&[server.gaps()[0].as_millis()], &[100]);
    }
}
