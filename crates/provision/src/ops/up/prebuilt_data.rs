//! Starting a new sandbox from a prebuild, and making the prebuilds that it finds missing.
//!
//! Whatever goes wrong with one, the sandbox starts as it would without.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use detect::{Service, Value};
use runtime::Phase::{Completed, Failed, Ready};
use runtime::{FailedService, Failure, StartEvent};

use super::build::image_identities;
use super::create::SETTLED_POLICIES;
use super::one_shots::{jobs, one_shots};
use super::options::{SetupRequest, UpOptions};
use super::provision::Provisioned;
use super::start::{StartScope, start_containers};
use crate::config::{Config, SetupStep};
use crate::data::{
    Origin, PendingCopy, contents_of, has_pending_copy, owns_data, remove_saved_copy,
    save_pending_copy,
};
use crate::git::Checkout;
use crate::model::{Error, Event, Observer, Problem, Quiesce, Result};
use crate::prebuild::data::{Maker, Recipe, databases, is_data_step};
use crate::setup::{input_files, step_digests};
use crate::state::{Host, Phase};
use crate::trust::HostCode;

/// What one `up` does about prebuilds. The default is nothing.
#[derive(Default)]
pub(super) struct Prebuilds {
    maker: Maker,
    /// What identifies each image that the keys hold, as far as that is known.
    images: BTreeMap<String, String>,
    /// Whether one of those was not known at the last look.
    lacks_images: bool,
    /// The steps' digests before anything ran. It is empty if no step is to have a prebuild.
    step_digests: Vec<String>,
    step_inputs: BTreeSet<PathBuf>,
    /// Whether a launch has got as far as the start, after which services may have run.
    has_started: bool,
    /// The databases whose first start has failed.
    failed: Vec<FailedService>,
}

impl Prebuilds {
    /// If the sandbox is to start on empty data, finds the prebuild that takes it furthest, and
    /// saves that as its pending copy.
    pub(super) async fn plan(
        host: &Host,
        provisioned: &Provisioned,
        checkout: &Checkout,
        options: &UpOptions,
        observer: Observer<'_>,
    ) -> Result<Self> {
        let found = Self::look_up(host, provisioned, checkout, options, observer).await;
        let prebuilds = found.unwrap_or_else(|error| {
            tracing::debug!(%error, "templates are not used");
            Self::default()
        });
        if let Some(origin) = prebuilds.maker.origin() {
            save_first_copy(host, provisioned, origin)?;
        }
        Ok(prebuilds)
    }

    async fn look_up(
        host: &Host,
        provisioned: &Provisioned,
        checkout: &Checkout,
        options: &UpOptions,
        observer: Observer<'_>,
    ) -> Result<Self> {
        let Provisioned { slot, config, stack, engine_state, .. } = provisioned;
        let mut prebuilds = Self::default();
        let is_first_start = slot.record.phase == Phase::Claimed
            && engine_state.as_ref().is_some_and(|state| state.own.is_empty())
            && !has_pending_copy(host, slot);
        // The main checkout's folders are its plain stack's too, and no copy may write to them.
        let shares_folders =
            checkout.is_main() && (!stack.writable_mounts.is_empty() || has_data_on_host(config));
        if options.data.no_template
            || options.setup == SetupRequest::Nested
            || !is_first_start
            || shares_folders
            || keyed_services(provisioned, options).is_empty()
                && !has_data_steps(provisioned, options)
            || owns_data(host, slot, &contents_of(host, slot).await?)?
        {
            return Ok(prebuilds);
        }

        prebuilds.identify_images(host, provisioned, options).await?;
        let inputs = input_files(slot.worktree(), config)?.into_iter().flatten();
        prebuilds.step_inputs = inputs.map(|path| slot.worktree().join(path)).collect();
        if has_data_steps(provisioned, options) {
            prebuilds.step_digests = step_digests(slot, config)?;
        }
        let reports_access = host.engine().await?.reports_access();
        let may_make = || {
            let code = HostCode::of(host, slot, config, options.data.in_new_worktree)?;
            Ok(reports_access && code.is_users_own())
        };
        let recipe = prebuilds.recipe(host, provisioned);
        prebuilds.maker =
            Maker::look_up(&recipe, may_make, prebuilds.lacks_images, observer).await?;
        Ok(prebuilds)
    }

    async fn identify_images(
        &mut self,
        host: &Host,
        provisioned: &Provisioned,
        options: &UpOptions,
    ) -> Result<()> {
        let services = keyed_services(provisioned, options);
        let mut identities = BTreeMap::new();
        if services.iter().any(|service| provisioned.plan.builds.contains_key(service)) {
            identities = image_identities(host, provisioned, options).await?;
        }
        for name in &services {
            let identity = match (identities.remove(name), provisioned.plan.images.get(name)) {
                _ if provisioned.project.services.get(name).is_some_and(is_pulled_again) => None,
                (Some(identity), _) => identity,
                (None, Some(image)) => host.engine().await?.image_id(image).await?,
                (None, None) => None,
            };
            self.images.extend(identity.map(|identity| (name.clone(), identity)));
        }
        self.lacks_images = self.images.len() < services.len();
        Ok(())
    }

    fn recipe<'a>(&self, host: &'a Host, provisioned: &'a Provisioned) -> Recipe<'a> {
        let Provisioned { slot, config, project, stack, enabled, plan, .. } = provisioned;
        Recipe {
            host,
            slot,
            config,
            project,
            stack,
            enabled,
            binds: &plan.binds,
            jobs: jobs(project).map(str::to_owned).collect(),
            one_shots: one_shots(project).collect(),
            step_inputs: self.step_inputs.clone(),
            images: self.images.clone(),
            step_digests: self.step_digests.clone(),
        }
    }

    /// If the databases' first start is to be saved, gives them that start now, while no other
    /// service can write to them.
    pub(super) async fn save_first_start(
        &mut self,
        host: &Host,
        provisioned: &mut Provisioned,
        options: &UpOptions,
        observer: Observer<'_>,
    ) -> Result<()> {
        if std::mem::replace(&mut self.has_started, true) {
            return Ok(());
        }
        let services = self.databases_to_save(host, provisioned, options).await;
        if services.is_empty() {
            return Ok(());
        }

        // How they fared is reported by the start of all services.
        let is_verdict = |event: &Event| {
            matches!(event, Event::Service(StartEvent { phase: Ready | Completed | Failed(_), .. }))
        };
        let report = |event| {
            if !is_verdict(&event) {
                observer(event)
            }
        };
        let scope = StartScope { services, ..StartScope::all(provisioned, options) };
        let started = start_containers(host, provisioned, &scope, &report).await;
        self.note_first_start(started)?;
        if self.failed.is_empty() {
            self.maker.save_first_start(&self.recipe(host, provisioned), observer).await;
        }
        Ok(())
    }

    /// Whether the databases are yet to have their first start, and that may be saved.
    pub(super) fn may_save_first_start(&self) -> bool {
        !self.has_started && self.maker.is_making() && self.maker.origin().is_none()
    }

    /// Takes in how the databases' first start has ended.
    pub(super) fn note_first_start(&mut self, started: Result<Vec<FailedService>>) -> Result<()> {
        self.failed = started.inspect_err(|_| self.maker.stop())?;
        if !self.failed.is_empty() {
            self.maker.stop();
        }
        Ok(())
    }

    /// The databases to start before the other services. Their containers must exist.
    pub(super) async fn databases_to_save(
        &mut self,
        host: &Host,
        provisioned: &Provisioned,
        options: &UpOptions,
    ) -> BTreeSet<String> {
        let services = self.find_databases_to_save(host, provisioned, options).await;
        self.unless_failed(services)
    }

    async fn find_databases_to_save(
        &mut self,
        host: &Host,
        provisioned: &Provisioned,
        options: &UpOptions,
    ) -> Result<BTreeSet<String>> {
        if !self.maker.is_making() {
            return Ok(BTreeSet::new());
        }
        if self.lacks_images {
            self.identify_images(host, provisioned, options).await?;
            self.maker.relink(&self.recipe(host, provisioned));
        }
        self.maker.databases_to_save(&self.recipe(host, provisioned)).await
    }

    /// The start of every enabled service. A database whose first start has failed would come up on
    /// half of its init files if it were tried again.
    pub(super) fn scope(&self, provisioned: &Provisioned, options: &UpOptions) -> StartScope {
        StartScope { failed: self.failed.clone(), ..StartScope::all(provisioned, options) }
    }

    /// Gets ready to save the data after each step.
    pub(super) async fn before_steps(
        &mut self,
        host: &Host,
        provisioned: &Provisioned,
        observer: Observer<'_>,
    ) {
        if self.maker.is_making() {
            let recipe = self.recipe(host, provisioned);
            let prepared = self.maker.prepare_for_step(&recipe, None, observer).await;
            self.unless_failed(prepared);
        }
    }

    /// Saves the data as it is now that `step` has passed, if that is a missing prebuild.
    pub(super) async fn after_step(
        &mut self,
        host: &Host,
        provisioned: &Provisioned,
        step: &SetupStep,
        observer: Observer<'_>,
    ) {
        if !self.maker.is_making() {
            return;
        }
        let save = async {
            let mut recipe = self.recipe(host, provisioned);
            if !recipe.step_digests.is_empty() {
                recipe.step_digests = step_digests(&provisioned.slot, &provisioned.config)?;
            }
            self.maker.save_after_step(&recipe, step, observer).await;
            self.maker.prepare_for_step(&recipe, Some(&step.name), observer).await
        };
        let saved = Box::pin(save).await;
        self.unless_failed(saved);
    }

    /// Makes no more prebuilds, and lets the sandboxes go on that wait for one.
    pub(super) fn stop_making(&mut self) {
        self.maker.stop();
    }

    /// The value of `outcome`. After a failure, the sandbox goes on without making prebuilds.
    fn unless_failed<T: Default>(&mut self, outcome: Result<T>) -> T {
        outcome.unwrap_or_else(|error| {
            tracing::debug!(%error, "no template is made");
            self.maker.stop();
            T::default()
        })
    }

    /// If a database has crashed on the prebuild's data, removes the prebuild and has the next
    /// launch begin on empty data. Returns whether it did.
    pub(super) async fn discard_if_at_fault(
        &mut self,
        host: &Host,
        provisioned: &Provisioned,
        failed: Result<&[FailedService], &Error>,
        observer: Observer<'_>,
    ) -> Result<bool> {
        let Some(origin) = self.maker.origin() else { return Ok(false) };
        let failed = match failed {
            Ok(failed) => failed.to_vec(),
            Err(Error::Runtime(error)) => Vec::from_iter(error.failed_service()),
            Err(_) => Vec::new(),
        };
        let databases = databases(&provisioned.project, &provisioned.enabled);
        let has_crashed = |each: &&FailedService| {
            databases.contains(&each.service)
                && matches!(each.cause, Failure::Exited(_) | Failure::CrashLoop { .. })
        };
        let Some(database) = failed.iter().find(has_crashed) else { return Ok(false) };

        *self = Self::default();
        let why = format!("`{}` does not start on it", database.service);
        discard_prebuild(host, provisioned, &origin, &why, observer).await?;
        Ok(true)
    }
}

/// Removes a prebuild that has turned out to be damaged, and has the sandbox get empty data instead.
pub(super) async fn discard_prebuild(
    host: &Host,
    provisioned: &Provisioned,
    origin: &Origin,
    why: &str,
    observer: Observer<'_>,
) -> Result<()> {
    observer(Event::Warning(Problem::new(format!("starting without the template: {why}"))));
    save_first_copy(host, provisioned, Origin::Empty)?;
    if let Origin::Prebuild { manifest } = origin {
        remove_saved_copy(host, manifest, observer).await?;
    }
    Ok(())
}

fn save_first_copy(host: &Host, provisioned: &Provisioned, origin: Origin) -> Result<()> {
    let quiesce = Quiesce::default();
    let pending = PendingCopy { origin, quiesce, is_first: true, replacement: None };
    save_pending_copy(host, &provisioned.slot, &pending)
}

/// The services whose images are in a key.
fn keyed_services(provisioned: &Provisioned, options: &UpOptions) -> BTreeSet<String> {
    if !has_data_steps(provisioned, options) {
        return databases(&provisioned.project, &provisioned.enabled);
    }
    let of_steps =
        provisioned.config.steps().iter().filter_map(|step| step.get_ref().service.clone());
    of_steps.chain(provisioned.enabled.iter().cloned()).collect()
}

fn has_data_steps(provisioned: &Provisioned, options: &UpOptions) -> bool {
    options.setup == SetupRequest::Due
        && provisioned.config.steps().iter().any(|step| is_data_step(step.get_ref()))
}

/// Whether a step on the host works on the data, and so may keep it in the worktree.
fn has_data_on_host(config: &Config) -> bool {
    let mut steps = config.steps().iter().map(|step| step.get_ref());
    steps.any(|step| step.service.is_none() && is_data_step(step))
}

/// Whether Compose may replace the local image of `service` with a newer one.
fn is_pulled_again(service: &Service) -> bool {
    let policy = service.attributes.get("pull_policy").and_then(Value::as_str);
    policy.is_some_and(|policy| !SETTLED_POLICIES.contains(&policy))
}
