//! Settings from TOML, a longer timeout for one request, and the state for a health endpoint.

mod demo;

use http::{Request, StatusCode, Uri};
use std::time::Duration;
use tower::{BoxError, Layer};
use tower_http_retry::{BoxClient, config::Config, retry::RetryOverride};

const SETTINGS: &str = r#"
    retry.max_retries = 0
    timeouts.attempt = "0.25s"
"#;

async fn api(uri: Uri) -> Result<(), (StatusCode, [(&'static str, &'static str); 1])> {
    if uri.path() == "/busy" {
        return Err((StatusCode::TOO_MANY_REQUESTS, [("retry-after", "90")]));
    }
    tokio::time::sleep(Duration::from_secs(1)).await;
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let url = demo::serve(api).await?;
    let layer = toml::from_str::<Config>(SETTINGS)?.layer()?;
    let client = BoxClient::new(layer.layer(demo::client()));

    let patient = RetryOverride::new().attempt_timeout(Duration::from_secs(60));
    let plain = RetryOverride::new;
    for (path, own) in [("/report", plain()), ("/report", patient.clone()), ("/busy", patient)] {
        let request = Request::get(format!("{url}{path}")).extension(own).body(String::new())?;
        match client.send(request).await {
            Ok(response) => println!("{path}: {}", response.status()),
            Err(error) => println!("{path}: {error}"),
        }
    }
    println!("{}", serde_json::to_string(&layer.snapshot())?);
    Ok(())
}
