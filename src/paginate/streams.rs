//! The streams of items and of pages.

use super::pager::{CurrentPage, Pager};
use super::{Checkpoint, Error, PageView};
use futures_core::{FusedStream, Stream};
use serde::de::DeserializeOwned;
use std::fmt;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

/// A list's items, from [`Paginator::items`](super::Paginator::items).
///
/// A page is requested only when an item is wanted and the page before is used up and freed.
/// Nothing follows an error. Dropping a `next()` future loses nothing.
#[must_use = "streams do nothing unless polled"]
pub struct Items<T> {
    reader: Reader,
    page: Option<CurrentPage>,
    item: PhantomData<fn() -> T>,
}

impl<T> Items<T> {
    /// The place just after the last item delivered.
    pub fn checkpoint(&self) -> &Checkpoint {
        &self.reader.at
    }

    pub(super) fn new(pager: Pager) -> Self {
        Self { reader: Reader::new(pager), page: None, item: PhantomData }
    }
}

impl<T: DeserializeOwned> Stream for Items<T> {
    type Item = Result<T, Error>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let Self { reader, page: slot, .. } = self.get_mut();
        loop {
            let Some(mut page) = slot.take() else {
                *slot = ready!(reader.poll_page(cx))?;
                if slot.is_none() {
                    return Poll::Ready(None);
                }
                continue;
            };
            let item = reader.decode(&mut page, reader.at.skip)?.map(|(item, json)| {
                reader.at.move_past(reader.at.skip + 1, reader.at.skipped.add(json));
                reader.at.distinct =
                    reader.at.distinct.map(|it| it.saturating_add(item.is_some().into()));
                item
            });
            if item.is_some() && reader.at.skip < page.view.count {
                *slot = Some(page);
            } else {
                reader.at = page.end;
            }
            if let Some(item) = item.flatten() {
                return Poll::Ready(Some(Ok(item)));
            }
        }
    }
}

impl<T: DeserializeOwned> FusedStream for Items<T> {
    fn is_terminated(&self) -> bool {
        self.reader.has_ended()
    }
}

impl<T> fmt::Debug for Items<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Items").field("checkpoint", self.checkpoint()).finish_non_exhaustive()
    }
}

/// A list's pages, from [`Paginator::pages`](super::Paginator::pages).
///
/// A page is requested only when it is wanted. Nothing follows an error. Dropping a `next()`
/// future loses nothing.
#[must_use = "streams do nothing unless polled"]
pub struct Pages<T> {
    reader: Reader,
    item: PhantomData<fn() -> T>,
}

impl<T> Pages<T> {
    /// The place just after the last page delivered.
    pub fn checkpoint(&self) -> &Checkpoint {
        &self.reader.at
    }

    pub(super) fn new(pager: Pager) -> Self {
        Self { reader: Reader::new(pager), item: PhantomData }
    }
}

impl<T: DeserializeOwned> Stream for Pages<T> {
    type Item = Result<Page<T>, Error>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let reader = &mut self.get_mut().reader;
        let Some(mut page) = ready!(reader.poll_page(cx))? else { return Poll::Ready(None) };
        let mut items = Vec::new();
        for index in reader.at.skip..page.view.count {
            items.extend(reader.decode(&mut page, index)?.and_then(|(item, _)| item));
        }
        reader.at = page.end;
        Poll::Ready(Some(Ok(Page { items, view: page.view })))
    }
}

impl<T: DeserializeOwned> FusedStream for Pages<T> {
    fn is_terminated(&self) -> bool {
        self.reader.has_ended()
    }
}

impl<T> fmt::Debug for Pages<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pages").field("checkpoint", self.checkpoint()).finish_non_exhaustive()
    }
}

/// One page of a list.
#[derive(Debug)]
pub struct Page<T> {
    items: Vec<T>,
    view: PageView,
}

impl<T> Page<T> {
    /// The items, less doubles and any that were delivered before the stream was resumed.
    pub fn items(&self) -> &[T] {
        &self.items
    }

    /// Takes the [`items`](Self::items).
    pub fn into_items(self) -> Vec<T> {
        self.items
    }

    /// The page's number, headers and other fields.
    pub fn view(&self) -> &PageView {
        &self.view
    }
}

type Advance = (Pager, Result<Option<CurrentPage>, Error>);

/// What both streams are made of: a pager that can be polled, and a place in its latest page.
struct Reader {
    /// Does nothing until it is polled. `None` once the stream has ended.
    advance: Option<Pin<Box<dyn Future<Output = Advance> + Send>>>,
    /// Just after the last item delivered.
    at: Checkpoint,
}

impl Reader {
    fn new(pager: Pager) -> Self {
        Self { at: pager.at.clone(), advance: Some(Box::pin(advance(pager))) }
    }

    fn poll_page(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<CurrentPage>, Error>> {
        let Some(future) = &mut self.advance else { return Poll::Ready(Ok(None)) };
        let (pager, result) = ready!(future.as_mut().poll(cx));
        match &result {
            Ok(Some(page)) => {
                self.advance = Some(Box::pin(advance(pager)));
                self.at = page.start.clone();
            }
            _ => (self.advance, self.at) = (None, pager.at),
        }
        Poll::Ready(result.map_err(|error| self.fail(error)))
    }

    /// Decodes the page's next item, which is its `index`th, and returns it with its text. Of a
    /// double there is only the text.
    fn decode<'a, T: DeserializeOwned>(
        &mut self,
        page: &'a mut CurrentPage,
        index: u64,
    ) -> Result<Option<(Option<T>, &'a str)>, Error> {
        let mut rest = page.view.elements(page.rest);
        let Some(json) = rest.next() else { return Ok(None) };
        page.rest = page.view.items.end - rest.0.len();
        if page.are_new.get(index as usize) == Some(&false) {
            return Ok(Some((None, json)));
        }
        let PageView { document, items_pointer, .. } = &page.view;
        let item = document.decode(json, format_args!("{items_pointer}/{index}"));
        item.map(|item| Some((Some(item), json))).map_err(|error| self.fail(error))
    }

    fn has_ended(&self) -> bool {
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
