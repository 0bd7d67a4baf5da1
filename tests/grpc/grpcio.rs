//! Plays the same scripts to this crate and to grpcio. `docs/grpc.md` has the command.

use crate::client::*;
use crate::server::Scripted;
use serde_json::Value;
use tokio::process::Command;
use tonic::Code;
use tower::Layer;

async fn grpcio(server: &Scripted, config: &Value, calls: u32, timeout: Option<u64>) -> Vec<Code> {
    let output = Command::new(concat!(env!("CARGO_TARGET_TMPDIR"), "/../venv/bin/python"))
        .args(["-c", include_str!("grpcio.py"), &server.address, &config.to_string()])
        .args([calls.to_string(), timeout.unwrap_or(0).to_string()])
        .output();
    let output = output.await.expect("tests/run installs grpcio");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout)
        .unwrap()
        .lines()
        .map(|it| Code::from_bytes(it.as_bytes()))
        .collect()
}

/// Codes and attempts must agree. The gaps are printed, as they depend on the machine.
#[tokio::test]
async fn grpcio_makes_the_same_attempts() {
    let scripts: [(Value, &[&str], u32, Option<u64>); 12] = [
        (retrying(5), &["14", "14", "0"], 1, None),
        (retrying(9), &["14"], 1, None),
        (retrying(5), &["14", "13"], 1, None),
        (retrying(5), &["14 headers"], 1, None),
        (retrying(5), &["14", "14 pushback:700", "14", "14", "0"], 1, None),
        (retrying(5), &["14 pushback:-1"], 1, None),
        (retrying(5), &["14 pushback:soon"], 1, None),
        (retrying(5), &["13 pushback:100"], 1, None),
        (retrying(5), &["14 pushback:400"], 1, Some(1000)),
        (throttled(retrying(5), 6, 0.5), &["14"], 3, None),
        (throttled(retrying(5), 6, 0.5), &["14", "14", "14", "0", "0", "0", "14"], 5, None),
        (throttled(retrying(5), 6, 0.5), &["14 headers", "14"], 2, None),
    ];
    for (config, steps, calls, timeout) in scripts {
        let [ours, theirs] = [(); 2].map(|()| Scripted::on_loopback(steps));
        let (client, mut codes) = (layer(&config).layer(ours.channel.clone()), Vec::new());
        for _ in 0..calls {
            codes.push(call_within(&client, timeout).await);
        }
        let mut their_codes = grpcio(&theirs, &config, calls, timeout).await;
        println!(
            "{steps:?} gives {codes:?}\n  ours   {:?}\n  grpcio {:?}",
            ours.gaps(),
            theirs.gaps()
        );
        // The one difference: grpcio reports the unreadable header in place of the server's status.
        if steps == ["14 pushback:soon"] && their_codes == [Code::Internal] {
            their_codes = vec![Code::Unavailable];
        }
        let attempts = |server: &Scripted| server.header("grpc-previous-rpc-attempts");
        assert_eq!((codes, attempts(&ours)), (their_codes, attempts(&theirs)), "{steps:?}");
    }
}
