//! `stop`: ending the services gracefully. The slot, its ports and its data stay.

use super::Status;
use crate::error::Result;
use crate::event::{Event, Observer, Step};
use crate::sandbox::Sandbox;

impl Sandbox {
    /// Stops every container, each with its own signal and grace period.
    pub async fn stop(&self, observer: Observer<'_>) -> Result<Status> {
        let (_turn, sandbox) = self.turn("stop", observer).await?;
        observer(Event::Step(Step::Stop));
        sandbox.stop_in_turn().await
    }

    /// The same, for a caller that holds the turn.
    pub(crate) async fn stop_in_turn(&self) -> Result<Status> {
        self.berth.engine().await?.stop(&self.labels()).await?;
        self.status().await
    }
}
