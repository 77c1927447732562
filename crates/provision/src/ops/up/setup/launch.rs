//! Making the command of a step or a teardown: on the host, in a service's running container, or in
//! a container of its own.

use std::path::Path;

use runtime::{ContainerState, ExecSpec};

use crate::config::CommandLine;
use crate::model::{Problem, Result};
use crate::ops::containers::service_containers;
use crate::ops::exec::redirected_command;
use crate::ops::up::options::UpOptions;
use crate::ops::up::project_for_building;
use crate::ops::up::provision::provision_slot;
use crate::project::compose_settings::compose_project;
use crate::setup::Launch;
use crate::state::{Host, Slot};
use crate::trust::require_trust;

/// What to run and where, as the config has it.
pub(super) struct Wanted<'a> {
    pub(super) run: &'a CommandLine,
    pub(super) service: Option<&'a str>,
    pub(super) dir: Option<&'a Path>,
}

/// How to start `wanted`. A service's own container is used if it runs, unless it `may_crash`.
pub(super) async fn launch_of(
    host: &Host,
    slot: &Slot,
    wanted: &Wanted<'_>,
    may_crash: bool,
) -> Result<Launch> {
    let words = wanted.run.words();
    let Some(service) = wanted.service else {
        let dir = wanted.dir.map_or(slot.worktree().to_owned(), |dir| slot.worktree().join(dir));
        return Ok(Launch::Host(redirected_command(host, slot, &words, &[], &dir)?));
    };

    let stack = slot.stack()?;
    if let Some(process) = stack.processes.process_for(service) {
        let message = format!("`{service}` runs on the host, as the process `{process}`");
        return Err(Problem::new(message).hint("leave out `service` to run there too").invalid());
    }
    stack.check_services(&[service.to_owned()])?;
    let mut running = service_containers(host, slot, &[]).await?;
    running.retain(|container| container.state == ContainerState::Running);
    let own = running.iter().find(|container| container.service.as_deref() == Some(service));
    let dir = wanted.dir.map(|dir| dir.to_string_lossy().into_owned());
    if let Some(container) = own.filter(|_| !may_crash) {
        let spec = ExecSpec::new(words);
        let spec = if let Some(dir) = dir { spec.workdir(dir) } else { spec };
        return Ok(Launch::Exec { container: container.id.clone(), spec });
    }

    let mut compose = compose_run(host, slot, service, !running.is_empty()).await?;
    // As with an exec, the entrypoint has no part in it.
    compose.arg("--entrypoint=").args(dir.map(|dir| format!("--workdir={dir}")));
    let args = ["--".to_owned(), service.to_owned()].into_iter().chain(words).collect();
    Ok(Launch::OneOff { compose, args })
}

/// `compose run` with the flags for `service`. Compose starts what that depends on, unless the stack
/// `is_up` and has all of it.
async fn compose_run(
    host: &Host,
    slot: &Slot,
    service: &str,
    is_up: bool,
) -> Result<std::process::Command> {
    let stack = slot.stack()?;
    let mut flags = vec!["run"];
    let mut has_dependencies = is_up;
    let project = if stack.wanted.contains(service) && !stack.is_stale() {
        require_trust(host, slot)?;
        compose_project(host, slot, &stack)?
    } else {
        // This refuses the service if it is not isolated.
        let options = UpOptions::default().services([service]).no_start(true);
        let provisioned = provision_slot(host, &slot.checkout(host)?, &options, &|_| {}).await?;
        has_dependencies &=
            provisioned.enabled.iter().all(|name| name == service || stack.wanted.contains(name));
        let built: Vec<_> = provisioned.plan.builds.keys().cloned().collect();
        if provisioned.plan.builds.contains_key(service) {
            flags.push("--build");
        }
        project_for_building(host, &provisioned, &built, &|_| {}).await?
    };

    let mut command = host.compose()?.command(&project);
    command.args(flags).args(has_dependencies.then_some("--no-deps"));
    Ok(command)
}
