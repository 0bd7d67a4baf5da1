//! All that is read from an error's message. Each of these has no public type that would tell.

use super::chain::Link;

/// tonic uses hyper-util's connector without its client, and the connector's error type is private.
pub(super) fn is_connector_failure(link: Link<'_>) -> bool {
    matches!(&*link.to_string(), "dns error" | "tcp connect error" | "tcp open error")
}

/// Connectors report a scheme that they do not serve in private types, so only the text tells.
pub(super) fn is_bad_url(link: Link<'_>) -> bool {
    let message = link.to_string();
    ["invalid URL", "unsupported scheme", "missing scheme"]
        .iter()
        .any(|start| message.starts_with(start))
}

/// Catches a reqwest that no downcast can: another version, or one with our feature off.
pub(super) fn is_from_reqwest(link: Link<'_>) -> bool {
    link.to_string().starts_with("error sending request")
}

/// reqwest's errors, of any version, show the URL with its query.
pub(super) fn shows_url(link: Link<'_>) -> bool {
    link.to_string().contains(" for url ")
}
