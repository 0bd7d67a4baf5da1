//! The body of a POST.

use super::pointer::Pointer;
use crate::util::SettingError;
use serde::de::IgnoredAny;
use std::fmt;

/// The JSON that [`Paginator::post`](super::Paginator::post) sends for each page, with the cursor
/// or offset put in. The rest is sent as it was written.
#[derive(Clone)]
#[must_use]
pub struct JsonBody {
    /// Valid and trimmed.
    pub(super) text: String,
    pub(super) is_read_only: bool,
    pub(super) is_graphql: bool,
}

impl JsonBody {
    /// A body of this JSON text.
    ///
    /// # Errors
    ///
    /// If the text is not JSON.
    pub fn new(json: impl AsRef<str>) -> Result<Self, SettingError> {
        let text = valid("JSON body", json.as_ref())?.into();
        Ok(Self { text, is_read_only: false, is_graphql: false })
    }

    /// A GraphQL request. `variables` is a JSON object, such as `{}`. A reply with `errors` fails,
    /// whatever its status.
    ///
    /// # Errors
    ///
    /// If `variables` is not a JSON object.
    pub fn graphql(query: &str, variables: &str) -> Result<Self, SettingError> {
        let variables = valid("variables", variables)?;
        if !variables.starts_with('{') {
            return Err(SettingError::new("variables", "they must be a JSON object"));
        }
        let text =
            format!(r#"{{"query":{},"variables":{variables}}}"#, serde_json::Value::from(query));
        Ok(Self { text, is_read_only: false, is_graphql: true })
    }

    /// Declares that the request only reads, so that a retry layer may send it again. Without
    /// this, a POST that may have reached the server is not retried.
    pub fn read_only(self, is_read_only: bool) -> Self {
        Self { is_read_only, ..self }
    }

    /// The text with each field set. A field is a pointer, or the name of a top-level member.
    pub(super) fn with_fields(&self, fields: &[(String, String)]) -> Result<String, SettingError> {
        fields.iter().try_fold(self.text.clone(), |text, (field, json)| {
            let json = valid("value for the body", json)?;
            Pointer::of_field(field)?.set(&text, json).ok_or_else(|| {
                SettingError::new("JSON body", format!("it has no object to hold {field:?}"))
            })
        })
    }
}

fn valid<'a>(setting: &'static str, json: &'a str) -> Result<&'a str, SettingError> {
    let json = json.trim_start_matches('\u{feff}');
    match serde_json::from_str::<IgnoredAny>(json) {
        Ok(_) => Ok(json.trim_ascii()),
        Err(error) => Err(SettingError::new(setting, format!("it is not JSON: {error}"))),
    }
}

/// Leaves out the text, which may hold credentials.
impl fmt::Debug for JsonBody {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JsonBody").field("is_read_only", &self.is_read_only).finish_non_exhaustive()
    }
}
