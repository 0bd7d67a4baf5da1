//! The examples of `examples/services`, run as a user runs them.

use crate::support::example;

#[tokio::test]
async fn each_example_shows_what_it_says() {
    for (name, in_order) in [
        ("failover", &["the second replica", "the first replica"][..]),
        ("hedge", &["plain: 200 answers from 200 requests", "hedged: 200 answers from 2"]),
        (
            "llm",
            &[
                "spent",
                "backup-large",
                "backup-small",
                "overloaded",
                "backup-large",
                "from small",
                "hangs",
                "backup-large",
                "backup-small",
            ],
        ),
        ("prepare", &["attempt 1 of 10 bytes", "attempt 2 of 10 bytes", "201 Created, key"]),
        ("settings", &["/report: timed out", "/report: 200 OK", "/busy: 429", "hold_seconds"]),
    ] {
        let example::Output { code, stdout, stderr } = example::run(name, &[]).await;
        let rest = in_order.iter().try_fold(&*stdout, |rest, part| Some(rest.split_once(part)?.1));
        assert!(code == Some(0) && rest.is_some(), "{name}: {stdout}{stderr}");
    }
}
