//! What the tool reads from servers comes back as it was put in, and an incremental run's mark is
//! never late.
#![no_main]
#![allow(dead_code, reason = "the tool uses the rest")]

// The tool's library does not export them.
#[path = "../../cli/src/decode.rs"]
mod decode;
#[path = "../../cli/src/export/format.rs"]
mod format;
#[path = "../../cli/src/export/mark.rs"]
mod mark;
#[path = "../../cli/src/crawl/rules.rs"]
mod rules;
#[path = "../../cli/src/crawl/sitemap.rs"]
mod sitemap;
#[path = "../../cli/src/text_file.rs"]
mod text_file;

use arbitrary::Arbitrary;
use mark::{Reading, Value};
use rules::Rules;
use sitemap::Listing;
use std::time::Duration;
use tower_http_retry_fuzz::{chunks, read, reply, run};
use url::{Position, Url};

#[derive(Arbitrary, Debug)]
enum Input<'a> {
    File(&'a [u8]),
    Sitemap(Vec<&'a str>),
    /// The values of a run, its milliseconds, and the size of its first page.
    Run(Vec<&'a str>, u32, u8),
    Field(&'a str, &'a str),
    /// A path, and a `robots.txt`.
    Robots(&'a str, &'a [u8]),
    /// A frame size, and the content of each member.
    Gzip(u8, Vec<&'a [u8]>),
}

fn check_sitemap(urls: &[&str]) {
    let urls: Vec<_> = urls.iter().map(|url| url.replace(['\0', '\r'], "")).collect();
    let escaped = urls.iter().map(|url| url.replace('&', "&amp;").replace('<', "&#60;"));
    let entries: String = escaped.map(|url| format!("<url><loc>{url}</loc></url>")).collect();
    let xml = format!("<urlset>{entries}</urlset>");
    assert!(matches!(sitemap::parse(xml.clone().into()), Ok(Listing::Pages(read)) if read == urls));
    assert!(sitemap::parse(xml.replace("</urlset>", "").into()).is_err(), "a cut is not noticed");
}

fn check_run(texts: &[&str], millis: u32, first_page: u8) {
    let values: Vec<_> =
        texts.iter().filter_map(|it| Some((Value::read(it)?, it.to_string()))).collect();
    let took = Duration::from_millis(millis.into());
    let reading =
        Reading { took, first_page: first_page.into(), first_try: None, dropped_changes: false };
    if let Some(mark) = mark::choose(|| Ok(values.iter().cloned().map(Ok)), &reading).unwrap() {
        assert!(values.iter().any(|(value, _)| Some(*value) > Value::read(&mark)));
    }
}

fn check_field(json: &str, pointer: &str) {
    let found = format::field(json, pointer);
    let Ok(record) = serde_json::from_str::<serde_json::Value>(json) else { return };
    let text = record.to_string();
    if let Some(expected) = record.pointer(pointer) {
        assert_eq!(format::field(&text, pointer), Some(&*expected.to_string()), "{found:?}");
    }
}

fn check_robots(path: &str, file: &[u8]) {
    let Ok(url) = Url::parse(&format!("http://site.test/{path}")) else { return };
    let rules = Rules::parse(file, "bot/1");
    rules.allow(&url);
    assert!(rules.delay >= 0.0);
    let own = url[Position::BeforePath..Position::AfterQuery].replace('$', "%24");
    // A stray `%` would change its meaning beside an escape.
    if !path.contains('%') && url.path() != "/robots.txt" {
        let file = format!("User-agent: *\nDisallow: {own}$");
        assert!(!Rules::parse(file.as_bytes(), "bot/1").allow(&url), "{file}");
    }
}

fn check_gzip(frame_size: u8, members: &[&[u8]]) {
    let decoded = |packed: &[u8]| {
        let body = chunks(packed, frame_size.into(), false);
        run(read(decode::prepare(reply(200, &[("content-encoding", "gzip")], body)).into_body()))
    };
    let packed: Vec<_> =
        members.iter().flat_map(|it| format::Format::Gzip.encode(it).unwrap().to_vec()).collect();
    assert_eq!(decoded(&packed), (members.concat(), true));
    if let [cut @ .., _] = &packed[..] {
        assert!(!decoded(cut).1, "a cut is not noticed");
    }
    decoded(&members.concat());
}

libfuzzer_sys::fuzz_target!(|input: Input<'_>| match input {
    Input::File(bytes) => drop(sitemap::parse(bytes.into())),
    Input::Sitemap(urls) => check_sitemap(&urls),
    Input::Run(texts, millis, first_page) => check_run(&texts, millis, first_page),
    Input::Field(json, pointer) => check_field(json, pointer),
    Input::Robots(path, file) => check_robots(path, file),
    Input::Gzip(frame_size, members) => check_gzip(frame_size, &members),
});
