use crate::{ATTEMPTS, assert_sent, limited};
use http_body_util::BodyExt;
use hyper_util::{client::legacy::Client, rt::TokioExecutor};
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpRequestBody,
    HttpResponse, HttpResponseBody, HttpService,
};
use object_store::http::{HttpBuilder, HttpStore};
use object_store::{ClientOptions, ObjectStoreExt, RetryConfig};
use tower::{BoxError, Layer};
use tower_http_retry::{BoxClient, StandardLayer};

fn store(url: String) -> Result<HttpStore, BoxError> {
    let client = Client::builder(TokioExecutor::new()).build_http();
    let builder = HttpBuilder::new().with_url(url);
    // recipe
    #[derive(Clone, Debug)]
    struct Retrying(BoxClient<HttpRequestBody>);

    #[async_trait::async_trait]
    impl HttpService for Retrying {
        async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
            let failed = |error| HttpError::new(HttpErrorKind::Unknown, error);
            let response = self.0.send(request).await.map_err(failed)?;
            Ok(response.map(|body| HttpResponseBody::new(body.map_err(failed))))
        }
    }

    impl HttpConnector for Retrying {
        fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
            Ok(HttpClient::new(self.clone()))
        }
    }

    let store = builder
        .with_http_connector(Retrying(BoxClient::new(StandardLayer::new().layer(client))))
        .with_retry(RetryConfig { max_retries: 0, ..RetryConfig::default() })
        .build()?;
    // recipe
    Ok(store)
}

#[tokio::test]
async fn a_put_outlasts_a_rate_limit_and_only_our_layer_retries() {
    for (rejections, attempts) in [(2, 3), (99, ATTEMPTS)] {
        let (url, seen) = limited(rejections, "").await;
        let result = store(url).unwrap().put(&"file".into(), "content".into()).await;
        assert_eq!(result.is_ok(), rejections < attempts);
        assert_sent(&seen, attempts, "content");
    }
}
