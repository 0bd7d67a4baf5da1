//! Every metric's name and description.
#![cfg_attr(not(feature = "metrics"), allow(dead_code))]

#[derive(Clone, Copy)]
pub(super) struct Metric {
    pub(super) name: &'static str,
    pub(super) description: &'static str,
}

pub(super) const WAITS: Metric = Metric {
    name: "tower_http_retry_wait_seconds",
    description: "Time that requests waited, before a retry or in a throttle's queue",
};

pub(super) const OPEN_CIRCUITS: Metric = Metric {
    name: "tower_http_retry_open_circuits",
    description: "Circuits that are open or half-open",
};

/// Lists each counter as it defines it, so that none goes undescribed.
macro_rules! counters {
    ($($constant:ident = $name:literal: $description:literal,)+) => {
        $(pub(super) const $constant: Metric =
            Metric { name: concat!("tower_http_retry_", $name), description: $description };)+
        pub(super) const COUNTERS: &[Metric] = &[$($constant),+];
    };
}

counters! {
    ATTEMPTS = "attempts_total": "Attempts that a retry layer began, first ones included",
    RETRIES = "retries_total": "Retries, by the failure that caused them",
    GIVE_UPS = "give_ups_total": "Requests that failed for good, by why no retry followed",
    HOLDS = "holds_total": "Waits named by a server that began to hold other requests back",
    RATE_CUTS = "rate_cuts_total": "Times that a throttle lowered a rate, by the cause",
    TRANSITIONS = "circuit_transitions_total": "Changes of a circuit's state, by the new state",
    HEDGES = "hedges_total": "Copies sent while an attempt was unanswered, by what made them due",
    FAILOVERS = "failovers_total": "Moves to another endpoint, by the failure that caused them",
    RESUMES = "resumes_total": "Resumes of a download after a failure, by that failure",
    TOKEN_FETCHES = "token_fetches_total": "Fetches of a token, by their result",
    GRPC_ATTEMPTS = "grpc_attempts_total": "Attempts that a gRPC layer began, by their kind",
}
