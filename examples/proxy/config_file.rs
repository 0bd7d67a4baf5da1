//! Reads the file of `--config`.

use std::path::Path;
use tower_http_retry::config::Config;

/// toml's own message quotes the line, which may hold a credential.
pub fn read(path: &Path) -> Result<Config, String> {
    let name = path.display();
    let text =
        std::fs::read_to_string(path).map_err(|error| format!("cannot read {name}: {error}"))?;
    toml::from_str(&text).map_err(|error| {
        match error.span().and_then(|span| text.get(..span.start)) {
            Some(before) => {
                format!("{name}, line {}: {}", before.split('\n').count(), error.message())
            }
            None => format!("{name}: {}", error.message()),
        }
    })
}
