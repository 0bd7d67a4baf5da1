//! An HTTP client that retries, replays uploads and resumes downloads.

mod arguments;
mod client;
mod continuation;
mod progress;
mod redirects;
mod request;
mod upload;

pub(crate) use arguments::Arguments;

use crate::output::Output;
use crate::settings::Settings;
use crate::{stderr, usage};
use client::Reply;
use continuation::Continuation;
use http::{StatusCode, header::RANGE};
use http_body::Body;
use http_body_util::BodyExt;
use progress::Progress;
use std::process::ExitCode;
use tower::BoxError;
use tower_http_retry::History;
use upload::Upload;

/// Runs the command with the arguments of this process.
pub fn main() -> ExitCode {
    usage::run(1, run)
}

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn run(arguments: Arguments) -> ExitCode {
    let progress = Progress::new();
    let result = tokio::select! {
        biased;
        // Dropping the other branch removes an unfinished file.
        Ok(()) = tokio::signal::ctrl_c() => Err("interrupted".into()),
        result = fetch(&arguments, &progress) => result,
    };
    progress.clear();
    if let Err(error) = &result {
        stderr::report("fetch", &**error);
    }
    // Returning would wait for any read of stdin that is still blocked.
    std::process::exit(result.is_err().into())
}

async fn fetch(arguments: &Arguments, progress: &Progress) -> Result<(), BoxError> {
    let settings = Settings::read(&arguments.common)?;
    let asks_for_part = settings.headers.contains_key(RANGE);
    let (file, mut continuation) = match (&arguments.output, arguments.continues) {
        (_, true) if asks_for_part => return Err("--continue cannot go with a Range header".into()),
        (Some(path), true) => (None, Some(Continuation::open(path, &arguments.url)?)),
        (path, _) => (path.as_deref().map(Output::file).transpose()?, None),
    };

    let mut response = loop {
        let mut request = request::build(arguments, &settings.headers).await?;
        continuation.as_ref().map_or(Ok(()), |it| it.ask(request.headers_mut()))?;
        let response = client::send(request, arguments, &settings, progress).await?;
        if !continuation.as_mut().is_some_and(|it| it.must_start_over(&response)) {
            break response;
        }
    };
    let (status, history) = (response.status(), History::of(&response).cloned());
    let attempts = history.as_ref().map_or(1, History::attempt_count);
    progress.note(format_args!("attempt {attempts}: {status}"));
    if !status.is_success() {
        // The status is the cause, whatever becomes of the body.
        let _ = save(response, &mut Output::stdout(), progress).await;
        let history = history.map(|history| format!(" ({history})")).unwrap_or_default();
        let may_follow =
            matches!(status.as_u16(), 301..=303 | 307 | 308) && !arguments.follows_redirects;
        let advice = if may_follow { "; -L follows redirects" } else { "" };
        return Err(format!("the server answered {status}{history}{advice}").into());
    }
    let is_continued = continuation.as_ref().is_some_and(|it| it.offset_of(&response).is_some());
    if status == StatusCode::PARTIAL_CONTENT && !asks_for_part && !is_continued {
        return Err("the server sent only a part of the file, which was not asked for".into());
    }

    let upload = response.extensions_mut().remove::<Upload>().expect("`upload::send` adds it");
    let mut output = match &mut continuation {
        Some(continuation) => {
            continuation.begin(&response)?.inspect(|line| progress.note(line));
            Output::open_file(continuation.partial.file.try_clone()?)
        }
        None => file.unwrap_or_else(Output::stdout),
    };
    save(response, &mut output, progress).await?;
    upload.finish(settings.timeout("attempt", client::TIMEOUT)).await?;
    output.finish()?;
    Ok(continuation.map_or(Ok(()), |it| it.partial.finish())?)
}

async fn save(response: Reply, output: &mut Output, progress: &Progress) -> Result<(), BoxError> {
    let mut body = response.into_body();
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
