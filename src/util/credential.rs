//! Tells a credential by its name.

use http::request::Parts;
use http::uri::PathAndQuery;

/// Headers that say who is asking, besides any that end in `api-key` or `-token`.
const CREDENTIAL_HEADERS: [&[u8]; 3] = [b"authorization", b"apikey", b"ocp-apim-subscription-key"];

/// A name with one of these words is a secret's,
const WORDS: [&str; 15] = [
    "appid",
    "auth",
    "authentication",
    "authorization",
    "bearer",
    "code",
    "cookie",
    "hmac",
    "jwt",
    "pass",
    "pwd",
    "sas",
    "session",
    "sid",
    "sig",
];
/// and so is one with a word that ends in one of these, as `apikey` does,
const ENDINGS: [&str; 9] = [
    "credential",
    "credentials",
    "key",
    "keyid",
    "passwd",
    "password",
    "secret",
    "signature",
    "token",
];
/// unless the word just before a code, a key or a token says what that is for, as in `pageToken` and
/// `Idempotency-Key`. To drop one of those would change what the request asks.
const HARMLESS: [&str; 24] = [
    "area",
    "cache",
    "continuation",
    "country",
    "currency",
    "cursor",
    "end",
    "idempotency",
    "language",
    "next",
    "page",
    "pagination",
    "partition",
    "postal",
    "product",
    "project",
    "range",
    "routing",
    "row",
    "sort",
    "start",
    "status",
    "sync",
    "zip",
];

/// Whether a header is known to say who is asking.
#[inline]
pub(crate) fn is_credential(header: &[u8]) -> bool {
    CREDENTIAL_HEADERS.contains(&header)
        || header.ends_with(b"api-key")
        || header.ends_with(b"-token")
}

/// Request extension: its credentials were for another server, and so are a client's default ones.
#[derive(Clone, Copy)]
pub(crate) struct CredentialsRemoved;

/// Removes all that may be a credential: sensitive headers, and headers and parameters by their names.
pub(crate) fn remove_credentials(request: &mut Parts) {
    request.extensions.insert(CredentialsRemoved);
    let headers = request.headers.iter();
    let secret = headers.filter(|(name, value)| value.is_sensitive() || is_secret(name.as_str()));
    for name in secret.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
        request.headers.remove(name);
    }
    let Some(query) = request.uri.query() else { return };
    let is_kept = |pair: &&str| !is_secret(pair.split('=').next().unwrap_or_default());
    let kept = query.split('&').filter(is_kept).collect::<Vec<_>>().join("&");
    let path = [request.uri.path(), if kept.is_empty() { "" } else { "?" }, &kept].concat();
    let mut uri = request.uri.clone().into_parts();
    uri.path_and_query = Some(PathAndQuery::try_from(path).expect("it is a part of a valid one"));
    request.uri = uri.try_into().expect("it has the parts of a valid one");
}

/// Whether the name of a header or a parameter may be that of a credential.
pub(crate) fn is_secret(name: &str) -> bool {
    let mut spaced = String::new();
    for (before, letter) in std::iter::once(' ').chain(name.chars()).zip(name.chars()) {
        if before.is_lowercase() && letter.is_uppercase() {
            spaced.push(' ');
        }
        spaced.push(letter.to_ascii_lowercase());
    }
    let words = spaced.split(|letter: char| !letter.is_ascii_alphabetic());
    let words = words.filter(|word| !word.is_empty());
    std::iter::once("").chain(words.clone()).zip(words).any(|(before, word)| {
        let stem = ENDINGS.iter().find_map(|end| word.strip_suffix(end));
        let purpose = stem.filter(|stem| !stem.is_empty()).unwrap_or(before);
        let is_vague = ["code", "key", "token"].iter().any(|end| word.ends_with(end));
        (stem.is_some() || WORDS.contains(&word)) && !(is_vague && HARMLESS.contains(&purpose))
    })
}
