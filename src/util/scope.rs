//! The parts of an origin's traffic that a server may treat apart.

use http::Uri;
use http::request::Parts;

/// Headers that say who is asking, besides any that end in `api-key` or `-token`.
const CREDENTIAL_HEADERS: [&[u8]; 3] = [b"authorization", b"apikey", b"ocp-apim-subscription-key"];
const CREDENTIAL_PARAMETERS: [&[u8]; 5] =
    [b"access_token", b"api-key", b"api_key", b"apikey", b"key"];
/// A path segment this long is an id even if it has no digit.
const ID_LENGTH: usize = 32;

/// A credential and a route, each as a hash. A route is a path with its ids taken out.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Group {
    credential: u64,
    route: u64,
}

/// A set of groups: one, all of a credential, all on a route, or the whole origin.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Scope {
    /// Zero outside `mask`.
    value: Group,
    /// The bits in which a member equals `value`.
    mask: Group,
}

impl Group {
    #[inline]
    pub(crate) fn of(request: &Parts) -> Self {
        let headers = request.headers.iter();
        Self::new(&request.uri, headers.map(|(name, value)| (name.as_ref(), value.as_bytes())))
    }

    /// The group of a request with these headers, whose names are in lower case.
    #[inline]
    pub(crate) fn new<'a>(
        uri: &'a Uri,
        headers: impl Iterator<Item = (&'a [u8], &'a [u8])>,
    ) -> Self {
        // A sum, so that their order does not matter.
        let mut credential = 0u64;
        for (_, value) in headers.filter(|(name, _)| is_credential(name)) {
            credential = credential.wrapping_add(hash(0, value));
        }
        for pair in uri.query().unwrap_or("").as_bytes().split(|byte| *byte == b'&') {
            let value = |name: &&[u8]| pair.strip_prefix(*name)?.strip_prefix(b"=");
            if let Some(value) = CREDENTIAL_PARAMETERS.iter().find_map(value) {
                credential = credential.wrapping_add(hash(0, value));
            }
        }
        Self { credential, ..Self::of_path(uri.path()) }
    }

    /// The group of requests to this path that carry no credential.
    #[inline]
    pub(crate) fn of_path(path: &str) -> Self {
        let segments = path.as_bytes().split(|byte| *byte == b'/');
        Self { credential: 0, route: segments.filter(|it| is_name(it)).fold(0, hash) }
    }
}

impl Scope {
    pub(crate) const ORIGIN: Self = Self::new(Group { credential: 0, route: 0 }, 0, 0);

    pub(crate) const fn group(group: Group) -> Self {
        Self::new(group, u64::MAX, u64::MAX)
    }

    pub(crate) const fn credential(group: Group) -> Self {
        Self::new(group, u64::MAX, 0)
    }

    pub(crate) const fn route(group: Group) -> Self {
        Self::new(group, 0, u64::MAX)
    }

    #[inline]
    pub(crate) fn contains(self, group: Group) -> bool {
        Self::new(group, self.mask.credential, self.mask.route) == self
    }

    pub(crate) fn covers(self, other: Self) -> bool {
        let is_as_wide = self.mask.credential & !other.mask.credential == 0
            && self.mask.route & !other.mask.route == 0;
        is_as_wide && self.contains(other.value)
    }

    /// The narrowest scope that holds this one and `group`.
    pub(crate) fn widened_to(self, group: Group) -> Self {
        self.joined(Self::group(group))
    }

    /// The narrowest scope that holds both.
    pub(crate) fn joined(self, other: Self) -> Self {
        let kept = |part: fn(Group) -> u64| {
            let mask = part(self.mask) & part(other.mask);
            if (part(self.value) ^ part(other.value)) & mask == 0 { mask } else { 0 }
        };
        Self::new(self.value, kept(|it| it.credential), kept(|it| it.route))
    }

    /// The same scope for every credential.
    pub(crate) fn for_any_credential(self) -> Self {
        Self::new(self.value, 0, self.mask.route)
    }

    /// For logs.
    pub(crate) fn label(self) -> &'static str {
        match (self.mask.credential, self.mask.route) {
            (0, 0) => "origin",
            (0, _) => "route",
            (_, 0) => "credential",
            _ => "credential_and_route",
        }
    }

    const fn new(group: Group, credential: u64, route: u64) -> Self {
        let value = Group { credential: group.credential & credential, route: group.route & route };
        Self { value, mask: Group { credential, route } }
    }
}

/// The form in Redis: `CREDENTIAL/ROUTE` in hexadecimal, with `*` for any.
#[cfg(feature = "redis")]
impl Scope {
    /// Sixteen bits tell a few clients apart, and are too few to test a guessed secret against.
    const SHARED_BITS: u64 = 0xffff;

    pub(crate) fn encode(self) -> String {
        let part = |value: u64, mask| if mask == 0 { "*".into() } else { format!("{value:x}") };
        let credential = part(self.value.credential & Self::SHARED_BITS, self.mask.credential);
        format!("{credential}/{}", part(self.value.route, self.mask.route))
    }

    pub(crate) fn decode(text: &str) -> Option<Self> {
        let part = |text, mask| match text {
            "*" => Some((0, 0)),
            _ => Some((u64::from_str_radix(text, 16).ok()?, mask)),
        };
        let (credential, route) = text.split_once('/')?;
        let (credential, route) = (part(credential, Self::SHARED_BITS)?, part(route, u64::MAX)?);
        Some(Self::new(Group { credential: credential.0, route: route.0 }, credential.1, route.1))
    }
}

/// Shows no hash.
impl std::fmt::Debug for Scope {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.label())
    }
}

#[inline]
pub(crate) fn is_credential(header: &[u8]) -> bool {
    CREDENTIAL_HEADERS.contains(&header)
        || header.ends_with(b"api-key")
        || header.ends_with(b"-token")
}

/// Whether a path segment names a kind of thing, or a version, and not one of the things.
#[inline]
fn is_name(segment: &[u8]) -> bool {
    let is_version =
        matches!(segment, [b'v', b'0'..=b'9'] | [b'v', b'0'..=b'9', b'a'..=b'z' | b'.', ..]);
    is_version || (1..ID_LENGTH).contains(&segment.len()) && !segment.iter().any(u8::is_ascii_digit)
}

/// Processes compare these through Redis, so it cannot be a library's hash, which may change.
#[inline]
pub(crate) fn hash(seed: u64, bytes: &[u8]) -> u64 {
    let mix = |state: u64, word: u64| {
        let product = u128::from(state ^ word ^ 0x243f_6a88_85a3_08d3) * 0x9e37_79b9_7f4a_7c15;
        product as u64 ^ (product >> 64) as u64
    };
    let (words, rest) = bytes.as_chunks();
    let last = rest.iter().fold(1, |word, byte| word << 8 | u64::from(*byte));
    mix(words.iter().map(|word| u64::from_le_bytes(*word)).fold(seed, mix), last)
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub(crate) fn group(token: &str, path: &str) -> Group {
        Group::of(
            &http::Request::get(path)
                .header("authorization", token)
                .body(())
                .unwrap()
                .into_parts()
                .0,
        )
    }

    #[test]
    fn ids_and_queries_are_no_part_of_a_route() {
        let same = ["/v1/items/7", "/v1/items/", "/v1/items/3f2a-9c?page=2", "/v1//items/cus_N1x"];
        assert!(same.iter().all(|path| group("a", path) == group("a", "/v1/items")));
        let other = ["/v2/items", "/v1/users", "/v1/items/7/tags", "/v1/items?api_key=b"];
        assert!(other.iter().all(|path| group("a", path) != group("a", "/v1/items")));
    }

    #[test]
    fn a_scope_widens_to_what_two_groups_share() {
        let first = group("a", "/items");
        let widened = |token, path| Scope::group(first).widened_to(group(token, path));
        assert_eq!(widened("a", "/items/2"), Scope::group(first));
        assert_eq!(widened("a", "/users"), Scope::credential(first));
        assert_eq!(widened("b", "/items"), Scope::route(first));
        assert_eq!(widened("b", "/users"), Scope::ORIGIN);
        assert!(Scope::route(first).covers(Scope::group(first)));
        assert!(!Scope::route(first).covers(Scope::credential(first)));
    }

    #[cfg(feature = "redis")]
    #[test]
    fn the_form_in_redis_is_stable_and_keeps_its_members() {
        let member = group("Bearer secret", "/v1/items");
        let text = Scope::group(member).encode();
        assert_eq!(text, "efb2/2e5def416e2d990c");
        let scope = Scope::decode(&text).unwrap();
        assert!(scope.contains(member) && !scope.contains(group("Bearer other", "/v1/items")));
        assert_eq!(Scope::decode("*/*"), Some(Scope::ORIGIN));
    }
}
