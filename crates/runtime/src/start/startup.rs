//! Watches a running container until it has finished starting up, without a health check's help.

use std::collections::BTreeSet;
use std::time::Duration;

use tokio::time::Instant;

use super::listening::{Listening, listening};
use super::observation::{Observation, image_program};
use super::processes::{Process, processes};
use super::workload::{Program, Workload, WorkloadFacts};
use crate::{Engine, MountKind};

/// The time between two listings of a container's processes, for each of which the engine runs
/// `ps`.
const SAMPLE_INTERVAL: Duration = Duration::from_millis(500);
/// How long PostgreSQL's recovery is waited for.
const MAX_RECOVERY_TIME: Duration = Duration::from_secs(60);

/// The start-up of one run of a container. It is over when a declared port listens beyond loopback,
/// or when the time that its [`Workload`] allows has passed.
#[derive(Debug)]
pub(super) struct Startup {
    began: Instant,
    /// What its image runs by default, once that has been asked.
    image: Option<Program>,
    /// When its sockets are next read.
    next_check: Instant,
    /// When its processes are next listed.
    next_sample: Instant,
    workload: Option<Workload>,
    /// When the time limit of its present workload began to run.
    stage_began: Instant,
    /// When it last used the processor or ran a new command.
    last_progress: Instant,
    /// Every command that it has been seen to run.
    commands: BTreeSet<String>,
    cpu_seconds: u64,
    /// Whether none of its declared ports listened beyond loopback at the last check.
    pub(super) has_closed_ports: bool,
}

impl Startup {
    /// Begins to watch a container. `began` is when the container was started.
    pub(super) fn new(began: Instant) -> Self {
        Self {
            began,
            image: None,
            next_check: began,
            next_sample: began,
            workload: None,
            stage_began: began,
            last_progress: began,
            commands: BTreeSet::new(),
            cpu_seconds: 0,
            has_closed_ports: false,
        }
    }

    /// Whether the start-up is over. It checks the container again if a check is due.
    pub(super) async fn is_over(&mut self, engine: &Engine, observation: &Observation) -> bool {
        let now = Instant::now();
        if now < self.next_check {
            return false;
        }
        let sockets = listening(engine, observation).await;
        // Pausing as long as the check took leaves the service half of a core.
        self.next_check = Instant::now() + now.elapsed();
        self.has_closed_ports = matches!(sockets, Listening::Locally | Listening::NotYet);
        match sockets {
            Listening::Yes => !self.is_recovering(engine, observation).await,
            Listening::Unknown if !observation.program.declares_volume => true,
            _ if now < self.next_sample => false,
            _ => self.has_waited_long_enough(engine, observation, sockets).await,
        }
    }

    /// Whether the container is a PostgreSQL that is still replaying its log.
    ///
    /// It does that on every copy of a running database. It listens meanwhile, but turns clients
    /// away until its WAL writer or receiver runs.
    async fn is_recovering(&self, engine: &Engine, observation: &Observation) -> bool {
        if !observation.keeps_postgres_data || self.began.elapsed() >= MAX_RECOVERY_TIME {
            return false;
        }
        let running = processes(engine, &observation.details.id).await.unwrap_or_default();
        let is_open = |process: &Process| {
            let title = process.command.replace(' ', "");
            title.contains("walwriter") || title.contains("walreceiver")
        };
        running.iter().any(|process| process.program() == "postgres")
            && !running.iter().any(is_open)
    }

    /// Whether the container's port has been waited for as long as its workload deserves.
    async fn has_waited_long_enough(
        &mut self,
        engine: &Engine,
        observation: &Observation,
        sockets: Listening,
    ) -> bool {
        let running = processes(engine, &observation.details.id).await;
        // Where they cannot be listed, the safe guess is that the entrypoint is still at work.
        let entrypoint =
            || Process::new(format!("sh {}", observation.program.entrypoint.join(" ")));
        let running =
            running.ok().filter(|all| !all.is_empty()).unwrap_or_else(|| vec![entrypoint()]);
        self.next_sample = Instant::now() + SAMPLE_INTERVAL;
        self.note_progress(&running);

        if self.image.is_none() {
            self.image = image_program(engine, &observation.details.image_id).await;
        }
        let facts = WorkloadFacts {
            image: self.image.as_ref().unwrap_or(&observation.program),
            container: &observation.program,
            publishes: !observation.details.ports.is_empty(),
            mounts_volume: observation
                .details
                .mounts
                .iter()
                .any(|mount| mount.kind == MountKind::Volume),
            processes: &running,
            listens_locally: sockets == Listening::Locally,
        };
        let workload = if sockets == Listening::Unknown && !facts.is_setting_up_data() {
            Workload::Idle
        } else {
            facts.workload()
        };

        // A server gets its own time once the set-up before it has ended.
        let previous = self.workload.replace(workload);
        if previous.is_some_and(|previous| previous > workload) {
            self.stage_began = Instant::now();
        }
        self.last_progress.elapsed() >= workload.idle_limit()
            || self.stage_began.elapsed() >= workload.total_limit()
    }

    /// Records the time if the container has used the processor or run a new command.
    fn note_progress(&mut self, running: &[Process]) {
        let known = self.commands.len();
        self.commands.extend(running.iter().map(|process| process.command.clone()));
        let runs_new_command = known > 0 && self.commands.len() > known;
        let cpu_seconds = running.iter().map(|process| process.cpu_seconds).sum();
        if runs_new_command
            || cpu_seconds > self.cpu_seconds
            || self.workload == Some(Workload::Initialising)
        {
            self.last_progress = Instant::now();
        }
        self.cpu_seconds = cpu_seconds;
    }
}
