//! A copy of a request's head that is cheap to take, since most are never used.

use crate::util::known_header;
use http::uri::{self, Authority, PathAndQuery, Scheme};
use http::{Extensions, HeaderMap, HeaderName, HeaderValue, Method, Request, Uri, Version};

const WORD: usize = size_of::<usize>();
/// Before each header's text: the name's length, the value's length, whether the value is sensitive,
/// and the index of a known name, whose text is left out.
const PREFIX: usize = 2 * WORD + 2;
/// Most requests' headers fit. Measuring them would cost more than letting the buffer grow now and
/// then.
const CAPACITY: usize = 1024;

/// Cloning a `HeaderMap` allocates for its tables and for each value made at run time. This
/// copies all headers into one buffer, and leaves the expense to a retry.
pub(crate) struct Snapshot {
    pub(crate) method: Method,
    // The URI in parts, whose clones are inlined where that of the whole is not.
    scheme: Option<Scheme>,
    authority: Option<Authority>,
    path_and_query: Option<PathAndQuery>,
    version: Version,
    pub(crate) extensions: Extensions,
    headers: Vec<u8>,
}

impl Snapshot {
    #[inline]
    pub(crate) fn of<B>(request: &Request<B>) -> Self {
        let headers = request.headers();
        Self {
            method: request.method().clone(),
            scheme: request.uri().scheme().cloned(),
            authority: request.uri().authority().cloned(),
            path_and_query: request.uri().path_and_query().cloned(),
            version: request.version(),
            extensions: request.extensions().clone(),
            headers: if headers.is_empty() { Vec::new() } else { flatten(headers) },
        }
    }

    pub(crate) fn uri(&self) -> Uri {
        let mut parts = uri::Parts::default();
        parts.scheme = self.scheme.clone();
        parts.authority = self.authority.clone();
        parts.path_and_query = self.path_and_query.clone();
        Uri::from_parts(parts).expect("they are the parts of a URI")
    }

    /// Frees the room that the headers did not need, before a backoff.
    pub(crate) fn shrink(&mut self) {
        self.headers.shrink_to_fit();
    }

    /// The request again, or `None` if it had a header that only an unchecked constructor makes.
    pub(crate) fn rebuild(&self) -> Option<Request<()>> {
        let mut request = Request::new(());
        *request.method_mut() = self.method.clone();
        *request.uri_mut() = self.uri();
        *request.version_mut() = self.version;
        *request.extensions_mut() = self.extensions.clone();
        for (name, value, is_sensitive) in self.headers() {
            let mut value = HeaderValue::from_bytes(value).ok()?;
            value.set_sensitive(is_sensitive);
            request.headers_mut().try_append(HeaderName::from_lowercase(name).ok()?, value).ok()?;
        }
        Some(request)
    }

    /// Each header's name and value, and whether it is sensitive.
    fn headers(&self) -> impl Iterator<Item = (&[u8], &[u8], bool)> {
        let mut flat = self.headers.as_slice();
        std::iter::from_fn(move || {
            let (name_length, rest) = flat.split_first_chunk()?;
            let (value_length, rest) = rest.split_first_chunk()?;
            let (&[is_sensitive, index], rest) = rest.split_first_chunk()?;
            let (name, rest) = rest.split_at(usize::from_ne_bytes(*name_length));
            let (value, rest) = rest.split_at(usize::from_ne_bytes(*value_length));
            flat = rest;
            let name = if name.is_empty() { known_header::name(index)?.as_ref() } else { name };
            Some((name, value, is_sensitive == 1))
        })
    }
}

fn flatten(headers: &HeaderMap) -> Vec<u8> {
    let mut flat = Vec::with_capacity(CAPACITY);
    for (name, value) in headers {
        let (name, index) = match known_header::index(name) {
            Some(index) => ("", index),
            None => (name.as_str(), 0),
        };
        let mut prefix = [0; PREFIX];
        prefix[..WORD].copy_from_slice(&name.len().to_ne_bytes());
        prefix[WORD..2 * WORD].copy_from_slice(&value.len().to_ne_bytes());
        prefix[2 * WORD..].copy_from_slice(&[value.is_sensitive().into(), index]);
        flat.extend_from_slice(&prefix);
        flat.extend_from_slice(name.as_bytes());
        flat.extend_from_slice(value.as_bytes());
    }
    flat
}

#[cfg(test)]
mod tests {
    use super::{Snapshot, known_header};
    use http::{HeaderName, HeaderValue, Request};

    #[test]
    fn each_form_of_uri_comes_back_as_it_was() {
        let absolute = ["https://u:p@A.test:8/a?b#c", "http://a.test", "http://a?b", "unix://s/a"];
        for uri in absolute.into_iter().chain(["/a?b", "/", "*", "a.test:443", "[::1]:80"]) {
            let request = Request::get(uri).body(()).unwrap();
            let copy = Snapshot::of(&request).rebuild().unwrap();
            assert_eq!(copy.uri(), request.uri());
            assert_eq!(copy.uri().to_string(), request.uri().to_string());
        }
    }

    #[test]
    fn known_and_custom_names_come_back_in_their_order() {
        let mut request = Request::new(());
        for (number, known) in (0..=u8::MAX).map_while(known_header::name).enumerate() {
            for name in [known.to_string(), format!("{known}-2"), known.as_str().to_uppercase()] {
                let mut value = HeaderValue::from(number);
                value.set_sensitive(number % 2 == 0);
                request.headers_mut().append(HeaderName::try_from(name).unwrap(), value);
            }
        }
        let copy = Snapshot::of(&request).rebuild().unwrap();
        assert_eq!(copy.headers().get_all("authorization").iter().count(), 2);
        assert!(copy.headers().iter().eq(request.headers()));
        let marks =
            |it: &Request<()>| Vec::from_iter(it.headers().values().map(HeaderValue::is_sensitive));
        assert_eq!(marks(&copy), marks(&request));
    }

    #[test]
    fn headers_of_any_length_come_back_as_they_were() {
        let mut request = Request::new(());
        for (name, value, is_sensitive) in [(1, 0, true), (65_535, 1, false), (1, 200_000, false)] {
            let mut value = HeaderValue::try_from("v".repeat(value)).unwrap();
            value.set_sensitive(is_sensitive);
            request.headers_mut().append(HeaderName::try_from("n".repeat(name)).unwrap(), value);
        }
        let copy = Snapshot::of(&request).rebuild().unwrap();
        assert_eq!(copy.headers(), request.headers());
        assert!(copy.headers().values().map(HeaderValue::is_sensitive).eq([true, false, false]));
    }
}
