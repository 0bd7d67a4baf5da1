//! A quota that is written by the grammar is read, whatever its vendor and its subject.
#![no_main]

use arbitrary::Arbitrary;
use http::{HeaderMap, HeaderName};
use std::time::Duration;
use tower_http_retry_fuzz::{pick, wait};

/// The words to which the grammar gives a meaning.
const WORDS: &str = "ratelimit ratelimits limit quota max total remaining remain left available \
    reset resets retry after in ms millis milliseconds s sec secs seconds x rate time timestamp at";

#[derive(Arbitrary, Debug)]
enum Input<'a> {
    Written(Written<'a>),
    /// Names of any words, each with a number.
    Shuffled(Vec<(Vec<u8>, u8)>),
}

#[derive(Arbitrary, Debug)]
struct Written<'a> {
    style: [u8; 5],
    vendor: &'a str,
    subject: &'a str,
    /// What remains of each window, and the seconds until its reset.
    windows: Vec<(u8, u16)>,
}

fn word(text: &str) -> String {
    let word: String = text.chars().filter(char::is_ascii_lowercase).collect();
    if word.is_empty() || WORDS.split(' ').any(|own| own == word) { "a".into() } else { word }
}

fn add(headers: &mut HeaderMap, name: &str, value: String) {
    headers.append(name.parse::<HeaderName>().unwrap(), value.parse().unwrap());
}

fn check_written(Written { style, vendor, subject, windows }: Written<'_>) {
    let (windows, vendor, subject) =
        (&windows[..windows.len().min(8)], word(vendor), word(subject));
    let empty = windows.iter().filter(|(left, _)| *left == 0);
    let expected = empty.map(|(_, reset)| Duration::from_secs((*reset).into())).max();
    let list = |cell: &dyn Fn(u8, u64) -> String| {
        let cells = windows.iter().map(|&(left, reset)| cell(left, reset.into()));
        cells.collect::<Vec<_>>().join(pick(&[",", ", "], style[0]))
    };

    let mut policies = HeaderMap::new();
    add(
        &mut policies,
        "ratelimit",
        list(&|left, reset| format!("\"{subject}\";r={left};t={reset}")),
    );
    assert_eq!(wait(&policies), expected, "{policies:?}");

    let mark = pick(&["ratelimit", "rate-limit", "quota", "limit"], style[1]);
    let name = |role: &str| match style[2] % 3 {
        0 => format!("x-{vendor}-{mark}-{role}-{subject}"),
        1 => format!("{vendor}-{mark}-{subject}-{role}"),
        _ => format!("x-{subject}-{mark}-{role}").replace('-', "_"),
    };
    let (role, scale, start, unit) = pick(
        &[
            ("reset", 1, 0, ""),
            ("reset", 1, 0, "s"),
            ("reset-after", 1000, 0, "ms"),
            ("reset-at", 1, 1_800_000_000, ""),
            ("reset", 1000, 1_800_000_000, ""),
            ("time-reset-ms", 1000, 0, ""),
        ],
        style[3],
    );
    let (mut family, left) = (HeaderMap::new(), pick(&["remaining", "left"], style[4]));
    add(&mut family, &name(left), list(&|left, _| left.to_string()));
    add(&mut family, &name(role), list(&|_, reset| format!("{}{unit}", (start + reset) * scale)));
    assert_eq!(wait(&family), expected, "{family:?}");
}

fn check_shuffled(lines: &[(Vec<u8>, u8)]) {
    let words: Vec<_> = WORDS.split(' ').chain(["tokens", "day"]).collect();
    let (mut forward, mut backward) = (HeaderMap::new(), HeaderMap::new());
    for (name, number) in lines.iter().take(16) {
        let name: Vec<_> = name.iter().map(|index| pick(&words, *index)).collect();
        add(&mut forward, &format!("x-{}", name.join("-")), number.to_string());
    }
    for name in forward.keys().collect::<Vec<_>>().into_iter().rev() {
        forward.get_all(name).iter().for_each(|value| _ = backward.append(name, value.clone()));
    }
    assert_eq!(wait(&forward), wait(&backward), "order matters in {forward:?}");
}

libfuzzer_sys::fuzz_target!(|input: Input<'_>| match input {
    Input::Written(written) => check_written(written),
    Input::Shuffled(lines) => check_shuffled(&lines),
});
