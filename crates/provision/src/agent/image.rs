//! The agent's image: one that is named, or one that is built for the sandbox.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use runtime::ImageBuild;
use toml::Spanned;

use super::AgentOptions;
use super::devcontainer::devcontainer_image;
use super::keys::Covers;
use super::like::LikeService;
use super::workspace::host_path;
use crate::base::digest::{digest, file_digest};
use crate::base::{disk, paths};
use crate::config::{Config, agent};
use crate::model::{Event, Observer, Problem, Result, Step};
use crate::project::build::{BuildHistory, Dockerfile, is_kept_from_builder};
use crate::state::{Host, Slot, acquire_lock, checked_compose};

/// Debian with git, curl and certificates, from Docker's official images.
pub(crate) const DEFAULT_IMAGE: &str = "buildpack-deps:scm";
/// The argument in which `[agent] build` gets the image of `like` or `devcontainer`.
const BASE_ARGUMENT: &str = "BASE";

/// Where an image comes from.
#[derive(Debug)]
pub(crate) enum ImageSource {
    Named(String),
    Built(DockerfileBuild),
}

/// One build, with no link in its context's path.
#[derive(Debug)]
pub(crate) struct DockerfileBuild {
    pub(super) context: PathBuf,
    pub(super) dockerfile: PathBuf,
    pub(super) target: Option<String>,
    pub(super) args: BTreeMap<String, String>,
}

/// The image to use when none is built: the caller's, that of `[agent]`, or the default.
pub(super) fn image_name<'a>(table: &'a agent::Agent, options: &'a AgentOptions) -> &'a str {
    options.image.as_deref().or(table.image.as_deref()).unwrap_or(DEFAULT_IMAGE)
}

/// What decides the image of a sandbox's agent.
pub(super) struct ImageInputs<'a> {
    pub(super) host: &'a Host,
    pub(super) slot: &'a Slot,
    pub(super) config: &'a Config,
    pub(super) options: &'a AgentOptions,
    pub(super) like: Option<&'a LikeService>,
    pub(super) covers: &'a Covers,
}

impl ImageInputs<'_> {
    /// Returns the image, and first builds what is missing for it.
    pub(super) async fn image(&self, observer: Observer<'_>) -> Result<String> {
        let table = self.config.agent();
        if self.options.image.is_some() || table.image.is_some() {
            return Ok(image_name(table, self.options).to_owned());
        }

        let base = match (&table.devcontainer, self.like) {
            (Some(entry), _) => Some(self.of_devcontainer(entry, observer).await?),
            // A builder takes a name, where only the id is sure to be the container's image.
            (None, Some(like)) if table.build.is_some() => {
                Some(like.container.details.image.clone())
            }
            (None, like) => like.map(|like| like.container.details.image_id.clone()),
        };
        let Some(entry) = &table.build else {
            return Ok(base.unwrap_or_else(|| DEFAULT_IMAGE.to_owned()));
        };

        let context = self.build_folder(entry.get_ref());
        let build = DockerfileBuild {
            dockerfile: context.join("Dockerfile"),
            context,
            target: None,
            args: base.into_iter().map(|base| (BASE_ARGUMENT.to_owned(), base)).collect(),
        };
        self.built("berth-agent", &build, entry, observer).await
    }

    async fn of_devcontainer(
        &self,
        entry: &Spanned<PathBuf>,
        observer: Observer<'_>,
    ) -> Result<String> {
        let source = devcontainer_image(self.slot.worktree(), entry.get_ref());
        match source.map_err(|problem| problem.at(&self.config.locate(entry)).invalid())? {
            ImageSource::Named(name) => Ok(name),
            ImageSource::Built(build) => {
                self.built("berth-devcontainer", &build, entry, observer).await
            }
        }
    }

    /// The folder of `build`. A worktree that lacks it takes the one beside the `infra.toml` that it
    /// reads, so that uncommitted settings work.
    fn build_folder(&self, written: &Path) -> PathBuf {
        let own = host_path(self.host, self.slot, written);
        let beside = self.config.path.as_ref().map(|file| file.with_file_name(written));
        paths::resolve(&beside.filter(|beside| !own.exists() && beside.exists()).unwrap_or(own))
    }

    /// The tag of `build`, which is built if it is missing. The tag holds a digest of the Dockerfile,
    /// the files that it names and the base, so a change of one builds it again. Copied folders are
    /// left out: with `COPY . .`, each edit of the agent's would mean a build.
    async fn built(
        &self,
        name: &str,
        build: &DockerfileBuild,
        entry: &Spanned<PathBuf>,
        observer: Observer<'_>,
    ) -> Result<String> {
        let Self { host, slot, config, .. } = *self;
        let DockerfileBuild { context, dockerfile, target, args } = build;
        let Some(mut version) = disk::read_text(dockerfile).ok().flatten() else {
            let message = format!("there is no Dockerfile at {}", dockerfile.display());
            return Err(config.problem(entry, message).invalid());
        };
        let engine = host.engine().await?;
        if let Ok(parsed) = Dockerfile::parse(&version, args, target.as_deref()) {
            version.extend(parsed.named_files(context).iter().filter_map(|file| file_digest(file)));
        }
        version += &context.to_string_lossy();
        version.extend(target.clone());
        version.extend(args.iter().map(|(key, value)| format!("\0{key}={value}")));
        if let Some(base) =
            args.get(BASE_ARGUMENT).filter(|it| it.contains(slot.project().as_str()))
        {
            version.extend(engine.image_id(base).await?);
        }
        let tag = format!("{}-{name}:{:.12}", slot.project(), digest(version));

        // Runs that start together build once.
        let _lock = acquire_lock(host, slot.dir.path(), "run", observer).await?;
        if self.options.build || engine.image_id(&tag).await?.is_none() {
            self.refuse_keys_in(build).map_err(|it| it.at(&config.locate(entry)).refused())?;
            self.run_builder(name, build, &tag, observer).await?;
        }
        Ok(tag)
    }

    /// Fails if the builder could read a file with keys: an agent can edit the Dockerfile.
    fn refuse_keys_in(&self, build: &DockerfileBuild) -> Result<(), Problem> {
        let DockerfileBuild { context, dockerfile, .. } = build;
        for (relative, _) in self.covers.versions() {
            let file = self.slot.worktree().join(relative);
            let Ok(inside) = file.strip_prefix(context) else { continue };
            if !is_kept_from_builder(context, dockerfile, inside) {
                let message =
                    format!("the agent's image could get the keys in {}", relative.display());
                let ignore_file = context.join(".dockerignore");
                let hint = format!("add `{}` to {}", inside.display(), ignore_file.display());
                return Err(Problem::new(message).hint(hint));
            }
        }
        Ok(())
    }

    /// Builds `tag`, and records that in the history under `name`.
    async fn run_builder(
        &self,
        name: &str,
        build: &DockerfileBuild,
        tag: &str,
        observer: Observer<'_>,
    ) -> Result<()> {
        let Self { host, slot, .. } = *self;
        observer(Event::Step(Step::Create));
        let compose = checked_compose(host).await?;
        let history = BuildHistory::new(host.home());
        let mut recording = history.record(
            host.engine().await?,
            slot.project(),
            &slot.record.repository,
            vec![name.into()],
        )?;
        let report = |line: &str| {
            recording.note(line);
            observer(Event::Compose(line.to_owned()));
        };

        let DockerfileBuild { context, dockerfile, target, args } = build;
        let dockerfile = dockerfile.strip_prefix(context).unwrap_or(dockerfile);
        let build = ImageBuild::new(context, dockerfile).target(target.clone()).args(args);
        let outcome = compose.build_image_with(&build, tag, &slot.labels(), report).await;
        recording.finish(outcome.is_ok());
        Ok(outcome?)
    }
}
