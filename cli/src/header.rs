//! Headers from the command line.

use clap::builder::TypedValueParser;
use clap::error::ErrorKind;
use http::{HeaderName, HeaderValue};
use std::ffi::OsStr;

pub type Header = (HeaderName, HeaderValue);

/// Reads `name: value`, for `#[arg(short = 'H', value_parser = HeaderParser)] headers: Vec<Header>`.
///
/// A plain function would not do: clap repeats a refused argument, which may hold a token.
#[derive(Clone)]
pub struct HeaderParser;

impl TypedValueParser for HeaderParser {
    type Value = Header;

    fn parse_ref(
        &self,
        command: &clap::Command,
        _: Option<&clap::Arg>,
        line: &OsStr,
    ) -> Result<Header, clap::Error> {
        parse_header(line)
            .map_err(|problem| command.clone().error(ErrorKind::InvalidValue, problem))
    }
}

fn parse_header(line: &OsStr) -> Result<Header, String> {
    let (name, value) = (line.to_str().and_then(|line| line.split_once(':')))
        .ok_or("a header must be written as 'name: value'")?;
    let name: HeaderName =
        name.trim().parse().map_err(|_| "the text before a header's colon is not a valid name")?;
    let mut value: HeaderValue = (value.trim().parse())
        .map_err(|_| format!("the value of the header {name} holds a control character"))?;
    value.set_sensitive(true);
    Ok((name, value))
}
