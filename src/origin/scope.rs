//! The parts of an origin's traffic that a server may treat apart.

use crate::attempt::is_read;
use crate::util::credential::is_credential;
use crate::util::{hash, known_header};
use http::{header::AUTHORIZATION, request::Parts};

const CREDENTIAL_PARAMETERS: [&[u8]; 5] =
    [b"access_token", b"api-key", b"api_key", b"apikey", b"key"];
/// A path segment this long is an id even if it has no digit.
const ID_LENGTH: usize = 32;

const CREDENTIAL: usize = 0;
/// A path with its ids taken out, and any model that the body names.
const ROUTE: usize = 1;
/// After one that tells writes from reads: the method, the path and the query.
const URL: usize = 3;
/// Set for a request whose fate says nothing new, as most retries.
const IS_REPEAT: usize = 4;
/// Its bits, above the one for a retry.
const BUDGETED: u64 = 2;
const SINGLED_OUT: u64 = 4;
/// The model, which has limits of its own.
const SUBJECT: usize = 5;

/// What tells a request from others, each part as a hash.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Traits([u64; 6]);

/// The requests that have some traits in common. The default is the whole origin.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Scope {
    /// Zero outside `mask`.
    value: Traits,
    /// The bits in which a member equals `value`.
    mask: Traits,
}

impl Traits {
    #[inline]
    pub(super) fn of(request: &Parts, subject: Option<u64>, is_repeat: bool) -> Self {
        // A sum, so that their order does not matter.
        let mut credential = 0u64;
        let headers = request.headers.iter().filter(|(name, _)| {
            *name == AUTHORIZATION
                || known_header::index(name).is_none() && is_credential(name.as_ref())
        });
        for (_, value) in headers {
            credential = credential.wrapping_add(hash(0, value.as_bytes()));
        }
        for pair in request.uri.query().unwrap_or("").as_bytes().split(|byte| *byte == b'&') {
            let value = |name: &&[u8]| pair.strip_prefix(*name)?.strip_prefix(b"=");
            if let Some(value) = CREDENTIAL_PARAMETERS.iter().find_map(value) {
                credential = credential.wrapping_add(hash(0, value));
            }
        }
        let target = request.uri.path_and_query().map_or("", |it| it.as_str());
        let url = hash(hash(0, request.method.as_str().as_bytes()), target.as_bytes());
        let route = route(request.uri.path()) ^ subject.unwrap_or(0);
        Self([
            credential,
            route,
            (!is_read(&request.method)).into(),
            url,
            is_repeat.into(),
            subject.unwrap_or(0),
        ])
    }

    /// For an origin that has no narrower scopes.
    pub(super) fn alike(self) -> Self {
        Self([0, 0, 0, 0, self.0[IS_REPEAT], 0])
    }

    /// Like others that are being rejected, so it says as little of the pace as a retry does.
    pub(super) fn singled_out(mut self) -> Self {
        self.0[IS_REPEAT] |= SINGLED_OUT;
        self
    }

    /// A repeat that needs the retry budget, and so waits in a line of its own.
    pub(super) fn budgeted(mut self) -> Self {
        self.0[IS_REPEAT] |= BUDGETED;
        self
    }

    pub(super) fn credential(self) -> u64 {
        self.0[CREDENTIAL]
    }

    pub(super) fn is_repeat(self) -> bool {
        self.0[IS_REPEAT] != 0
    }

    /// Whether it repeats an attempt of its own.
    pub(super) fn is_own_repeat(self) -> bool {
        self.0[IS_REPEAT] & !SINGLED_OUT != 0
    }
}

impl Scope {
    pub(super) const ORIGIN: Self = Self { value: Traits([0; 6]), mask: Traits([0; 6]) };

    /// The same method, URL and credential.
    pub(super) fn same(traits: Traits) -> Self {
        Self::new(traits, [!0, !0, !0, !0, 0, !0])
    }

    /// The reads, or the writes, of one credential on one route.
    #[inline]
    pub(super) fn group(traits: Traits) -> Self {
        Self::new(traits, [!0, !0, !0, 0, 0, !0])
    }

    pub(super) fn credential(traits: Traits) -> Self {
        Self::new(traits, [!0, 0, 0, 0, 0, 0])
    }

    #[inline]
    pub(super) fn contains(self, traits: Traits) -> bool {
        (0..traits.0.len()).all(|part| traits.0[part] & self.mask.0[part] == self.value.0[part])
    }

    pub(super) fn covers(self, other: Self) -> bool {
        let is_as_wide = self.mask.0.iter().zip(other.mask.0).all(|(own, other)| own & !other == 0);
        is_as_wide && self.contains(other.value)
    }

    /// The narrowest scope that holds both.
    pub(super) fn joined(self, other: Self) -> Self {
        let kept = |part: usize| {
            let mask = self.mask.0[part] & other.mask.0[part];
            if (self.value.0[part] ^ other.value.0[part]) & mask == 0 { mask } else { 0 }
        };
        Self::new(self.value, std::array::from_fn(kept))
    }

    /// The first attempts within it, or the repeats of one kind, whichever `traits` is.
    pub(super) fn for_attempts_like(mut self, traits: Traits) -> Self {
        (self.value.0[IS_REPEAT], self.mask.0[IS_REPEAT]) = (traits.0[IS_REPEAT], !0);
        self
    }

    /// Whether each is for one model, and not the same.
    pub(super) fn is_apart_from(self, other: Self) -> bool {
        (self.value.0[SUBJECT] ^ other.value.0[SUBJECT])
            & self.mask.0[SUBJECT]
            & other.mask.0[SUBJECT]
            != 0
    }

    pub(super) fn is_one_url(self) -> bool {
        self.mask.0[URL] != 0
    }

    /// Whether some of its requests go to this path.
    pub(super) fn touches(self, path: &str) -> bool {
        route(path) & self.mask.0[ROUTE] == self.value.0[ROUTE]
    }

    /// For logs.
    pub(super) fn label(self) -> &'static str {
        match self.mask.0 {
            _ if self.is_one_url() => "url",
            [0, 0, ..] => "origin",
            [0, ..] => "route",
            [_, 0, ..] => "credential",
            _ => "credential_and_route",
        }
    }

    #[inline]
    fn new(traits: Traits, mask: [u64; 6]) -> Self {
        let value = Traits(std::array::from_fn(|part| traits.0[part] & mask[part]));
        Self { value, mask: Traits(mask) }
    }
}

/// The form in Redis, which `docs/redis.md` describes.
#[cfg(feature = "redis")]
impl Scope {
    /// Sixteen bits tell a few apart, and are too few to test a guessed secret against.
    const SHARED_BITS: [u64; 6] = [0xffff, !0, !0, 0xffff, 0, 0];

    /// What other processes are told of it.
    pub(super) fn shared(self) -> Self {
        Self::new(
            self.value,
            std::array::from_fn(|part| self.mask.0[part] & Self::SHARED_BITS[part]),
        )
    }

    pub(super) fn encode(self) -> String {
        let Self { value, mask } = self.shared();
        let word = |(value, mask)| if mask == 0 { "*".into() } else { format!("{value:x}") };
        let count = mask.0.iter().rposition(|mask| *mask != 0).map_or(0, |last| last + 1).max(2);
        value.0.into_iter().zip(mask.0).take(count).map(word).collect::<Vec<_>>().join("/")
    }

    pub(super) fn decode(text: &str) -> Option<Self> {
        let (mut value, mut mask) = ([0; 6], [0; 6]);
        for (part, word) in text.split('/').enumerate().filter(|(_, word)| *word != "*") {
            *mask.get_mut(part)? = *Self::SHARED_BITS.get(part)?;
            value[part] = u64::from_str_radix(word, 16).ok()?;
        }
        Some(Self::new(Traits(value), mask))
    }
}

/// Shows no hash.
impl std::fmt::Debug for Scope {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.label())
    }
}

#[inline]
fn route(path: &str) -> u64 {
    path.as_bytes().split(|byte| *byte == b'/').filter(|it| is_name(it)).fold(0, hash)
}

/// Whether a path segment names a kind of thing, or a version, and not one of the things.
#[inline]
fn is_name(segment: &[u8]) -> bool {
    let is_version =
        matches!(segment, [b'v', b'0'..=b'9'] | [b'v', b'0'..=b'9', b'a'..=b'z' | b'.', ..]);
    is_version || (1..ID_LENGTH).contains(&segment.len()) && !segment.iter().any(u8::is_ascii_digit)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn traits(method: &str, token: &str, path: &str) -> Traits {
        let request = http::Request::builder().method(method).uri(path);
        Traits::of(
            &request.header("authorization", token).body(()).unwrap().into_parts().0,
            None,
            false,
        )
    }

    #[test]
    fn ids_and_queries_are_no_part_of_a_route() {
        let group = Scope::group(traits("GET", "a", "/v1/items"));
        let same = ["/v1/items/7", "/v1/items/", "/v1/items/3f2a-9c?page=2", "/v1//items/cus_N1x"];
        assert!(same.iter().all(|path| group.contains(traits("HEAD", "a", path))));
        let other = ["/v2/items", "/v1/users", "/v1/items/7/tags", "/v1/items?api_key=b"];
        assert!(!other.iter().any(|path| group.contains(traits("GET", "a", path))));
        assert!(!group.contains(traits("PUT", "a", "/v1/items")));
    }

    #[test]
    fn a_scope_widens_to_what_two_groups_share() {
        let first = Scope::group(traits("GET", "a", "/items"));
        let widened = |token, path| first.joined(Scope::group(traits("GET", token, path)));
        assert_eq!(widened("a", "/items/2"), first);
        assert_eq!(widened("a", "/users").label(), "credential");
        assert_eq!(widened("b", "/items").label(), "route");
        assert_eq!(widened("b", "/users").label(), "origin");
        assert!(widened("b", "/items").covers(first) && !first.covers(widened("b", "/items")));
    }

    #[cfg(feature = "redis")]
    #[test]
    fn the_form_in_redis_is_stable_and_keeps_its_members() {
        let member = traits("GET", "Bearer secret", "/v1/items");
        assert_eq!(Scope::group(member).encode(), "efb2/2e5def416e2d990c/0");
        for text in ["efb2/2e5def416e2d990c".into(), Scope::same(member).encode()] {
            let scope = Scope::decode(&text).unwrap();
            assert!(scope.contains(member));
            assert!(!scope.contains(traits("GET", "Bearer other", "/v1/items")));
        }
        assert_eq!(Scope::decode("*/*"), Some(Scope::ORIGIN));
    }
}
