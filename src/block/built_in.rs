//! The marks of vendors' interstitials.
//!
//! Vendors put their scripts and widgets on ordinary pages too, so neither is a mark. Each body
//! mark starts at a real tag, which a page that quotes it has to escape.

use super::Rule;
use http::HeaderMap;
use regex::Regex;
use std::sync::LazyLock;

const HEADERS: [(&str, &str, &str); 5] = [
    ("cloudflare-header", "cf-mitigated", "challenge"),
    ("aws-waf-header", "x-amzn-waf-action", "challenge"),
    ("aws-waf-header", "x-amzn-waf-action", "captcha"),
    ("vercel-header", "x-vercel-mitigated", "challenge"),
    ("siteground-header", "sg-captcha", "challenge"),
];

const PAGES: [(&str, &str); 10] = [
    (
        "cloudflare-page",
        r"<script[^<>]*>\s*(\(function\s*\(\)\s*\{\s*)?window\._cf_chl_opt\s*=\s*\{",
    ),
    (
        "aws-waf-page",
        r"<script[^<>]*>\s*(window\.awsWafCookieDomainList[^;<]*;\s*)?window\.gokuProps\s*=\s*\{",
    ),
    ("datadome-page", r"<script[^<>]*>\s*var\s+dd\s*=\s*\{[^<}]*\.captcha-delivery\.com"),
    (
        "imperva-page",
        r"<iframe[^<>]*/_Incapsula_Resource\?[^<>]*>\s*Request unsuccessful\. Incapsula incident ID",
    ),
    // Ordinary pages have this script too, so it must be all that the page holds.
    (
        "imperva-page",
        concat!(
            r"\A\s*<html>\s*<head>\s*(<meta[^<>]*>\s*)*",
            r"<script[^<>]*/_Incapsula_Resource\?[^<>]*>\s*</script>",
            r"(\s*</?(head|body)>)*\s*</html>\s*\z",
        ),
    ),
    // Its denial page has the version only.
    ("anubis-page", r#"<script\s([^<>]*\s)?id\s*=\s*["']?anubis_(version|challenge)["'\s>]"#),
    // Ordinary pages get such an asset too, so the title must come with it, before or after.
    (
        "fastly-page",
        r"(?s)<title[^<>]*>\s*Client Challenge\s*</title>.*<(script|link|img)\s[^<>]*/_fs-ch-[\w-]+/",
    ),
    (
        "fastly-page",
        r"(?s)<(script|link|img)\s[^<>]*/_fs-ch-[\w-]+/.*<title[^<>]*>\s*Client Challenge\s*</title>",
    ),
    // An article may have this title too, so the notice must be the first text after it.
    (
        "f5-page",
        concat!(
            r"<title[^<>]*>\s*Request Rejected\s*</title>",
            r"(\s|<(/?(head|body|meta|link|div|center|p|br))\b[^<>]*>|<(script|style)\b[^<]*</\w+>)*",
            r"The requested URL was rejected\b([^<]|</?(br|p|b)\b[^<>]*>)*support ID",
        ),
    ),
    ("akamai-page", r#"<\w+\s([^<>]*\s)?id\s*=\s*["']?sec-(if-cpt-container|cpt-if)["'\s>]"#),
];

static PAGE_MARKS: LazyLock<[(&str, Regex); PAGES.len()]> = LazyLock::new(|| {
    PAGES.map(|(name, mark)| (name, Regex::new(&format!("(?i){mark}")).expect("a valid regex")))
});

pub(super) fn check_headers(headers: &HeaderMap) -> Option<Rule> {
    HEADERS.into_iter().find_map(|(rule, name, word)| {
        let lines = headers.get_all(name).into_iter().filter_map(|line| line.to_str().ok());
        let mut values = lines.flat_map(|line| line.split(','));
        values.any(|value| value.trim().eq_ignore_ascii_case(word)).then_some(Rule::BuiltIn(rule))
    })
}

pub(super) fn check_page(html: &str) -> Option<Rule> {
    PAGE_MARKS.iter().find(|(_, mark)| mark.is_match(html)).map(|(name, _)| Rule::BuiltIn(name))
}
