//! Small tools that know nothing of retries.

pub(crate) mod clock;
pub(crate) mod headers;
pub(crate) mod key;
pub(crate) mod known_header;
pub(crate) mod origin;
pub(crate) mod scope;
pub(crate) mod table;

mod accessors;
mod lock;
mod random;
mod server_url;
mod setting;

pub use setting::SettingError;

pub(crate) use {
    accessors::inner_accessors, lock::lock, random::unique_bits, server_url::server_url,
};
