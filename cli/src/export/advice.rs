//! Puts what the paginator has found, and what may help when it fails, in terms of options.

use super::arguments::{Arguments, Place};
use crate::stderr::printable;
use tower_http_retry::paginate::{self, ErrorKind, Layout};
use tower_http_retry::retry::Stop;

/// The options that would pin a layout, fit for a shell.
pub fn options(layout: &Layout, arguments: &Arguments) -> String {
    let flag = |more| layout.flag().filter(|flag| flag.1 == more).map(|flag| flag.0);
    let values = [
        ("--items", layout.items()),
        ("--next", layout.strategy()),
        ("--param", layout.param().filter(|_| arguments.param.is_none())),
        ("--param-in", layout.is_param_in_header().then_some("header")),
        ("--has-more", flag(true)),
        ("--last-page", flag(false)),
        ("--end-value", layout.end_value()),
    ];
    let option = |(name, value): (_, Option<_>)| Some(format!("{name} {}", quoted(value?)));
    let mut options: Vec<_> = values.into_iter().filter_map(option).collect();
    options.extend(layout.repeat_is_end().then(|| "--repeat-is-end".into()));
    let usual_start = u64::from(layout.strategy() == Some("number"));
    if let (Some(start), Some(name)) = (layout.start(), layout.param())
        && start != usual_start
    {
        options.push(starting_at(start, name, arguments));
    }
    options.join(" ")
}

fn starting_at(start: u64, name: &str, arguments: &Arguments) -> String {
    let has_body = arguments.data.is_some() || arguments.graphql.is_some();
    match (arguments.param_in, has_body) {
        (Some(Place::Header), _) => format!("-H {}", quoted(&format!("{name}:{start}"))),
        (Some(Place::Query), _) | (_, false) => {
            format!("--query {}", quoted(&format!("{name}={start}")))
        }
        _ => format!("with {} set to {start} in -d", printable(name)),
    }
}

/// The server chooses these names, and the user may paste them.
fn quoted(word: &str) -> String {
    let is_safe = |c: char| c.is_ascii_alphanumeric() || "/:_-.@=".contains(c);
    match !word.is_empty() && word.chars().all(is_safe) {
        true => word.into(),
        false => format!("'{}'", printable(word).replace('\'', r"'\''")),
    }
}

/// Whether the list itself was refused, so that going on from the same place cannot help.
pub fn is_lasting(error: &paginate::Error) -> bool {
    match error.kind() {
        ErrorKind::Total | ErrorKind::Shifted | ErrorKind::Repeat => true,
        ErrorKind::Incomplete => error.status().is_none(),
        _ => false,
    }
}

/// The options that may help.
pub fn advice(error: &paginate::Error, arguments: &Arguments) -> Option<String> {
    if let Some(start) = error.suggested_start() {
        let name = arguments.param.as_deref().unwrap_or(if start == 0 { "page" } else { "offset" });
        return Some(format!("try {}", starting_at(start, name, arguments)));
    }
    let candidates: Vec<_> = error.candidates().iter().map(|it| options(it, arguments)).collect();
    if !candidates.is_empty() && error.kind() != ErrorKind::Incomplete {
        return Some(format!("choose {}", candidates.join(", or ")));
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
        ErrorKind::Shifted => {
            "run it again, with --key if the records have one; --no-check takes the pages as they come"
        }
        ErrorKind::Repeat => {
            "--param names the parameter, --end-value or --repeat-is-end the end of the list; \
             --key drops items that come twice, and --no-check keeps them"
        }
        ErrorKind::Reported => "run it again later; if that is no error, --no-check takes the page",
        ErrorKind::Next => "--next names another strategy",
        ErrorKind::Shape => {
            "--items names the array of items, and --allow-missing-items takes a page without it"
        }
        ErrorKind::Status if is_later && matches!(status, Some(400 | 404 | 422)) => {
            "if the server does not page this way, start over with another --next or --param"
        }
        ErrorKind::OtherOrigin => {
            "--allow-origin goes there without credentials, --trust-origin with them, and --rebase-links asks the first origin"
        }
        ErrorKind::TooLarge => "ask for smaller pages with --query",
        ErrorKind::PageLimit => "--max-pages raises the limit",
        _ if was_not_retried && arguments.data.is_some() && !arguments.read_only => {
            "if the POST changes nothing, --read-only has it retried"
        }
        _ => return None,
    };
    Some(advice.into())
}
