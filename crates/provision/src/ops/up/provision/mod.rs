//! Provisioning: putting in place all that Compose needs, without creating or starting anything.
//!
//! 1. [`read`] reads the Compose project, with no sandbox's address among the [`exported`] ones.
//! 2. [`claim`] claims a slot, fetches its secrets, and gives it ports and subnets ([`resources`])
//!    for the [`selection`] of services and processes.
//! 3. [`files`] gives the worktree the files that it lacks, and aims its env files at the sandbox.
//! 4. [`plan`] plans the isolation, and writes the Compose override. [`unshared`] checks that the
//!    engine sees what is mounted.
//! 5. [`report`] sorts what was found ([`findings`]) into problems, warnings and notices.
//! 6. [`save`] saves what other commands need to know, and fails if there were problems.

mod claim;
mod exported;
mod files;
mod findings;
mod plan;
mod read;
mod report;
mod resources;
mod save;
mod selection;
mod unshared;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use detect::Project;
use runtime::Redactor;

use self::resources::EngineState;
use super::health::HealthGate;
use super::options::UpOptions;
use crate::base::environment::Environment;
use crate::config::Config;
use crate::git::Checkout;
use crate::isolate::{MountPolicy, Plan};
use crate::model::{Event, Observer, Problem, Result, Step};
use crate::project::files::{Ledger, carry_back};
use crate::project::plain_compose;
use crate::project::reader::ProjectReader;
use crate::project::secrets::Refresh;
use crate::state::{Host, Slot, Stack, reopen_slot, slot_of};
use crate::trust::{TrustCheck, refuse_redirected};

/// A sandbox with everything in place for Compose.
pub(crate) struct Provisioned {
    pub(crate) slot: Slot,
    pub(super) config: Arc<Config>,
    /// The project as the containers get it, less what isolates them.
    pub(super) project: Project,
    /// The services that this command is about.
    pub(super) enabled: BTreeSet<String>,
    /// The processes that this command is about.
    pub(super) processes: BTreeSet<String>,
    /// Those of `enabled` that are started after the processes.
    pub(super) after_processes: BTreeSet<String>,
    /// The services to name to Compose. None means those that are on by default.
    pub(super) for_compose: Vec<String>,
    /// The ports that servers in `berth shell` have, each with the server's process id.
    pub(super) servers: BTreeMap<u16, u32>,
    pub(crate) plan: Plan,
    pub(super) mount_policy: MountPolicy,
    /// Hides the secrets in what is shown.
    pub(super) redactor: Redactor,
    pub(crate) stack: Stack,
    pub(super) health_gate: Option<HealthGate>,
    /// What the engine had when provisioning began. `None` if it was not needed and did not answer.
    pub(super) engine_state: Option<EngineState>,
}

/// One run of provisioning: what every step reads, and what the steps add to.
struct Provisioner<'a> {
    /// The caller's host, with the main stack's addresses in its variables.
    host: &'a Host,
    /// The caller's variables as they are.
    caller: &'a Environment,
    checkout: &'a Checkout,
    config: &'a Config,
    options: &'a UpOptions,
    observer: Observer<'a>,
    reader: ProjectReader<'a>,
    ledger: Ledger,
    stack: Stack,
    problems: Vec<Problem>,
    /// Whether the worktree had no sandbox before.
    is_new: bool,
}

impl Provisioned {
    /// The definitions of the [`enabled`](Self::enabled) services.
    pub(super) fn enabled_services(&self) -> impl Iterator<Item = &detect::Service> {
        self.enabled.iter().filter_map(|name| self.project.services.get(name))
    }
}

/// Provisions the worktree's sandbox, making one if there is none. The caller holds the worktree's
/// lock. Every problem is reported at once, and only after the slot's files are written.
pub(crate) async fn provision_slot(
    host: &Host,
    checkout: &Checkout,
    options: &UpOptions,
    observer: Observer<'_>,
) -> Result<Provisioned> {
    observer(Event::Step(Step::Provision));
    // Several steps may try to copy one file, and fail alike.
    let warned = Mutex::new(Vec::new());
    let warn_once = |event: Event| {
        if let (Event::Warning(problem), Ok(mut warned)) = (&event, warned.lock()) {
            if warned.contains(problem) {
                return;
            }
            warned.push(problem.clone());
        }
        observer(event);
    };
    let outcome = run_steps(host, checkout, options, &warn_once).await;
    if outcome.is_err() {
        plain_compose::guard_after_failed_up(host.env(), checkout);
    }
    outcome
}

/// Brings `provisioned` up to date in the middle of a command. It reports no events, and fetches
/// only the secrets whose reference has changed.
pub(super) async fn provision_again(
    host: &Host,
    provisioned: &mut Provisioned,
    checkout: &Checkout,
    options: &UpOptions,
) -> Result<()> {
    let options = UpOptions { refresh: Refresh::Changed, ..options.clone() };
    *provisioned = provision_slot(host, checkout, &options, &|_| {}).await?;
    Ok(())
}

async fn run_steps(
    caller: &Host,
    checkout: &Checkout,
    options: &UpOptions,
    observer: Observer<'_>,
) -> Result<Provisioned> {
    let config = Config::of(checkout)?;
    refuse_redirected(caller, checkout)?;
    let with_main_addresses = exported::with_main_addresses(caller, checkout, &config)?;
    let host = with_main_addresses.as_ref().unwrap_or(caller);

    let is_new = slot_of(host, checkout)?.is_none();
    let existing = reopen_slot(host, checkout)?;
    let mut ledger = Ledger::default();
    let mut stack = Stack::default();
    if let Some(slot) = &existing {
        carry_back(&slot.dir, &checkout.root, &slot.dir.unmerged_folder(), observer)?;
        ledger = Ledger::load(&slot.dir)?;
        stack = slot.dir.stack()?.unwrap_or_default();
    }
    let mut reader = ProjectReader::new(host.env(), checkout, &config);
    reader.use_saved_env_files(&stack);
    let mut provisioner = Provisioner {
        host,
        caller: caller.env(),
        checkout,
        config: &config,
        options,
        observer,
        reader,
        ledger,
        stack,
        problems: Vec::new(),
        is_new,
    };

    // Each step can change what the project resolves to, so trust is checked before the next.
    let trust = TrustCheck::new(host, checkout, &config);
    let plain = provisioner.read_project(&|| trust.require(existing.as_ref()))?;
    let mut claimed = provisioner.claim(plain).await?;
    trust.require(Some(&claimed.slot))?;
    let mut files = provisioner.provide_files(&claimed)?;
    trust.require(Some(&claimed.slot))?;
    if with_main_addresses.is_some() {
        // Compose gets the caller's variables.
        TrustCheck::new(caller, checkout, &config).require(Some(&claimed.slot))?;
    }

    let mount_policy = MountPolicy::new(checkout, &config, host.env());
    let mut plan = provisioner.plan_isolation(&mut claimed, &mut files, &mount_policy)?;
    // Even if nothing is to start now, as plain Compose could not make this image.
    if let Some(image) = plan.relay_image.as_ref().filter(|_| claimed.engine_state.is_some()) {
        host.engine().await?.ensure_relay_image(image).await?;
    }
    let ports = [provisioner.stack.processes.ports(&claimed.ports), plan.ports.clone()].concat();
    let health_gate = HealthGate::of(&config, &files.project, &ports).unwrap_or_else(|problem| {
        provisioner.problems.push(problem);
        None
    });
    plan.hazards.extend(Box::pin(unshared::hazards(host, &claimed, &files.project, &plan)).await?);
    provisioner.report_findings(&claimed, &files, &mount_policy, &mut plan);
    let after_processes = selection::after_processes(
        &files.project,
        &config,
        &provisioner.stack.processes,
        &claimed.enabled,
    );
    let saved = provisioner.save(&claimed, &files, &plan)?;

    Ok(Provisioned {
        slot: claimed.slot,
        config: Arc::new(config),
        project: files.project,
        enabled: claimed.enabled,
        processes: claimed.processes,
        after_processes,
        for_compose: claimed.for_compose,
        servers: claimed.held.by_servers,
        plan,
        mount_policy,
        redactor: saved.redactor,
        stack: saved.stack,
        health_gate,
        engine_state: claimed.engine_state,
    })
}
