//! Recognises request bodies that are `Clone`, but whose clones all read from one stream. A retry
//! with such a clone would be empty.
//!
//! The clone mode takes types that are no `Body`, such as `Vec<u8>`, so it cannot ask a clone for
//! its length. Only the type can tell.

use http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderMap, Method};
use http_body::Body;
use std::any::type_name;
use std::iter::FusedIterator;
use std::marker::PhantomData;
use std::mem::needs_drop;

/// A `Body` that is one pointer and nothing else has to keep its position behind that pointer,
/// where its clones share it. octocrab's also holds a copy, which it does not read from.
pub(crate) fn shares_stream<B>() -> bool {
    let name = type_name::<B>();
    // A `Box` clones what it points to, and so does a `Full` of one.
    let is_known_good =
        ["alloc::", "core::", "http_body_util::full::"].iter().any(|path| name.starts_with(path));
    let is_handle = size_of::<B>() == size_of::<usize>() && needs_drop::<B>() && !is_known_good;
    (is_handle || name.contains("::OctoBody")) && is_body::<B>()
}

/// Whether the request has content, as far as its head shows.
pub(crate) fn has_content(method: &Method, headers: &HeaderMap) -> bool {
    match headers.get(CONTENT_LENGTH) {
        Some(length) => length != "0",
        None => !method.is_safe() && method != Method::DELETE || headers.contains_key(CONTENT_TYPE),
    }
}

/// Whether `B` implements `Body`, without demanding it. `fuse` leaves an iterator alone if it is a
/// `FusedIterator`, which is the one test for a trait that stable Rust has.
fn is_body<B>() -> bool {
    struct NoneThenSome<B>(bool, PhantomData<B>);

    impl<B> Iterator for NoneThenSome<B> {
        type Item = ();

        fn next(&mut self) -> Option<()> {
            std::mem::replace(&mut self.0, true).then_some(())
        }
    }

    impl<B: Body> FusedIterator for NoneThenSome<B> {}

    let mut fused = NoneThenSome::<B>(false, PhantomData).fuse();
    fused.next().or_else(|| fused.next()).is_some()
}
