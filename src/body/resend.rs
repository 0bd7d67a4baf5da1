//! What a layer can do with a request body that has more than one attempt.

use super::Progress;
use crate::attempt::Stop;
use bytes::{Buf, BufMut, Bytes};
use http::Extensions;
use http_body::Body;
use http_body_util::Full;
use std::any::Any;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

/// A body in memory has far fewer frames. The bound ends one that never does.
const MAX_FRAMES: usize = 1 << 20;

/// A body that can be sent again: any that is `Clone`, a `ReplayBody`, or the reqwest adapter's.
///
/// A second impl of `BodyMode` for `CloneBodies` in its place would stop rustc from inferring body
/// types once its feature was turned on.
#[diagnostic::on_unimplemented(
    message = "a request body of type `{Self}` cannot be sent again",
    note = "it must be an `http_body::Body`, such as a `String` or a `Full<Bytes>`",
    note = "for a body that is not `Clone`, use an outer `RetryLayer::new().replay_bodies(limit)`"
)]
pub trait Resend: Sized {
    /// Readies the body to be sent, and returns a spare for `rewind` and `fork`.
    fn spare(&mut self, request: &Extensions) -> Self;

    /// A body that takes the place of the one that was sent.
    fn rewind(&self) -> Result<Self, Stop>;

    /// A body that can be sent while the first is still in use.
    fn fork(&self) -> Option<Self>;

    /// The size of a body that has not been read, if it is known.
    fn size(&self) -> Option<u64>;

    /// The bytes of a body that has not been read, if they can be had without waiting. The body
    /// is as good as unread afterwards.
    fn peek(&mut self, request: &Extensions) -> Result<Option<Bytes>, Stop>;

    /// A body of the same type with other bytes, if one can be made.
    fn replaced_by(&self, bytes: Bytes) -> Option<Self>;

    /// Whether each copy of a body that has content gives all of it. Finding out that it does not
    /// may use the body up.
    fn copies_are_whole(&self) -> bool {
        true
    }

    /// How the upload is going, if that can be seen. A spare shows that of the body it came from.
    fn progress(&self) -> Option<Progress> {
        None
    }
}

impl<B: Body + Clone + 'static> Resend for B {
    #[inline]
    fn spare(&mut self, _: &Extensions) -> B {
        self.clone()
    }

    fn rewind(&self) -> Result<B, Stop> {
        Ok(self.clone())
    }

    fn fork(&self) -> Option<B> {
        Some(self.clone())
    }

    #[inline]
    fn size(&self) -> Option<u64> {
        size(self)
    }

    fn peek(&mut self, _: &Extensions) -> Result<Option<Bytes>, Stop> {
        match size(self) {
            Some(1..) if !self.copies_are_whole() => Err(Stop::BodyShared),
            Some(_) => Ok(collect(self.clone())),
            None => Ok(None),
        }
    }

    fn replaced_by(&self, bytes: Bytes) -> Option<B> {
        let text =
            String::from_utf8(bytes.to_vec()).ok().map(|text| Box::new(text) as Box<dyn Any>);
        let mut kinds = text.into_iter().chain([Box::new(Full::new(bytes)) as Box<dyn Any>]);
        kinds.find_map(|body| body.downcast().ok()).map(|body| *body)
    }

    /// Clones that share one stream look like any others, so two are read. Of those the second
    /// gets nothing.
    fn copies_are_whole(&self) -> bool {
        let length = || {
            let mut length = 0;
            read_now(self.clone(), |data| length += data.remaining()).then_some(length)
        };
        length().is_some_and(|first| first > 0 && length() == Some(first))
    }
}

#[inline]
fn size(body: &impl Body) -> Option<u64> {
    if body.is_end_stream() { Some(0) } else { body.size_hint().exact() }
}

/// All of a body, if it is there to be read.
pub(crate) fn collect(body: impl Body) -> Option<Bytes> {
    let mut bytes = Vec::new();
    read_now(body, |data| bytes.put(data)).then(|| bytes.into())
}

/// Reads without waiting, and says whether that reached the end.
fn read_now<B: Body>(body: B, mut take: impl FnMut(B::Data)) -> bool {
    let (mut body, mut cx) = (pin!(body), Context::from_waker(Waker::noop()));
    for _ in 0..MAX_FRAMES {
        match body.as_mut().poll_frame(&mut cx) {
            Poll::Ready(Some(Ok(frame))) => frame.into_data().into_iter().for_each(&mut take),
            Poll::Ready(None) => return true,
            Poll::Ready(Some(Err(_))) | Poll::Pending => break,
        }
    }
    false
}

/// A body that carries its abilities as function pointers.
///
/// Our futures put no bound on the request body, so the layers in them cannot ask for one. The
/// bounds are known when the request comes in, and travel with it from there.
pub(crate) struct Carried<B> {
    pub(crate) body: B,
    /// Before anything was read, since a body that shares its stream looks empty afterwards.
    size: Option<u64>,
    /// One word, where the table itself would be several.
    abilities: fn() -> Abilities<B>,
}

#[allow(clippy::type_complexity, reason = "these are the trait's methods")]
struct Abilities<B> {
    spare: fn(&mut B, &Extensions) -> B,
    rewind: fn(&B) -> Result<B, Stop>,
    fork: fn(&B) -> Option<B>,
    peek: fn(&mut B, &Extensions) -> Result<Option<Bytes>, Stop>,
    replaced_by: fn(&B, Bytes) -> Option<B>,
    copies_are_whole: fn(&B) -> bool,
    progress: fn(&B) -> Option<Progress>,
}

impl<B> Carried<B> {
    #[inline]
    pub(crate) fn new(body: B) -> Self
    where
        B: Resend,
    {
        let abilities = || Abilities {
            spare: Resend::spare,
            rewind: Resend::rewind,
            fork: Resend::fork,
            peek: Resend::peek,
            replaced_by: Resend::replaced_by,
            copies_are_whole: Resend::copies_are_whole,
            progress: Resend::progress,
        };
        Self { size: body.size(), body, abilities }
    }

    /// Another body of the same request.
    #[inline]
    pub(crate) fn beside(&self, body: B) -> Self {
        Self { body, size: self.size, abilities: self.abilities }
    }

    /// Whether the request has content. Where the body does not say, the head does.
    pub(crate) fn has_content(&self, head: &http::request::Parts) -> bool {
        self.size.map_or_else(|| crate::attempt::has_content(head), |size| size > 0)
    }
}

impl<B> Resend for Carried<B> {
    fn spare(&mut self, request: &Extensions) -> Self {
        let spare = ((self.abilities)().spare)(&mut self.body, request);
        self.beside(spare)
    }

    fn rewind(&self) -> Result<Self, Stop> {
        ((self.abilities)().rewind)(&self.body).map(|body| self.beside(body))
    }

    fn fork(&self) -> Option<Self> {
        ((self.abilities)().fork)(&self.body).map(|body| self.beside(body))
    }

    #[inline]
    fn size(&self) -> Option<u64> {
        self.size
    }

    fn peek(&mut self, request: &Extensions) -> Result<Option<Bytes>, Stop> {
        ((self.abilities)().peek)(&mut self.body, request)
    }

    fn replaced_by(&self, bytes: Bytes) -> Option<Self> {
        let size = Some(bytes.len() as u64);
        Some(Self { size, ..self.beside(((self.abilities)().replaced_by)(&self.body, bytes)?) })
    }

    fn copies_are_whole(&self) -> bool {
        ((self.abilities)().copies_are_whole)(&self.body)
    }

    #[inline]
    fn progress(&self) -> Option<Progress> {
        ((self.abilities)().progress)(&self.body)
    }
}
