//! A single JSON document.

use super::fetch::{Client, PageRequest};
use super::{Endpoint, Error};
use http::{Request, Response};
use http_body::Body;
use serde::de::DeserializeOwned;
use tower::{BoxError, Service};

/// GETs `url` with `query` added and encoded, and decodes the JSON that comes back. To send
/// headers or change a limit, use [`Endpoint::get_json`].
///
/// ```
/// # use hyper_util::{client::legacy::Client, rt::TokioExecutor};
/// use tower_http_retry::paginate::get_json;
///
/// # async fn run() -> Result<(), tower::BoxError> {
/// # let client = Client::builder(TokioExecutor::new()).build_http::<String>();
/// let names: Vec<String> =
///     get_json(client, "http://localhost:3000/search", &[("q", "salt & pepper")]).await?;
/// # Ok(())
/// # }
/// ```
///
/// # Errors
///
/// If the URL is invalid, the service fails, the status is not a success, or the body is over
/// 64 MiB, not JSON or not a `T`.
pub fn get_json<T, S, B, R>(
    service: S,
    url: &str,
    query: &[(&str, &str)],
) -> impl Future<Output = Result<T, Error>> + Send + use<T, S, B, R>
where
    T: DeserializeOwned,
    S: Service<Request<B>, Response = Response<R>, Error: Into<BoxError>> + Send + 'static,
    S::Future: Send + 'static,
    B: Default + 'static,
    R: Body<Error: Into<BoxError>> + Send + 'static,
{
    let endpoint = Endpoint::new(url).map(|endpoint| {
        query.iter().fold(endpoint, |endpoint, &(name, value)| endpoint.query(name, value))
    });
    let client = Client::new(service);
    async move { get(client, endpoint?).await }
}

impl Endpoint {
    /// GETs this endpoint once through `service`, and decodes the JSON that comes back.
    ///
    /// # Errors
    ///
    /// If the service fails, the status is not a success, or the body is too large, not JSON or
    /// not a `T`.
    pub fn get_json<T, S, B, R>(
        &self,
        service: S,
    ) -> impl Future<Output = Result<T, Error>> + Send + use<T, S, B, R>
    where
        T: DeserializeOwned,
        S: Service<Request<B>, Response = Response<R>, Error: Into<BoxError>> + Send + 'static,
        S::Future: Send + 'static,
        B: Default + 'static,
        R: Body<Error: Into<BoxError>> + Send + 'static,
    {
        get(Client::new(service), self.clone())
    }
}

async fn get<T: DeserializeOwned>(mut client: Client, endpoint: Endpoint) -> Result<T, Error> {
    let document = client.fetch(&endpoint, PageRequest::get(endpoint.url.clone())).await?;
    document.require_content()?;
    document.decode(document.text(), "")
}
