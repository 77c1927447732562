//! Pauses that grow, for whatever has to be asked again.

use std::time::Duration;

#[derive(Debug)]
pub(crate) struct Backoff {
    next: Duration,
    longest: Duration,
}

impl Backoff {
    pub(crate) fn millis(first: u64, longest: u64) -> Self {
        Self { next: Duration::from_millis(first), longest: Duration::from_millis(longest) }
    }

    /// The next pause. Each is a quarter longer, so little time is lost after a long wait.
    pub(crate) fn pause(&mut self) -> Duration {
        let pause = self.next;
        self.next = (pause + pause / 4).min(self.longest);
        pause
    }

    pub(crate) async fn sleep(&mut self) {
        tokio::time::sleep(self.pause()).await;
    }
}
