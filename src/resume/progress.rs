//! Where a download stands, and whether a reply fits there. It does no I/O and reads no clock.

use super::range::{Span, unsatisfied_total};
use super::version::{Obstacle, Version};
use bytes::Bytes;
use http::header::{IF_RANGE, RANGE};
use http::{HeaderMap, StatusCode, response::Parts};

/// Every offset counts from the start of the file.
pub(super) struct Progress {
    version: Version,
    /// The next byte that the caller needs. Never past `end`.
    position: u64,
    /// Where the caller's body ends: what the first head promised, or else the file's end.
    end: Option<u64>,
    total: Option<u64>,
    /// Only a 416 says that `position` is the end, and a 416 names no version.
    is_end_unproven: bool,
    /// What is still to come of the response being read. It starts at or before `position`.
    part: Span,
}

impl Progress {
    pub(super) fn start(first: &Parts) -> Result<Self, Obstacle> {
        let part = Span::of(first).ok_or("the response is not a file or one range of a file")?;
        let version = Version::of(&first.headers).ok_or("the response has no strong validator")?;
        let Span { start, end, total } = part;
        Ok(Self { version, position: start, end, total, is_end_unproven: false, part })
    }

    pub(super) fn position(&self) -> u64 {
        self.position
    }

    /// How many bytes the caller still needs.
    pub(super) fn left(&self) -> Option<u64> {
        self.end.map(|end| end - self.position)
    }

    /// Whether the response being read has nothing more for the caller, but is not at its end.
    pub(super) fn has_only_surplus(&self) -> bool {
        self.left() == Some(0) && self.part.end != Some(self.part.start)
    }

    /// Whether the response being read has sent all that it announced.
    pub(super) fn is_part_whole(&self) -> bool {
        self.part.end.map_or(self.part.start == self.position, |end| end == self.part.start)
    }

    /// Whether the caller has everything, if the response being read ends cleanly here.
    pub(super) fn is_whole_at_clean_end(&self) -> bool {
        self.left().map_or(self.part.end.is_none() && self.is_part_whole(), |left| left == 0)
    }

    /// Takes the next data of the response being read, and returns what is new to the caller.
    pub(super) fn advance(&mut self, data: Bytes) -> Result<Bytes, Obstacle> {
        let from = self.part.start;
        let to = (from.checked_add(data.len() as u64))
            .filter(|to| self.part.end.is_none_or(|end| *to <= end))
            .ok_or("the server sent more bytes than it announced")?;
        self.part.start = to;
        let wanted = self.position..self.end.map_or(to, |end| end.min(to));
        if wanted.is_empty() {
            return Ok(Bytes::new());
        }
        self.position = wanted.end;
        Ok(data.slice((wanted.start - from) as usize..(wanted.end - from) as usize))
    }

    /// Makes a request ask for the rest.
    pub(super) fn ask(&self, request: &mut HeaderMap) {
        let first = self.position - u64::from(self.is_end_unproven);
        let range = match self.end.filter(|_| self.end != self.total) {
            Some(end) => format!("bytes={first}-{}", end - 1),
            None => format!("bytes={first}-"),
        };
        request.insert(RANGE, range.try_into().expect("digits are a valid header value"));
        request.insert(IF_RANGE, self.version.validator.clone());
    }

    /// Whether this is a 416 for a body of unknown size that was cut just after its last byte.
    /// If so, the next request asks for that byte again, to learn the version.
    pub(super) fn suspect_end(&mut self, reply: &Parts) -> bool {
        let is_at_end = self.position > 0 && unsatisfied_total(reply) == Some(self.position);
        if !is_at_end || self.end.is_some() {
            return false;
        }
        (self.end, self.total) = (Some(self.position), Some(self.position));
        self.is_end_unproven = true;
        true
    }

    /// Goes on with a 200 or a 206, if it fits.
    pub(super) fn accept(&mut self, reply: &Parts) -> Result<(), Obstacle> {
        let part = Span::of(reply);
        let is_part_of_same_size = reply.status == StatusCode::PARTIAL_CONTENT
            && part.is_some_and(|part| part.total.is_some() && part.total == self.total);
        self.version.check(&reply.headers, is_part_of_same_size)?;
        let part = part.ok_or("the reply has no valid Content-Range")?;
        let total = self.total.or(part.total);
        let needed = self.end.unwrap_or(self.position).max(part.end.unwrap_or(0));
        if part.total.is_some() && part.total != total || total.is_some_and(|it| it < needed) {
            return Err("the file's size has changed on the server");
        }
        if part.start > self.position {
            return Err("the reply starts after the requested offset");
        }
        (self.part, self.total, self.end) = (part, total, self.end.or(total));
        Ok(())
    }
}
