//! All that is read from an error's message. Each of these has no public type that would tell.

use super::chain::Link;

/// Whether the rest of the chain is a connector's error.
pub(super) fn is_connector_failure(link: Link<'_>) -> bool {
    match &*link.to_string() {
        // hyper-util's connector, whose error type is private, and its client with our feature off.
        "dns error" | "tcp connect error" | "tcp open error" | "client error (Connect)" => true,
        // tonic, with any connector.
        "transport error" => {
            link.source().is_some_and(|cause| format!("{cause:?}").starts_with("ConnectError("))
        }
        // hyper 0.14.
        message => message.starts_with("error trying to connect"),
    }
}

/// hyper-util says so only while it still holds the request, of which nothing was written.
pub(super) fn is_unstarted_request(link: Link<'_>) -> bool {
    link.to_string() == "client error (Canceled)"
}

/// hyper blames its user when a connection's task ends with a request in hand. Older releases do
/// that to a request that waits for a stream at a GOAWAY.
#[cfg(feature = "hyper")]
pub(super) fn is_connection_task_gone(link: Link<'_>) -> bool {
    link.to_string() == "dispatch task is gone"
        && link.source().is_none_or(|cause| cause.to_string() != "user code panicked")
}

/// A 407 to CONNECT, from hyper-util's tunnel or from reqwest before it used that.
pub(super) fn is_proxy_login_refused(link: Link<'_>) -> bool {
    matches!(
        &*link.to_string(),
        "tunnel error: proxy authorization required" | "proxy authentication required"
    )
}

/// Connectors report a scheme that they do not serve in private types, so only the text tells.
pub(super) fn is_bad_url(link: Link<'_>) -> bool {
    let message = link.to_string();
    ["invalid URL", "unsupported scheme", "missing scheme", "Connecting to HTTPS without TLS"]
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

/// How TLS failed.
#[derive(Clone, Copy)]
pub(super) enum TlsFailure {
    /// One side does not accept the other's certificate.
    Certificate,
    /// A record was damaged on its way, or the peer had trouble of its own.
    Transient,
    /// The bytes are not the TLS record that was due.
    Framing,
}

/// h2 keeps only the text of a TLS error, and native-tls hides the platform's error type.
pub(super) fn tls_failure(link: Link<'_>) -> Option<TlsFailure> {
    let message = link.to_string();
    of_rustls(&message).or_else(|| of_openssl(&message)).or_else(|| of_platform(link))
}

fn of_rustls(message: &str) -> Option<TlsFailure> {
    if let Some(alert) = message.strip_prefix("received fatal alert: ") {
        return match alert {
            "InternalError" | "BadRecordMac" | "DecryptionFailed" | "RecordOverflow" => {
                Some(TlsFailure::Transient)
            }
            _ if alert.contains("Certificate") || alert == "UnknownCA" => {
                Some(TlsFailure::Certificate)
            }
            _ => None,
        };
    }
    let starts = |starts: &[&str]| starts.iter().any(|start| message.starts_with(start));
    if starts(&["cannot decrypt peer's message", "peer sent excess record size"]) {
        return Some(TlsFailure::Transient);
    }
    starts(&["received corrupt message", "received unexpected message:", "peer misbehaved:"])
        .then_some(TlsFailure::Framing)
}

fn of_openssl(message: &str) -> Option<TlsFailure> {
    const REASONS: [(&str, TlsFailure); 13] = [
        ("certificate verify failed", TlsFailure::Certificate),
        ("alert bad certificate", TlsFailure::Certificate),
        ("alert certificate", TlsFailure::Certificate),
        ("alert unsupported certificate", TlsFailure::Certificate),
        ("alert unknown ca", TlsFailure::Certificate),
        ("bad record mac", TlsFailure::Transient),
        ("decryption failed", TlsFailure::Transient),
        ("alert internal error", TlsFailure::Transient),
        ("alert record overflow", TlsFailure::Transient),
        ("wrong version number", TlsFailure::Framing),
        ("length too long", TlsFailure::Framing),
        ("bad record type", TlsFailure::Framing),
        ("unexpected record", TlsFailure::Framing),
    ];
    let (_, reasons) = message.split_once(":SSL routines:")?;
    REASONS.iter().find(|(reason, _)| reasons.contains(reason)).map(|(_, failure)| *failure)
}

/// Windows and macOS translate their messages, but `Debug` shows the code.
fn of_platform(link: Link<'_>) -> Option<TlsFailure> {
    let debug = format!("{link:?}");
    let code_after = |start| debug.strip_prefix(start)?.split([',', ' ']).next()?.parse().ok();
    let of_windows = code_after("Os { code: ").and_then(of_schannel);
    of_windows.or_else(|| code_after("Error { code: ").and_then(of_secure_transport))
}

fn of_schannel(code: i32) -> Option<TlsFailure> {
    match code.cast_unsigned() {
        // CERT_E_*, but for CERT_E_REVOCATION_FAILURE, which is a server that did not answer.
        0x800B_0101..=0x800B_010D | 0x800B_010F..=0x800B_0114
        // SEC_E_WRONG_PRINCIPAL, _UNTRUSTED_ROOT, _CERT_UNKNOWN and _CERT_EXPIRED.
        | 0x8009_0322 | 0x8009_0325 | 0x8009_0327 | 0x8009_0328
        // CRYPT_E_REVOKED and TRUST_E_CERT_SIGNATURE.
        | 0x8009_2010 | 0x8009_6004 => Some(TlsFailure::Certificate),
        // SEC_E_MESSAGE_ALTERED and SEC_E_DECRYPT_FAILURE.
        0x8009_030F | 0x8009_0330 => Some(TlsFailure::Transient),
        _ => None,
    }
}

fn of_secure_transport(code: i32) -> Option<TlsFailure> {
    match -i64::from(code) {
        // errSSL: an invalid chain, a bad certificate, an unknown root, its dates, another host.
        9807 | 9808 | 9812..=9815 | 9843
        // errSec: another host, another use, its dates or revoked, not trusted, valid for too long.
        | 67602 | 67609 | 67818..=67820 | 67843 | 67901 => Some(TlsFailure::Certificate),
        // errSSL: a damaged record at the peer or here, and the peer's internal error.
        9820..=9822 | 9845..=9847 | 9838 => Some(TlsFailure::Transient),
        _ => None,
    }
}
