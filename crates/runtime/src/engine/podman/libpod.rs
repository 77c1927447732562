//! Requests of Podman's own API.

use std::time::Duration;

use bollard::models::ContainerInspectResponse;
use hyper::Method;
use serde_json::Value;
use tokio::time::Instant;

use crate::backoff::Backoff;
use crate::container::is_generated_name;
use crate::engine::queries::{escape, filter};
use crate::engine::{BULK_TIMEOUT, Engine, QUERY_TIMEOUT};
use crate::error::none_if_missing;
use crate::{Error, Labels, Result};

/// The start of each path. Later versions of Podman serve this one too.
const API: &str = "/v4.0.0/libpod";
/// A clean-up takes a moment, but one that was killed never ends.
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(15);

impl Engine {
    /// Kills and removes a container. Through the Docker API, it would first get its grace period.
    ///
    /// Podman keeps a container while another shares its namespaces. It is then killed, which ends
    /// a relay beside it, and the error is a conflict.
    pub(crate) async fn remove_podman_container(&self, operation: &str, id: &str) -> Result<()> {
        let path = format!("{API}/containers/{}?force=true&timeout=0&volumes=true", escape(id));
        let removal = self.send(operation, BULK_TIMEOUT, Method::DELETE, &path).await;
        if removal.as_ref().is_err_and(Error::is_conflict) {
            let _ = self.stop_container_now(operation, id).await;
        }
        removal.map(drop)
    }

    /// Waits a while for Podman to tidy up after the containers with `labels` that have just ended.
    /// Until then they are `stopped`, a state in which even `compose create` starts them again.
    pub(crate) async fn wait_for_podman_cleanup(&self, labels: &Labels) -> Result<()> {
        let path = format!("{API}/containers/json?all=true&{}", filter(labels));
        let deadline = Instant::now() + CLEANUP_TIMEOUT;
        let mut backoff = Backoff::millis(20, 200);
        loop {
            let list = self.get("list containers", QUERY_TIMEOUT, &path, |_| {}).await;
            // It can fail on one that goes meanwhile.
            let listed: Option<Vec<Value>> = none_if_missing(list)?;
            let is_done = listed.is_some_and(|all| all.iter().all(|it| it["State"] != "stopped"));
            if is_done || Instant::now() >= deadline {
                return Ok(());
            }
            backoff.sleep().await;
        }
    }

    /// Takes the anonymous volumes out of a container's bind strings, where Docker lists only what
    /// was asked for by name.
    pub(in crate::engine) async fn drop_anonymous_binds(
        &self,
        container: &mut ContainerInspectResponse,
    ) -> Result<()> {
        let Some(binds) = container.host_config.as_mut().and_then(|host| host.binds.as_mut())
        else {
            return Ok(());
        };
        for bind in std::mem::take(binds) {
            let name = bind.split(':').next().unwrap_or_default();
            if !is_generated_name(name) || !self.is_anonymous(name).await? {
                binds.push(bind);
            }
        }
        Ok(())
    }

    async fn is_anonymous(&self, volume: &str) -> Result<bool> {
        let operation = format!("inspect volume {volume}");
        let path = format!("{API}/volumes/{volume}/json");
        let answer = self.send(&operation, QUERY_TIMEOUT, Method::GET, &path).await;
        let text = none_if_missing(answer)?.unwrap_or_default();
        Ok(serde_json::from_str::<Value>(&text).is_ok_and(|volume| volume["Anonymous"] == true))
    }
}
