use crate::{ATTEMPTS, assert_sent, limited};
use bytes::Bytes;
use http::Request;
use http_body_util::Full;
use kube::client::{Body, ClientBuilder};
use tower::layer::layer_fn;
use tower::{BoxError, ServiceBuilder, service_fn};
use tower_http_retry::{BoxClient, StandardLayer};

fn client(mut config: kube::Config) -> Result<kube::Client, BoxError> {
    // recipe
    config.default_retry = false;
    let retrying = layer_fn(|service| {
        let into_kube = |body: Full<Bytes>| Body::from(body.into_inner().unwrap_or_default());
        let stack = ServiceBuilder::new()
            .layer(StandardLayer::new().idle_timeout(None))
            .map_request(move |request: Request<_>| request.map(into_kube))
            .buffer(1024);
        let client = BoxClient::new(stack.service(service));
        service_fn(move |request: Request<Body>| {
            let (client, (head, body)) = (client.clone(), request.into_parts());
            async move {
                let request = Request::from_parts(head, Full::new(body.collect_bytes().await?));
                Ok::<_, BoxError>(client.send(request).await?)
            }
        })
    });
    let client = ClientBuilder::try_from(config)?.with_layer(&retrying).build();
    // recipe
    Ok(client)
}

#[tokio::test]
async fn a_put_outlasts_a_rate_limit_and_only_our_layer_retries() {
    for (rejections, attempts) in [(2, 3), (99, ATTEMPTS)] {
        let (url, seen) = limited(rejections, "{}").await;
        let client = client(kube::Config::new(url.parse().unwrap())).unwrap();
        let request = Request::put("/api/v1/namespaces/shop").body(b"manifest".to_vec()).unwrap();
        assert_eq!(client.request_text(request).await.is_ok(), rejections < attempts);
        assert_sent(&seen, attempts, "manifest");
    }
}
