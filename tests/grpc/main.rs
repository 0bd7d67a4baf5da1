//! The gRPC layer between a real tonic client and server.
