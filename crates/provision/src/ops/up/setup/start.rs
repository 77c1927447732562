//! Starting the stack, and running the steps that come after that.
//!
//! A service may crash, or stay unhealthy, until a step has run. It is then set aside with those
//! that depend on it, the steps run on the rest of the stack, and it is started again.

use std::collections::BTreeSet;
use std::time::Duration;

use detect::Project;
use runtime::{ContainerState, FailedService, Failure, Phase};
use tokio::sync::mpsc;

use super::runner::Setup;
use crate::model::{Error, Event, NoticeKind, Observer, Result, Step};
use crate::ops::containers::service_containers;
use crate::ops::up::options::UpOptions;
use crate::ops::up::outcome::record_started;
use crate::ops::up::prebuilt_data::Prebuilds;
use crate::ops::up::provision::Provisioned;
use crate::ops::up::start::{StartScope, start_services};
use crate::prebuild::data::databases;
use crate::setup::{forbid_once_on_foreign_data, note_storage, review_data_in_memory};
use crate::state::{Host, SetupRecord};

/// How long the services that were set aside get once a step has failed. They may well need it.
const PATIENCE_AFTER_FAILURE: Duration = Duration::from_secs(15);

/// How far the stack has come before the steps.
struct Started {
    failed: Vec<FailedService>,
    /// The services that may need the steps, and those that depend on them.
    set_aside: BTreeSet<String>,
    /// Whether a service is missing without which the first step cannot work.
    lacks_dependency: bool,
}

/// Starts the enabled services and runs the steps. Returns the services that did not come up.
pub(in crate::ops::up) async fn start_and_set_up(
    host: &Host,
    provisioned: &mut Provisioned,
    setup: &mut Setup<'_>,
    prebuilds: &mut Prebuilds,
    options: &UpOptions,
    observer: Observer<'_>,
) -> Result<Vec<FailedService>> {
    let all = prebuilds.scope(provisioned, options);
    if !setup.is_in_use() {
        return start_services(host, provisioned, &all, observer).await;
    }
    let Provisioned { slot, config, project, stack, .. } = &*provisioned;
    let noted = SetupRecord::load(&slot.dir)?.and_then(|record| record.storage);
    if noted.is_none_or(|noted| noted.containers != stack.containers()) {
        note_data(host, provisioned).await?;
    }
    review_data_in_memory(host, slot, project).await?;
    forbid_once_on_foreign_data(host, slot, config, project, stack)?;
    setup.take_in_stack(provisioned);

    let Some(first) = setup.first_due()? else {
        let failed = start_services(host, provisioned, &all, observer).await?;
        // This tells of the steps that are left out.
        setup.run_next().await?;
        return Ok(failed);
    };
    let needed = dependencies_of(&provisioned.project, first.service.as_deref());
    let started = start_what_can(host, provisioned, setup, &needed, all, observer).await?;
    if started.lacks_dependency {
        return Ok(started.failed);
    }
    for service in started.set_aside.iter().filter(|_| !setup.has_failed()) {
        observer(NoticeKind::ServiceAwaitsSteps { service: service.clone() }.into());
    }

    let is_expected =
        |name| started.set_aside.contains(name) || provisioned.config.is_optional(name);
    if !started.failed.iter().all(|each| is_expected(&each.service)) {
        prebuilds.stop_making();
    }

    // An early step that has failed may have needed a service.
    setup.retry();
    run_steps(host, provisioned, setup, prebuilds, observer).await?;
    if started.set_aside.is_empty() && !has_lost_service(host, provisioned, &started).await? {
        return Ok(started.failed);
    }
    start_after_steps(host, provisioned, setup, prebuilds, observer).await
}

/// Starts the services but those that turn out to be sick, unless they are `needed` by the step.
async fn start_what_can(
    host: &Host,
    provisioned: &mut Provisioned,
    setup: &mut Setup<'_>,
    needed: &BTreeSet<String>,
    mut scope: StartScope,
    observer: Observer<'_>,
) -> Result<Started> {
    let config = provisioned.config.clone();
    let may_need_steps = |service: &str, cause: &Failure| {
        is_sickness(cause) && !needed.contains(service) && !config.is_optional(service)
    };
    let wanted = scope.services.clone();
    loop {
        let (sender, mut recovering) = mpsc::unbounded_channel();
        let watch = |event: Event| {
            if let Event::Service(event) = &event
                && let Phase::Recovering(cause) = &event.phase
                && may_need_steps(&event.service, cause)
            {
                return drop(sender.send((event.service.clone(), cause.clone())));
            }
            observer(event);
        };
        let outcome = tokio::select! {
            Some(sick) = recovering.recv() => Err(sick),
            outcome = start_services(host, provisioned, &scope, &watch) => match outcome {
                Err(Error::Runtime(runtime::Error::ServiceFailed { service, cause, .. }))
                    if may_need_steps(&service, &cause) && scope.services.contains(&service) =>
                {
                    Err((service, cause))
                }
                outcome => Ok(outcome?),
            },
        };

        let (service, cause) = match outcome {
            Err(sick) => sick,
            Ok(failed) => {
                let mut set_aside = &wanted - &scope.services;
                let sick = failed.iter().filter(|each| may_need_steps(&each.service, &each.cause));
                set_aside.extend(sick.map(|each| each.service.clone()));
                let lacks_dependency = failed.iter().any(|each| needed.contains(&each.service));
                return Ok(Started { failed, set_aside, lacks_dependency });
            }
        };
        if !matches!(cause, Failure::Unhealthy { .. }) {
            setup.crashing.insert(service.clone());
        }
        let project = &provisioned.project;
        scope.services.retain(|name| {
            *name != service && !dependencies_of(project, Some(name)).contains(&service)
        });
        // A one-shot that was asked for has had its run.
        scope.named.clear();
    }
}

/// Starts the whole stack again. If it is ready now, a step that has failed gets another try.
async fn start_after_steps(
    host: &Host,
    provisioned: &mut Provisioned,
    setup: &mut Setup<'_>,
    prebuilds: &mut Prebuilds,
    observer: Observer<'_>,
) -> Result<Vec<FailedService>> {
    let mut scope = prebuilds.scope(provisioned, &UpOptions::default());
    if setup.has_failed() {
        scope.timeout = Some(PATIENCE_AFTER_FAILURE);
    }
    let failed = match start_services(host, provisioned, &scope, observer).await {
        Err(Error::Runtime(error)) if setup.has_failed() => {
            vec![error.failed_service().ok_or(error)?]
        }
        outcome => outcome?,
    };

    setup.crashing.clear();
    if failed.iter().all(|each| provisioned.config.is_optional(&each.service)) && setup.retry() {
        run_steps(host, provisioned, setup, prebuilds, observer).await?;
    }
    Ok(failed)
}

/// Runs the steps that are left. From here on the sandbox stays, whatever fails.
async fn run_steps(
    host: &Host,
    provisioned: &mut Provisioned,
    setup: &mut Setup<'_>,
    prebuilds: &mut Prebuilds,
    observer: Observer<'_>,
) -> Result<()> {
    observer(Event::Step(Step::Setup));
    record_started(host, provisioned)?;
    prebuilds.before_steps(host, provisioned, observer).await;
    while let Some(step) = setup.run_next().await? {
        note_data(host, provisioned).await?;
        prebuilds.after_step(host, provisioned, step, observer).await;
    }
    prebuilds.stop_making();

    // A step may have called berth.
    provisioned.slot = provisioned.slot.reloaded(host)?;
    provisioned.stack = provisioned.slot.stack()?;
    if setup.has_failed() {
        note_data(host, provisioned).await?;
    }
    Ok(())
}

/// Notes what holds the data, which a step may have made.
async fn note_data(host: &Host, provisioned: &Provisioned) -> Result<()> {
    let Provisioned { slot, project, stack, .. } = provisioned;
    note_storage(host, slot, &stack.containers(), &databases(project, &stack.services)).await
}

/// Whether a service that was ready has crashed while the steps ran.
async fn has_lost_service(
    host: &Host,
    provisioned: &Provisioned,
    started: &Started,
) -> Result<bool> {
    if !provisioned.stack.has_project() {
        return Ok(false);
    }
    let up = Vec::from_iter(&provisioned.enabled - &provisioned.stack.stopped);
    let containers = service_containers(host, &provisioned.slot, &up).await?;
    Ok(containers.iter().any(|container| {
        let has_crashed = container.state == ContainerState::Restarting
            || container.exit_code.is_some_and(|code| code != 0);
        has_crashed
            && started.failed.iter().all(|each| Some(&each.service) != container.service.as_ref())
    }))
}

/// Whether a service has run and not done well, as opposed to not having been started.
pub(in crate::ops::up) fn is_sickness(cause: &Failure) -> bool {
    use Failure::{CrashLoop, Exited, TimedOut, Unhealthy};
    matches!(cause, CrashLoop { .. } | Exited(_) | TimedOut(_) | Unhealthy { .. })
}

/// The services that `service` depends on, directly or through others.
fn dependencies_of(project: &Project, service: Option<&str>) -> BTreeSet<String> {
    let Some(service) = service else { return BTreeSet::new() };
    let mut services = project.enabled_services(&[], &[service.to_owned()]);
    services.remove(service);
    services
}
