//! Exports every item of a paginated JSON API as JSON Lines, and exits 0 only if it has them all.
//!
//! ```text
//! cargo run --example export
//! cargo run --example export -- https://api.example.com/orders --items '' --next link
//! ```

mod arguments;
mod demo;
mod lines;

use arguments::Arguments;
use clap::Parser;
use futures_util::TryStreamExt;
use serde_json::value::RawValue;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;
use tower::{BoxError, ServiceBuilder};
use tower_http_retry::paginate::{CompletenessCheck, Paginator};
use tower_http_retry::{RetryLayer, StandardLayer, buffer::BufferResponseLayer};

/// The buffer has the same limit, so that any page that is accepted is also retried if it is cut.
const MAX_PAGE_SIZE: usize = 64 * 1024 * 1024;
/// For the head and the body of one page together.
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(60);

/// Runs the command with the arguments of this process.
#[tokio::main(flavor = "current_thread")]
pub async fn main() -> ExitCode {
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(usage) => {
            let _ = usage.print();
            return if usage.use_stderr() { ExitCode::FAILURE } else { ExitCode::SUCCESS };
        }
    };
    let mut written = 0;
    match export(&arguments, &mut written).await {
        Ok(()) => {
            progress(format_args!("complete: {}", items(written)));
            ExitCode::SUCCESS
        }
        Err(error) => {
            progress(crate::stderr::printable(&describe(&*error)));
            progress(format_args!("incomplete: stopped after {}", items(written)));
            ExitCode::FAILURE
        }
    }
}

async fn export(arguments: &Arguments, written: &mut usize) -> Result<(), BoxError> {
    let (url, attempt_timeout) = match &arguments.url {
        Some(url) => (url.clone(), ATTEMPT_TIMEOUT),
        None => (demo::start().await?, demo::ATTEMPT_TIMEOUT),
    };
    let retry = RetryLayer::new().on_retry(|event| progress(event.attempt()));
    let client = ServiceBuilder::new()
        .layer(StandardLayer::new().retry(retry).attempt_timeout(attempt_timeout))
        .layer(BufferResponseLayer::new(MAX_PAGE_SIZE))
        .service(crate::transport::direct::<String>());

    let endpoint = arguments.endpoint(&url)?.max_body_size(MAX_PAGE_SIZE);
    let mut paginator = Paginator::new(client, endpoint, arguments.next()?)
        .items_at(&arguments.items)?
        .max_pages(arguments.max_pages)?;
    if arguments.next.is_none() {
        paginator = paginator.completeness_check(CompletenessCheck::Strict);
    }
    if let Some(total) = &arguments.total {
        paginator = paginator.total_at(total)?;
    }

    // Raw items keep every digit of their numbers.
    let mut pages = paginator.pages::<Box<RawValue>>();
    while let Some(page) = pages.try_next().await? {
        lines::write(io::stdout().lock(), page.items())
            .map_err(|error| format!("cannot write to stdout: {error}"))?;
        *written += page.items().len();
        let (number, count) = (page.view().number(), items(page.items().len()));
        progress(format_args!("page {number}: {count}, {written} so far"));
    }
    Ok(())
}

fn describe(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

/// Unlike `eprintln!`, it does not panic when stderr is a closed pipe, as after `2>&1 | head`.
fn progress(message: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "export: {message}");
}

fn items(count: usize) -> String {
    format!("{count} item{}", if count == 1 { "" } else { "s" })
}
