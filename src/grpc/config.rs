//! A service config: the settings that a call follows, read and checked as gRFC A6 says.

use super::status::CODE_NAMES;
use crate::util::SettingError;
use serde_json::Value;
use std::collections::HashMap;
use std::time::Duration;
use tonic::Code;

/// A set of status codes, one bit each.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Codes(u32);

impl Codes {
    pub(super) fn with(self, code: Code) -> Self {
        Self(self.0 | 1 << code as u32)
    }

    pub(super) fn contains(self, code: Code) -> bool {
        self.with(code) == self
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Policy {
    pub(super) max_attempts: u32,
    /// The retryable codes, or for hedging the non-fatal ones.
    pub(super) codes: Codes,
    pub(super) spacing: Spacing,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Spacing {
    Retry { initial: Duration, multiplier: f64, max: Duration },
    Hedge { delay: Duration },
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct MethodConfig {
    pub(super) policy: Option<Policy>,
    pub(super) timeout: Option<Duration>,
}

/// In thousandths of a token.
#[derive(Clone, Copy, Debug)]
pub(super) struct Throttling {
    pub(super) max_tokens: u32,
    pub(super) token_ratio: u32,
}

#[derive(Debug, Default)]
pub(super) struct ServiceConfig {
    /// By `SERVICE/METHOD`, by `SERVICE`, and the default under an empty name.
    pub(super) methods: HashMap<String, MethodConfig>,
    pub(super) throttling: Option<Throttling>,
}

impl ServiceConfig {
    /// The most specific entry for a request's path, which may begin with a prefix.
    pub(super) fn method(&self, path: &str) -> MethodConfig {
        let (front, _) = path.rsplit_once('/').unwrap_or_default();
        let start = front.rfind('/').map_or(0, |slash| slash + 1);
        let names = [&path[start..], &front[start..], ""];
        names.into_iter().find_map(|name| self.methods.get(name)).copied().unwrap_or_default()
    }
}

/// The client's own limits, which no service config can raise.
#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    pub(super) max_attempts: u32,
    pub(super) max_retry_after: Duration,
    pub(super) replay_bytes: usize,
}

pub(super) fn parse(json: &str) -> Result<ServiceConfig> {
    let json = serde_json::from_str(json.trim_start_matches('\u{feff}'))
        .map_err(|error| invalid(format!("it is not JSON: {error}")))?;
    let [entries, retry_throttling] = Field::root(&json).fields(
        ["methodConfig", "retryThrottling"],
        &["loadBalancingPolicy", "loadBalancingConfig", "healthCheckConfig"],
    )?;
    let throttling = retry_throttling.present().map(throttling).transpose()?;
    let mut config = ServiceConfig { throttling, ..ServiceConfig::default() };
    for entry in entries.items()? {
        let [names, timeout, retry, hedging] = entry.fields(
            ["name", "timeout", "retryPolicy", "hedgingPolicy"],
            &["waitForReady", "maxRequestMessageBytes", "maxResponseMessageBytes"],
        )?;
        let policy = match (retry.present(), hedging.present()) {
            (Some(_), Some(_)) => {
                return Err(entry.error("has both a retryPolicy and a hedgingPolicy"));
            }
            (Some(retry), None) => Some(retry_policy(&retry)?),
            (None, hedging) => hedging.as_ref().map(hedging_policy).transpose()?,
        };
        // gRPC's other clients take a timeout of zero for none.
        let timeout =
            timeout.present().map(|it| it.duration()).transpose()?.filter(|it| !it.is_zero());
        for name in names.items()? {
            if config
                .methods
                .insert(method_name(&name)?, MethodConfig { policy, timeout })
                .is_some()
            {
                return Err(name.error("repeats an earlier name"));
            }
        }
    }
    Ok(config)
}

fn method_name(name: &Field<'_>) -> Result<String> {
    let [service, method] = name.fields(["service", "method"], &[])?;
    for part in [&service, &method] {
        if part.text()?.contains(['/', '*']) {
            return Err(part.expected("a plain name, or left out to match all"));
        }
    }
    match (service.text()?, method.text()?) {
        (service, "") => Ok(service.to_owned()),
        ("", _) => Err(name.error("has a method but no service")),
        (service, method) => Ok(format!("{service}/{method}")),
    }
}

fn retry_policy(policy: &Field<'_>) -> Result<Policy> {
    let [attempts, initial, max, multiplier, retryable] = policy.fields(
        [
            "maxAttempts",
            "initialBackoff",
            "maxBackoff",
            "backoffMultiplier",
            "retryableStatusCodes",
        ],
        &[],
    )?;
    let max_attempts = max_attempts(&attempts)?;
    let spacing = Spacing::Retry {
        initial: backoff(&initial)?,
        max: backoff(&max)?,
        multiplier: multiplier.number("a number above 0", |number| number > 0.0)?,
    };
    let codes = codes(&retryable)?;
    if codes == Codes::default() {
        return Err(retryable.expected("a list of at least one status code"));
    }
    Ok(Policy { max_attempts, codes, spacing })
}

fn hedging_policy(policy: &Field<'_>) -> Result<Policy> {
    let [attempts, delay, non_fatal] =
        policy.fields(["maxAttempts", "hedgingDelay", "nonFatalStatusCodes"], &[])?;
    let delay = delay.present().map_or(Ok(Duration::ZERO), |delay| delay.duration())?;
    Ok(Policy {
        max_attempts: max_attempts(&attempts)?,
        codes: codes(&non_fatal)?,
        spacing: Spacing::Hedge { delay },
    })
}

fn throttling(throttling: Field<'_>) -> Result<Throttling> {
    let [max_tokens, ratio] = throttling.fields(["maxTokens", "tokenRatio"], &[])?;
    // Further decimals are dropped. The addend makes up for 1.001 being a little less as a float.
    let thousandths = |number: f64| (number * 1000.0 + 1e-6) as u32;
    let max_tokens = max_tokens
        .number("a number from 0.001 to 1000", |number| (0.001..=1000.0).contains(&number))?;
    let ratio = ratio.number("a number of at least 0.001", |number| number >= 0.001)?;
    Ok(Throttling { max_tokens: thousandths(max_tokens), token_ratio: thousandths(ratio) })
}

fn max_attempts(field: &Field<'_>) -> Result<u32> {
    Ok(field.number("a whole number above 1", |number| number > 1.0 && number.fract() == 0.0)?
        as u32)
}

fn backoff(field: &Field<'_>) -> Result<Duration> {
    Some(field.duration()?).filter(|it| !it.is_zero()).ok_or_else(|| field.expected("above zero"))
}

fn codes(list: &Field<'_>) -> Result<Codes> {
    list.items()?.iter().try_fold(Codes::default(), |codes, item| {
        let name = item.text().unwrap_or_default();
        let number = match CODE_NAMES.iter().position(|known| known.eq_ignore_ascii_case(name)) {
            Some(number) => number as i32,
            None => item.number(r#"a status code, such as "UNAVAILABLE" or 14"#, |number| {
                number.fract() == 0.0 && (0.0..CODE_NAMES.len() as f64).contains(&number)
            })? as i32,
        };
        Ok(codes.with(Code::from_i32(number)))
    })
}

type Result<T> = std::result::Result<T, SettingError>;

fn invalid(problem: String) -> SettingError {
    SettingError::new("service config", problem)
}

/// A value, read by protobuf's rules for JSON. Errors name its path.
struct Field<'a> {
    path: String,
    /// `Null` if it is absent.
    value: &'a Value,
}

impl<'a> Field<'a> {
    fn root(value: &'a Value) -> Self {
        Self { path: String::new(), value }
    }

    fn present(self) -> Option<Self> {
        (!self.value.is_null()).then_some(self)
    }

    fn error(&self, problem: &str) -> SettingError {
        match &*self.path {
            "" => invalid(format!("it {problem}")),
            path => invalid(format!("`{path}` {problem}")),
        }
    }

    fn expected(&self, wanted: &str) -> SettingError {
        let found = match self.value {
            Value::Null => "missing".into(),
            Value::Array(items) if items.is_empty() => "empty".into(),
            Value::Array(_) => "a list".into(),
            Value::Object(_) => "an object".into(),
            scalar => scalar.to_string(),
        };
        self.error(&format!("is {found}, but must be {wanted}"))
    }

    /// An object's fields of these names. Others are skipped, as later versions of gRPC may add
    /// them, with a warning unless they are among the `unused`.
    fn fields<const N: usize>(&self, names: [&str; N], unused: &[&str]) -> Result<[Self; N]> {
        let object = self.value.as_object().ok_or_else(|| self.expected("an object"))?;
        let path = |name: &str| {
            format!("{}{}{name}", self.path, if self.path.is_empty() { "" } else { "." })
        };
        let mut fields = names.map(|name| Self { path: path(name), value: &Value::Null });
        for (key, value) in object {
            // Protobuf allows `max_attempts`, and configs written for Go often have `MaxAttempts`.
            let plain = key.replace('_', "");
            let is_key = |name: &&str| name.eq_ignore_ascii_case(&plain);
            match names.iter().position(is_key).map(|index| &mut fields[index]) {
                Some(field) if field.value.is_null() => field.value = value,
                Some(field) => return Err(field.error("is given twice")),
                None if unused.iter().any(is_key) => {}
                None => tracing::warn!(
                    target: "tower_http_retry::grpc",
                    field = path(key),
                    "the service config has an unknown field"
                ),
            }
        }
        Ok(fields)
    }

    /// A list that is absent is empty.
    fn items(&self) -> Result<Vec<Self>> {
        let item = |(index, value)| Self { path: format!("{}[{index}]", self.path), value };
        match self.value {
            Value::Null => Ok(Vec::new()),
            Value::Array(items) => Ok(items.iter().enumerate().map(item).collect()),
            _ => Err(self.expected("a list")),
        }
    }

    /// A string that is absent is empty.
    fn text(&self) -> Result<&'a str> {
        match self.value {
            Value::Null => Ok(""),
            value => value.as_str().map(str::trim).ok_or_else(|| self.expected("a string")),
        }
    }

    /// A number, which may be in quotes.
    fn number(&self, wanted: &str, is_valid: impl Fn(f64) -> bool) -> Result<f64> {
        let number = self.value.as_f64().or_else(|| self.text().ok()?.parse().ok());
        number
            .filter(|number| number.is_finite() && is_valid(*number))
            .ok_or_else(|| self.expected(wanted))
    }

    fn duration(&self) -> Result<Duration> {
        let seconds = self.text().ok().and_then(|text| text.strip_suffix('s')?.parse().ok());
        let duration = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        duration.ok_or_else(|| self.expected(r#"seconds in the form "0.25s""#))
    }
}
