//! Finds the first event of a `text/event-stream`, and whether it reports overload.

use std::mem::take;

/// How OpenAI, Anthropic and their likes name a failure that passes, in lower case.
const PASSING_FAILURES: [&str; 7] = [
    "overloaded",
    "rate_limit",
    "server_error",
    "api_error",
    "unavailable",
    "\"code\":429",
    "\"code\":5",
];

/// It keeps no more than it is fed, which the reading limits.
#[derive(Default)]
pub(super) struct FirstEvent {
    line: Vec<u8>,
    is_after_return: bool,
    name: String,
    data: Option<String>,
}

impl FirstEvent {
    /// Says whether the event is now complete. Comments and pings are none.
    pub(super) fn feed(&mut self, bytes: &[u8]) -> bool {
        bytes.iter().any(|&byte| {
            let is_after_return = std::mem::replace(&mut self.is_after_return, byte == b'\r');
            match byte {
                b'\n' if is_after_return => false,
                b'\n' | b'\r' => self.end_line(),
                _ => {
                    self.line.push(byte);
                    false
                }
            }
        })
    }

    /// Only an error is searched, since a generation may hold any word.
    pub(super) fn reports_overload(&self) -> bool {
        let mut data = self.data.as_deref().unwrap_or_default().to_ascii_lowercase();
        data.retain(|c| !c.is_whitespace());
        let is_error = self.name == "error"
            || ["{\"error\":{", "{\"error\":\"", "{\"type\":\"error\""]
                .iter()
                .any(|it| data.starts_with(it));
        is_error && PASSING_FAILURES.iter().any(|word| data.contains(word))
    }

    fn end_line(&mut self) -> bool {
        let line = take(&mut self.line);
        let line = String::from_utf8_lossy(&line);
        match line.trim_start_matches('\u{feff}').split_once(':') {
            Some(("event", name)) => self.name = name.trim().into(),
            Some(("data", data)) => self.data.get_or_insert_default().push_str(data),
            _ if !line.is_empty() => {}
            _ if self.data.is_some() && self.name != "ping" => return true,
            _ => (self.name, self.data) = (String::new(), None),
        }
        false
    }
}
