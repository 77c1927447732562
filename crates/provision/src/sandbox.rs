//! [`Sandbox`], the public face of one sandbox.
//!
//! Each method hands its work to a lower layer. Those that return `impl Future` run it on a thread
//! of its own: [`on_own_thread`] says why they are no `async fn`.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;

use futures_util::FutureExt;
use futures_util::stream::BoxStream;
use runtime::{Chunk, Container, Engine, Labels, LogOptions};

use crate::agent::{Agent, AgentOptions, slot_agent};
use crate::base::names::{ProjectName, SandboxName};
use crate::base::thread::on_own_thread;
use crate::data::{SaveOptions, Snapshot, has_data};
use crate::model::{Error, Event, Focus, Observer, Result, Status, TrackedAddress, UndoCopy};
use crate::ops::checkpoint::{
    drop_checkpoint, has_checkpoint, reset_to_checkpoint, save_checkpoint,
};
use crate::ops::compose::compose_command;
use crate::ops::containers::{running_container, service_containers};
use crate::ops::details::{Details, details};
use crate::ops::docker::docker_command;
use crate::ops::done::{DoneOptions, Removed, remove_slot};
use crate::ops::env::{EnvChanges, env_changes};
use crate::ops::exec::host_command;
use crate::ops::focus::{FocusOptions, Focused, focus};
use crate::ops::listener::{OwnListener, own_listener};
use crate::ops::logs::{LogLine, container_log, service_logs};
use crate::ops::open::{BrowserLaunch, OpenOptions, browser_launch};
use crate::ops::parked::parked_notice;
use crate::ops::restart::restart_services;
use crate::ops::routes::{Route, confirm_route, routes};
use crate::ops::setup::run_setup;
use crate::ops::shims::{DockerProgram, shell_flags};
use crate::ops::snapshot::{restore_snapshot, save_snapshot};
use crate::ops::status::full_status;
use crate::ops::stop::stop_services;
use crate::ops::undo::undo;
use crate::ops::unredirected::{accept_addresses_at_risk, addresses_at_risk};
use crate::ops::up::{SetupOptions, wake};
use crate::project::secrets::{masked_values, slot_redactor};
use crate::project::variables::{Reveal, host_ports, slot_variables};
use crate::relay::open_relayed_ports;
use crate::state::{Host, RunLock, Slot, lock_for_run};
use crate::trust::require_trust_if_edited;

/// One sandbox, as it was registered when it was found.
#[derive(Clone, Debug)]
pub struct Sandbox {
    host: Host,
    slot: Slot,
}

impl Sandbox {
    pub(crate) fn new(host: &Host, slot: Slot) -> Self {
        Self { host: slot.host(host), slot }
    }

    pub(crate) fn slot(&self) -> &Slot {
        &self.slot
    }

    /// The sandbox's name.
    pub fn name(&self) -> &SandboxName {
        self.slot.name()
    }

    /// The name of the sandbox's Compose project.
    pub fn project(&self) -> &ProjectName {
        self.slot.project()
    }

    /// The sandbox's worktree, which may no longer exist.
    pub fn worktree(&self) -> &Path {
        self.slot.worktree()
    }

    /// The folder with its override, variables and secrets.
    pub fn slot_dir(&self) -> &Path {
        self.slot.dir.path()
    }

    /// The labels that all of its Docker objects carry, and no others do.
    pub fn labels(&self) -> Labels {
        self.slot.labels()
    }

    /// The engine that it is on, whichever is selected now. It is connected on first use.
    pub async fn engine(&self) -> Result<&Engine> {
        self.host.engine().await
    }

    /// The sandbox's state, services and ports, as the engine has them now.
    pub fn status(&self) -> impl Future<Output = Result<Status>> + Send {
        self.run(&drop, async |host, slot, _| full_status(host, slot).await)
    }

    /// The work in it, its memory and its agent, which cost more to find out than its status.
    pub fn details(&self) -> impl Future<Output = Result<Details>> + Send {
        self.run(&drop, async |host, slot, _| Ok(details(host, slot).await))
    }

    /// Brings the sandbox up as [`Berth::up`](crate::Berth::up) does, and runs the `[[setup]]` steps
    /// that are out of date. That includes a `once` step which its first start did not get through.
    pub fn setup(
        &self,
        options: &SetupOptions,
        observer: Observer<'_>,
    ) -> impl Future<Output = Result<Status>> + Send {
        let options = options.clone();
        self.run(observer, async move |host, slot, observer| {
            run_setup(host, slot, options, observer).await
        })
    }

    // Variables and secrets

    /// The variables that aim a program on the host at this sandbox: the config's, Compose's own,
    /// and `BERTH_PORT_<SERVICE>` and `BERTH_PORT_<SERVICE>_<TARGET>` for the services' ports. Call
    /// [`open_ports`](Self::open_ports) first if a program is to use them.
    pub fn variables(&self, reveal: Reveal) -> Result<BTreeMap<String, String>> {
        slot_variables(&self.slot, reveal)
    }

    /// Opens a port on the host's loopback for each service that publishes none, and returns the
    /// sandbox whose [`variables`](Self::variables) name those ports.
    ///
    /// It asks the engine only if they are closed. With no engine it does nothing, and any other
    /// failure is a warning. So is a sandbox that is parked.
    pub fn open_ports(&self, observer: Observer<'_>) -> impl Future<Output = Result<Self>> + Send {
        self.run(observer, async |host, slot, observer| {
            if let Some(notice) = parked_notice(slot) {
                observer(Event::Warning(notice));
            }
            Ok(Self::new(host, open_relayed_ports(host, slot, observer).await?))
        })
    }

    /// What aims the caller's environment at this sandbox: its [`variables`], and new values for the
    /// caller's that hold a moved address.
    ///
    /// [`variables`]: Self::variables
    pub fn env_changes(&self, reveal: Reveal) -> Result<EnvChanges> {
        env_changes(&self.host, &self.slot, reveal)
    }

    /// The ports that `[sandbox.ports]` gives this sandbox and that none of its services publishes.
    pub fn host_ports(&self) -> Result<BTreeSet<u16>> {
        host_ports(&self.slot)
    }

    /// The values that must not be shown: the sandbox's secrets, and what looks like one in its
    /// env files.
    pub fn masked_values(&self) -> Result<Vec<String>> {
        masked_values(&self.slot)
    }

    /// A redactor that hides the [`masked_values`](Self::masked_values) in the output of a command.
    pub fn redactor(&self) -> Result<runtime::Redactor> {
        slot_redactor(&self.slot)
    }

    /// Fails if the files have been edited since the last `up`, and now ask for access that is not
    /// trusted. Call it before handing [`variables`](Self::variables) to a program on the host,
    /// as they aim Compose at those files.
    pub fn require_trust_if_edited(&self) -> Result<()> {
        require_trust_if_edited(&self.host, &self.slot)
    }

    // Running commands

    /// A program to run in `dir` with this sandbox's variables, secrets included, and then `env`.
    pub fn host_command(
        &self,
        program: &OsStr,
        env: &[(String, String)],
        dir: &Path,
    ) -> Result<Command> {
        host_command(&self.host, &self.slot, program, env, dir)
    }

    /// The addresses in tracked files by which a program on the host would reach the main stack now,
    /// unless its connections are redirected. There are none once the user has accepted that.
    pub fn addresses_at_risk(&self) -> Result<Vec<TrackedAddress>> {
        addresses_at_risk(&self.host, &self.slot)
    }

    /// Accepts the [`addresses_at_risk`](Self::addresses_at_risk), for every sandbox of the project.
    pub fn accept_addresses_at_risk(&self) -> Result<()> {
        accept_addresses_at_risk(&self.host, &self.slot)
    }

    /// The command that runs Compose with `args`. If the project has been edited since the last
    /// `up`, it is provisioned again first: a new port would otherwise not be isolated. A command
    /// that would start what `up` refuses is refused too.
    pub fn compose_command(
        &self,
        args: &[OsString],
        observer: Observer<'_>,
    ) -> impl Future<Output = Result<Command>> + Send {
        let args = args.to_vec();
        self.run(observer, async move |host, slot, observer| {
            compose_command(host, slot, &args, observer).await
        })
    }

    /// The flags to start the shell `program` with in a [`host_command`](Self::host_command), so
    /// that its start-up files do not put the real `docker` first. Other programs need none.
    pub fn shell_flags(&self, program: &OsStr) -> Vec<OsString> {
        shell_flags(&self.host, program)
    }

    /// The command to run in place of `program` with `args`, called in the folder `dir`. What names
    /// the project acts on this sandbox, and what would change another of its stacks is refused.
    pub fn docker_command(
        &self,
        program: DockerProgram,
        args: &[OsString],
        dir: &Path,
        observer: Observer<'_>,
    ) -> impl Future<Output = Result<Command>> + Send {
        let args = args.to_vec();
        let dir = dir.to_owned();
        self.run(observer, async move |host, slot, observer| {
            docker_command(host, slot, program, &args, &dir, observer).await
        })
    }

    /// Prepares a browser for this sandbox. One of Chromium's family gets a profile of the
    /// sandbox's own, in which the original addresses lead here. Any other gets a warning.
    pub fn browser(
        &self,
        options: &OpenOptions,
        observer: Observer<'_>,
    ) -> impl Future<Output = Result<BrowserLaunch>> + Send {
        let options = options.clone();
        self.run(observer, async move |host, slot, observer| {
            browser_launch(host, slot, &options, observer).await
        })
    }

    /// The containers of `services`, or of all services if that is empty, in any state.
    pub async fn containers(&self, services: &[String]) -> Result<Vec<Container>> {
        service_containers(&self.host, &self.slot, services).await
    }

    /// The entries of `[processes]` that `names` mean, or all if that is empty. A service's name
    /// means the process that replaces it.
    pub fn processes(&self, names: &[String]) -> Result<Vec<String>> {
        Ok(self.slot.stack()?.processes.named(names))
    }

    /// The first running container of `service`.
    pub async fn running_container(&self, service: &str) -> Result<Container> {
        running_container(&self.host, &self.slot, service).await
    }

    /// This sandbox's agent container, with the worktree in it. Its image is built if need be.
    pub fn agent(
        &self,
        options: &AgentOptions,
        observer: Observer<'_>,
    ) -> impl Future<Output = Result<Agent>> + Send {
        let options = options.clone();
        self.run(observer, async move |host, slot, observer| {
            slot_agent(host, slot, &options, observer).await
        })
    }

    /// Takes the shared lock that a run holds, so that the sandbox is not removed under it. Several
    /// runs can hold it at once. It fails during a removal.
    pub fn lock_for_run(&self) -> Result<RunLock> {
        lock_for_run(&self.slot)
    }

    /// The logs of `services`, or of all if that is empty: one service after another, or as they
    /// arrive when following.
    pub async fn logs(
        &self,
        services: &[String],
        options: LogOptions,
    ) -> Result<BoxStream<'static, Result<LogLine>>> {
        service_logs(&self.host, &self.slot, services, options).await
    }

    /// One container's log, without secrets. If its logging driver keeps nothing, the log is one
    /// line that says so: an error would hide the other containers' logs.
    pub async fn container_log(
        &self,
        container: &Container,
        options: LogOptions,
    ) -> Result<BoxStream<'static, Result<Chunk>>> {
        container_log(&self.host, &self.slot, container, options).await
    }

    // Requests through `berth serve`

    /// Where each of its host names leads, the likeliest front end first. It reads a few small
    /// files, and needs no engine.
    pub fn routes(&self) -> Result<Vec<Route>> {
        routes(&self.slot)
    }

    /// One of its [`routes`](Self::routes) as the engine has it, with the port that the engine has
    /// picked, and with what has been started or has ended without berth.
    pub fn confirm_route(&self, route: Route) -> impl Future<Output = Result<Route>> + Send {
        self.run(&drop, async |host, slot, _| confirm_route(host, slot, route).await)
    }

    /// What listens at `address`, if that is the sandbox, and not a program that has taken the port
    /// of a service that is down.
    pub fn listener(
        &self,
        address: SocketAddr,
    ) -> impl Future<Output = Result<Option<OwnListener>>> + Send {
        self.run(&drop, async move |host, slot, _| own_listener(host, slot, address).await)
    }

    /// Records that it has a request now, and so is not idle.
    pub fn record_request(&self) {
        self.slot.record_request();
    }

    /// Starts the containers and processes that were stopped for being idle, and waits until they
    /// are ready. It builds nothing, fetches no secret and applies no edit. Returns `false` if
    /// nothing was parked.
    pub fn wake(&self, observer: Observer<'_>) -> impl Future<Output = Result<bool>> + Send {
        self.run(observer, async |host, slot, observer| wake(host, slot, observer).await)
    }

    // The focus

    /// Has the project's original TCP ports on `localhost` lead to this sandbox, through a process
    /// that outlives the caller, and wakes the sandbox if it is parked. Any other sandbox of the
    /// project loses the focus, and so does one that has any of these ports.
    ///
    /// After [`Error::PortsInUse`], everything is as it was.
    pub fn focus(
        &self,
        options: &FocusOptions,
        observer: Observer<'_>,
    ) -> impl Future<Output = Result<Focused>> + Send {
        let options = options.clone();
        self.run(observer, async move |host, slot, observer| {
            focus(host, slot, &options, observer).await
        })
    }

    /// The original ports that lead to it, if it has the focus. It needs no engine.
    pub fn current_focus(&self) -> Result<Option<Focus>> {
        self.slot.focus()
    }

    // Stopping and removing

    /// Stops every container, each with its own `pre_stop` hooks, signal and grace period.
    pub async fn stop(&self, observer: Observer<'_>) -> Result<Status> {
        self.stop_services(&[], observer).await
    }

    /// Stops `services` and leaves the others running, or stops all if there are none. A service
    /// that was stopped this way does not make the sandbox degraded.
    pub fn stop_services(
        &self,
        services: &[String],
        observer: Observer<'_>,
    ) -> impl Future<Output = Result<Status>> + Send {
        let services = services.to_vec();
        self.run(observer, async move |host, slot, observer| {
            stop_services(host, slot, &services, observer).await
        })
    }

    /// Stops `services`, or all that should be up if there are none, and brings them up again as
    /// [`Berth::up`](crate::Berth::up) does. A service that depends on one of them with
    /// `restart: true` is restarted too.
    pub fn restart(
        &self,
        services: &[String],
        observer: Observer<'_>,
    ) -> impl Future<Output = Result<Status>> + Send {
        let services = services.to_vec();
        self.run(observer, async move |host, slot, observer| {
            restart_services(host, slot, &services, observer).await
        })
    }

    /// Removes the sandbox with its data, and its worktree with any other sandbox that this has.
    /// What git ignores there is kept in the trash for a week.
    ///
    /// It needs neither the Compose file nor a secret, and it can be repeated after an
    /// interruption. After [`Error::UnsavedWork`], everything is as it was.
    pub fn remove(
        &self,
        options: DoneOptions,
        observer: Observer<'_>,
    ) -> impl Future<Output = Result<Removed>> + Send {
        self.run(observer, async move |host, slot, observer| {
            remove_slot(host, slot, options, observer).await
        })
    }

    // Data

    /// Whether it has data that [`UpOptions::from`](crate::UpOptions::from) would replace.
    pub fn has_data(&self) -> impl Future<Output = Result<bool>> + Send {
        self.run(&drop, async |host, slot, _| has_data(host, slot).await)
    }

    /// Saves the data as a snapshot, which appears whole or not at all.
    pub fn save(
        &self,
        name: &str,
        options: SaveOptions,
        observer: Observer<'_>,
    ) -> impl Future<Output = Result<Snapshot>> + Send {
        let name = name.to_owned();
        self.run(observer, async move |host, slot, observer| {
            save_snapshot(host, slot, &name, options, observer).await
        })
    }

    /// Replaces the data with a snapshot's, and returns when the stack is ready again.
    ///
    /// The snapshot and the space are checked before anything is touched. What is replaced is kept
    /// for [`Sandbox::undo`], and is put back if the stack does not come up.
    pub fn restore(
        &self,
        name: &str,
        observer: Observer<'_>,
    ) -> impl Future<Output = Result<Status>> + Send {
        let name = name.to_owned();
        self.run(observer, async move |host, slot, observer| {
            restore_snapshot(host, slot, &name, observer).await
        })
    }

    /// Brings back the data that the last restore, `up --from` or reset replaced, or that of
    /// `copy`, and returns when the stack is ready. What it replaces takes the copy's place, so
    /// that an undo can be undone. A restore that was cut short is rolled back.
    pub fn undo(
        &self,
        copy: Option<UndoCopy>,
        observer: Observer<'_>,
    ) -> impl Future<Output = Result<Status>> + Send {
        self.run(observer, async move |host, slot, observer| undo(host, slot, copy, observer).await)
    }

    /// Saves the data, in place of any earlier checkpoint, while the stack goes on running. The
    /// checkpoint outlives this process, is no snapshot, and is removed with the sandbox.
    pub fn checkpoint(&self, observer: Observer<'_>) -> impl Future<Output = Result<()>> + Send {
        self.run(observer, async |host, slot, observer| save_checkpoint(host, slot, observer).await)
    }

    /// Whether there is a checkpoint.
    pub fn has_checkpoint(&self) -> bool {
        has_checkpoint(&self.slot)
    }

    /// Restores the checkpoint, waits until the stack is ready, and drops the checkpoint. With none
    /// it does nothing, so it can be repeated after a crash. What it replaces is kept as
    /// [`UndoCopy::Smoke`].
    pub fn reset(&self, observer: Observer<'_>) -> impl Future<Output = Result<()>> + Send {
        self.run(observer, async |host, slot, observer| {
            reset_to_checkpoint(host, slot, observer).await
        })
    }

    /// Removes the checkpoint, if there is one, and keeps the data as it is. It refuses while a
    /// [`reset`](Self::reset) is half done.
    pub fn drop_checkpoint(
        &self,
        observer: Observer<'_>,
    ) -> impl Future<Output = Result<()>> + Send {
        self.run(observer, async |host, slot, observer| drop_checkpoint(host, slot, observer).await)
    }

    /// Runs an operation where it cannot block the caller's thread.
    fn run<T: Send + 'static>(
        &self,
        observer: Observer<'_>,
        operation: impl AsyncFnOnce(&Host, &Slot, Observer<'_>) -> Result<T> + Send + 'static,
    ) -> impl Future<Output = Result<T>> + Send {
        let host = self.host.clone();
        let slot = self.slot.clone();
        let work = async move |observer: Observer<'_>| operation(&host, &slot, observer).await;
        on_own_thread(observer, work).map(|outcome| outcome.map_err(Error::Thread)?)
    }
}
