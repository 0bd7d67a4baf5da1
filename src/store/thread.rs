//! The thread that talks to Redis. No runtime of the user's will do, as any may go idle.

use super::connection::Connection;
use redis::Client;
use std::io;
use std::pin::pin;
use std::sync::mpsc;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::oneshot;

/// Dropping it ends the thread and closes the connection.
pub(super) struct StoreThread {
    pub(super) runtime: Handle,
    pub(super) connection: Connection,
    _stop: oneshot::Sender<()>,
}

impl StoreThread {
    pub(super) fn start(client: Client) -> io::Result<Self> {
        let (stop, stopped) = oneshot::channel();
        // The thread comes first: if it failed later, a runtime would be dropped in async code.
        let (hand_over, handed_over) = mpsc::channel::<Runtime>();
        std::thread::Builder::new().name("redis-store".into()).spawn(move || {
            if let Ok(runtime) = handed_over.recv() {
                let _ = runtime.block_on(stopped);
            }
        })?;
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let handle = runtime.handle().clone();
        hand_over.send(runtime).expect("the thread waits for its runtime");
        Ok(Self { runtime: handle, connection: Connection::new(client), _stop: stop })
    }
}

/// Polls `future` with the clock, the timers and the sockets of `runtime`.
pub(super) async fn within<F: Future>(runtime: &Handle, future: F) -> F::Output {
    let mut future = pin!(future);
    std::future::poll_fn(|cx| {
        let _entered = runtime.enter();
        future.as_mut().poll(cx)
    })
    .await
}
