//! Starting the entries of `[processes]` that are down or out of date, and waiting for them all.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use futures_util::future::try_join_all;
use runtime::{FailedService, Failure, Phase, StartEvent};

use super::options::UpOptions;
use super::provision::Provisioned;
use crate::base::digest::digest;
use crate::base::disk;
use crate::config::{Config, Process};
use crate::model::{Event, Observer, Problem, Result, ServiceState};
use crate::ops::exec::redirected_command;
use crate::processes::{ProcessFolder, Run, launch, observe, stop_processes, wait_until_ready};
use crate::project::variables::{APP_ENV_FILES, Reveal, slot_variables};
use crate::setup::step_digests;
use crate::state::{Host, Slot, Stack, slots_sharing_worktree, stop_agent_if_idle};
use crate::trust::HostCode;

/// How many seconds a process may take to listen, unless the config says otherwise.
const DEFAULT_TIMEOUT: u32 = 300;

/// One process that this command is about.
struct Wanted {
    folder: ProcessFolder,
    run: Run,
}

/// The sandbox in which processes are started.
struct Starter<'a> {
    host: &'a Host,
    slot: &'a Slot,
    config: &'a Config,
    /// The ports that servers in `berth shell` have, each with the server's process id.
    servers: &'a BTreeMap<u16, u32>,
    in_new_worktree: bool,
    observer: Observer<'a>,
}

/// Starts the processes, and returns those that did not come up. One that may not run is marked as
/// untrusted, and is no failure.
pub(super) async fn start_processes(
    host: &Host,
    provisioned: &Provisioned,
    options: &UpOptions,
    observer: Observer<'_>,
) -> Result<Vec<FailedService>> {
    let Provisioned { slot, config, servers, .. } = provisioned;
    let packages = digests_of_outputs(provisioned)?;
    let mut wanted = Vec::new();
    for (name, entry) in config.processes() {
        if provisioned.processes.contains(name) {
            wanted.push(Wanted::new(provisioned, name, entry.get_ref(), &packages)?);
        }
    }
    let in_new_worktree = options.data.in_new_worktree;
    Starter { host, slot, config, servers, in_new_worktree, observer }.start_all(wanted).await
}

/// Starts earlier `runs` again, whatever `infra.toml` says of them by now. They need trust as any
/// start does.
pub(super) async fn resume_processes(
    host: &Host,
    slot: &Slot,
    stack: &Stack,
    runs: &BTreeMap<String, Run>,
    observer: Observer<'_>,
) -> Result<Vec<FailedService>> {
    if runs.is_empty() {
        return Ok(Vec::new());
    }
    let wanted = runs.iter().map(|(name, run)| {
        let port = stack.processes.get(name).and_then(|each| each.own_port(&slot.record.ports));
        Wanted { folder: ProcessFolder::new(&slot.dir, name), run: Run { port, ..run.clone() } }
    });
    let config = &Config::of(&slot.checkout(host)?)?;
    let servers = &BTreeMap::new();
    let starter = Starter { host, slot, config, servers, in_new_worktree: false, observer };
    starter.start_all(wanted.collect()).await
}

/// Whether one of these processes was held back, so that no health check can pass.
pub(super) fn is_any_untrusted(
    slot: &Slot,
    names: impl IntoIterator<Item = impl AsRef<str>>,
) -> bool {
    names.into_iter().any(|name| ProcessFolder::new(&slot.dir, name.as_ref()).is_untrusted())
}

impl Starter<'_> {
    async fn start_all(&self, all: Vec<Wanted>) -> Result<Vec<FailedService>> {
        let observer = self.observer;
        let mut current = Vec::new();
        let mut due = Vec::new();
        for wanted in all {
            let list = if wanted.is_current()? { &mut current } else { &mut due };
            list.push(wanted);
        }

        let folders: Vec<_> = due.iter().map(|wanted| wanted.folder.clone()).collect();
        stop_processes(&folders).await?;
        if let Some(warning) = self.objection(&folders).await? {
            folders.iter().try_for_each(ProcessFolder::mark_untrusted)?;
            observer(Event::Warning(warning));
            due.clear();
        }

        let began = Instant::now();
        let since = SystemTime::now();
        let bring_up = async |wanted: &Wanted, is_due: bool| {
            let name = wanted.folder.name();
            let report =
                |phase| observer(Event::Service(StartEvent::new(name, phase, began.elapsed())));
            let mut refusal = None;
            if is_due {
                report(Phase::Starting);
                refusal = self.start(wanted).err();
            }
            let outcome = match refusal {
                Some(why) => Err(FailedService::new(name, Failure::NotStarted(why), Vec::new())),
                None => wait_until_ready(&wanted.folder, since, self.timeout(name)).await?,
            };
            report(outcome.clone().unwrap_or_else(|failed| Phase::Failed(failed.cause)));
            Result::<_>::Ok(outcome.err())
        };
        let all =
            due.iter().map(|each| (each, true)).chain(current.iter().map(|each| (each, false)));
        let starts: Vec<_> = all.map(|(wanted, is_due)| bring_up(wanted, is_due)).collect();
        Ok(try_join_all(starts).await?.into_iter().flatten().collect())
    }

    /// Why the processes of `folders` may not be started now, if there are any and they may not.
    async fn objection(&self, folders: &[ProcessFolder]) -> Result<Option<Problem>> {
        let Self { host, slot, config, in_new_worktree, .. } = *self;
        if folders.is_empty() {
            return Ok(None);
        }
        let names = folders.iter().map(ProcessFolder::name).collect::<Vec<_>>().join("`, `");
        let what = format!("starting `{names}`");

        for slot in slots_sharing_worktree(host, slot)? {
            if !stop_agent_if_idle(host, &slot).await? {
                let message =
                    format!("{what} would run on the host what an agent is writing just now");
                return Ok(Some(
                    Problem::new(message).hint("run `berth up` when its run has ended"),
                ));
            }
        }
        let code = HostCode::of(host, slot, config, in_new_worktree)?;
        Ok((!code.may_run()).then(|| code.warning(&what)))
    }

    /// Starts the supervisor of a process, or says why not.
    fn start(&self, Wanted { folder, run }: &Wanted) -> Result<(), String> {
        let Self { host, slot, servers, .. } = *self;
        if !run.dir.is_dir() {
            return Err(format!("there is no folder {}", run.dir.display()));
        }
        if let Some((port, pid)) = run.port.and_then(|port| servers.get_key_value(&port)) {
            return Err(format!("a server in this sandbox (process {pid}) has its port {port}"));
        }

        // Python holds back what it prints to a pipe.
        let env = [("PYTHONUNBUFFERED".to_owned(), "1".to_owned())];
        redirected_command(host, slot, &run.words, &env, &run.dir)
            .and_then(|command| launch(host, slot, folder.name(), run, &command))
            .map_err(|error| [vec![error.to_string()], error.hints()].concat().join("; "))
    }

    fn timeout(&self, name: &str) -> Duration {
        let own = self.config.processes().get(name).and_then(|entry| entry.get_ref().timeout);
        let seconds = own.map(u32::from).or(self.config.sandbox().start_timeout);
        Duration::from_secs(seconds.unwrap_or(DEFAULT_TIMEOUT).into())
    }
}

/// The digests of the steps that make folders such as `node_modules`, which a process has loaded.
fn digests_of_outputs(Provisioned { slot, config, .. }: &Provisioned) -> Result<Vec<String>> {
    let steps = config.steps().iter().zip(step_digests(slot, config)?);
    Ok(steps
        .filter(|(step, _)| !step.get_ref().outputs.is_empty())
        .map(|(_, digest)| digest)
        .collect())
}

/// The lines of the env files that an app in `dir` may read as it starts, less Compose's settings.
fn env_file_lines(worktree: &Path, dir: &Path) -> Vec<String> {
    let folders = dir.ancestors().take_while(|folder| folder.starts_with(worktree));
    let files = folders.flat_map(|folder| APP_ENV_FILES.map(|name| folder.join(name)));
    // A secret manager may put a pipe there, and reading that would wait for it.
    let texts = files.filter(|file| file.is_file()).filter_map(|file| disk::read(&file).ok()?);
    let mut lines = Vec::new();
    for bytes in texts {
        lines.extend(String::from_utf8_lossy(&bytes).lines().map(str::to_owned));
    }
    lines.retain(|line| !line.starts_with("COMPOSE_"));
    lines
}

impl Wanted {
    fn new(
        provisioned: &Provisioned,
        name: &str,
        settings: &Process,
        packages: &[String],
    ) -> Result<Self> {
        let Provisioned { slot, stack, .. } = provisioned;
        let planned = stack.processes.get(name).cloned().unwrap_or_default();
        let dir: PathBuf = slot.worktree().iter().chain(settings.dir.iter().flatten()).collect();

        // The caller's own variables differ from shell to shell, and those of services' ports come
        // and go with the services. Neither is a reason to start again.
        let mut variables = slot_variables(slot, Reveal::Secrets)?;
        variables
            .retain(|name, _| !name.starts_with("BERTH_PORT_") && !name.starts_with("COMPOSE_"));
        let everything = serde_json::json!([
            settings.run.words(),
            dir.to_string_lossy(),
            variables,
            env_file_lines(slot.worktree(), &dir),
            slot.record.ports,
            planned,
            packages,
        ]);
        let fingerprint = digest(everything.to_string());

        let words = settings.run.words();
        let run = Run { fingerprint, words, dir, port: planned.own_port(&slot.record.ports) };
        Ok(Self { folder: ProcessFolder::new(&slot.dir, name), run })
    }

    /// Whether it is under way, or has done its work, with the settings that it has now.
    fn is_current(&self) -> Result<bool> {
        use ServiceState::{Completed, Running, Starting};
        let is_same = self.folder.run()?.is_some_and(|run| run.fingerprint == self.run.fingerprint);
        Ok(is_same && matches!(observe(&self.folder)?.state, Completed | Running | Starting))
    }
}
