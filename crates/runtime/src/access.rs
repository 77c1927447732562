//! Notices the commands that others run in containers, the files that they copy into them, and the
//! containers that they join to their networks and volumes.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::mem::take;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{SystemTime, UNIX_EPOCH};

use bollard::models::{ContainerConfig, EventMessage, EventMessageTypeEnum};
use bollard::query_parameters::EventsOptions;
use futures_util::StreamExt;
use tokio::sync::broadcast::error::RecvError;
use tokio::task::JoinSet;

use crate::labels::COMPOSE_ONE_OFF;
use crate::{Engine, Error, Labels, Result};

/// The kinds of event that tell of an access, and `create` and `start`.
const EVENTS: [&str; 7] =
    ["attach", "connect", "create", "exec_create", "extract-to-dir", "mount", "start"];
const OBJECTS: [&str; 3] = ["container", "network", "volume"];

/// Something that another client of the engine has done in a container.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Access {
    /// What it was.
    pub kind: AccessKind,
    /// The container's labels. There are none for one that has joined and is older than the watch.
    pub labels: Labels,
}

/// The ways into a container.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum AccessKind {
    /// `docker exec`, with any command but the health check.
    Exec,
    /// `docker cp` into a container that has been started.
    Copy,
    /// `docker compose run`, whose container this is.
    Run,
    /// `docker attach` to a container that takes input.
    Attach,
    /// Another container has joined one of the networks or a container's own, or has mounted one of
    /// the volumes writable.
    Join,
}

/// Listens to the engine's events until it is dropped. From [`Engine::watch_access`].
#[derive(Debug)]
pub struct AccessWatch {
    engine: Engine,
    labels: Labels,
    /// The labels of each container that has been created, by id.
    created: BTreeMap<String, Labels>,
    seen: Arc<Mutex<Seen>>,
    /// The containers that have been started, by id.
    started: BTreeSet<String>,
    task: JoinSet<()>,
}

#[derive(Debug, Default)]
struct Seen {
    events: Vec<EventMessage>,
    /// The execs that were made through this connection.
    own: BTreeSet<String>,
    /// The container whose network a new one shares, and the new one. No event tells of that, and
    /// the new one may soon be gone, so it is inspected at once.
    shared_networks: JoinSet<Option<(String, String)>>,
}

impl Engine {
    /// Whether an [`AccessWatch`] works on this engine. Podman has no event for `docker cp`.
    pub fn reports_access(&self) -> bool {
        !self.is_podman()
    }

    /// Begins to note what others do in the containers that carry `labels`.
    pub fn watch_access(&self, labels: &Labels) -> AccessWatch {
        // The events of networks and volumes have no labels.
        let filters = HashMap::from([
            ("event".to_owned(), EVENTS.map(str::to_owned).into()),
            ("type".to_owned(), OBJECTS.map(str::to_owned).into()),
        ]);
        // The request is sent later, and the engine keeps its last events.
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let since = Some(format!("{}.{:09}", now.as_secs(), now.subsec_nanos()));
        let options = EventsOptions { filters: Some(filters), since, until: None };
        let mut events = self.stream("watch events", |docker| docker.events(Some(options)).boxed());
        let mut own_execs = self.own_execs.subscribe();

        let seen = Arc::<Mutex<Seen>>::default();
        let shared = seen.clone();
        let (engine, watched) = (self.clone(), labels.clone());
        let mut task = JoinSet::new();
        task.spawn(async move {
            let seen = || shared.lock().unwrap_or_else(PoisonError::into_inner);
            loop {
                tokio::select! {
                    biased;
                    id = own_execs.recv() => match id {
                        Ok(id) => drop(seen().own.insert(id)),
                        Err(RecvError::Lagged(_) | RecvError::Closed) => return,
                    },
                    event = events.next() => match event {
                        Some(Ok(event)) => {
                            if let Some(id) = created_without(&watched, &event) {
                                seen().shared_networks.spawn(shared_network(engine.clone(), id));
                            }
                            seen().events.push(event);
                        }
                        _ => return,
                    },
                }
            }
        });
        AccessWatch {
            engine: self.clone(),
            labels: labels.clone(),
            created: BTreeMap::new(),
            seen,
            started: BTreeSet::new(),
            task,
        }
    }
}

impl AccessWatch {
    /// The accesses since the last call. It fails if some may have been missed.
    pub async fn take(&mut self) -> Result<Vec<Access>> {
        if !self.engine.reports_access() {
            let reason = "Podman does not report what is copied into a container".to_owned();
            return Err(Error::Unsupported { reason, hint: "use Docker for this" });
        }
        // In the time of one request, the events that were on their way arrive.
        self.engine.version().await?;
        if self.task.try_join_next().is_some() || self.task.is_empty() {
            let reason = "the engine has stopped sending them".to_owned();
            return Err(Error::Connection { operation: "watch events".to_owned(), reason });
        }
        let (events, own, shared_networks) = {
            let mut seen = self.seen.lock().unwrap_or_else(PoisonError::into_inner);
            (take(&mut seen.events), seen.own.clone(), take(&mut seen.shared_networks))
        };

        let (of_containers, others): (Vec<_>, Vec<_>) = events
            .into_iter()
            .partition(|event| event.typ == Some(EventMessageTypeEnum::CONTAINER));
        let mut accesses = self.entries(of_containers, &own).await?;
        let shared_networks = shared_networks.join_all().await.into_iter().flatten().collect();
        accesses.extend(self.joins(others, shared_networks).await?);
        Ok(accesses)
    }

    /// The accesses among the `events` of containers, less the `own` execs.
    async fn entries(
        &mut self,
        events: Vec<EventMessage>,
        own: &BTreeSet<String>,
    ) -> Result<Vec<Access>> {
        let mut checks = BTreeMap::new();
        let mut accesses = Vec::new();
        for event in events {
            let (action, actor) =
                (event.action.unwrap_or_default(), event.actor.unwrap_or_default());
            let container = actor.id.unwrap_or_default();
            let labels: Labels = actor.attributes.into_iter().flatten().collect();
            let is_one_off = labels.get(COMPOSE_ONE_OFF) == Some("True");
            let kind = match action.split_once(": ") {
                None if action == "create" => {
                    self.created.insert(container, labels);
                    continue;
                }
                _ if !labels.contains(&self.labels) => continue,
                Some(_) if labels.get("execID").is_some_and(|id| own.contains(id)) => continue,
                Some((_, command)) => {
                    if !checks.contains_key(&container) {
                        checks.insert(
                            container.clone(),
                            health_check(self.config(&container).await?),
                        );
                    }
                    if checks[&container].as_deref() == Some(command.trim_end()) {
                        continue;
                    }
                    AccessKind::Exec
                }
                None if action == "start" => {
                    self.started.insert(container);
                    if !is_one_off {
                        continue;
                    }
                    AccessKind::Run
                }
                None if action == "attach" => {
                    if is_one_off || self.config(&container).await?.open_stdin != Some(true) {
                        continue;
                    }
                    AccessKind::Attach
                }
                None if action == "extract-to-dir" && self.started.contains(&container) => {
                    AccessKind::Copy
                }
                // Compose copies a service's inline secrets and configs in.
                None => continue,
            };
            accesses.push(Access { kind, labels });
        }
        Ok(accesses)
    }

    /// One access for each other container that the `events` of networks and volumes show to have
    /// joined. `joins` has those that are known already, each behind the object that it has joined.
    async fn joins(
        &self,
        events: Vec<EventMessage>,
        mut joins: Vec<(String, String)>,
    ) -> Result<Vec<Access>> {
        let labels_of = |container: &str| self.created.get(container).cloned().unwrap_or_default();
        for actor in events.into_iter().filter_map(|event| event.actor) {
            let mut about = actor.attributes.unwrap_or_default();
            let is_read_only = about.get("read/write").is_some_and(|writes| writes == "false");
            if let (Some(object), Some(container)) = (actor.id, about.remove("container"))
                && !is_read_only
                && !labels_of(&container).contains(&self.labels)
            {
                joins.push((object, container));
            }
        }
        if joins.is_empty() {
            return Ok(Vec::new());
        }

        let own = self.engine.inventory(&self.labels).await?;
        let mounts = own.containers.iter().flat_map(|container| &container.mounts);
        let anonymous = mounts.filter(|mount| mount.anonymous).map(|mount| &mount.source);
        let volumes = own.volumes.iter().map(|volume| &volume.name).chain(anonymous);
        let containers = own.containers.iter().flat_map(|each| [&each.id, &each.name]);
        let networks = own.networks.iter().map(|each| &each.id);
        let objects: BTreeSet<_> = networks.chain(volumes).chain(containers).collect();
        joins.retain(|(object, _)| objects.contains(object));
        let containers: BTreeSet<_> = joins.iter().map(|(_, container)| container).collect();
        let access = |id: &String| Access { kind: AccessKind::Join, labels: labels_of(id) };
        Ok(containers.into_iter().map(access).collect())
    }

    async fn config(&self, container: &str) -> Result<ContainerConfig> {
        Ok(self.engine.inspect(container).await?.and_then(|raw| raw.config).unwrap_or_default())
    }
}

/// The id of the container that `event` tells the creation of, unless that carries `labels`.
fn created_without(labels: &Labels, event: &EventMessage) -> Option<String> {
    let actor = event.actor.as_ref()?;
    let is_new = event.typ == Some(EventMessageTypeEnum::CONTAINER)
        && event.action.as_deref() == Some("create");
    let own = Labels::from_iter(actor.attributes.iter().flatten());
    actor.id.clone().filter(|_| is_new && !own.contains(labels))
}

/// The container whose network `container` shares, and `container`.
async fn shared_network(engine: Engine, container: String) -> Option<(String, String)> {
    let mode = engine.inspect(&container).await.ok()??.host_config?.network_mode?;
    Some((mode.strip_prefix("container:")?.to_owned(), container))
}

/// A container's health check as an event has it, if it has one.
fn health_check(config: ContainerConfig) -> Option<String> {
    let shell = config.shell.map_or("/bin/sh -c".to_owned(), |words| words.join(" "));
    let test = config.healthcheck.and_then(|check| check.test).unwrap_or_default();
    let line = match test.split_first() {
        Some((kind, words)) if kind == "CMD" => words.join(" "),
        Some((kind, words)) if kind == "CMD-SHELL" => format!("{shell} {}", words.join(" ")),
        _ => return None,
    };
    Some(line.trim_end().to_owned())
}
