//! Exports every item of a paginated JSON API as JSON Lines, and exits 0 only if it has them all.

mod advice;
mod arguments;
mod demo;
mod format;
mod graphql;
mod list;
mod mark;
mod output;
mod since;

pub(crate) use arguments::Arguments;

use crate::{signal, stderr};
use futures_util::TryStreamExt;
use list::List;
use output::{ExportFile, items, note};
use serde_json::value::RawValue;
use since::Since;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use tower::BoxError;
use tower_http_retry::paginate::{self, Page, Pages};

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn run(mut arguments: Arguments) -> ExitCode {
    arguments.output.take_if(|path| path.as_os_str() == "-");
    let mut export = Export { arguments: &arguments, file: None, written: 0, told: String::new() };
    let result = export.run().await;
    stderr::bar().finish_and_clear();
    let Err(error) = result else {
        note(format_args!("complete: {}", items(export.written)));
        return ExitCode::SUCCESS;
    };
    stderr::report("export", &*error);
    let error = error.downcast_ref::<paginate::Error>();
    let next_run = export.file.and_then(|file| file.give_up(error.is_some_and(advice::is_lasting)));
    let end = format!("incomplete: stopped after {}", items(export.written));
    let advice = error.and_then(|error| advice::advice(error, &arguments));
    for line in [advice, next_run, Some(end)].into_iter().flatten() {
        stderr::warn(format_args!("export: {line}"));
    }
    ExitCode::FAILURE
}

struct Export<'a> {
    arguments: &'a Arguments,
    file: Option<ExportFile>,
    written: u64,
    /// The options that have been named as found.
    told: String,
}

impl Export<'_> {
    async fn run(&mut self) -> Result<(), BoxError> {
        let arguments = self.arguments;
        let list = List::open(arguments).await?;
        let since = Since::open(arguments, || list.paginator(None))?;
        let mark = since.as_ref().and_then(Since::mark);
        let (paginator, identity) = (list.paginator(mark)?, list.identity(mark));
        let Some(path) = &arguments.output else {
            return self.copy(paginator.pages(), None).await;
        };
        // Only with a file, since a handler would keep a signal from ending a write to a full pipe.
        let stopped = signal::stopped();
        mark.inspect(|mark| {
            note(format_args!("asking for changes since {}", stderr::printable(mark)))
        });
        let (file, paginator) = ExportFile::open(path, identity, paginator, arguments)?;
        self.file = Some(file);
        tokio::select! {
            biased;
            _ = stopped => return Err("interrupted".into()),
            result = self.copy(paginator.pages(), since.as_ref()) => result?,
        }
        let finished = self.file.take().map_or(Ok(()), |file| file.finish(since));
        Ok(finished.map_err(|error| self.cannot_write(error))?)
    }

    /// Raw items keep every digit of their numbers.
    async fn copy(
        &mut self,
        mut pages: Pages<Box<RawValue>>,
        since: Option<&Since>,
    ) -> Result<(), BoxError> {
        self.written = pages.checkpoint().items();
        loop {
            let page = pages.try_next().await;
            let after = pages.checkpoint();
            let found = after.layout().map(|it| advice::options(it, self.arguments));
            if let Some(found) = found.filter(|it| !it.is_empty() && *it != self.told) {
                note(format_args!("found {found}"));
                self.told = found;
            }
            let Some(page) = page? else { return Ok(()) };
            since.map_or(Ok(()), |since| since.check(page.items()))?;
            match &mut self.file {
                Some(file) => file.append(&page, after),
                None => (io::stdout().write_all(&format::lines(page.items())))
                    .and_then(|()| io::stdout().flush()),
            }
            .map_err(|error| self.cannot_write(error))?;
            self.written = after.items();
            self.show_progress(&page, after.expected_items());
        }
    }

    fn show_progress(&self, page: &Page<Box<RawValue>>, expected: Option<u64>) {
        // A bar would be drawn among the records.
        if io::stderr().is_terminal() && (self.file.is_some() || !io::stdout().is_terminal()) {
            let expected = expected.filter(|expected| *expected >= self.written);
            let template = match expected {
                Some(_) => "{wide_bar} {human_pos}/{human_len} items {eta}",
                None => "{spinner} {human_pos} items {elapsed}",
            };
            stderr::show_bar(template, expected).set_position(self.written);
        } else {
            let (number, count) = (page.view().number(), items(page.items().len() as u64));
            note(format_args!("page {number}: {count}, {} so far", self.written));
        }
    }

    fn cannot_write(&self, error: io::Error) -> String {
        match &self.arguments.output {
            Some(path) => format!("cannot write {}: {error}", path.display()),
            None => format!("cannot write to stdout: {error}"),
        }
    }
}
