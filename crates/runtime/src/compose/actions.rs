//! The Compose commands that this crate runs: `create`, `build`, and those for providers and hooks.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use serde_json::json;
use tokio::time::Instant;

use super::image_build::ImageBuild;
use super::lines::mentions_volume_race;
use super::{Compose, ComposeProject};
use crate::backoff::Backoff;
use crate::engine::CHANGE_TIMEOUT;
use crate::{Engine, Error, Labels, Result};

/// How often `create` is tried when containers race to fill a volume. Each try that fails leaves at
/// least one more volume filled.
const CREATE_ATTEMPTS: u32 = 12;

/// What to ask of the `provider` of a service, other than to start.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ProviderAction {
    /// Stop what it made, if it knows how.
    Stop,
    /// Remove what it made.
    Down,
}

/// What [`Compose::create`] makes. The default is every enabled service, from the images there are.
#[derive(Debug, Clone, Default)]
pub struct CreateOptions {
    services: Vec<String>,
    build: bool,
    no_build: bool,
    recreate: bool,
}

impl CreateOptions {
    /// Creates only these services and what they depend on; all if there are none.
    #[must_use]
    pub fn services(self, services: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { services: services.into_iter().map(Into::into).collect(), ..self }
    }

    /// Builds images even where they exist.
    #[must_use]
    pub fn build(self, build: bool) -> Self {
        Self { build, ..self }
    }

    /// Builds no image, not even one that is missing or has `pull_policy: build`.
    #[must_use]
    pub fn no_build(self, no_build: bool) -> Self {
        Self { no_build, ..self }
    }

    /// Replaces the containers of the chosen services even if nothing about them has changed.
    #[must_use]
    pub fn recreate(self, recreate: bool) -> Self {
        Self { recreate, ..self }
    }
}

impl Compose {
    /// Builds, pulls and creates what `project` lacks, removes its orphans, and starts nothing.
    /// `on_line` gets each line that Compose prints. Dropping the future ends Compose.
    ///
    /// A changed service is stopped and replaced, and keeps its anonymous volumes. Of its
    /// dependents, those that share its namespaces are replaced too, those with `restart: true` are
    /// stopped, and the others keep running. [`Engine::start`](crate::Engine::start) then brings
    /// back what is down. A volume whose definition changed is kept as it is.
    ///
    /// A subnet that is taken gives [`Error::SubnetOverlap`].
    pub async fn create(
        &self,
        project: &ComposeProject,
        options: &CreateOptions,
        mut on_line: impl FnMut(&str),
    ) -> Result<()> {
        let labels = Labels::compose_project(project.name());
        // Compose says itself if the engine does not answer.
        if let Ok(engine) = Engine::connect(&self.endpoint).await
            && engine.is_podman()
        {
            engine.wait_for_podman_cleanup(&labels).await?;
        }

        let mut attempt = 1;
        loop {
            let mut command = self.command(project);
            command.args(["create", "--remove-orphans"]);
            if options.no_build {
                command.arg("--no-build");
            } else if options.build && attempt == 1 {
                command.arg("--build");
            }
            if options.recreate {
                command.arg("--force-recreate");
            }
            end_with_services(&mut command, &options.services);

            let report = |line: &str| {
                if !mentions_volume_race(line) {
                    on_line(line);
                }
            };
            let result = self.run("create", Some(project), command, "", report).await;

            // Containers that share a new volume all fill it from their images at once, and all but
            // one can fail. That one goes on after Compose has given up, and holds its name.
            let Err(Error::ComposeFailed { output, .. }) = &result else { return result };
            let is_still_filling = |line: &str| attempt > 1 && line.contains("is already in use");
            let lost_race =
                output.iter().any(|line| mentions_volume_race(line) || is_still_filling(line));
            if !lost_race || attempt == CREATE_ATTEMPTS {
                return result;
            }
            attempt += 1;
            let engine = Engine::connect(&self.endpoint).await?;
            wait_until_created(&engine, &labels).await?;
        }
    }

    /// Has each of `providers`, given as a service's name and its `provider` attribute, stop or
    /// remove what it made for `project`. It reads no file, and `project` must name none.
    pub async fn run_providers(
        &self,
        project: &ComposeProject,
        providers: &BTreeMap<String, serde_json::Value>,
        action: ProviderAction,
    ) -> Result<()> {
        let action = match action {
            ProviderAction::Stop => "stop",
            ProviderAction::Down => "down",
        };
        let service = |(name, provider)| (name, json!({ "provider": provider }));
        let services: BTreeMap<_, _> = providers.iter().map(service).collect();
        self.run_on_model(action, project, &json!({ "services": services }), |_| {}).await
    }

    /// Runs `action` on a project that is given as `model` instead of by files.
    async fn run_on_model(
        &self,
        action: &'static str,
        project: &ComposeProject,
        model: &serde_json::Value,
        on_line: impl FnMut(&str),
    ) -> Result<()> {
        // JSON is YAML, and a doubled dollar sign is one that Compose does not substitute.
        let model = model.to_string().replace('$', "$$");
        let mut command = self.command(project);
        command.args(["--env-file", "/dev/null", "-f", "-", action]);
        self.run(action, Some(project), command, &model, on_line).await
    }

    /// Builds the images of `services` side by side, whatever their profiles.
    pub async fn build(
        &self,
        project: &ComposeProject,
        services: impl IntoIterator<Item = impl Into<String>>,
        on_line: impl FnMut(&str),
    ) -> Result<()> {
        let mut command = self.command(project);
        command.arg("build");
        end_with_services(&mut command, &Vec::from_iter(services.into_iter().map(Into::into)));
        self.run("build", Some(project), command, "", on_line).await
    }

    /// Builds the Dockerfile in the folder `context` into the image `tag`, which carries `labels`.
    /// It uses the same builder, cache and `.dockerignore` rules as a service's image does.
    pub async fn build_image(
        &self,
        context: &Path,
        tag: &str,
        labels: &Labels,
        on_line: impl FnMut(&str),
    ) -> Result<()> {
        self.build_image_with(&ImageBuild::new(context, "Dockerfile"), tag, labels, on_line).await
    }

    /// Builds an image as [`build_image`](Self::build_image) does, with more settings.
    pub async fn build_image_with(
        &self,
        build: &ImageBuild,
        tag: &str,
        labels: &Labels,
        on_line: impl FnMut(&str),
    ) -> Result<()> {
        let service = json!({ "image": tag, "build": build.attribute(labels) });
        let model = json!({ "services": { "image": service } });
        let project = ComposeProject::new("berth-build", &build.context);
        self.run_on_model("build", &project, &model, on_line).await
    }

    /// Starts one service with its hooks. `compose start` would start its dependencies too, and so
    /// run a finished one-shot again.
    pub(crate) async fn start_service(
        &self,
        project: &ComposeProject,
        service: &str,
    ) -> Result<()> {
        let mut command = self.command(project);
        command.args(["up", "--detach", "--no-deps", "--no-recreate", "--no-build"]);
        command.args(["--pull", "never"]);
        end_with_services(&mut command, &[service.to_owned()]);
        self.run("up", Some(project), command, "", |_| {}).await
    }
}

/// Waits for the containers that the engine is still creating. It lists those, so that Compose
/// takes them for done, but cannot inspect or start them yet.
async fn wait_until_created(engine: &Engine, labels: &Labels) -> Result<()> {
    let deadline = Instant::now() + CHANGE_TIMEOUT;
    let mut backoff = Backoff::millis(100, 1000);
    loop {
        backoff.sleep().await;
        let complete = engine.container_details(labels).await?.len();
        if complete == engine.containers(labels).await?.len() || Instant::now() >= deadline {
            return Ok(());
        }
    }
}

/// Adds `services` as the last arguments, where none can be taken for an option.
fn end_with_services(command: &mut Command, services: &[String]) {
    if !services.is_empty() {
        command.arg("--").args(services);
    }
}
