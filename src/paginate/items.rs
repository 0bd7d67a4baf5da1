//! The stream of items.

use super::reader::{CurrentPage, Reader};
use super::{Checkpoint, Error};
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

    pub(super) fn new(reader: Reader) -> Self {
        Self { reader, page: None, item: PhantomData }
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
                item
            });
            if item.is_some() && reader.at.skip < page.view.count {
                *slot = Some(page);
            } else {
                reader.at = page.end;
            }
            if let Some(item) = item {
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
