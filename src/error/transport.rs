//! Reads a client's error chain for evidence of what became of the request.

use super::chain::{Link, chain};
use super::text::{self, TlsFailure};
use crate::attempt::{ErrorClass, ErrorKind};
use std::io;

/// What one link of a chain shows.
#[derive(Clone, Copy)]
enum Evidence {
    /// No attempt can succeed.
    Fatal(ErrorKind),
    /// The request did not reach the application.
    Unsent(ErrorKind),
    #[cfg_attr(not(feature = "h2"), allow(dead_code, reason = "only h2 reports it"))]
    /// The server has gone away from the connection. It may have seen the head, but no body.
    GoneAway,
    /// The exchange broke at some point that this link does not tell.
    Broken(ErrorKind),
}

/// What the links further out have shown.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// There are none.
    Bare,
    Connecting,
    /// The connection may have been open.
    Unknown,
}

/// Classifies a chain as a whole. A fatal link wins, and the innermost link names the cause.
pub(super) fn diagnose(error: Link<'_>) -> (ErrorKind, ErrorClass) {
    let (mut fatal, mut unsent, mut broken) = (None, None, None);
    let mut stage = Stage::Bare;
    for link in chain(error) {
        match evidence(link, stage) {
            Some(Evidence::Fatal(cause)) => fatal = Some(cause),
            Some(Evidence::Unsent(cause)) => unsent = Some(cause),
            Some(Evidence::Broken(cause)) => broken = Some(cause),
            Some(Evidence::GoneAway) => broken = Some(ErrorKind::StreamRefused),
            None => {}
        }
        stage = match unsent {
            Some(ErrorKind::Connect | ErrorKind::ConnectionRefused) => Stage::Connecting,
            _ => Stage::Unknown,
        };
    }
    let unsent_class = if may_follow_redirects(error) {
        ErrorClass::MaybeProcessed
    } else {
        ErrorClass::NeverSent
    };
    match (fatal, unsent, broken) {
        (Some(cause), ..) => (cause, ErrorClass::Permanent),
        (_, Some(_), Some(ErrorKind::Timeout)) => (ErrorKind::ConnectTimeout, unsent_class),
        (_, Some(cause), _) => (cause, unsent_class),
        (.., Some(cause)) => (cause, ErrorClass::MaybeProcessed),
        _ => (ErrorKind::Other, ErrorClass::Permanent),
    }
}

/// Whether the request was never sent, provided that it has a body.
pub(crate) fn is_unsent_but_for_head(error: Link<'_>) -> bool {
    let is_go_away = |link| matches!(evidence(link, Stage::Unknown), Some(Evidence::GoneAway));
    chain(error).any(is_go_away) && !may_follow_redirects(error)
}

/// Whether the error arose while the request's only connection was being made.
pub(super) fn is_unconnected(error: Link<'_>) -> bool {
    let is_connecting =
        |link| matches!(evidence(link, Stage::Unknown), Some(Evidence::Unsent(ErrorKind::Connect)));
    chain(error).any(is_connecting) && !may_follow_redirects(error)
}

fn evidence(link: Link<'_>, stage: Stage) -> Option<Evidence> {
    if stage == Stage::Connecting && text::is_bad_url(link) {
        return Some(Evidence::Fatal(ErrorKind::InvalidRequest));
    }
    if stage == Stage::Connecting && text::is_proxy_login_refused(link) {
        return Some(Evidence::Fatal(ErrorKind::Connect));
    }
    if text::is_unstarted_request(link) {
        return Some(Evidence::Unsent(ErrorKind::Closed));
    }
    if link.is::<tower::timeout::error::Elapsed>() || link.is::<tokio::time::error::Elapsed>() {
        return Some(Evidence::Broken(ErrorKind::Timeout));
    }
    if let Some(error) = link.downcast_ref() {
        return io_evidence(error, stage);
    }
    #[cfg(feature = "hyper-util")]
    if let Some(error) = link.downcast_ref::<hyper_util::client::legacy::Error>() {
        return error.is_connect().then_some(Evidence::Unsent(ErrorKind::Connect));
    }
    #[cfg(feature = "hyper")]
    if let Some(error) = link.downcast_ref() {
        return hyper_evidence(error);
    }
    #[cfg(feature = "h2")]
    if let Some(error) = link.downcast_ref() {
        return h2_evidence(error);
    }
    #[cfg(feature = "rustls")]
    if link.is::<rustls::Error>() {
        return tls_evidence(link, stage).or(Some(Evidence::Fatal(ErrorKind::Tls)));
    }
    #[cfg(feature = "reqwest")]
    if let Some(error) = link.downcast_ref::<reqwest::Error>() {
        return match error {
            _ if error.is_builder() || error.is_redirect() => {
                Some(Evidence::Fatal(ErrorKind::InvalidRequest))
            }
            _ => error.is_timeout().then_some(Evidence::Broken(ErrorKind::Timeout)),
        };
    }
    if text::is_connector_failure(link) {
        return Some(Evidence::Unsent(ErrorKind::Connect));
    }
    tls_evidence(link, stage)
}

fn tls_evidence(link: Link<'_>, stage: Stage) -> Option<Evidence> {
    Some(match text::tls_failure(link)? {
        TlsFailure::Certificate => Evidence::Fatal(ErrorKind::Tls),
        // In a handshake, this is a server that does not speak TLS.
        TlsFailure::Framing if stage == Stage::Connecting => Evidence::Fatal(ErrorKind::Tls),
        // Not `Tls`, which `Error::is_connect` takes for a failed handshake.
        TlsFailure::Framing | TlsFailure::Transient => Evidence::Broken(ErrorKind::Reset),
    })
}

fn io_evidence(error: &io::Error, stage: Stage) -> Option<Evidence> {
    use io::ErrorKind::*;
    if let Some(evidence) = tls_evidence(error, stage) {
        return Some(evidence);
    }
    Some(match error.kind() {
        // A read can fail so too, after the request was written.
        ConnectionRefused if stage == Stage::Unknown => Evidence::Broken(ErrorKind::Reset),
        ConnectionRefused => Evidence::Unsent(ErrorKind::ConnectionRefused),
        TimedOut => Evidence::Broken(ErrorKind::Timeout),
        // An established connection can lose its route too, so these do not prove "never sent".
        ConnectionReset | ConnectionAborted | HostUnreachable | NetworkUnreachable
        | NetworkDown => Evidence::Broken(ErrorKind::Reset),
        BrokenPipe | NotConnected | UnexpectedEof => Evidence::Broken(ErrorKind::Closed),
        // How TLS streams report a bad certificate, whichever version of rustls made it.
        InvalidData if stage == Stage::Connecting => Evidence::Fatal(ErrorKind::Tls),
        _ => return None,
    })
}

#[cfg(feature = "hyper")]
fn hyper_evidence(error: &hyper::Error) -> Option<Evidence> {
    Some(match error {
        _ if text::is_connection_task_gone(error) => Evidence::Broken(ErrorKind::Closed),
        _ if error.is_user() => Evidence::Fatal(ErrorKind::InvalidRequest),
        _ if error.is_parse() => Evidence::Fatal(ErrorKind::InvalidResponse),
        _ if error.is_timeout() => Evidence::Broken(ErrorKind::Timeout),
        _ if error.is_incomplete_message() || error.is_canceled() || error.is_closed() => {
            Evidence::Broken(ErrorKind::Closed)
        }
        _ => return None,
    })
}

#[cfg(feature = "h2")]
fn h2_evidence(error: &h2::Error) -> Option<Evidence> {
    if let Some(io) = error.get_io() {
        return io_evidence(io, Stage::Unknown);
    }
    let is_refusal = error.reason() == Some(h2::Reason::REFUSED_STREAM);
    Some(match error {
        _ if error.is_remote() && error.is_go_away() => Evidence::GoneAway,
        _ if error.is_remote() && is_refusal => Evidence::Unsent(ErrorKind::StreamRefused),
        _ if error.is_reset() => Evidence::Broken(ErrorKind::Reset),
        // h2 closed the connection at one of its own limits, such as `too_many_internal_resets`.
        _ if error.reason() == Some(h2::Reason::ENHANCE_YOUR_CALM) => {
            Evidence::Broken(ErrorKind::Reset)
        }
        _ if error.is_go_away() => Evidence::Fatal(ErrorKind::InvalidResponse),
        // hyper gives a GOAWAY's bare reason to the request that was waiting for a stream. That
        // stream may have opened just before.
        _ if error.reason().is_some() => Evidence::Broken(ErrorKind::Closed),
        _ => return None,
    })
}

/// reqwest follows redirects by default, so the hop that failed may not have been the first.
fn may_follow_redirects(error: Link<'_>) -> bool {
    #[cfg(feature = "reqwest")]
    let is_reqwest = |link: Link<'_>| link.is::<reqwest::Error>();
    #[cfg(not(feature = "reqwest"))]
    let is_reqwest = |_: Link<'_>| false;
    chain(error).any(|link| is_reqwest(link) || text::is_from_reqwest(link))
}
