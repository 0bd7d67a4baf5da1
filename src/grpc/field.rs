//! A value in a service config, read by protobuf's rules for JSON. Errors name its path.

use crate::util::SettingError;
use serde_json::Value;
use std::time::Duration;

pub(super) type Result<T> = std::result::Result<T, SettingError>;

pub(super) fn invalid(problem: String) -> SettingError {
    SettingError::new("service config", problem)
}

pub(super) struct Field<'a> {
    path: String,
    /// `Null` if it is absent.
    value: &'a Value,
}

impl<'a> Field<'a> {
    pub(super) fn root(value: &'a Value) -> Self {
        Self { path: String::new(), value }
    }

    pub(super) fn present(self) -> Option<Self> {
        (!self.value.is_null()).then_some(self)
    }

    pub(super) fn error(&self, problem: &str) -> SettingError {
        match &*self.path {
            "" => invalid(format!("it {problem}")),
            path => invalid(format!("`{path}` {problem}")),
        }
    }

    pub(super) fn expected(&self, wanted: &str) -> SettingError {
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
    pub(super) fn fields<const N: usize>(
        &self,
        names: [&str; N],
        unused: &[&str],
    ) -> Result<[Self; N]> {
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
    pub(super) fn items(&self) -> Result<Vec<Self>> {
        let item = |(index, value)| Self { path: format!("{}[{index}]", self.path), value };
        match self.value {
            Value::Null => Ok(Vec::new()),
            Value::Array(items) => Ok(items.iter().enumerate().map(item).collect()),
            _ => Err(self.expected("a list")),
        }
    }

    /// A string that is absent is empty.
    pub(super) fn text(&self) -> Result<&'a str> {
        match self.value {
            Value::Null => Ok(""),
            value => value.as_str().map(str::trim).ok_or_else(|| self.expected("a string")),
        }
    }

    /// A number, which may be in quotes.
    pub(super) fn number(&self, wanted: &str, is_valid: impl Fn(f64) -> bool) -> Result<f64> {
        let number = self.value.as_f64().or_else(|| self.text().ok()?.parse().ok());
        number
            .filter(|number| number.is_finite() && is_valid(*number))
            .ok_or_else(|| self.expected(wanted))
    }

    pub(super) fn duration(&self) -> Result<Duration> {
        let seconds = self.text().ok().and_then(|text| text.strip_suffix('s')?.parse().ok());
        let duration = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        duration.ok_or_else(|| self.expected(r#"seconds in the form "0.25s""#))
    }
}
