//! What both streams are made of: a pager that can be polled, and a place in its latest page.

use super::fetch::Client;
use super::pager::Pager;
use super::pointer::Pointer;
use super::settings::Settings;
use super::{Checkpoint, Error, PageView};
use serde::de::DeserializeOwned;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

type Advance = (Pager, Result<Option<(PageView, usize)>, Error>);

pub(super) struct Reader {
    /// Does nothing until it is polled. `None` once the stream has ended.
    advance: Option<Pin<Box<dyn Future<Output = Advance> + Send>>>,
    items: Pointer,
    /// Just after the last item delivered.
    pub(super) at: Checkpoint,
}

/// A page that is being delivered.
pub(super) struct CurrentPage {
    pub(super) view: PageView,
    /// Where the undelivered items begin in the page's text.
    rest: usize,
    /// The place after the page's last item.
    pub(super) end: Checkpoint,
}

impl Reader {
    pub(super) fn new(client: Client, settings: Settings, at: Checkpoint) -> Self {
        let items = settings.items.pointer.clone();
        let pager = Pager::new(client, settings, at.clone());
        Self { advance: Some(Box::pin(advance(pager))), items, at }
    }

    pub(super) fn poll_page(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<Result<Option<CurrentPage>, Error>> {
        let Some(future) = &mut self.advance else { return Poll::Ready(Ok(None)) };
        let (pager, result) = ready!(future.as_mut().poll(cx));
        let end = pager.at.clone();
        Poll::Ready(match result {
            Ok(Some((view, rest))) => {
                self.advance = Some(Box::pin(advance(pager)));
                Ok(Some(CurrentPage { view, rest, end }))
            }
            Ok(None) => {
                (self.advance, self.at) = (None, end);
                Ok(None)
            }
            Err(error) => {
                self.at = end;
                Err(self.fail(error))
            }
        })
    }

    /// Decodes the page's next item, which is its `index`th, and returns it with its text.
    pub(super) fn decode<'a, T: DeserializeOwned>(
        &mut self,
        page: &'a mut CurrentPage,
        index: u64,
    ) -> Result<Option<(T, &'a str)>, Error> {
        let mut rest = page.view.elements(page.rest);
        let Some(json) = rest.next() else { return Ok(None) };
        page.rest = page.view.items.end - rest.0.len();
        let item = page.view.document.decode(json, format_args!("{}/{index}", self.items));
        item.map(|item| Some((item, json))).map_err(|error| self.fail(error))
    }

    pub(super) fn has_ended(&self) -> bool {
        self.advance.is_none()
    }

    fn fail(&mut self, error: Error) -> Error {
        self.advance = None;
        error.at(&self.at)
    }
}

async fn advance(mut pager: Pager) -> Advance {
    let result = pager.advance().await;
    (pager, result)
}
