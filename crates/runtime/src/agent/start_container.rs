//! Finds, creates or starts an agent container. Any number of processes may do so at once.

use std::path::PathBuf;
use std::time::SystemTime;

use bollard::models::{ContainerCreateBody, MountType};

use super::container_spec::ContainerSpec;
use super::replace::CREATED_LABEL;
use super::settings::NetworkMode;
use super::{adapt_image, network};
use crate::{ContainerDetails, ContainerState, Engine, Error, Network, Result};

/// A running agent container.
#[derive(Debug)]
pub(super) struct RunningContainer {
    pub(super) id: String,
    pub(super) name: String,
}

/// Gets an agent container running, and remembers what it did in earlier attempts.
pub(super) struct ContainerStarter<'a> {
    engine: &'a Engine,
    spec: &'a ContainerSpec,
    /// Whether this process made the container.
    pub(super) created: bool,
    /// Whether this process has started the container.
    started: bool,
}

impl<'a> ContainerStarter<'a> {
    pub(super) fn new(engine: &'a Engine, spec: &'a ContainerSpec) -> Self {
        Self { engine, spec, created: false, started: false }
    }

    /// Tries once to get the container running.
    ///
    /// It fails with a conflict or a missing object when another process got in between. Try again
    /// then.
    pub(super) async fn attempt(&mut self) -> Result<RunningContainer> {
        let Self { engine, spec, .. } = *self;
        let stack = async {
            let Some(stack) = spec.settings.network.stack() else { return Ok(None) };
            network::ensure(engine, spec, stack).await.map(Some)
        };
        let (image, stack) = tokio::join!(engine.ensure_image(&spec.settings.image), stack);
        let image = image?;
        let stack = stack?;

        let name = spec.container_name(&image, stack.as_ref());
        let existing = engine.inspect(&name).await?.as_ref().map(ContainerDetails::read);
        let id = match existing {
            Some(container) if container.state == ContainerState::Running => {
                return Ok(RunningContainer { id: container.id, name });
            }
            Some(container) if container.state == ContainerState::Paused => {
                engine.unpause_container("unpause the agent container", &container.id).await?;
                return Ok(RunningContainer { id: container.id, name });
            }
            Some(container) if self.started && matches!(container.exit_code, Some(126 | 127)) => {
                let reason = format!("the image {} lacks `sh` or `sleep`", spec.settings.image);
                return Err(Error::AgentUnavailable { reason });
            }
            Some(container) => container.id,
            None => self.create(&name, spec.create_request(engine, &image, stack.as_ref())).await?,
        };
        self.start(&id, &image, stack.as_ref()).await?;
        Ok(RunningContainer { id, name })
    }

    /// Creates the home volume and the container, and returns the container's id.
    async fn create(&mut self, name: &str, mut body: ContainerCreateBody) -> Result<String> {
        let Self { engine, spec, .. } = *self;
        let volume = spec.volume_name();
        let labels = spec.labels();
        let (own, others) = host_paths(&body);
        engine.require_shared(&own, &others, &labels).await?;
        if !engine.ensure_volume(&volume, &labels).await? {
            let reason =
                format!("the volume {volume} exists with other labels, so it is another's");
            return Err(Error::AgentUnavailable { reason });
        }

        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        body.labels = Some(labels.with(CREATED_LABEL, now.to_string()).to_map());
        let id =
            engine.create_container(&format!("create container {name}"), Some(name), body).await?;
        self.created = true;
        Ok(id)
    }

    /// Prepares the home, the image's folders and the network, and starts the container.
    ///
    /// Each step can be repeated, so it does not matter which process made the container or how far
    /// it got.
    async fn start(&mut self, id: &str, image: &str, stack: Option<&Network>) -> Result<()> {
        let Self { engine, spec, .. } = *self;
        spec.home.prepare(engine, id).await?;
        adapt_image::adapt(engine, spec, image, id).await?;
        if let (NetworkMode::Open(_), Some(stack)) = (&spec.settings.network, stack) {
            network::connect(engine, stack, id, Vec::new()).await?;
        }
        engine.start_container(id).await?;
        self.started = true;
        if let NetworkMode::Stack(_) = spec.settings.network {
            network::drop_dead_route(engine, image, &spec.settings.labels, id).await;
        }
        Ok(())
    }
}

/// The outermost paths of this machine that a container mounts: those that it writes, and the rest.
fn host_paths(body: &ContainerCreateBody) -> (Vec<PathBuf>, Vec<PathBuf>) {
    let mounts = body.host_config.iter().flat_map(|host| host.mounts.iter().flatten());
    let mut binds: Vec<_> = mounts
        .filter(|mount| mount.typ == Some(MountType::BIND))
        .filter_map(|mount| Some((PathBuf::from(mount.source.as_ref()?), mount.read_only)))
        .filter(|(source, _)| !source.starts_with("/dev"))
        .collect();
    binds.sort();
    binds.dedup_by(|(inner, _), (outer, _)| inner.starts_with(outer));

    let (mut written, mut read) = (Vec::new(), Vec::new());
    for (source, read_only) in binds {
        let list = if read_only == Some(true) { &mut read } else { &mut written };
        list.push(source);
    }
    (written, read)
}
