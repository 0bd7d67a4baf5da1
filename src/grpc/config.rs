//! Reads a service config, and checks it as gRFC A6 says.

use super::field::{Field, Result, invalid};
use super::policy::{Codes, MethodConfig, Policy, ServiceConfig, Spacing, Throttling};
use super::status::CODE_NAMES;
use std::time::Duration;
use tonic::Code;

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
