//! The channel by which the transport hands an attempt back to the middleware.

use super::failure::unsendable;
use crate::error::Error;
use reqwest::{Request, Response};
use tokio::sync::{mpsc, oneshot};

pub(super) type Attempt = (Request, oneshot::Sender<Result<Response, Error>>);

#[derive(Clone)]
pub(super) struct Relay(pub(super) mpsc::UnboundedSender<Attempt>);

impl Relay {
    pub(super) async fn send(&self, request: Request) -> Result<Response, Error> {
        let ended = || unsendable("a middleware cannot send once its response has been returned");
        let (reply, response) = oneshot::channel();
        self.0.send((request, reply)).map_err(|_| ended())?;
        response.await.map_err(|_| ended())?
    }
}
