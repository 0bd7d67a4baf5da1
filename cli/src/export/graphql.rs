//! The little that `export` needs to know about a GraphQL query.

use crate::text_file;
use regex::Regex;
use std::path::Path;

/// A block string, a string, a comment, a name or variable, or a brace.
const TOKEN: &str = r#"(?s:"""(?:\\"""|.)*?""")|"(?:\\.|[^"\\\n])*"|#.*|\$?\w+|[{}]"#;

pub struct Query {
    pub text: String,
    /// Without comments.
    tokens: Vec<String>,
}

impl Query {
    pub fn read(path: &Path) -> Result<Self, String> {
        let (text, token) = (text_file::read(path)?, Regex::new(TOKEN).expect("a valid regex"));
        let tokens = token.find_iter(&text).map(|token| token.as_str().to_owned());
        let tokens: Vec<_> = tokens.filter(|token| !token.starts_with('#')).collect();
        if !tokens.iter().any(|token| token == "{") {
            return Err(format!("{} holds no GraphQL query", path.display()));
        }
        Ok(Self { text, tokens })
    }

    /// Whether it has no mutation. By writing `query`, the user has said that it only reads.
    pub fn is_read_only(&self) -> bool {
        let mut depth = 0_usize;
        !self.tokens.iter().any(|token| {
            depth = (depth + usize::from(token == "{")).saturating_sub((token == "}").into());
            depth == 0 && token == "mutation"
        })
    }

    /// The variable in `after: $variable`.
    pub fn cursor_variable(&self) -> Result<&str, &'static str> {
        let after = self.tokens.windows(2).filter(|pair| pair[0] == "after");
        let mut names = after.filter_map(|pair| pair[1].strip_prefix('$'));
        let first = names.next().ok_or(
            "the query takes no cursor: give its connection `after: $after`, or name another \
             strategy with --next",
        )?;
        match names.all(|other| other == first) {
            true => Ok(first),
            false => Err("the query has several cursors: name the list's variable with --param"),
        }
    }
}
