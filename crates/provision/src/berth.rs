//! [`Berth`], the public face of one user's state directory.
//!
//! Each method hands its work to a lower layer. Those that return `impl Future` run it on a thread
//! of its own: [`on_own_thread`] says why they are no `async fn`.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures_util::{FutureExt, TryFutureExt};
use runtime::Engine;

use crate::agent::{Agent, AgentOptions, default_agent, remove_default_agent};
use crate::base::names::SandboxName;
use crate::base::thread::on_own_thread;
use crate::data::{
    AbandonedSnapshot, Snapshot, abandoned_restores, abandoned_snapshots, checked_snapshots,
    link_snapshots, list_snapshots, remove_abandoned_snapshot, remove_snapshot,
};
use crate::git::Git;
use crate::init::{
    AgentDraft, CodingAgent, Detection, Review, describe_project, draft_agent, review_project,
};
use crate::model::{
    Error, Event, Launcher, Observer, Problem, RelayProgram, Result, Scope, Status, Target,
};
use crate::ops::admit::admit;
use crate::ops::doctor::{Check, Repaired, forget_engine, repair_registry, run_checks};
use crate::ops::done::{
    DoneOptions, Merged, MergedOptions, Removed, find_merged, remove_merged, remove_target,
    remove_worktree,
};
use crate::ops::focus::{FocusListener, ForwarderCall, Unfocused, listen_for, unfocus};
use crate::ops::gc::{Collected, Garbage, Leftover, find_garbage, remove_leftovers};
use crate::ops::ls::{MeasuredStatus, Measures, list_with_measures};
use crate::ops::new::{NewOptions, NewWorktree, create_sandbox, create_worktree};
use crate::ops::recover::{finish_restore_of_target, recover};
use crate::ops::run::agent_of_target;
use crate::ops::service_names::service_names;
use crate::ops::shims::without_shims;
use crate::ops::status::list_statuses;
use crate::ops::stop::{Stopped, park_idle, stop_all, stop_when_idle};
use crate::ops::trash::empty_trash;
use crate::ops::up::{UpOptions, up_target};
use crate::prebuild::{Prebuild, list_prebuilds, remove_prebuild};
use crate::sandbox::Sandbox;
use crate::state::{
    CopiesHeld, EngineChoice, Host, ServeLock, ServeSettings, Slot, StartReport, Worktree,
    checkout_at, find_slot, list_slots, list_worktrees, lock_for_serve, slots_at,
    with_engine_of_repository,
};
use crate::trust::{TrustReview, host_for_agent, review_trust};

/// An installation of berth: a state directory, an environment, and the engine that it names.
/// Clones share one connection.
#[derive(Clone, Debug)]
pub struct Berth {
    host: Host,
}

impl Berth {
    /// Keeps its state in `home`. `env` stands for the process's environment: it picks the engine
    /// and Compose, supplies variables and secrets, and is passed to git.
    pub fn new(
        home: impl AsRef<Path>,
        env: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) -> Self {
        Self { host: Host::new(home.as_ref(), without_shims(env.into_iter().collect())) }
    }

    /// Names the `berth` program, by an absolute path. Only with it does `docker` mean the sandbox
    /// in a [`Sandbox::host_command`].
    #[must_use]
    pub fn with_program(self, program: impl Into<PathBuf>) -> Self {
        Self { host: self.host.with_program(program.into()) }
    }

    /// Gives it the way to make `localhost` mean the sandbox for set-up steps and processes. Without
    /// one, they are refused while they could reach the main stack.
    #[must_use]
    pub fn with_launcher(self, launcher: Launcher) -> Self {
        Self { host: self.host.with_launcher(launcher) }
    }

    /// Gives it the relay. Without one, what needs the relay says so, and the rest works.
    #[must_use]
    pub fn with_relay(self, program: impl Into<Option<RelayProgram>>) -> Self {
        Self { host: self.host.with_relay(program.into()) }
    }

    /// The state directory.
    pub fn home(&self) -> &Path {
        self.host.home()
    }

    /// The selected engine, connected on first use. A sandbox may be on [another](Sandbox::engine).
    pub async fn engine(&self) -> Result<&Engine> {
        self.host.engine().await
    }

    /// Those of the variables that choose the engine, such as `DOCKER_HOST`, which are set.
    pub fn engine_variables(&self) -> BTreeMap<String, String> {
        EngineChoice::of(&self.host).variables
    }

    /// This installation, for a caller whose environment may have been stripped. If it has no
    /// [`engine_variables`](Self::engine_variables), it gets those with which a sandbox of the
    /// repository around `dir` was last started.
    pub fn with_engine_of(&self, dir: &Path) -> Result<Self> {
        Ok(Self { host: with_engine_of_repository(&self.host, dir)? })
    }

    // Finding sandboxes

    /// The worktrees of the repository around `dir`, with or without sandboxes.
    pub fn worktrees(&self, dir: &Path) -> Result<Vec<Worktree>> {
        list_worktrees(&self.host, dir)
    }

    /// The sandbox that `target` means.
    pub fn find(&self, target: &Target) -> Result<Sandbox> {
        Ok(Sandbox::new(&self.host, find_slot(&self.host, target)?))
    }

    /// The sandboxes in `scope`, by slot.
    pub fn sandboxes(&self, scope: Scope<'_>) -> Result<Vec<Sandbox>> {
        Ok(self.sandboxes_of(list_slots(&self.host, scope)?))
    }

    /// Every sandbox of the worktree that `dir` is in: one for each Compose project.
    pub fn sandboxes_at(&self, dir: &Path) -> Result<Vec<Sandbox>> {
        Ok(self.sandboxes_of(slots_at(&self.host, dir)?))
    }

    /// The status of each sandbox in `scope`, from one request to each engine. Ports that an
    /// engine picks are left open.
    pub fn list(&self, scope: Scope<'_>) -> impl Future<Output = Result<Vec<Status>>> + Send {
        let dir = scope.to_dir();
        self.run(&drop, async move |host, _| list_statuses(host, Scope::of(dir.as_deref())).await)
    }

    /// The status of each sandbox in `scope`, with the `measures` that cost more than one request.
    pub fn survey(
        &self,
        scope: Scope<'_>,
        measures: Measures,
    ) -> impl Future<Output = Result<Vec<MeasuredStatus>>> + Send {
        let dir = scope.to_dir();
        self.run(&drop, async move |host, _| {
            list_with_measures(host, Scope::of(dir.as_deref()), measures).await
        })
    }

    // Making, starting and removing

    /// Gives a branch of the repository around `dir` a worktree and a running sandbox. A worktree
    /// that the branch already has is used, so that the call can be repeated.
    pub fn create(
        &self,
        dir: &Path,
        options: &NewOptions,
        observer: Observer<'_>,
    ) -> impl Future<Output = Result<Status>> + Send {
        let dir = dir.to_owned();
        let options = options.clone();
        self.run(observer, async move |host, observer| {
            create_sandbox(host, &dir, &options, observer).await
        })
    }

    /// Gives a branch a worktree and a sandbox, for a caller that needs the worktree more than the
    /// stack. Unlike [`Berth::create`], it fails only if there is no worktree.
    pub fn create_worktree(
        &self,
        dir: &Path,
        options: &NewOptions,
        observer: Observer<'_>,
    ) -> impl Future<Output = Result<NewWorktree>> + Send {
        let dir = dir.to_owned();
        let options = options.clone();
        self.run(observer, async move |host, observer| {
            create_worktree(host, &dir, &options, observer).await
        })
    }

    /// The warnings and the error of [`Berth::create_worktree`] for the worktree that `dir` is in,
    /// as lines of text. There are none once another start has been tried.
    pub fn start_report(&self, dir: &Path) -> Result<Vec<String>> {
        Ok(StartReport::load(&checkout_at(&self.host, dir)?)?.lines)
    }

    /// Brings a worktree's sandbox to the wanted state, making the sandbox if there is none. What
    /// is as it should be is left alone.
    ///
    /// A failure leaves one of three things. After [`Error::Provisioning`] the slot stays, and the
    /// same call finishes the job. After [`Error::Start`] on a first start that `compose up -d`
    /// would have failed too, only the worktree is left. Otherwise nothing is deleted, and what did
    /// come up [stays up](Error::degraded).
    pub fn up(
        &self,
        target: &Target,
        options: &UpOptions,
        observer: Observer<'_>,
    ) -> impl Future<Output = Result<Status>> + Send {
        let target = target.clone();
        let options = options.clone();
        self.run(observer, async move |host, observer| {
            up_target(host, &target, &options, observer).await
        })
    }

    /// Stops the running sandboxes in `scope`. With `idle`, it stops only those whose
    /// [`LastUse`](crate::LastUse) is at least that long ago. If one fails, the rest are still
    /// stopped.
    pub fn stop_all(
        &self,
        scope: Scope<'_>,
        idle: Option<Duration>,
        observer: Observer<'_>,
    ) -> impl Future<Output = Result<Vec<Stopped>>> + Send {
        let dir = scope.to_dir();
        self.run(observer, async move |host, observer| {
            stop_all(host, Scope::of(dir.as_deref()), idle, observer).await
        })
    }

    /// Watches the sandboxes of the repository around `dir` for which `is_watched` holds, and stops
    /// each once it has not been used for `idle`. It returns when there is no such sandbox, when
    /// none has run for `idle`, or when another process is watching that repository.
    pub fn stop_when_idle(
        &self,
        dir: &Path,
        is_watched: fn(&SandboxName) -> bool,
        idle: Duration,
        observer: Observer<'_>,
    ) -> impl Future<Output = Result<()>> + Send {
        let dir = dir.to_owned();
        self.run(observer, async move |host, observer| {
            stop_when_idle(host, &dir, is_watched, idle, observer).await
        })
    }

    /// [Removes](Sandbox::remove) the sandbox that `target` means. Unlike [`Berth::find`], it
    /// refuses a name that could mean two, and takes a worktree whose sandbox is gone already.
    pub fn remove(
        &self,
        target: &Target,
        options: DoneOptions,
        observer: Observer<'_>,
    ) -> impl Future<Output = Result<Removed>> + Send {
        let target = target.clone();
        self.run(observer, async move |host, observer| {
            remove_target(host, &target, options, observer).await
        })
    }

    /// Undoes [`Berth::create_worktree`]: removes the linked worktree at `path` as
    /// [`Sandbox::remove`] does, whether or not it has a sandbox. It is no error if it is gone.
    pub fn remove_worktree(
        &self,
        path: &Path,
        observer: Observer<'_>,
    ) -> impl Future<Output = Result<()>> + Send {
        let path = path.to_owned();
        self.run(observer, async move |host, observer| remove_worktree(host, &path, observer).await)
    }

    /// The worktrees of the repository around `dir` whose branches have commits of their own, all
    /// of which have been merged, squashed or rebased into the default branch.
    pub fn merged(
        &self,
        dir: &Path,
        options: &MergedOptions,
    ) -> impl Future<Output = Result<Vec<Merged>>> + Send {
        let dir = dir.to_owned();
        let options = options.clone();
        self.run(&drop, async move |host, _| find_merged(host, &dir, &options))
    }

    /// [Removes](Sandbox::remove) a merged worktree, unless it has moved on since it was found.
    pub fn remove_merged(
        &self,
        merged: &Merged,
        observer: Observer<'_>,
    ) -> impl Future<Output = Result<Removed>> + Send {
        let merged = merged.clone();
        self.run(observer, async move |host, observer| remove_merged(host, &merged, observer).await)
    }

    // `berth serve`

    /// Its port and its token, which the first call makes.
    pub fn serve_settings(&self) -> Result<ServeSettings> {
        ServeSettings::load_or_create(&self.host)
    }

    /// Saves the settings for other commands, and for its next run.
    pub fn save_serve_settings(&self, settings: &ServeSettings) -> Result<()> {
        settings.save(&self.host)
    }

    /// Takes the lock that says that it runs. It fails if another process has that.
    pub fn lock_for_serve(&self) -> Result<ServeLock> {
        lock_for_serve(&self.host)
    }

    /// Does what [`stop_all`](Self::stop_all) does with `idle`, for a caller that repeats it at
    /// least once a minute. Use that leaves no trace of its own is remembered for the next call.
    pub fn park_idle(&self, idle: Duration) -> impl Future<Output = Result<Vec<Stopped>>> + Send {
        self.run(&drop, async move |host, observer| park_idle(host, idle, observer).await)
    }

    // The focus

    /// Ends the [focus](Sandbox::focus) of those of `sandboxes` that have one, and returns them once
    /// their original ports are free.
    pub fn unfocus(
        &self,
        sandboxes: &[Sandbox],
        observer: Observer<'_>,
    ) -> impl Future<Output = Result<Vec<Unfocused>>> + Send {
        let slots: Vec<_> = sandboxes.iter().map(Sandbox::slot).cloned().collect();
        self.run(observer, async move |host, observer| unfocus(host, &slots, observer).await)
    }

    /// Takes the original ports for the forwarder that was started with `call`.
    pub async fn listen_for_focus(&self, call: &ForwarderCall) -> Result<FocusListener> {
        listen_for(&self.host, call).await
    }

    // Snapshots

    /// The snapshots of the repository that `target` is in, oldest first. It needs no engine, and
    /// leaves out those whose manifest is damaged.
    pub fn snapshots(&self, target: &Target) -> Result<Vec<Snapshot>> {
        list_snapshots(&self.host, target)
    }

    /// The repository's snapshots, with [`Snapshot::lost`] filled in if the engine answers, and
    /// with a warning for each damaged manifest. A snapshot that has lost the container which keeps
    /// its volumes from being pruned gets a new one.
    pub fn checked_snapshots(
        &self,
        target: &Target,
        observer: Observer<'_>,
    ) -> impl Future<Output = Result<Vec<Snapshot>>> + Send {
        let target = target.clone();
        self.run(observer, async move |host, observer| {
            checked_snapshots(host, &target, observer).await
        })
    }

    /// Removes a snapshot. It refuses while a restore from it is half done.
    pub fn remove_snapshot(
        &self,
        target: &Target,
        name: &str,
        observer: Observer<'_>,
    ) -> impl Future<Output = Result<Snapshot>> + Send {
        let target = target.clone();
        let name = name.to_owned();
        self.run(observer, async move |host, observer| {
            remove_snapshot(host, &target, &name, observer).await
        })
    }

    /// The snapshots whose repository is gone, and the volumes of those whose manifest is. A
    /// repository that was renamed counts as gone until [`Berth::with_recovery`] is called in it.
    pub fn abandoned_snapshots(
        &self,
    ) -> impl Future<Output = Result<Vec<AbandonedSnapshot>>> + Send {
        self.run(&drop, async |host, _| abandoned_snapshots(host).await)
    }

    /// Removes a snapshot with its data, unless it is no longer abandoned, and returns whether it
    /// did. Getting consent is the caller's task.
    pub fn remove_abandoned(
        &self,
        snapshot: &AbandonedSnapshot,
        observer: Observer<'_>,
    ) -> impl Future<Output = Result<bool>> + Send {
        let snapshot = snapshot.clone();
        self.run(observer, async move |host, observer| {
            remove_abandoned_snapshot(host, &snapshot, observer).await
        })
    }

    // Templates

    /// The templates of every repository, the last used first. It needs no engine.
    pub fn prebuilds(&self) -> Result<Vec<Prebuild>> {
        list_prebuilds(&self.host)
    }

    /// Removes the template that has this id. The next sandbox that needs it makes it again.
    pub fn remove_prebuild(
        &self,
        id: &str,
        observer: Observer<'_>,
    ) -> impl Future<Output = Result<Prebuild>> + Send {
        let id = id.to_owned();
        self.run(observer, async move |host, observer| remove_prebuild(host, &id, observer).await)
    }

    // Recovery

    /// Resumes the containers, and removes the half-made copies, that a killed process or a dropped
    /// future has left. What a running command is at work on is left alone, and what fails is a
    /// warning. It also brings up to date what release 0.1.0 left. With nothing to do, it only
    /// reads a few small files.
    pub fn recover(&self, observer: Observer<'_>) -> impl Future<Output = ()> + Send {
        let recovery = self.run(observer, async |host, observer| {
            recover(host, observer).await;
            Ok(())
        });
        recovery
            .unwrap_or_else(move |error| observer(Event::Warning(Problem::new(error.to_string()))))
    }

    /// Runs a command that was given in `dir`, with [`recover`](Self::recover) before it, for what
    /// a killed process left, and after it, in case `command` was interrupted. If the repository
    /// has been renamed, its snapshots follow it first.
    pub async fn with_recovery<T>(
        &self,
        dir: &Path,
        observer: Observer<'_>,
        command: impl Future<Output = T>,
    ) -> T {
        link_snapshots(&self.host, dir);
        self.recover(observer).await;
        let outcome = command.await;
        self.recover(observer).await;
        outcome
    }

    /// Completes a restore or a fork of `target` that was cut short, and starts nothing. Call it
    /// before anything but [`up`](Self::up) gets at the data. If there is none, it does nothing.
    pub fn finish_restore(
        &self,
        target: &Target,
        observer: Observer<'_>,
    ) -> impl Future<Output = Result<()>> + Send {
        let target = target.clone();
        self.run(observer, async move |host, observer| {
            finish_restore_of_target(host, &target, observer).await
        })
    }

    /// The sandboxes that have not received all of the data that they are to get, and that no command
    /// is at work on. [`Berth::up`] or [`Berth::finish_restore`] completes each. With none, it costs
    /// one look at a folder.
    pub fn unfinished_restores(&self) -> Result<Vec<Sandbox>> {
        Ok(self.sandboxes_of(abandoned_restores(&self.host)?))
    }

    /// Breaks off the copies that have containers paused or stopped, and returns once those run
    /// again. Call it before suspending the process. Each copy starts over when the result is
    /// dropped.
    pub async fn hold_copies(&self) -> CopiesHeld<'_> {
        self.host.copy_gate().hold().await
    }

    // Agents and trust

    /// The agent container of the sandbox that `target` means. A worktree with no Compose project
    /// has nothing to start, so it gets its sandbox here.
    pub fn agent(
        &self,
        target: &Target,
        options: &AgentOptions,
        observer: Observer<'_>,
    ) -> impl Future<Output = Result<Agent>> + Send {
        let target = target.clone();
        let options = options.clone();
        self.run(observer, async move |host, observer| {
            agent_of_target(host, &target, &options, observer).await
        })
    }

    /// The shared container, in which each session has a scratch folder that the others cannot
    /// read. Its image, limits, network and variables are those of `[agent]` in the state
    /// directory's `infra.toml`, if there is one. Paths in references to secrets start in `dir`.
    pub fn default_agent(&self, dir: &Path, options: &AgentOptions) -> Result<Agent> {
        default_agent(&self.host, dir, options)
    }

    /// Removes the shared container, with every session's folder and whatever runs in it.
    pub async fn remove_default_agent(&self) -> Result<()> {
        remove_default_agent(&self.host).await
    }

    /// This installation, for the calls of an agent that starts in `target`. Take it before the
    /// agent sets to work: access that the main checkout gains from then on is not trusted. git
    /// runs no hooks for it, as `post-checkout` may be a script in the repository.
    pub fn for_agent(&self, target: &Target) -> Result<Self> {
        Ok(Self { host: host_for_agent(&self.host, target)? })
    }

    /// Fails if the worktree's files ask for access that is not trusted. It needs no engine, and
    /// provisions a worktree that has no sandbox.
    pub fn admit(
        &self,
        target: &Target,
        observer: Observer<'_>,
    ) -> impl Future<Output = Result<()>> + Send {
        let target = target.clone();
        self.run(observer, async move |host, observer| admit(host, &target, observer).await)
    }

    /// The changes that [`Error::Untrusted`] would list. It runs and
    /// copies nothing.
    pub fn review_trust(&self, target: &Target) -> Result<TrustReview> {
        review_trust(&self.host, target)
    }

    // `detect` and `init`

    /// Reads the project that `dir` is in, as `up` would find it. `dir` need not be in a
    /// repository.
    pub fn detect(&self, dir: &Path) -> Result<Detection> {
        describe_project(&self.host, dir)
    }

    /// Reviews the project of the worktree that `dir` is in. It fetches no secret.
    pub fn review(&self, dir: &Path) -> Result<Review> {
        review_project(&self.host, dir)
    }

    /// Drafts the settings and the Dockerfile with which the checkout that `dir` is in runs `agent`.
    pub fn draft_agent(&self, dir: &Path, agent: CodingAgent) -> Result<AgentDraft> {
        draft_agent(&self.host, dir, agent)
    }

    // Names for completion. None of these asks the engine or writes anything.

    /// The branches that [`NewOptions::new`] takes: local ones, and remotes' without the remote's
    /// name.
    pub fn branch_names(&self, dir: &Path) -> Result<Vec<String>> {
        Git::new(self.host.env(), dir).branch_names()
    }

    /// The local branches, remotes' branches and tags of the repository around `dir`.
    pub fn revision_names(&self, dir: &Path) -> Result<Vec<String>> {
        Git::new(self.host.env(), dir).revision_names()
    }

    /// The services in the sandbox's Compose files or, before there is a sandbox, in the folder's.
    pub fn service_names(&self, target: &Target) -> Result<Vec<String>> {
        service_names(&self.host, target)
    }

    // `gc` and `doctor`

    /// What belongs to worktrees that are gone, and to half-made or half-removed sandboxes.
    pub fn garbage(&self) -> impl Future<Output = Result<Garbage>> + Send {
        self.run(&drop, async |host, _| find_garbage(host).await)
    }

    /// Empties the expired trash, and removes `leftovers` with their data. Getting consent is the
    /// caller's task. Each is judged afresh, since any time may have passed. The outcomes are in
    /// their order, and if one fails, the rest are still removed.
    pub fn collect(
        &self,
        leftovers: &[Leftover],
    ) -> impl Future<Output = Result<Vec<Collected>>> + Send {
        let leftovers = leftovers.to_vec();
        self.run(&drop, async move |host, _| remove_leftovers(host, &leftovers).await)
    }

    /// Deletes all that is in the trash, however young, and returns those folders.
    pub fn empty_trash(&self) -> impl Future<Output = Result<Vec<PathBuf>>> + Send {
        self.run(&drop, async |host, _| empty_trash(host).await)
    }

    /// Checks the engine, Compose, git, the registry and free space. A check that depends on one
    /// that failed is left out.
    pub fn examine(&self) -> impl Future<Output = Result<Vec<Check>>> + Send {
        self.run(&drop, async |host, _| Ok(run_checks(host).await))
    }

    /// Puts every sandbox that has a slot's folder or labelled objects back into the registry, and
    /// sets damaged files aside. If any file is of a newer version, nothing is changed.
    ///
    /// The engine is needed only for a slot that has lost its own copy of its record too.
    pub fn repair(&self) -> impl Future<Output = Result<Repaired>> + Send {
        self.run(&drop, async |host, _| repair_registry(host).await)
    }

    /// Gives up the engine at `address`, which is gone for good. Its sandboxes, which are returned,
    /// pass to the selected engine without their data, and its snapshots count as lost. The address
    /// `unknown` means the sandboxes of release 0.1.0 whose engine has not been found.
    pub fn forget_engine(
        &self,
        address: &str,
    ) -> impl Future<Output = Result<Vec<SandboxName>>> + Send {
        let address = address.to_owned();
        self.run(&drop, async move |host, _| forget_engine(host, &address).await)
    }

    fn sandboxes_of(&self, slots: Vec<Slot>) -> Vec<Sandbox> {
        slots.into_iter().map(|slot| Sandbox::new(&self.host, slot)).collect()
    }

    /// Runs an operation where it cannot block the caller's thread.
    fn run<T: Send + 'static>(
        &self,
        observer: Observer<'_>,
        operation: impl AsyncFnOnce(&Host, Observer<'_>) -> Result<T> + Send + 'static,
    ) -> impl Future<Output = Result<T>> + Send {
        let host = self.host.clone();
        let work = async move |observer: Observer<'_>| operation(&host, observer).await;
        on_own_thread(observer, work).map(|outcome| outcome.map_err(Error::Thread)?)
    }
}
