//! What went wrong, and what that says about the request.

/// What an error says about the request that met it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorClass {
    /// The server cannot have acted on the request. Any method is retried.
    NeverSent,
    /// The server may have acted on the request. Only an idempotent one is retried.
    MaybeProcessed,
    /// Another attempt would fail in the same way, or the error is unknown. Nothing is retried.
    Permanent,
}

/// What went wrong. Get it from [`Error::kind`](crate::Error::kind).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The server refused the connection.
    ConnectionRefused,
    /// No connection was made for another reason, such as a name that does not resolve.
    Connect,
    /// No connection was made in time.
    ConnectTimeout,
    /// TLS failed, as with a bad certificate.
    Tls,
    /// The connection or the HTTP/2 stream was reset.
    Reset,
    /// The connection closed before the response's head was complete.
    Closed,
    /// The server did not take the HTTP/2 stream.
    StreamRefused,
    /// The attempt took too long.
    Timeout,
    /// The request cannot be sent as it is.
    InvalidRequest,
    /// The response is not valid HTTP, or cannot be used.
    InvalidResponse,
    /// The request's deadline passed.
    Deadline,
    /// The response's body was cut, or could not be continued.
    Body,
    /// The response's body stopped arriving.
    Stalled,
    /// A throttle kept the request back.
    Throttled,
    /// A circuit breaker kept the request back.
    CircuitOpen,
    /// The response was a block page.
    Blocked,
    /// A hook failed or a token could not be fetched, so the request was not sent.
    Prepare,
    /// The stack was [closed](crate::StandardLayer::close). The class says whether the request
    /// was ever sent.
    ShutDown,
    /// An error that this crate does not know.
    Other,
}

impl ErrorKind {
    /// The value of `error.type` in logs and metrics.
    pub(crate) const fn label(self) -> &'static str {
        self.words().0
    }

    /// Whether one of our layers kept the request back.
    pub(crate) const fn is_refusal(self) -> bool {
        matches!(self, Self::Throttled | Self::CircuitOpen)
    }

    /// A client reads no body before it has a connection.
    pub(crate) const fn leaves_body_unread(self) -> bool {
        use ErrorKind::{Connect, ConnectTimeout, ConnectionRefused, Prepare, Tls};
        self.is_refusal()
            || matches!(self, ConnectionRefused | Connect | ConnectTimeout | Tls | Prepare)
    }

    /// In words of our own: a client's message may hold the URL and its query.
    pub(crate) const fn description(self) -> &'static str {
        self.words().1
    }

    const fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::ConnectionRefused => ("connection_refused", "connection refused"),
            Self::Connect => ("connect_failed", "could not connect"),
            Self::ConnectTimeout => ("connect_timeout", "timed out while connecting"),
            Self::Tls => ("tls", "TLS failed"),
            Self::Reset => ("reset", "connection or stream reset"),
            Self::Closed => {
                ("connection_closed", "connection closed before the response was complete")
            }
            Self::StreamRefused => ("stream_refused", "the server refused the HTTP/2 stream"),
            Self::Timeout => ("timeout", "timed out"),
            Self::InvalidRequest => ("invalid_request", "the request could not be sent as it is"),
            Self::InvalidResponse => ("invalid_response", "the response is not valid HTTP"),
            Self::Other => ("_OTHER", "the request failed"),
            Self::Deadline => ("deadline", "timed out"),
            Self::Body => ("body", "the body was cut short"),
            Self::Stalled => ("body_stalled", "timed out while waiting for more of the body"),
            Self::Throttled => ("throttled", "held back by the throttle"),
            Self::CircuitOpen => ("circuit_open", "the circuit is open"),
            Self::Prepare => ("prepare", "the request could not be prepared"),
            Self::ShutDown => ("shut_down", "the client is shutting down"),
            Self::Blocked => ("blocked", "the server sent a block page"),
        }
    }
}
