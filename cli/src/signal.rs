//! The signals that ask the program to stop.

/// Ends at Ctrl-C or SIGTERM, with the exit code that a shell would report. From this call on,
/// neither ends the program by itself.
#[cfg(unix)]
pub fn stopped() -> impl Future<Output = u8> {
    use tokio::signal::unix::{SignalKind, signal};
    let [interrupt, terminate] = [SignalKind::interrupt(), SignalKind::terminate()].map(signal);
    async move {
        let (Ok(mut interrupt), Ok(mut terminate)) = (interrupt, terminate) else {
            return std::future::pending().await;
        };
        tokio::select! {
            _ = interrupt.recv() => 130,
            _ = terminate.recv() => 143,
        }
    }
}

/// Ends at Ctrl-C, with the exit code that a shell would report.
#[cfg(not(unix))]
pub async fn stopped() -> u8 {
    if tokio::signal::ctrl_c().await.is_err() { std::future::pending().await } else { 130 }
}
