//! A request body that is `Clone`, but whose clones read from one stream.

use crate::support::{no_wait, script::Script, secs, text};
use crate::{API, standard};
use bytes::Bytes;
use http::{Request, Response};
use http_body::{Body, Frame};
use http_body_util::Full;
use std::convert::Infallible;
use std::fmt::Debug;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use tower::util::BoxCloneService;
use tower::{BoxError, Layer, ServiceBuilder, ServiceExt, service_fn};
use tower_http_retry::retry::Stop;
use tower_http_retry::{FailoverLayer, HedgeLayer, PrepareLayer, failover::Endpoint};

const CONTENT: &str = "nine byte";

#[derive(Clone)]
struct Shared(Arc<Mutex<Option<Bytes>>>);

impl Body for Shared {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        Poll::Ready(self.0.lock().unwrap().take().map(|data| Ok(Frame::data(data))))
    }
}

fn put() -> Request<Shared> {
    Request::put(API).body(Shared(Arc::new(Mutex::new(Some(CONTENT.into()))))).unwrap()
}

type Received = Arc<Mutex<Vec<String>>>;
type Server<B> = BoxCloneService<Request<B>, Response<Full<Bytes>>, BoxError>;

/// Answers as a `Script` does, and keeps the body of each request that got a connection.
fn server<B>(steps: &[&str]) -> (Server<B>, Received)
where
    B: Body<Data = Bytes, Error: Debug> + Send + 'static,
{
    let (script, received) = (Script::new(steps), Received::default());
    let log = received.clone();
    let service = service_fn(move |request: Request<B>| {
        let (script, log) = (script.clone(), log.clone());
        async move {
            let result = script.oneshot(Request::new(())).await;
            let kind =
                result.as_ref().err().and_then(|it| it.downcast_ref().map(std::io::Error::kind));
            if kind != Some(std::io::ErrorKind::ConnectionRefused) {
                let body = text(request.into_body()).await;
                log.lock().unwrap().push(body);
            }
            result
        }
    });
    (BoxCloneService::new(service), received)
}

#[tokio::test(start_paused = true)]
async fn once_read_it_is_not_sent_again_and_the_error_names_the_cure() {
    for first in ["503", "reset"] {
        let [(alone, to_alone), (within, to_within)] = [(); 2].map(|()| server(&[first, "200"]));
        for (error, received) in [
            (no_wait().layer(alone).oneshot(put()).await.unwrap_err(), to_alone),
            (standard(no_wait()).layer(within).oneshot(put()).await.unwrap_err(), to_within),
        ] {
            assert_eq!(error.history().unwrap().stop(), Stop::BodyShared);
            assert!(error.to_string().contains("replay_bodies"), "{error}");
            assert_eq!(*received.lock().unwrap(), [CONTENT]);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_policy_does_not_send_it_again_either() {
    let (server, received) = server(&["503", "200"]);
    let client = ServiceBuilder::new().retry(no_wait()).service(server);
    let response = client.oneshot(put()).await.unwrap();
    assert_eq!((response.status().as_u16(), crate::stop(&response)), (503, Stop::BodyShared));
    assert_eq!(*received.lock().unwrap(), [CONTENT]);
}

#[tokio::test(start_paused = true)]
async fn with_replay_every_attempt_has_all_of_it() {
    let (server, received) = server(&["503", "reset", "200"]);
    let response = no_wait().replay_bodies(100).layer(server).oneshot(put()).await.unwrap();
    assert_eq!(response.status(), 200);
    assert_eq!(*received.lock().unwrap(), [CONTENT; 3]);
}

#[tokio::test(start_paused = true)]
async fn it_is_retried_while_it_is_unread() {
    let (server, received) = server(&["refused", "200"]);
    assert_eq!(no_wait().layer(server).oneshot(put()).await.unwrap().status(), 200);
    assert_eq!(*received.lock().unwrap(), [CONTENT]);
}

#[tokio::test(start_paused = true)]
async fn a_get_with_an_empty_one_is_retried() {
    let (server, received) = server(&["503", "200"]);
    let get = Request::get(API).body(Shared(Arc::default())).unwrap();
    assert_eq!(no_wait().layer(server).oneshot(get).await.unwrap().status(), 200);
    assert_eq!(*received.lock().unwrap(), ["", ""]);
}

#[tokio::test(start_paused = true)]
async fn a_boxed_body_is_not_taken_for_a_shared_one() {
    let (server, received) = server(&["503", "200"]);
    let put = Request::put(API).body(Box::new(Full::<Bytes>::from(CONTENT))).unwrap();
    assert_eq!(no_wait().layer(server).oneshot(put).await.unwrap().status(), 200);
    assert_eq!(*received.lock().unwrap(), [CONTENT; 2]);
}

/// Nothing in its type or its size tells it from a body in memory.
#[derive(Clone)]
struct WithLength(Shared, u64);

impl Body for WithLength {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        Pin::new(&mut self.0).poll_frame(cx)
    }

    fn size_hint(&self) -> http_body::SizeHint {
        http_body::SizeHint::with_exact(self.1)
    }
}

#[tokio::test(start_paused = true)]
async fn one_beside_a_length_arrives_whole_or_not_at_all_whatever_copies_it() {
    let endpoints = [API, "https://backup.test"].map(|url| Endpoint::new(url).unwrap());
    let hedge = HedgeLayer::new().delay(secs(1.0)).writes(true);
    for (layer, sends) in [
        (standard(no_wait()), 1),
        (standard(no_wait()).failover(FailoverLayer::new(endpoints).unwrap()), 1),
        (standard(no_wait()).hedge(hedge), 0),
        (standard(no_wait()).prepare(PrepareLayer::new().hook(async |it| Ok(it))), 0),
    ] {
        let (server, received) = server(&["503 x-takes: 2", "200"]);
        let put = put().map(|body| WithLength(body, CONTENT.len() as u64));
        let error = layer.layer(server).oneshot(put).await.unwrap_err();
        assert!(error.to_string().contains("replay_bodies"), "{error}");
        assert_eq!(*received.lock().unwrap(), vec![CONTENT; sends]);
    }
}
