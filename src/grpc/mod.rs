//! Retries and hedging for gRPC, as a service config describes them.
