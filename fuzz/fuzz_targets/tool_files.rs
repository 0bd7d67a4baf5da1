//! The tool's files of headers and GraphQL mean the same with any line ending, and no string or
//! comment makes a mutation pass for a read.
#![no_main]

// The tool's library does not export them.
#[path = "../../cli/src/export/graphql.rs"]
mod graphql;
#[path = "../../cli/src/header.rs"]
mod header;
#[path = "../../cli/src/text_file.rs"]
mod text_file;

use arbitrary::Arbitrary;
use std::sync::LazyLock;
use tempfile::NamedTempFile;
use tower_http_retry_fuzz::pick;

static FILE: LazyLock<NamedTempFile> = LazyLock::new(|| NamedTempFile::new().unwrap());

#[derive(Arbitrary, Debug)]
enum Input<'a> {
    Headers(&'a str),
    /// Whether the second operation is a mutation, and the first one's argument.
    Query(bool, u8, &'a str),
}

fn check_headers(text: &str, newline: &str) {
    let read = |text: String| {
        std::fs::write(FILE.path(), text).unwrap();
        header::collect(&[format!("@{}", FILE.path().display())], None)
    };
    let text = text.replace('\r', "");
    let plain = read(text.clone());
    assert_eq!(read(format!("\u{feff}{}", text.replace('\n', newline))), plain);
    for (name, value) in plain.iter().flatten() {
        assert!(value.is_sensitive() || name == "user-agent");
    }
}

fn check_query(is_mutation: bool, style: u8, text: &str, newline: &str) {
    let line = text.replace(['\0', '\r', '\n'], "");
    let argument = match style % 3 {
        0 => serde_json::Value::from(text).to_string(),
        1 => format!("\"\"\"\n{}\n\"\"\"", line.replace("\"\"\"", "\\\"\"\"")),
        _ => format!("1 # {line}\n"),
    };
    let second = if is_mutation { "mutation" } else { "query" };
    let text = format!("query A {{ a(b: {argument}) }} {second} B {{ c(after: $d, e: \"f\") }}");
    std::fs::write(FILE.path(), text.replace('\n', newline)).unwrap();
    let query = graphql::Query::read(FILE.path()).unwrap();
    assert_eq!(query.text, text);
    assert_eq!((query.is_read_only(), query.cursor_variable()), (!is_mutation, Ok("d")), "{text}");
}

libfuzzer_sys::fuzz_target!(|input: (u8, Input<'_>)| {
    let newline = pick(&["\n", "\r\n", "\r"], input.0);
    match input.1 {
        Input::Headers(text) => check_headers(text, newline),
        Input::Query(is_mutation, style, text) => check_query(is_mutation, style, text, newline),
    }
});
