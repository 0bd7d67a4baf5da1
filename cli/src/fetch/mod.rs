//! A small HTTP client that retries, replays uploads and resumes downloads.
//!
//! ```text
//! cargo run --example fetch -- [-X METHOD] [-H 'name: value']... [-d DATA] [-T FILE] [-o FILE] URL
//! ```

mod output;
mod patience;
mod progress;
mod request;

use crate::header::{Header, HeaderParser};
use clap::Parser;
use http_body::Body;
use http_body_util::BodyExt;
use output::Output;
use patience::Upload;
use progress::Progress;
use std::path::PathBuf;
use std::time::Duration;
use tower::{BoxError, ServiceBuilder, ServiceExt};
use tower_http_retry::{History, RetryLayer, StandardLayer};
use tower_http_retry::{buffer::BufferResponseLayer, resume::ResumeLayer};

const READ_TIMEOUT: Duration = Duration::from_secs(10);
const REPLAY_LIMIT: usize = 8 * 1024 * 1024;
const BUFFER_LIMIT: usize = 1024 * 1024;

/// Fetches a URL. The body goes to stdout and the attempts to stderr. Exits 0 on a 2xx, else 1.
#[derive(Parser)]
#[command(name = "fetch")]
struct Arguments {
    /// The method [default: GET, or POST with -d, or PUT with -T]
    #[arg(short = 'X')]
    method: Option<String>,
    /// A header to send; may be repeated
    #[arg(short = 'H', value_name = "name: value", value_parser = HeaderParser)]
    headers: Vec<Header>,
    /// Text to send as the body
    #[arg(short, allow_hyphen_values = true)]
    data: Option<String>,
    /// A file to upload; `-` streams stdin, which can be retried up to 8 MiB
    #[arg(short = 'T', value_name = "FILE", conflicts_with = "data")]
    upload: Option<PathBuf>,
    /// Where to save a 2xx body; the file appears only once it is complete
    #[arg(short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// An http or https URL
    url: String,
}

/// Runs the command with the arguments of this process.
#[tokio::main(flavor = "current_thread")]
pub async fn main() -> std::process::ExitCode {
    let arguments = Arguments::try_parse().unwrap_or_else(|error| {
        let _ = error.print();
        std::process::exit(error.use_stderr().into())
    });
    let progress = Progress::new();
    let result = tokio::select! {
        biased;
        // Dropping the other branch removes an unfinished file.
        Ok(()) = tokio::signal::ctrl_c() => Err("interrupted".into()),
        result = fetch(arguments, &progress) => result,
    };
    progress.clear();
    if let Err(error) = &result {
        crate::stderr::report("fetch", &**error);
    }
    // Returning would wait for any read of stdin that is still blocked.
    std::process::exit(result.is_err().into())
}

async fn fetch(arguments: Arguments, progress: &Progress) -> Result<(), BoxError> {
    let request = request::build(&arguments).await?;
    let asks_for_part = request.headers().contains_key(http::header::RANGE);
    let file = arguments.output.as_deref().map(Output::file).transpose()?;

    let (retries, resumes, uploads) = (progress.clone(), progress.clone(), progress.clone());
    let retry = RetryLayer::new()
        .replay_bodies(REPLAY_LIMIT)
        .on_retry(move |event| retries.note(event.attempt()));
    let resume =
        ResumeLayer::new().idle_timeout(READ_TIMEOUT).on_resume(move |event| resumes.note(event));
    let http = crate::transport::direct();
    let client = ServiceBuilder::new()
        .layer(resume)
        // `patience` stands in for the attempt timeout.
        .layer(StandardLayer::new().retry(retry).attempt_timeout(None).idle_timeout(READ_TIMEOUT))
        .layer(BufferResponseLayer::new(BUFFER_LIMIT).idle_timeout(READ_TIMEOUT))
        .service_fn(move |request| patience::send(http.clone(), request, uploads.clone()));

    let mut response = client.oneshot(request).await?;
    let (status, history) = (response.status(), History::of(&response).cloned());
    let attempts = history.as_ref().map_or(1, History::attempt_count);
    progress.note(format_args!("attempt {attempts}: {status}"));
    if status == http::StatusCode::PARTIAL_CONTENT && !asks_for_part {
        return Err("the server sent only a part of the file, which was not asked for".into());
    }

    let upload = response.extensions_mut().remove::<Upload>().expect("`patience` adds it");
    let mut output = file.filter(|_| status.is_success()).unwrap_or_else(Output::stdout);
    let saved = save(response.into_body(), &mut output, progress).await;
    match history {
        _ if status.is_success() => {
            saved?;
            upload.finish().await?;
            output.finish()
        }
        Some(history) => Err(format!("the server answered {status} ({history})").into()),
        None => Err(format!("the server answered {status}").into()),
    }
}

async fn save(
    body: impl Body<Data = bytes::Bytes, Error = tower_http_retry::Error>,
    output: &mut Output,
    progress: &Progress,
) -> Result<(), BoxError> {
    let mut body = std::pin::pin!(body);
    if output.is_terminal() {
        progress.clear();
    } else {
        progress.begin(body.size_hint().exact());
    }
    while let Some(frame) = body.frame().await {
        if let Ok(data) = frame?.into_data() {
            output.write(&data).await?;
            progress.advance(data.len());
        }
    }
    Ok(())
}
