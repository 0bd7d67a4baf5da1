use crate::{ATTEMPTS, assert_sent, limited};
use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper_util::{client::legacy::Client, rt::TokioExecutor};
use opentelemetry::trace::{Tracer, TracerProvider};
use opentelemetry_otlp::{RetryPolicy, SpanExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::trace::SdkTracerProvider;
use std::time::Duration;
use tokio::runtime::Handle;
use tower::{BoxError, Layer};
use tower_http_retry::{BoxClient, StandardLayer, retry::RetryOverride};

fn exporter(url: String) -> Result<SpanExporter, BoxError> {
    let client = Client::builder(TokioExecutor::new()).build_http();
    let builder = SpanExporter::builder().with_http().with_endpoint(url);
    // recipe
    #[derive(Debug)]
    struct Retrying(BoxClient<Full<Bytes>>, Handle);

    #[async_trait::async_trait]
    impl opentelemetry_http::HttpClient for Retrying {
        async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, BoxError> {
            let (client, mut request) = (self.0.clone(), request.map(Full::new));
            let settings = RetryOverride::new().idempotent(true).deadline(Duration::from_secs(10));
            request.extensions_mut().insert(settings);
            let export = self.1.spawn(async move {
                let (head, body) = client.send(request).await?.into_parts();
                Ok(Response::from_parts(head, body.collect().await?.to_bytes()))
            });
            export.await?
        }
    }

    let client = Retrying(BoxClient::new(StandardLayer::new().layer(client)), Handle::current());
    let exporter =
        builder.with_http_client(client).with_retry_policy(RetryPolicy::disabled()).build()?;
    // recipe
    Ok(exporter)
}

#[tokio::test]
async fn an_export_outlasts_a_rate_limit_and_only_our_layer_retries() {
    for (rejections, attempts) in [(2, 3), (99, ATTEMPTS)] {
        let (url, seen) = limited(rejections, "").await;
        let provider =
            SdkTracerProvider::builder().with_batch_exporter(exporter(url).unwrap()).build();
        provider.tracer("test").in_span("checkout", |_| ());
        let result = tokio::task::spawn_blocking(move || provider.force_flush()).await.unwrap();
        assert_eq!(result.is_ok(), rejections < attempts);
        assert_sent(&seen, attempts, "checkout");
    }
}
