//! The runs of Compose that build and create, with their output shown.

use runtime::{ComposeProject, CreateOptions};

use crate::model::{Event, Observer, Result};
use crate::ops::up::provision::Provisioned;
use crate::project::build::BuildHistory;
use crate::project::compose_settings::compose_project;
use crate::state::{Host, checked_compose, explain_compose_failure};

/// How the classic builder says that the image of a step is gone. Nothing keeps a prune, or another
/// installation's sweep, from removing one while a build needs it.
const LOST_STEP: [&str; 4] = [
    "No such image: sha256:",
    "failed to get digest sha256:",
    "unable to find image \"sha256:",
    "unknown parent image ID sha256:",
];

/// Builds the images of `services` in `project`, and records the builder's steps.
pub(super) async fn build(
    host: &Host,
    provisioned: &Provisioned,
    project: &ComposeProject,
    services: Vec<String>,
    observer: Observer<'_>,
) -> Result<()> {
    let slot = &provisioned.slot;
    let compose = checked_compose(host).await?;
    let history = BuildHistory::new(host.home());
    let mut recording = history.record(
        host.engine().await?,
        slot.project(),
        &slot.record.repository,
        services.clone(),
    )?;
    let mut report = |line: &str| {
        recording.note(line);
        observer(Event::Compose(provisioned.redactor.redact(line)));
    };

    let mut outcome = compose.build(project, services.clone(), &mut report).await;
    if outcome.as_ref().is_err_and(has_lost_step) {
        outcome = compose.build(project, services, &mut report).await;
    }
    recording.finish(outcome.is_ok());
    explained(host, outcome).await
}

fn has_lost_step(failure: &runtime::Error) -> bool {
    let message = failure.to_string();
    LOST_STEP.iter().any(|words| message.contains(words))
}

/// Creates the sandbox's containers, from the images that have been built for it.
pub(super) async fn create(
    host: &Host,
    provisioned: &Provisioned,
    observer: Observer<'_>,
) -> Result<()> {
    let compose = checked_compose(host).await?;
    let project = compose_project(host, &provisioned.slot, &provisioned.stack)?;
    let options = CreateOptions::default().services(&provisioned.for_compose).no_build(true);
    let report = |line: &str| observer(Event::Compose(provisioned.redactor.redact(line)));
    explained(host, compose.create(&project, &options, report).await).await
}

async fn explained(host: &Host, outcome: runtime::Result<()>) -> Result<()> {
    match outcome {
        Err(failure) => Err(explain_compose_failure(host, failure).await),
        Ok(()) => Ok(()),
    }
}
