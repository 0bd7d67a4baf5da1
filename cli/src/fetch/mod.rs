//! An HTTP client that retries, replays uploads and resumes downloads.

mod client;
mod continuation;
mod progress;
mod request;
mod screen;

pub(crate) use request::Arguments;

use crate::output::Output;
use crate::settings::Settings;
use crate::{redirect, signal, stderr};
use client::{Client, FinalUrl, NotReady, Reply};
use continuation::Continuation;
use http::{StatusCode, header::RANGE};
use http_body_util::BodyExt;
use progress::{Progress, Upload};
use request::Recipe;
use screen::{Start, screen};
use std::process::ExitCode;
use std::time::{Duration, SystemTime};
use tower::{BoxError, ServiceExt};
use tower_http_retry::backoff::{MAX_RETRY_AFTER, Retries, Schedule};
use tower_http_retry::classify::Outcome;
use tower_http_retry::{Error, History, hint};

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn run(arguments: Arguments) -> ExitCode {
    let progress = Progress::new();
    let result = fetch(&arguments, &progress).await;
    progress.clear();
    if let Err(error) = &result {
        stderr::report("fetch", &**error);
    }
    // Returning would wait for any read of stdin that is still blocked.
    std::process::exit(result.is_err().into())
}

async fn fetch(arguments: &Arguments, progress: &Progress) -> Result<(), BoxError> {
    let settings = Settings::read(&arguments.common)?;
    let recipe = Recipe::new(arguments, &settings.headers)?;
    let continuation = match (arguments.continues, arguments.output()) {
        (false, _) => None,
        (true, None) => return Err("--continue needs a file, not stdout".into()),
        _ if settings.headers.contains_key(RANGE) => {
            return Err("--continue cannot go with a Range header".into());
        }
        (true, Some(path)) => Some(Continuation::open(path, &arguments.url)?),
    };
    let client = client::build(&recipe, arguments.follows_redirects, &settings, progress)?;
    let mut fetch = Fetch { arguments, settings, recipe, client, continuation, progress };
    // Only now, since a handler would keep Ctrl-C from ending a read of `-d @-` or `-H @-`.
    tokio::select! {
        biased;
        // Dropping the other branch removes an unfinished file.
        _ = signal::stopped() => return Err("interrupted".into()),
        result = fetch.until_whole() => result?,
    }
    Ok(fetch.continuation.map_or(Ok(()), |it| it.partial.finish())?)
}

struct Fetch<'a> {
    arguments: &'a Arguments,
    settings: Settings,
    recipe: Recipe,
    client: Client,
    continuation: Option<Continuation>,
    progress: &'a Progress,
}

impl Fetch<'_> {
    async fn until_whole(&mut self) -> Result<(), BoxError> {
        let mut starts = 1;
        while let Some(wait) = self.download(starts).await? {
            tokio::time::sleep(wait).await;
            starts = starts.saturating_add(1);
        }
        Ok(())
    }

    /// Gives a wait if the body broke off, and the download is to start again after it.
    async fn download(&mut self, starts: u32) -> Result<Option<Duration>, BoxError> {
        let mut output = match (&self.continuation, self.arguments.output()) {
            (Some(continuation), _) => Output::open_file(continuation.partial.file.try_clone()?),
            (None, Some(path)) => Output::file(path)?,
            (None, None) => Output::stdout(),
        };
        let (mut response, start) = self.ask().await?;
        if let Some(continuation) = &mut self.continuation {
            continuation.begin(&response)?.inspect(|line| self.progress.note(line));
        }
        let upload = response.extensions_mut().remove::<Upload>().expect("`send_watched` adds it");
        let asked = hint::retry_after(response.headers(), SystemTime::now());
        if let Err(error) = self.save(response, start, &mut output).await {
            let may_start_again = (output.is_scratch() || self.continuation.is_some())
                && self.recipe.is_read()
                && error
                    .downcast_ref::<Error>()
                    .is_some_and(|it| Outcome::of(it).verdict().is_retry());
            let max_wait = self.settings.max_retry_after(MAX_RETRY_AFTER);
            let retries = Retries::new(Schedule::new(), self.settings.retries(), max_wait);
            let (true, Ok(wait)) = (may_start_again, retries.wait(starts, asked)) else {
                return Err(error);
            };
            let seconds = wait.as_secs_f64();
            self.progress.note(format_args!("{error}; starting again in {seconds:.2}s"));
            return Ok(Some(wait));
        }
        upload.finish(self.settings.timeout("attempt", client::TIMEOUT)).await?;
        output.finish().map(|()| None)
    }

    /// Gets a response whose body is what the user asked for.
    async fn ask(&mut self) -> Result<(Reply, Start), BoxError> {
        let mut response = loop {
            let mut request = self.recipe.request().await?;
            self.continuation.as_ref().map_or(Ok(()), |it| it.ask(request.headers_mut()))?;
            let response = self.client.clone().oneshot(request).await?;
            if !self.continuation.as_mut().is_some_and(|it| it.must_start_over(&response)) {
                break response;
            }
        };
        let (status, history) = (response.status(), History::of(&response).cloned());
        let attempts = history.as_ref().map_or(1, History::attempt_count);
        self.progress.note(format_args!("attempt {attempts}: {status}"));
        let start = screen(&mut response).await?;

        let history = history.map(|history| format!(" ({history})")).unwrap_or_default();
        if response.extensions().get::<NotReady>().is_some() {
            return Err(format!("the server answered {status}, and is not ready{history}").into());
        }
        if !status.is_success() {
            // The status is the cause, whatever becomes of the body.
            let _ = self.save(response, start, &mut Output::stdout()).await;
            let may_follow = matches!(status.as_u16(), 301..=303 | 307 | 308)
                && !self.arguments.follows_redirects;
            let advice = if may_follow { "; -L follows redirects" } else { "" };
            return Err(format!("the server answered {status}{history}{advice}").into());
        }
        let asked_for_part = self.settings.headers.contains_key(RANGE)
            || self.continuation.as_ref().is_some_and(|it| it.offset_of(&response).is_some());
        if status == StatusCode::PARTIAL_CONTENT && !asked_for_part {
            return Err("the server sent only a part of the file, which was not asked for".into());
        }
        // A write may well end at a login page, as a logout does.
        if let (Some(FinalUrl(url)), true) = (response.extensions().get(), self.recipe.is_read()) {
            redirect::check_login(&self.recipe.url, url)?;
        }
        Ok((response, start))
    }

    async fn save(
        &self,
        response: Reply,
        start: Start,
        output: &mut Output,
    ) -> Result<(), BoxError> {
        let mut body = response.into_body();
        if output.is_terminal() {
            self.progress.clear();
        } else {
            self.progress.begin(start.size);
        }
        let (mut data, end) = (start.data, start.end);
        loop {
            output.write(&data).await?;
            self.progress.advance(data.len());
            if let Some(end) = end {
                return Ok(end?);
            }
            let Some(frame) = body.frame().await else { return Ok(()) };
            data = frame?.into_data().unwrap_or_default();
        }
    }
}
