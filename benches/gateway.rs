//! An LLM gateway whose first provider gets into trouble, on the paused clock.

use futures_util::future::join_all;
use http::{Request, Response};
use http_body_util::BodyExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use tokio::time::{Instant, sleep};
use tower::{Layer, ServiceExt, service_fn};
use tower_http_retry::failover::{Endpoint, FailoverLayer};
use tower_http_retry::{RetryLayer, StandardLayer, retry::RetryOverride};

const GAP: Duration = Duration::from_millis(100);
const DEADLINE: Duration = Duration::from_secs(5);
/// The calls before the trouble begins, and after. Every other one is for the large model.
const CALLS: (u32, u32) = (100, 3000);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Trouble {
    SpentAccount,
    OverloadedModel,
    Hang,
}

/// Request extension: the call has met the trouble.
type Met = Arc<AtomicBool>;

/// What became of one call.
struct Fate {
    /// From the start of the trouble until it was made.
    made: Duration,
    took: Duration,
    is_lost: bool,
    met_trouble: bool,
    is_served_by_backup: bool,
}

fn affects(trouble: Trouble, body: &str) -> bool {
    trouble != Trouble::OverloadedModel || body.contains("large")
}

/// A refusal takes 50 ms, and a generation 400 ms.
async fn provide(trouble: Option<Trouble>, host: &str) -> http::Result<Response<String>> {
    let (status, body) = match trouble {
        None => (200, format!("data: {{\"text\": \"{host}\"}}\n\n")),
        Some(Trouble::SpentAccount) => (429, r#"{"error": "Insufficient balance"}"#.into()),
        Some(Trouble::OverloadedModel) => (529, r#"{"error": "Overloaded"}"#.into()),
        Some(Trouble::Hang) => std::future::pending().await,
    };
    sleep(Duration::from_millis(if status == 200 { 400 } else { 50 })).await;
    Response::builder().status(status).header("content-type", "text/event-stream").body(body)
}

async fn run(trouble: Trouble, may_repeat: bool) -> Vec<Fate> {
    let begins = Instant::now() + GAP * CALLS.0;
    let providers = service_fn(move |call: Request<String>| async move {
        let host = call.uri().host().unwrap_or_default();
        let is_met = host == "first" && Instant::now() >= begins && affects(trouble, call.body());
        if is_met {
            call.extensions().get::<Met>().unwrap().store(true, Relaxed);
        }
        provide(is_met.then_some(trouble), host).await
    });
    let endpoints = ["http://first/v1", "http://backup/v1"].map(|url| Endpoint::new(url).unwrap());
    let gateway = StandardLayer::llm()
        .retry(RetryLayer::new().deadline(DEADLINE))
        .failover(FailoverLayer::new(endpoints).unwrap())
        .layer(providers);

    let call = async |number: u32| {
        sleep(GAP * number).await;
        let body = format!(r#"{{"model": "{}"}}"#, ["large", "small"][number as usize % 2]);
        let (start, met) = (Instant::now(), Met::default());
        let mut call = Request::post("/chat").extension(met.clone()).body(body).unwrap();
        if may_repeat {
            call.extensions_mut().insert(RetryOverride::new().idempotent(true));
        }
        let text = match gateway.clone().oneshot(call).await {
            Ok(response) if response.status() == 200 => response.collect().await.ok(),
            _ => None,
        };
        Fate {
            made: start.saturating_duration_since(begins),
            took: start.elapsed(),
            is_lost: text.is_none(),
            met_trouble: met.load(Relaxed),
            is_served_by_backup: text.is_some_and(|it| it.to_bytes().ends_with(b"backup\"}\n\n")),
        }
    };
    join_all((0..CALLS.0 + CALLS.1).map(call)).await.split_off(CALLS.0 as usize)
}

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn main() {
    println!(
        "Trouble           May repeat  Lost  After ten  Met it  Backup after  Backup's  Slowest"
    );
    for (trouble, may_repeat) in [
        (Trouble::SpentAccount, false),
        (Trouble::OverloadedModel, false),
        (Trouble::Hang, false),
        (Trouble::Hang, true),
    ] {
        let fates = run(trouble, may_repeat).await;
        let count = |from, is: fn(&Fate) -> bool| fates[from..].iter().filter(|it| is(it)).count();
        let direct = fates.iter().find(|fate| fate.is_served_by_backup && !fate.met_trouble);
        println!(
            "{:18}{may_repeat:10}{:6}{:11}{:8}{:>14.1?}{:10}{:>9.2?}",
            format!("{trouble:?}"),
            count(0, |fate| fate.is_lost),
            count(10, |fate| fate.is_lost),
            count(0, |fate| fate.met_trouble),
            direct.map_or(Duration::MAX, |fate| fate.made),
            count(0, |fate| fate.is_served_by_backup),
            fates.iter().map(|fate| fate.took).max().unwrap_or_default(),
        );
    }
}
