//! A server whose connections can be reset or wound down by the requests on them.

use super::exchange::Exchange;
use super::ledger::Ledger;
use crate::support::server::Server;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use std::os::fd::AsFd;
use std::pin::pin;
use std::sync::Arc;
use tokio::net::{TcpSocket, TcpStream};
use tokio::sync::Notify;

pub struct Connection {
    pub seed: u64,
    /// The server's place among the client's endpoints.
    pub server: usize,
    pub ledger: Arc<Ledger>,
    pub reset: Notify,
    pub go_away: Notify,
}

pub async fn start(seed: u64, server: usize, ledger: Arc<Ledger>) -> Server {
    Server::tcp(move |_, socket| {
        let (reset, go_away) = Default::default();
        let connection =
            Arc::new(Connection { seed, server, ledger: ledger.clone(), reset, go_away });
        // The server keeps finished tasks for a while. Unboxed, they would blur the heap's figure.
        Box::pin(serve(connection, socket))
    })
    .await
}

async fn serve(connection: Arc<Connection>, socket: TcpStream) {
    // hyper takes the socket, so a reset needs a second handle.
    let handle = TcpSocket::from_std_stream(socket.as_fd().try_clone_to_owned().unwrap().into());
    let service = hyper::service::service_fn(|request| {
        let connection = connection.clone();
        async move { Exchange::new(&connection, &request).answer(request).await }
    });
    let builder = auto::Builder::new(TokioExecutor::new());
    let mut serving = pin!(builder.serve_connection(TokioIo::new(socket), service));
    loop {
        tokio::select! {
            _ = &mut serving => return,
            () = connection.go_away.notified() => serving.as_mut().graceful_shutdown(),
            () = connection.reset.notified() => break,
        }
    }
    // This fails only if the client has gone first.
    let _ = handle.set_zero_linger();
}
