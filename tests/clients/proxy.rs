//! The proxy example, run as a user runs it.

use crate::support::{example, server::refusing};
use crate::upstream::{CUT, Recorder, client, numbers, raw, stream};
use std::process::Stdio;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Child;

/// The proxy's URL, and the process, which ends when it is dropped.
async fn proxy(arguments: &[&str]) -> (String, Child) {
    let mut command = example::command("proxy");
    command.args(["--listen", "127.0.0.1:0"]).args(arguments);
    // As when its logger has died, which must not stop it from answering.
    let (_, closed) = std::io::pipe().unwrap();
    let mut child = command.stdout(Stdio::piped()).stderr(closed).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let line = lines.next_line().await.unwrap().unwrap();
    (line.split(' ').next().unwrap().into(), child)
}

#[tokio::test]
async fn a_streamed_upload_outlasts_the_built_in_upstream() {
    let (url, _proxy) = proxy(&[]).await;
    let data = numbers(300_000);
    let response = client().put(format!("{url}/echo")).body(stream(&data)).send().await.unwrap();
    assert_eq!(response.status(), 200);
    assert!(response.bytes().await.unwrap() == [b"PUT /echo\n", &data[..]].concat());
}

#[tokio::test]
async fn a_post_is_forwarded_once_without_hop_by_hop_headers() {
    let answer = "500 connection: X-Back | x-back: 1 | keep-alive: timeout=5 | x-end: 1";
    let upstream = Recorder::start(&[answer]).await;
    let (url, _proxy) = proxy(&[&upstream.url()]).await;
    let headers = "connection: keep-alive , X-Hop | x-hop: 1 | proxy-authorization: a | x-end: 1";
    let post = client().post(format!("{url}/a%20b?c=d")).headers(crate::support::headers(headers));
    let response = post.body("order").send().await.unwrap();

    let names = |headers: &http::HeaderMap| {
        let mut names: Vec<_> = headers.keys().map(ToString::to_string).collect();
        names.sort();
        names
    };
    assert_eq!(response.status(), 500);
    assert_eq!(names(response.headers()), ["content-length", "date", "x-end"]);
    let [request] = &upstream.requests()[..] else { panic!("not one attempt") };
    assert_eq!(names(request.headers()), ["accept", "content-length", "host", "x-end"]);
    assert_eq!(request.headers()["host"], upstream.server.address.to_string());
    assert_eq!(request.uri(), "/a%20b?c=d");
    assert_eq!(request.body(), "order");
}

#[tokio::test]
async fn a_broken_upstream_is_502_and_a_silent_one_504() {
    let (closing, silent) = (raw(&[""]).await, Recorder::start(&["hang"]).await);
    for (upstream, timeout, status) in [(closing.url(""), "30", 502), (silent.url(), "1", 504)] {
        let (url, _proxy) = proxy(&["--timeout", timeout, &upstream]).await;
        assert_eq!(client().post(url).send().await.unwrap().status(), status);
    }
}

#[tokio::test]
async fn an_upstream_on_hold_is_503_with_the_wait() {
    let upstream = Recorder::start(&["429 retry-after: 3600"]).await;
    let (url, _proxy) = proxy(&[&upstream.url()]).await;
    assert_eq!(client().get(&url).send().await.unwrap().status(), 429);
    let response = client().get(&url).send().await.unwrap();
    assert_eq!((response.status().as_u16(), upstream.server.requests()), (503, 1));
    let wait: u64 = response.headers()["retry-after"].to_str().unwrap().parse().unwrap();
    assert!((3000..=3600).contains(&wait), "{wait}");
}

#[tokio::test]
async fn a_cut_response_stays_cut() {
    let upstream = raw(&[CUT]).await;
    let (url, _proxy) = proxy(&[&upstream.url("")]).await;
    assert!(async { client().get(url).send().await?.text().await }.await.is_err());
}

#[tokio::test]
async fn an_upstream_that_is_no_origin_is_refused() {
    let upstream = Recorder::start(&["200"]).await;
    let address = upstream.server.address;
    for text in
        [address.to_string(), upstream.server.url("/api"), format!("http://a:hunter2@{address}")]
    {
        let output = example::run("proxy", &["--listen", "127.0.0.1:0", &text]).await;
        assert_eq!(output.code, Some(1));
        assert!(output.stderr.contains("UPSTREAM must be") && !output.stderr.contains("hunter2"));
    }
}

#[tokio::test]
async fn the_default_address_is_on_loopback() {
    assert!(example::run("proxy", &["--help"]).await.stdout.contains("[default: 127.0.0.1:3000]"));
}

#[tokio::test]
async fn a_length_beside_chunks_does_not_trim_the_response() {
    let upstream =
        raw(&["HTTP/1.1 200 OK\r\ncontent-length: 2\r\ntransfer-encoding: chunked\r\n\r\n\
                          5\r\nwhole\r\n0\r\n\r\n"])
        .await;
    let (url, _proxy) = proxy(&[&upstream.url("")]).await;
    assert_eq!(client().get(url).send().await.unwrap().text().await.unwrap(), "whole");
}

#[tokio::test]
async fn a_post_goes_on_to_the_next_upstream_if_the_first_is_dead() {
    let ((dead, _socket), live) = (refusing(), Recorder::start(&["200"]).await);
    let (url, _proxy) = proxy(&[&dead, &live.url()]).await;
    assert_eq!(client().post(url).body(stream(b"order")).send().await.unwrap().status(), 200);
    assert_eq!(live.requests()[0].headers()["host"], live.server.address.to_string());
    assert_eq!(live.bodies(), ["order"]);
}

#[tokio::test]
async fn with_hedge_an_answer_that_never_comes_is_asked_for_again() {
    let upstream = Recorder::start(&[&["200"; 40][..], &["hang", "200"]].concat()).await;
    let (url, _proxy) = proxy(&["--hedge", "--timeout", "3600", &upstream.url()]).await;
    let client = client();
    for _ in 0..41 {
        let answer = client.get(&url).timeout(std::time::Duration::from_secs(60)).send().await;
        assert_eq!(answer.unwrap().status(), 200);
    }
    assert_eq!(upstream.server.requests(), 42);
}

fn config_file(text: &str) -> (String, tempfile::TempPath) {
    let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    std::fs::write(&path, text).unwrap();
    (path.to_str().unwrap().into(), path)
}

#[tokio::test]
async fn a_file_from_windows_gives_the_settings_and_the_upstreams() {
    let upstream = Recorder::start(&["503"]).await;
    let (path, _file) = config_file(&format!(
        "\u{feff}retry.max_retries = 0\r\n[[endpoints]]\r\nurl = '{}'\r\ncredentials.x-key = 'k'\r\n",
        upstream.url()
    ));
    let (url, _proxy) = proxy(&["--config", &path]).await;
    assert_eq!(client().get(url).send().await.unwrap().status(), 503);
    let [request] = &upstream.requests()[..] else { panic!("not one attempt") };
    assert_eq!(request.headers()["x-key"], "k");
}

#[tokio::test]
async fn a_bad_file_is_refused_with_the_cause_and_without_its_secrets() {
    for (text, cause) in [
        ("[timeouts]\natempt = '1s'", "timeouts.atempt"),
        ("[[endpoints]]\ncredentials.authorization = hunter2", "line 2"),
        ("[[endpoints]]\nurl = 'http://127.0.0.1:1'", "not both"),
    ] {
        let (path, _file) = config_file(text);
        let arguments = ["--listen", "127.0.0.1:0", "--config", &path, "http://127.0.0.1:1"];
        let example::Output { code, stderr, .. } = example::run("proxy", &arguments).await;
        assert!(
            code == Some(1) && stderr.contains(cause) && !stderr.contains("hunter2"),
            "{stderr}"
        );
    }
}
