//! A body that carries its abilities as function pointers.
//!
//! Our futures put no bound on the request body, so the layers in them cannot ask for one.
//! The bounds are known when the request comes in, and travel with it from there.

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
    spare: fn(&mut B, &Extensions) -> B,
    rewind: fn(&B) -> Result<B, Stop>,
    fork: fn(&B) -> Option<B>,
    is_shared: fn(&B) -> bool,
    progress: fn(&B) -> Option<Progress>,
    read_ahead: fn(B, &Extensions) -> Read<B>,
}

impl<B> Carried<B> {
    /// A body that the mode `M` has made of a `Source`.
    #[inline]
    pub(crate) fn new<Source, M: BodyMode<Source, Body = B>>(body: B) -> Self
    where
        B: Resend,
    {
        let abilities = || Abilities {
            spare: Resend::spare,
            rewind: Resend::rewind,
            fork: Resend::fork,
            is_shared: Resend::is_shared,
            progress: Resend::progress,
            read_ahead: M::read_ahead,
        };
        Self { body, abilities }
    }

    /// Another body of the same request.
    #[inline]
    pub(crate) fn beside(&self, body: B) -> Self {
        Self { body, abilities: self.abilities }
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
