//! A wait does not depend on how its headers are written, and a number is read exactly.
#![no_main]

use http::HeaderValue;
use std::time::Duration;
use tower_http_retry_fuzz::{Line, WAIT_HEADERS, headers, wait};

libfuzzer_sys::fuzz_target!(|input: (u32, Vec<Line<'_>>)| {
    let (millis, lines) = input;
    let plain = headers(WAIT_HEADERS, lines.iter().copied());
    let expected = wait(&plain);

    // Only the order within one name may matter, as it does in parallel lists.
    let mut sorted = lines.clone();
    sorted.sort_by_key(|line| usize::from(line.name) % WAIT_HEADERS.len());
    assert_eq!(wait(&headers(WAIT_HEADERS, sorted)), expected, "order matters in {plain:?}");

    let mut shouted = plain.clone();
    for value in shouted.values_mut() {
        let padded = [b" ", &*value.as_bytes().to_ascii_uppercase(), b"\t"].concat();
        *value = HeaderValue::from_bytes(&padded).unwrap();
    }
    assert_eq!(wait(&shouted), expected, "case or spacing matters in {plain:?}");

    let asked = Some(Duration::from_millis(millis.into()));
    let mut added = plain.clone();
    added.append("retry-after-ms", millis.into());
    assert!(wait(&added) >= asked, "a wait is shortened in {added:?}");

    let seconds = format!("{}.{:03}", millis / 1000, millis % 1000);
    for text in [format!("{millis}ms"), format!("{seconds}s"), seconds] {
        let alone = headers(&["retry-after"], [Line { name: 0, value: text.as_bytes() }]);
        assert_eq!(wait(&alone), asked, "{text} is misread");
    }
});
