//! A tonic server that answers from a script, and records each attempt.

use crate::codec::Raw;
use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use hyper_util::rt::TokioIo;
use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;
use tonic::metadata::MetadataMap;
use tonic::transport::server::{Connected, TcpIncoming};
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Request, Response, Status, Streaming};
use tower::service_fn;

#[derive(Clone)]
pub struct Seen {
    pub at: Instant,
    pub metadata: MetadataMap,
    /// All messages, joined, once the client has ended them.
    pub messages: Option<Bytes>,
    /// Its handler has returned, or was cancelled.
    pub has_ended: bool,
}

type Log = Arc<Mutex<Vec<Seen>>>;

/// Each step is a status code's number, and any of these words. The last step repeats.
///
/// - `after:MS` waits before the answer, and `pushback:TEXT` adds a pushback.
/// - `info:MS` puts a `RetryInfo` in the details, and `says:TEXT` is the message, with `_` for spaces.
/// - `early` answers without reading the messages, which a success otherwise echoes.
/// - `headers` sends the status after response headers, and `stall` never sends it.
pub struct Scripted {
    pub channel: Channel,
    pub address: String,
    log: Log,
    _task: AbortOnDropHandle<()>,
}

impl Scripted {
    /// Connected through memory, since a paused clock would outrun a socket.
    pub fn new(steps: &[&str]) -> Self {
        let (connect, mut accept) = tokio::sync::mpsc::unbounded_channel();
        let connector = service_fn(move |_| {
            let (client, server) = tokio::io::duplex(1 << 16);
            std::future::ready(connect.send(server).map(|()| TokioIo::new(client)))
        });
        let channel =
            Endpoint::from_static("http://api.test").connect_with_connector_lazy(connector);
        Self::serve(
            steps,
            stream::poll_fn(move |cx| accept.poll_recv(cx)).map(Ok).boxed(),
            channel,
            String::new(),
        )
    }

    pub fn on_loopback(steps: &[&str]) -> Self {
        let incoming =
            TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap().with_nodelay(Some(true));
        let address = incoming.local_addr().unwrap().to_string();
        let channel = crate::client::channel(format!("http://{address}"));
        Self::serve(steps, incoming.boxed(), channel, address)
    }

    fn serve<T: AsyncRead + AsyncWrite + Connected + Unpin + Send + 'static>(
        steps: &[&str],
        incoming: BoxStream<'static, std::io::Result<T>>,
        channel: Channel,
        address: String,
    ) -> Self {
        let steps: Arc<[String]> = steps.iter().map(ToString::to_string).collect();
        let log = Log::default();
        let own_log = log.clone();
        let handler = service_fn(move |request| answer(steps.clone(), own_log.clone(), request));
        let service = service_fn(move |request: http::Request<tonic::body::Body>| {
            let handler = handler.clone();
            async {
                Ok::<_, Infallible>(tonic::server::Grpc::new(Raw).streaming(handler, request).await)
            }
        });
        let server = tonic::transport::Server::builder().serve_with_incoming(service, incoming);
        let task = tokio::spawn(async { server.await.unwrap() });
        Self { channel, address, log, _task: AbortOnDropHandle::new(task) }
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.log.lock().unwrap().clone()
    }

    pub fn count(&self) -> usize {
        self.seen().len()
    }

    /// The milliseconds from each attempt to the next.
    pub fn gaps(&self) -> Vec<u128> {
        self.seen().windows(2).map(|pair| (pair[1].at - pair[0].at).as_millis()).collect()
    }

    /// Each attempt's value of a header, or an empty one.
    pub fn header(&self, name: &str) -> Vec<String> {
        let value =
            |seen: &Seen| seen.metadata.get(name).map_or("", |it| it.to_str().unwrap()).to_owned();
        self.seen().iter().map(value).collect()
    }
}

struct Running(Log, usize);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.lock().unwrap()[self.1].has_ended = true;
    }
}

async fn answer(
    steps: Arc<[String]>,
    log: Log,
    request: Request<Streaming<Bytes>>,
) -> Result<Response<BoxStream<'static, Result<Bytes, Status>>>, Status> {
    let (metadata, _, messages) = request.into_parts();
    let index = {
        let mut log = log.lock().unwrap();
        log.push(Seen { at: Instant::now(), metadata, messages: None, has_ended: false });
        log.len() - 1
    };
    let running = Running(log.clone(), index);
    let step = &steps[index.min(steps.len() - 1)];
    let word = |start| step.split(' ').find_map(|word| word.strip_prefix(start));

    let mut echo = Bytes::new();
    if word("early").is_none() {
        echo = messages.try_collect::<Vec<_>>().await?.concat().into();
        log.lock().unwrap()[index].messages = Some(echo.clone());
    }
    if let Some(millis) = word("after:") {
        sleep(Duration::from_millis(millis.parse().unwrap())).await;
    }
    let code = Code::from_i32(word("").unwrap().parse().unwrap());
    let message = word("says:").map_or(format!("attempt {}", index + 1), |it| it.replace('_', " "));
    let details = word("info:").map(|millis| retry_info(millis.parse().unwrap()));
    let mut status = Status::with_details(code, message, details.unwrap_or_default().into());
    for pushback in step.split(' ').filter_map(|word| word.strip_prefix("pushback:")) {
        status.metadata_mut().append("grpc-retry-pushback-ms", pushback.parse().unwrap());
    }
    Ok(Response::new(match code {
        _ if word("stall").is_some() => {
            let rest = stream::poll_fn(move |_| {
                let _running = &running;
                std::task::Poll::Pending
            });
            stream::iter([Ok(echo)]).chain(rest).boxed()
        }
        Code::Ok => stream::iter([Ok(echo)]).boxed(),
        _ if word("headers").is_some() => stream::iter([Err(status)]).boxed(),
        _ => return Err(status),
    }))
}

/// A `google.rpc.Status` with a detail of another type, and then a `RetryInfo`.
fn retry_info(millis: u64) -> Vec<u8> {
    let varint = |value: u64| {
        let rests = (0..10).map(|place| value >> (7 * place)).take_while(|rest| *rest >= 0x80);
        let mut bytes: Vec<_> = rests.map(|rest| rest as u8 | 0x80).collect();
        bytes.push((value >> (7 * bytes.len())) as u8);
        bytes
    };
    let number = |field: u8, value| [vec![field << 3], varint(value)].concat();
    let nested = |field: u8, value: &[u8]| {
        [&[field << 3 | 2][..], &varint(value.len() as u64), value].concat()
    };
    let detail = |name: &str, millis: u64| {
        let delay = [number(1, millis / 1000), number(2, millis % 1000 * 1_000_000)].concat();
        let url = format!("type.googleapis.com/google.rpc.{name}");
        nested(3, &[nested(1, url.as_bytes()), nested(2, &nested(1, &delay))].concat())
    };
    [number(1, 8), nested(2, b"later"), detail("Help", 99_000), detail("RetryInfo", millis)]
        .concat()
}
