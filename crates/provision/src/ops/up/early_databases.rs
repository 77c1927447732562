//! Giving the databases their first start while the other services' images are still being built.

use std::collections::BTreeSet;

use runtime::{CreateOptions, FailedService, Labels, StartPlan};

use super::audit::audit;
use super::options::UpOptions;
use super::prebuilt_data::Prebuilds;
use super::provision::Provisioned;
use super::start::{StartScope, start_plan};
use super::subpaths::subpaths;
use crate::model::{Event, Observer, Result};
use crate::prebuild::data::databases;
use crate::project::compose_settings::compose_project;
use crate::state::{Host, checked_compose};
use crate::trust::require_trust;

/// The start of databases whose containers exist and are isolated.
pub(super) struct EarlyDatabases(Option<StartPlan>);

impl EarlyDatabases {
    /// Creates the databases ahead of the other services, if their first start is to be saved and
    /// would otherwise wait for a build.
    pub(super) async fn create(
        host: &Host,
        provisioned: &mut Provisioned,
        prebuilds: &mut Prebuilds,
        options: &UpOptions,
        observer: Observer<'_>,
    ) -> Result<Self> {
        let services = databases(&provisioned.project, &provisioned.enabled);
        if !prebuilds.may_save_first_start() || !can_go_ahead(provisioned, &services) {
            return Ok(Self(None));
        }
        // Whatever is wrong shows again when all containers are created.
        if let Err(error) = create_and_audit(host, provisioned, &services, observer).await {
            tracing::debug!(%error, "the databases do not start early");
            return Ok(Self(None));
        }

        let services = prebuilds.databases_to_save(host, provisioned, options).await;
        if services.is_empty() {
            return Ok(Self(None));
        }
        let scope = StartScope { services, ..StartScope::all(provisioned, options) };
        Ok(Self(Some(start_plan(host, provisioned, &scope)?)))
    }

    /// Starts them, and returns those that did not come up.
    pub(super) async fn start(self, host: &Host) -> Result<Vec<FailedService>> {
        let Some(plan) = self.0 else { return Ok(Vec::new()) };
        Ok(host.engine().await?.start(&plan, drop).await?.failed)
    }
}

/// Whether there are builds, and `databases` need nothing that comes with or after those.
fn can_go_ahead(provisioned: &Provisioned, databases: &BTreeSet<String>) -> bool {
    let Provisioned { plan, project, .. } = provisioned;
    let is_complete = |name: &String| {
        !plan.builds.contains_key(name)
            && project.services.get(name).is_some_and(|service| subpaths(service).is_empty())
    };
    !plan.builds.is_empty() && !databases.is_empty() && databases.iter().all(is_complete)
}

async fn create_and_audit(
    host: &Host,
    provisioned: &mut Provisioned,
    services: &BTreeSet<String>,
    observer: Observer<'_>,
) -> Result<()> {
    let Provisioned { slot, stack, redactor, .. } = &*provisioned;
    let project = compose_project(host, slot, stack)?;
    let report = |line: &str| observer(Event::Compose(redactor.redact(line)));
    let options = CreateOptions::default().services(services);
    checked_compose(host).await?.create(&project, &options, report).await?;
    require_trust(host, slot)?;

    let everything = Labels::compose_project(slot.project().as_str());
    let inventory = host.engine().await?.inventory(&everything).await?;
    audit(provisioned, &inventory, host.engine().await?, &|_| {})
}
