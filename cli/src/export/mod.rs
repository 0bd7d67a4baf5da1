//! Exports every item of a paginated JSON API as JSON Lines, and exits 0 only if it has them all.

mod arguments;
mod demo;
mod file;
mod graphql;
mod lines;
mod list;
mod notes;
mod strategy;

pub(crate) use arguments::Arguments;

use crate::{stderr, usage};
use file::ExportFile;
use futures_util::TryStreamExt;
use notes::{items, note};
use serde_json::value::RawValue;
use std::io::{self, Write};
use std::process::ExitCode;
use tower::BoxError;
use tower_http_retry::paginate::{self, ErrorKind};
use tower_http_retry::retry::Stop;

/// Runs the command with the arguments of this process.
pub fn main() -> ExitCode {
    usage::run(1, run)
}

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn run(arguments: Arguments) -> ExitCode {
    let (mut file, mut written) = (None, 0);
    let Err(error) = export(&arguments, &mut file, &mut written).await else {
        note(format_args!("complete: {}", items(written)));
        return ExitCode::SUCCESS;
    };
    stderr::report("export", &*error);
    error.downcast_ref().and_then(|error| advice(error, &arguments)).into_iter().for_each(note);
    file.inspect(ExportFile::advise);
    note(format_args!("incomplete: stopped after {}", items(written)));
    ExitCode::FAILURE
}

async fn export(
    arguments: &Arguments,
    file: &mut Option<ExportFile>,
    written: &mut u64,
) -> Result<(), BoxError> {
    let list::List { mut paginator, identity } = list::open(arguments).await?;
    if let Some(path) = &arguments.output {
        let (opened, checkpoint) = ExportFile::open(path, identity)?;
        *file = Some(opened);
        if let Some(checkpoint) = checkpoint {
            *written = checkpoint.items();
            paginator = paginator.resume(checkpoint)?;
        }
    }
    let cannot_write = |error| match &arguments.output {
        Some(path) => format!("cannot write {}: {error}", path.display()),
        None => format!("cannot write to stdout: {error}"),
    };

    // Raw items keep every digit of their numbers.
    let mut pages = paginator.pages::<Box<RawValue>>();
    while let Some(page) = pages.try_next().await? {
        let (lines, number, after) =
            (lines::of(page.items()), page.view().number(), pages.checkpoint());
        // A page that leads nowhere is fetched whole by the next run, since it may have changed.
        let has_moved_on = after.page() > number || after.is_complete();
        match file {
            Some(file) => file.append(&lines, Some(after).filter(|_| has_moved_on)),
            None => io::stdout().write_all(&lines).and_then(|()| io::stdout().flush()),
        }
        .map_err(cannot_write)?;
        *written = after.items();
        note(format_args!("page {number}: {}, {written} so far", items(page.items().len() as u64)));
    }
    Ok(file.take().map_or(Ok(()), ExportFile::finish).map_err(cannot_write)?)
}

/// The options that may help.
fn advice(error: &paginate::Error, arguments: &Arguments) -> Option<String> {
    let was_not_retried =
        error.history().is_some_and(|history| history.stop() == Stop::NotIdempotent);
    Some(match (error.suggested_strategy(), error.kind()) {
        (Some(strategy), _) if strategy.starts_with("relay:") => "try --graphql FILE".into(),
        (Some(strategy), _) if strategy == "link" || strategy.starts_with("url:") => {
            format!("try --next {strategy}")
        }
        (Some(strategy), _) => format!("try --next {strategy} --param NAME"),
        (None, ErrorKind::Incomplete) if error.status().is_none() => {
            "--next names a strategy, and --no-check takes the list as it is".into()
        }
        (None, ErrorKind::PageLimit) => "--max-pages raises the limit".into(),
        _ if was_not_retried && arguments.data.is_some() && !arguments.read_only => {
            "if the POST changes nothing, --read-only has it retried".into()
        }
        _ => return None,
    })
}
