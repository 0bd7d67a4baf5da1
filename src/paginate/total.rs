//! The API's own count of its items.

use super::document::{Document, whole_number};
use super::pointer::Pointer;
use super::{Error, ErrorKind};
use http::HeaderName;
use std::fmt;

#[derive(Debug)]
pub(super) enum Total {
    Field(Pointer),
    Header(HeaderName),
}

impl Total {
    /// The total on this page. Some APIs state it on one page only.
    pub(super) fn read(&self, document: &Document) -> Result<Option<u64>, Error> {
        let text = match self {
            Self::Field(pointer) => document.scalar(pointer)?,
            Self::Header(name) => document.head.headers.get(name).map(|value| {
                let value = String::from_utf8_lossy(value.as_bytes());
                // `Content-Range: 0-24/3573` has it after the slash.
                value.rsplit('/').next().unwrap_or_default().into()
            }),
        };
        let Some(text) = text else { return Ok(None) };
        whole_number(&text).map(Some).ok_or_else(|| {
            let found = document.secrets.excerpt(text);
            Error::new(ErrorKind::Total, format!("the total in {self} is not a count: {found}"))
        })
    }

    pub(super) fn check(&self, stated: Option<u64>, counted: u64) -> Result<(), Error> {
        let message = match stated {
            Some(stated) if stated == counted => return Ok(()),
            Some(stated) => {
                format!("the list ended at {counted}, but the total in {self} is {stated}")
            }
            None => format!("the list ended, and no page had a total in {self}"),
        };
        Err(Error::new(ErrorKind::Total, message))
    }
}

impl fmt::Display for Total {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Field(pointer) => write!(f, "the field {pointer}"),
            Self::Header(name) => write!(f, "the header {name}"),
        }
    }
}
