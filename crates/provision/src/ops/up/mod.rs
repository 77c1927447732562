//! `up`: bringing a worktree's sandbox to the wanted state.
//!
//! 1. [`provision`] reads the project, claims a slot, provides files and plans the isolation.
//! 2. [`plan_data`] decides whether data is to be copied in. If not, [`prebuilt_data`] looks for a
//!    template. [`prepare_data`] takes over the secrets and host names that belong to the data.
//! 3. [`launch`] runs these, and again if a port or a network went away meanwhile:
//!    1. [`create`] has Compose pull, [`build`] and create the containers. [`early_databases`] go
//!       ahead of that.
//!    2. [`audit`] checks that they are isolated, and [`relayed_ports`] numbers the ports that they
//!       do not publish.
//!    3. [`copy_data`] fills the volumes, unless [`early_data`] has, and [`clear_data`] empties those
//!       that get no data.
//!    4. [`subpaths`] makes the folders that mounts expect in a volume.
//!    5. [`start`] starts each service when its dependencies are ready.
//!    6. [`setup`] runs the steps that are due. The early ones have run beside 1 to 4.
//! 4. [`outcome`] starts the [`processes`] and then the [`process_dependents`], waits for the
//!    [`health`] gate, and records how the start ended. If a first start failed, [`first_start`]
//!    removes what it made.
//!
//! When a sandbox's data is replaced, [`replace_data`] runs steps 3 and 4, so that it can roll
//! back. [`wake`] starts a parked sandbox with none of these steps, from the [`wake_plan`].

mod audit;
mod build;
mod changed_networks;
mod clear_data;
mod copy_data;
mod create;
mod early_data;
mod early_databases;
mod first_start;
mod health;
mod launch;
mod one_shots;
mod options;
mod outcome;
mod plan_data;
mod prebuilt_data;
mod prepare_data;
mod process_dependents;
mod processes;
mod provision;
mod relayed_ports;
mod replace_data;
mod setup;
mod shared_paths;
mod start;
mod subpaths;
mod wake;
mod wake_plan;

use std::collections::BTreeSet;

use detect::{Project, Service};

pub(crate) use self::build::project_for_building;
pub(crate) use self::changed_networks::clear_changed_networks;
pub(crate) use self::copy_data::copy_pending_data;
pub(crate) use self::create::create_and_audit;
use self::first_start::FirstStartCleanup;
use self::launch::launch_with_retries;
pub(crate) use self::options::SetupRequest;
pub use self::options::{SetupOptions, UpOptions};
use self::outcome::{fail_start, finish_start};
use self::plan_data::plan_data_copy;
use self::prebuilt_data::Prebuilds;
pub(crate) use self::prepare_data::prepare_for_data;
use self::provision::provision_again;
pub(crate) use self::provision::{Provisioned, provision_slot};
pub(crate) use self::relayed_ports::open_ports_for_compose;
use self::replace_data::start_with_replaced_data;
pub(crate) use self::setup::run_teardowns;
use self::setup::{prepare_steps, source_to_start_over};
pub(crate) use self::wake::wake;
use super::parked::Parked;
use super::status::{slot_status, status_from};
use super::stop::stop_locked;
use crate::base::file_error::IoContext;
use crate::config::Config;
use crate::data::{ChosenSource, choose_source, is_replacing_data};
use crate::git::Checkout;
use crate::isolate::AddressSearch;
use crate::model::{
    Error, Event, Notice, NoticeKind, Observer, Problem, Result, Status, Step, Target,
};
use crate::project::reader::ProjectReader;
use crate::state::{
    Host, Phase, StartReport, acquire_lock, checked_compose, checkout_of_target, is_inside_step,
    slot_of,
};

/// Brings a worktree's sandbox to the wanted state, making the sandbox if there is none.
pub(crate) async fn up_target(
    host: &Host,
    target: &Target,
    options: &UpOptions,
    observer: Observer<'_>,
) -> Result<Status> {
    up_checkout(host, checkout_of_target(host, target)?, options, observer).await
}

/// Brings up the sandbox of `checkout`, after finding the data that `--from` names.
pub(super) async fn up_checkout(
    host: &Host,
    checkout: Checkout,
    options: &UpOptions,
    observer: Observer<'_>,
) -> Result<Status> {
    let Some(source) = &options.data.from else {
        return up_with_source(host, checkout, None, options, observer).await;
    };
    let host = &slot_of(host, &checkout)?.map_or_else(|| host.clone(), |slot| slot.host(host));
    preflight(host, Some(&checkout), options).await?;
    let chosen = choose_source(host, source, &checkout).await?;

    // Two sandboxes that are to get each other's data would each wait for the other's lock.
    let queue = checkout.repository.common_dir.join("replacing data");
    let _queue = if options.data.replace {
        Some(acquire_lock(host, &queue, "up --from", observer).await?)
    } else {
        None
    };
    up_with_source(host, checkout, Some(chosen), options, observer).await
}

/// Runs the steps of `up` under the worktree's lock, and meanwhile searches its tracked files for
/// addresses. `chosen` is the data to copy in, if any.
pub(super) async fn up_with_source(
    host: &Host,
    checkout: Checkout,
    chosen: Option<ChosenSource>,
    options: &UpOptions,
    observer: Observer<'_>,
) -> Result<Status> {
    let _lock = acquire_lock(host, &checkout.root, "up", observer).await?;
    StartReport::remove(&checkout)?;
    let existing = slot_of(host, &checkout)?;
    let host = &existing.as_ref().map_or_else(|| host.clone(), |slot| slot.host(host));
    let search = AddressSearch::start(host.env(), &checkout, existing.as_ref())?;
    if existing.is_none_or(|slot| slot.record.phase == Phase::Claimed) {
        preflight(host, Some(&checkout), options).await?;
    }

    let mut outcome = run_steps(host, checkout.clone(), chosen, options, observer).await;
    let status = match &mut outcome {
        Ok(status) => Some(status),
        Err(Error::Start(failure)) => failure.status.as_mut(),
        Err(_) => None,
    };
    if let Some(status) = status
        && let Ok(Some(slot)) = slot_of(host, &checkout)
    {
        status.tracked_addresses = search.finish(&slot).ok();
    }
    outcome
}

async fn run_steps(
    host: &Host,
    checkout: Checkout,
    mut chosen: Option<ChosenSource>,
    options: &UpOptions,
    observer: Observer<'_>,
) -> Result<Status> {
    let config = Config::of(&checkout)?;
    let mut options = options.clone();
    if is_inside_step(host, &checkout.root)? {
        options.setup = SetupRequest::Nested;
    }
    if chosen.is_none()
        && let Some(empty) = source_to_start_over(host, &checkout, &config, &options)?
    {
        observer(NoticeKind::SetupStartsOver.into());
        chosen = Some(empty);
        options.data.replace = true;
    }
    let options = &options;

    let gets_data = chosen.is_some() || config.sandbox().from.is_some();
    let relevant = |event| match event {
        Event::Notice(Notice(NoticeKind::DataStartsEmpty { .. })) if gets_data => {}
        event => observer(event),
    };
    let mut provisioned = provision_slot(host, &checkout, options, &relevant).await?;
    if options.no_start {
        if provisioned.engine_state.is_none() {
            return status_from(host, &provisioned.slot, &[]).await;
        }
        return slot_status(host, &provisioned.slot).await;
    }

    let Provisioned { slot, enabled, processes, .. } = &provisioned;
    let is_for_all = options.services.is_empty();
    Parked::forget(&slot.dir, |name| {
        is_for_all || enabled.contains(name) || processes.contains(name)
    })?;

    let cleanup = if options.keep { None } else { FirstStartCleanup::of(&provisioned) };
    prepare_steps(host, &provisioned, options).await?;
    plan_data_copy(host, &provisioned, chosen, &options.data, &checkout, observer).await?;
    if is_replacing_data(host, &provisioned.slot)? {
        return start_with_replaced_data(host, provisioned, &checkout, options, observer).await;
    }
    let mut prebuilds = Prebuilds::plan(host, &provisioned, &checkout, options, observer).await?;
    prepare_for_data(host, &mut provisioned, &checkout, options, observer).await?;

    // `gc` removes a sandbox that has this file, so it comes after every refusal.
    if cleanup.is_some() {
        let marker = provisioned.slot.dir.first_start_file();
        std::fs::write(&marker, "").on("write", &marker)?;
    }
    let options = stop_for_restart(host, &mut provisioned, &checkout, options, observer).await?;
    match launch_with_retries(host, &mut provisioned, &mut prebuilds, &checkout, &options, observer)
        .await
    {
        Ok(launched) => finish_start(host, provisioned, launched, &options, observer).await,
        Err(error) => Err(fail_start(host, provisioned, &error, cleanup, observer).await),
    }
}

/// Fails if the options contradict each other, or if the engine or Compose will not do. It is
/// called before anything is made. `checkout` has the project, or one like it.
pub(super) async fn preflight(
    host: &Host,
    checkout: Option<&Checkout>,
    options: &UpOptions,
) -> Result<()> {
    if options.no_start && options.data.from.is_some() {
        return Err(Problem::new("data can be copied only into a stack that is started").invalid());
    }
    if options.no_start {
        return Ok(());
    }
    let (engine, compose) = tokio::join!(host.engine(), checked_compose(host));
    match engine.and(compose) {
        Err(_) if checkout.is_some_and(|each| runs_only_on_host(host, each)) => Ok(()),
        checked => checked.map(drop),
    }
}

/// Whether the project has steps or processes and no Compose file, and so needs no engine.
fn runs_only_on_host(host: &Host, checkout: &Checkout) -> bool {
    Config::of(checkout).is_ok_and(|config| {
        config.has_commands() && ProjectReader::new(host.env(), checkout, &config).finds_no_file()
    })
}

/// Stops the services of a restart, and returns the options that start them again.
async fn stop_for_restart(
    host: &Host,
    provisioned: &mut Provisioned,
    checkout: &Checkout,
    options: &UpOptions,
    observer: Observer<'_>,
) -> Result<UpOptions> {
    if !options.restart {
        return Ok(options.clone());
    }
    let up = &provisioned.stack.wanted - &provisioned.stack.stopped;
    let services = services_to_restart(&provisioned.project, &options.services, &up);
    let options = options.clone().services(services);

    observer(Event::Step(Step::Stop));
    stop_locked(host, &provisioned.slot, &options.services, observer).await?;
    provision_again(host, provisioned, checkout, &options).await?;
    Ok(options)
}

/// The `named` services, and those that are `up` and depend on one of them with `restart: true`,
/// directly or through others.
fn services_to_restart(project: &Project, named: &[String], up: &BTreeSet<String>) -> Vec<String> {
    let mut chosen = named.to_vec();
    loop {
        let must_restart = |service: &&Service| {
            up.contains(&service.name)
                && !chosen.contains(&service.name)
                && service.depends_on.iter().any(|on| on.restart && chosen.contains(&on.service))
        };
        let Some(dependent) = project.services.values().find(must_restart) else { return chosen };
        chosen.push(dependent.name.clone());
    }
}
