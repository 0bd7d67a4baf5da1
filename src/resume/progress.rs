//! Where a download stands, and whether a reply fits there. It does no I/O and reads no clock.

use super::version::{Obstacle, SIZE_CHANGED, Span, Version, byte_range};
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
    /// Only a 416 says that `position` is the end, and a 416 names no version.
    is_end_unproven: bool,
    /// What is still to come of the response being read. It starts at or before `position`.
    part: Span,
}

impl Progress {
    pub(super) fn start(first: &Parts) -> Result<Self, Obstacle> {
        let part = Span::of(first.status, &first.headers)
            .ok_or("the response is not a file or one range of a file")?;
        let version = Version::of_head(&first.headers, part.total)
            .ok_or("the response has no strong validator")?;
        Ok(Self { version, position: part.start, end: part.end, is_end_unproven: false, part })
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
        let range = match self.end.filter(|_| self.end != self.version.size) {
            Some(end) => format!("bytes={first}-{}", end - 1),
            None => format!("bytes={first}-"),
        };
        request.insert(RANGE, range.try_into().expect("digits are a valid header value"));
        request.insert(IF_RANGE, self.version.validator().clone());
    }

    /// Whether this is a 416 for a body of unknown size that was cut just after its last byte.
    /// If so, the next request asks for that byte again, to learn the version.
    pub(super) fn suspect_end(&mut self, reply: &Parts) -> bool {
        let is_at_end = self.position > 0
            && reply.status == StatusCode::RANGE_NOT_SATISFIABLE
            && byte_range(&reply.headers).is_some_and(|range| range.total == Some(self.position));
        if !is_at_end || self.end.is_some() {
            return false;
        }
        (self.end, self.version.size) = (Some(self.position), Some(self.position));
        self.is_end_unproven = true;
        true
    }

    /// Goes on with a 200 or a 206, if it fits.
    pub(super) fn accept(&mut self, reply: &Parts) -> Result<(), Obstacle> {
        let part = self.version.check(reply.status, &reply.headers)?;
        let total = self.version.size.or(part.total);
        let needed = self.end.unwrap_or(self.position).max(part.end.unwrap_or(0));
        if total.is_some_and(|it| it < needed) {
            return Err(SIZE_CHANGED);
        }
        if part.start > self.position {
            return Err("the reply starts after the requested offset");
        }
        (self.part, self.version.size, self.end) = (part, total, self.end.or(total));
        Ok(())
    }
}
