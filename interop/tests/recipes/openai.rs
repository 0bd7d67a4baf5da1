use crate::{ATTEMPTS, assert_sent, limited};
use async_openai::types::moderations::CreateModerationRequest;
use async_openai::{config::OpenAIConfig, error::OpenAIError, middleware::HttpRequestFactory};
use reqwest::redirect::Policy;
use tower::{BoxError, service_fn};
use tower_http_retry::{StandardLayer, reqwest::Stack};

fn openai(config: OpenAIConfig) -> Result<async_openai::Client<OpenAIConfig>, BoxError> {
    let builder = reqwest::Client::builder().no_proxy();
    // recipe
    let client = Stack::new(StandardLayer::llm()).client(builder, Policy::none())?;
    let service = service_fn(move |request: HttpRequestFactory| {
        let client = client.clone();
        async move {
            let response = client.execute(request.build().await?).await;
            response.map_err(|error| OpenAIError::Boxed(error.into()))
        }
    });
    let openai = async_openai::Client::with_config(config).with_http_service(service);
    // recipe
    Ok(openai)
}

#[tokio::test]
async fn a_call_outlasts_a_rate_limit_and_only_our_layer_retries() {
    for (rejections, attempts) in [(2, 3), (99, ATTEMPTS)] {
        let (url, seen) = limited(rejections, r#"{"id": "a", "model": "m", "results": []}"#).await;
        let client = openai(OpenAIConfig::new().with_api_base(url).with_api_key("key")).unwrap();
        let request = CreateModerationRequest { input: "hello".into(), model: None };
        assert_eq!(client.moderations().create(request).await.is_ok(), rejections < attempts);
        assert_sent(&seen, attempts, "hello");
    }
}
