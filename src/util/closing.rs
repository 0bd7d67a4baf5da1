//! The signal that a stack is shutting down.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use tokio::sync::Notify;

/// Clones are one signal.
#[derive(Clone, Debug, Default)]
pub(crate) struct Closing(Arc<(AtomicBool, Notify)>);

pub(crate) type Closed = Pin<Box<dyn Future<Output = ()> + Send + Sync>>;

impl Closing {
    pub(crate) fn close(&self) {
        self.0.0.store(true, SeqCst);
        self.0.1.notify_waiters();
    }

    #[inline]
    pub(crate) fn is_closed(&self) -> bool {
        self.0.0.load(SeqCst)
    }

    pub(crate) fn closed(&self) -> Closed {
        let this = self.clone();
        Box::pin(async move {
            let notified = this.0.1.notified();
            if !this.is_closed() {
                notified.await;
            }
        })
    }
}
