//! A body that carries its abilities as function pointers.
//!
//! The standard stack's future puts no bound on the request body, so the layers in it cannot ask
//! for one. The bounds are known when the request comes in, and travel with it from there.

use super::mode::sealed::Sealed;
use super::read_ahead::{Read, ReadAhead};
use super::{BodyMode, Progress, Resend};
use crate::attempt::Stop;
use http::Extensions;

pub(crate) struct Carried<B> {
    pub(crate) body: B,
    /// One word, where the table itself would be several.
    abilities: fn() -> Abilities<B>,
}

struct Abilities<B> {
    split: fn(B, &Extensions) -> (B, B),
    rewind: fn(&B) -> Result<B, Stop>,
    fork: fn(&B) -> Option<B>,
    is_shared: fn(&B) -> bool,
    progress: fn(&B) -> Option<Progress>,
    read_ahead: fn(B, &Extensions) -> Read<B>,
}

impl<B> Carried<B> {
    fn beside(&self, body: B) -> Self {
        Self { body, abilities: self.abilities }
    }
}

impl<B> Resend for Carried<B> {
    fn split(self, request: &Extensions) -> (Self, Self) {
        let Self { body, abilities } = self;
        let (first, spare) = (abilities().split)(body, request);
        (Self { body: first, abilities }, Self { body: spare, abilities })
    }

    fn rewind(&self) -> Result<Self, Stop> {
        ((self.abilities)().rewind)(&self.body).map(|body| self.beside(body))
    }

    fn fork(&self) -> Option<Self> {
        ((self.abilities)().fork)(&self.body).map(|body| self.beside(body))
    }

    fn is_shared(&self) -> bool {
        ((self.abilities)().is_shared)(&self.body)
    }

    fn progress(&self) -> Option<Progress> {
        ((self.abilities)().progress)(&self.body)
    }
}

impl<B> ReadAhead for Carried<B> {
    fn read_ahead(self, request: &Extensions) -> Read<Self> {
        let Self { body, abilities } = self;
        let (body, bytes) = (abilities().read_ahead)(body, request)?;
        Ok((Self { body, abilities }, bytes))
    }
}

/// The mode `M`, with each body [`Carried`].
#[derive(Clone, Debug)]
pub(crate) struct Carrying<M>(pub(crate) M);

impl<B, M: BodyMode<B>> Sealed<B> for Carrying<M> {}

impl<B, M: BodyMode<B>> BodyMode<B> for Carrying<M> {
    type Body = Carried<M::Body>;

    #[inline]
    fn split(&self, body: B, request: &Extensions) -> (Self::Body, Self::Body) {
        let abilities = || Abilities {
            split: Resend::split,
            rewind: Resend::rewind,
            fork: Resend::fork,
            is_shared: Resend::is_shared,
            progress: Resend::progress,
            read_ahead: M::read_ahead,
        };
        let (first, spare) = self.0.split(body, request);
        (Carried { body: first, abilities }, Carried { body: spare, abilities })
    }
}
