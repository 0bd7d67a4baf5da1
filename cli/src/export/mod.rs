//! Exports every item of a paginated JSON API as JSON Lines, and exits 0 only if it has them all.

mod arguments;
mod demo;
mod graphql;
mod list;
mod output;

pub(crate) use arguments::Arguments;

use crate::stderr;
use arguments::Place;
use futures_util::TryStreamExt;
use output::{ExportFile, items, lines, note};
use serde_json::value::RawValue;
use std::io::{self, Write};
use std::process::ExitCode;
use tower::BoxError;
use tower_http_retry::paginate::{self, ErrorKind};
use tower_http_retry::retry::Stop;

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn run(arguments: Arguments) -> ExitCode {
    let (mut file, mut written) = (None, 0);
    let Err(error) = export(&arguments, &mut file, &mut written).await else {
        note(format_args!("complete: {}", items(written)));
        return ExitCode::SUCCESS;
    };
    stderr::report("export", &*error);
    let error = error.downcast_ref::<paginate::Error>();
    error.and_then(|error| advice(error, &arguments)).into_iter().for_each(note);
    if let Some(file) = file {
        file.give_up(error.is_some_and(is_lasting));
    }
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
        let (opened, resumed) = ExportFile::open(path, identity, paginator, arguments.no_check)?;
        (*file, paginator) = (Some(opened), resumed);
    }
    let cannot_write = |error| match &arguments.output {
        Some(path) => format!("cannot write {}: {error}", path.display()),
        None => format!("cannot write to stdout: {error}"),
    };

    // Raw items keep every digit of their numbers.
    let mut pages = paginator.pages::<Box<RawValue>>();
    *written = pages.checkpoint().items();
    while let Some(page) = pages.try_next().await? {
        let (lines, number, after) =
            (lines(page.items()), page.view().number(), pages.checkpoint());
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

/// Whether the list itself was refused, so that going on from the same place cannot help.
fn is_lasting(error: &paginate::Error) -> bool {
    match error.kind() {
        ErrorKind::Total | ErrorKind::Shifted | ErrorKind::Repeat => true,
        ErrorKind::Incomplete => error.status().is_none(),
        _ => false,
    }
}

/// The options that may help.
fn advice(error: &paginate::Error, arguments: &Arguments) -> Option<String> {
    if let Some(start) = error.suggested_start() {
        let name = arguments.param.as_deref().unwrap_or(if start == 0 { "page" } else { "offset" });
        let has_body = arguments.data.is_some() || arguments.graphql.is_some();
        return Some(match (arguments.param_in, has_body) {
            (Some(Place::Header), _) => format!("try -H {name}:{start}"),
            (Some(Place::Query), _) | (_, false) => format!("try --query {name}={start}"),
            _ => format!("try setting {name} to {start} in -d"),
        });
    }
    if let Some(strategy) = error.suggested_strategy() {
        return Some(match strategy.split(':').next() {
            Some("relay") => "try --graphql FILE".into(),
            Some("link" | "url") if arguments.param.is_some() => {
                format!("try --next {strategy}, without --param")
            }
            Some("link" | "url") => format!("try --next {strategy}"),
            _ => format!("try --next {strategy} --param NAME"),
        });
    }
    let was_not_retried =
        error.history().is_some_and(|history| history.stop() == Stop::NotIdempotent);
    let is_later = error.checkpoint().is_some_and(|at| at.page() > 1);
    let status = error.status().map(u16::from);
    let advice = match error.kind() {
        ErrorKind::Incomplete if is_lasting(error) => {
            "--next names a strategy, --has-more its end flag, and --no-check takes the list as it is"
        }
        ErrorKind::Total => {
            "if the list changed meanwhile, run it again; if the total is an estimate, put \
             --no-check in place of --total; otherwise try another --next"
        }
        ErrorKind::Shifted => "run it again; --no-check takes the pages as they come",
        ErrorKind::Repeat => {
            "--param names the parameter, --end-value or --repeat-is-end the end of the list, and \
             --no-check keeps items that come twice"
        }
        ErrorKind::Reported => "run it again later; if that is no error, --no-check takes the page",
        ErrorKind::Next => "--next names another strategy",
        ErrorKind::Shape => {
            "--items names the array of items, and --allow-missing-items takes a page without it"
        }
        ErrorKind::Status if is_later && matches!(status, Some(400 | 404 | 422)) => {
            "if the server does not page this way, start over with another --next or --param"
        }
        ErrorKind::OtherOrigin => "start at that origin, or use a --next that follows no link",
        ErrorKind::TooLarge => "ask for smaller pages with --query",
        ErrorKind::PageLimit => "--max-pages raises the limit",
        _ if was_not_retried && arguments.data.is_some() && !arguments.read_only => {
            "if the POST changes nothing, --read-only has it retried"
        }
        _ => return None,
    };
    Some(advice.into())
}
