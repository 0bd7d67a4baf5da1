//! Reads a Redis URL, and refuses one that this build could never connect to.

use crate::util::SettingError;
use redis::{Client, ConnectionAddr};
use std::panic::{AssertUnwindSafe, catch_unwind};

pub(super) fn client(url: &str) -> Result<Client, SettingError> {
    let refuse = |problem: String| SettingError::new("Redis URL", problem);
    let url = url.trim();
    let client = Client::open(url).map_err(|error| {
        let scheme = url.split(':').next().unwrap_or_default().to_ascii_lowercase();
        refuse(match &*scheme {
            "rediss" | "valkeys" if Client::open("rediss://localhost").is_err() => {
                "TLS needs the feature `tokio-rustls-comp` or `tokio-native-tls-comp` of the \
                 `redis` crate; turn one on in your manifest"
                    .into()
            }
            _ => format!("{error}; the form is redis://[[USER]:PASSWORD@]HOST[:PORT][/DB]"),
        })
    })?;
    if !can_set_up_tls(&client) {
        return Err(refuse(
            "rustls has no crypto provider for TLS; call `CryptoProvider::install_default` first, \
             or turn on exactly one of its features `ring` and `aws-lc-rs`"
                .into(),
        ));
    }
    Ok(client)
}

/// rustls panics if it has no provider, and neither it nor redis can be asked beforehand. So this
/// sets TLS up for an empty host name, which fails before any socket is opened.
fn can_set_up_tls(client: &Client) -> bool {
    let mut address = client.get_connection_info().addr().clone();
    let ConnectionAddr::TcpTls { host, .. } = &mut address else { return true };
    host.clear();
    catch_unwind(AssertUnwindSafe(|| drop(Client::open(address).map(|it| it.get_connection()))))
        .is_ok()
}
