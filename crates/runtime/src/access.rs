//! Notices the commands that others run in containers, and the files that they copy into them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{SystemTime, UNIX_EPOCH};

use bollard::models::EventMessage;
use bollard::query_parameters::EventsOptions;
use futures_util::StreamExt;
use tokio::sync::broadcast::error::RecvError;
use tokio::task::JoinSet;

use crate::labels::COMPOSE_ONE_OFF;
use crate::{Engine, Error, Labels, Result};

/// The kinds of event that tell of an access, and `start`.
const EVENTS: [&str; 3] = ["exec_create", "extract-to-dir", "start"];

/// Something that another client of the engine has done in a container.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Access {
    /// What it was.
    pub kind: AccessKind,
    /// The container's labels.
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
}

/// Listens to the engine's events until it is dropped. From [`Engine::watch_access`].
#[derive(Debug)]
pub struct AccessWatch {
    engine: Engine,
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
}

impl Engine {
    /// Begins to note what others do in the containers that carry `labels`.
    pub fn watch_access(&self, labels: &Labels) -> AccessWatch {
        let mut filters = labels.filters().unwrap_or_default();
        filters.insert("event".to_owned(), EVENTS.map(str::to_owned).into());
        // The request is sent later, and the engine keeps its last events.
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let since = Some(format!("{}.{:09}", now.as_secs(), now.subsec_nanos()));
        let options = EventsOptions { filters: Some(filters), since, until: None };
        let mut events = self.stream("watch events", |docker| docker.events(Some(options)).boxed());
        let mut own_execs = self.own_execs.subscribe();

        let seen = Arc::<Mutex<Seen>>::default();
        let shared = seen.clone();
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
                        Some(Ok(event)) => seen().events.push(event),
                        _ => return,
                    },
                }
            }
        });
        AccessWatch { engine: self.clone(), seen, started: BTreeSet::new(), task }
    }
}

impl AccessWatch {
    /// The accesses since the last call. It fails if some may have been missed.
    pub async fn take(&mut self) -> Result<Vec<Access>> {
        // In the time of one request, the events that were on their way arrive.
        self.engine.version().await?;
        if self.task.try_join_next().is_some() || self.task.is_empty() {
            let reason = "the engine has stopped sending them".to_owned();
            return Err(Error::Connection { operation: "watch events".to_owned(), reason });
        }
        let (events, own) = {
            let mut seen = self.seen.lock().unwrap_or_else(PoisonError::into_inner);
            (std::mem::take(&mut seen.events), seen.own.clone())
        };

        let mut checks = BTreeMap::new();
        let mut accesses = Vec::new();
        for event in events {
            let (action, actor) =
                (event.action.unwrap_or_default(), event.actor.unwrap_or_default());
            let container = actor.id.unwrap_or_default();
            let labels: Labels = actor.attributes.into_iter().flatten().collect();
            let kind = match action.split_once(": ") {
                Some(_) if labels.get("execID").is_some_and(|id| own.contains(id)) => continue,
                Some((_, command)) => {
                    if !checks.contains_key(&container) {
                        checks.insert(container.clone(), self.health_check(&container).await?);
                    }
                    if checks[&container].as_deref() == Some(command.trim_end()) {
                        continue;
                    }
                    AccessKind::Exec
                }
                None if action == "start" => {
                    self.started.insert(container);
                    if labels.get(COMPOSE_ONE_OFF) != Some("True") {
                        continue;
                    }
                    AccessKind::Run
                }
                None if self.started.contains(&container) => AccessKind::Copy,
                // Compose copies a service's inline secrets and configs in.
                None => continue,
            };
            accesses.push(Access { kind, labels });
        }
        Ok(accesses)
    }

    /// The container's health check as an event has it, if it has one.
    async fn health_check(&self, container: &str) -> Result<Option<String>> {
        let config = self.engine.inspect(container).await?.and_then(|raw| raw.config);
        let config = config.unwrap_or_default();
        let shell = config.shell.map_or("/bin/sh -c".to_owned(), |words| words.join(" "));
        let test = config.healthcheck.and_then(|check| check.test).unwrap_or_default();
        let line = match test.split_first() {
            Some((kind, words)) if kind == "CMD" => words.join(" "),
            Some((kind, words)) if kind == "CMD-SHELL" => format!("{shell} {}", words.join(" ")),
            _ => return Ok(None),
        };
        Ok(Some(line.trim_end().to_owned()))
    }
}
