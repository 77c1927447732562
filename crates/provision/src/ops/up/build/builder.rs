//! Getting the sandbox its images: from the cache where another has built them, and from Compose
//! where none has.

use std::collections::BTreeSet;

use detect::Project;
use runtime::{FileReplacement, Labels};

use super::key::KeyedBuild;
use super::main_image::MainImage;
use super::{compose_run, context_copies, context_reader};
use crate::base::digest::digest;
use crate::model::{Observer, Result};
use crate::ops::up::provision::Provisioned;
use crate::project::build::{
    Build, BuildKey, ContextCopies, CopyChanges, ImageCache, Inputs, build_order,
};
use crate::project::compose_settings::compose_project;
use crate::state::{Host, acquire_lock};

/// The label of an image with a last layer of the sandbox's own. It has a digest of that layer and
/// of the image beneath.
const LAST_LAYER_LABEL: &str = "berth-last-layer";

/// The Compose project that builds. With BuildKit its name is in a label of the image, which
/// containers inherit: a sandbox's name there would pass to containers that are not its own.
const BUILDING_PROJECT: &str = "berth-build";

/// Gets one sandbox its images.
pub(super) struct ImageBuilder<'a> {
    pub(super) host: &'a Host,
    pub(super) provisioned: &'a Provisioned,
    /// Whether to build even what the cache has.
    pub(super) is_forced: bool,
    pub(super) observer: Observer<'a>,
}

/// One service's image, which is to be built or taken from the cache.
struct Job<'a> {
    service: &'a String,
    build: &'a Build,
    /// `None` if the image can be neither taken from the cache nor given to it.
    keyed: Option<KeyedBuild>,
}

impl Job<'_> {
    fn inputs(&self) -> Option<&Inputs> {
        self.keyed.as_ref().map(|keyed| &keyed.inputs)
    }

    fn has_late_files(&self) -> bool {
        self.inputs().is_some_and(|inputs| !inputs.late_files.is_empty())
    }

    /// The sandbox's tag for what the builder makes. No container gets that without its late files.
    fn built_tag(&self) -> String {
        if self.has_late_files() { shared_tag(self.build) } else { self.build.tag.clone() }
    }
}

/// The sandbox's tag for the image beneath a last layer of its own.
pub(super) fn shared_tag(build: &Build) -> String {
    format!("{}:shared", build.tag)
}

/// Whether what a build gets may depend on the name of the Compose project.
fn uses_project_name(project: &Project) -> bool {
    const VARIABLE: &str = "COMPOSE_PROJECT_NAME";
    let mut builds = project.services.values().filter_map(|service| service.build.as_ref());
    project.variables.iter().any(|variable| variable.name == VARIABLE)
        || builds.any(|build| build.args.contains_key(VARIABLE))
}

impl<'a> ImageBuilder<'a> {
    /// Gets the images of `services`, bases first.
    pub(super) async fn provide(&self, services: &[String]) -> Result<()> {
        for wave in build_order(&self.provisioned.plan.builds, services) {
            Box::pin(self.provide_together(&wave)).await?;
        }
        Ok(())
    }

    /// Gets the images of `services`, of which none is made from another.
    async fn provide_together(&self, services: &[&String]) -> Result<()> {
        let mut jobs = Vec::new();
        let mut tags = BTreeSet::new();
        for (service, build) in &self.provisioned.plan.builds {
            // Two builds of one tag would race, and on the containerd store one can then fail.
            if services.contains(&service) && tags.insert(&build.tag) {
                let keyed = KeyedBuild::read(self.host, self.provisioned, build).await?;
                jobs.push(Job { service, build, keyed });
            }
        }

        let missing = self.take_from_cache(jobs.iter().collect()).await?;
        if !missing.is_empty() {
            self.build_once(missing).await?;
        }

        let mut unshared = Vec::new();
        for job in jobs {
            if !self.add_late_files(&job).await? {
                unshared.push(Job { keyed: None, ..job });
            }
        }
        self.build(&unshared.iter().collect::<Vec<_>>()).await
    }

    /// Builds each image unless another command is at it, which is then waited for.
    async fn build_once(&self, jobs: Vec<&Job<'a>>) -> Result<()> {
        // In one order for all commands, so that no two wait for each other.
        let digests: BTreeSet<_> =
            jobs.iter().filter_map(|job| job.inputs()).map(|it| &it.digest).collect();
        let mut locks = Vec::new();
        for digest in digests {
            let subject = self.provisioned.slot.record.repository.join(digest);
            locks.push(acquire_lock(self.host, &subject, "up", self.observer).await?);
        }

        // Of the services that have equal builds, such as an app and its worker, one builds.
        let mut seen = BTreeSet::new();
        let (firsts, twins): (Vec<_>, Vec<_>) =
            self.take_from_cache(jobs).await?.into_iter().partition(|job| {
                self.is_forced || job.inputs().is_none_or(|it| seen.insert(&it.digest))
            });
        self.build(&firsts).await?;
        self.build(&self.take_from_cache(twins).await?).await
    }

    /// Tags the images that the cache has, and returns the other jobs.
    async fn take_from_cache<'j>(&self, jobs: Vec<&'j Job<'a>>) -> Result<Vec<&'j Job<'a>>> {
        let engine = self.host.engine().await?;
        let mut missing = Vec::new();
        for job in jobs {
            if let Some(keyed) = job.keyed.as_ref().filter(|_| !self.is_forced)
                && let Some(key) = keyed.key(self.host, self.provisioned, job.build).await?
                && engine.tag_image(&self.cache().tag(&key), &job.built_tag()).await?
            {
                self.note_start(job, &key)?;
            } else {
                missing.push(job);
            }
        }
        Ok(missing)
    }

    /// Has Compose build the images side by side, and gives them to the cache.
    async fn build(&self, jobs: &[&Job<'a>]) -> Result<()> {
        if jobs.is_empty() {
            return Ok(());
        }
        let Self { host, provisioned, .. } = *self;
        let mut copies = context_copies(host, provisioned)?;
        let mut as_keyed = BTreeSet::new();
        for job in jobs {
            // What is edited after a copy was made does not reach the builder.
            let is_copied = self.stage(job, &mut copies).await?;
            if is_copied && job.build.named_contexts.is_empty() && self.is_unchanged(job) {
                as_keyed.insert(job.service);
            }
        }

        let services: Vec<_> = jobs.iter().map(|job| job.service.clone()).collect();
        for (service, build) in self.built_along(&services) {
            copies.add(service, build, &CopyChanges::default())?;
        }
        let mut project = compose_project(host, &provisioned.slot, &provisioned.stack)?;
        if !uses_project_name(&provisioned.project) {
            project = project.renamed(BUILDING_PROJECT);
        }
        let project = copies.apply(project)?;
        compose_run::build(host, provisioned, &project, services, self.observer).await?;

        for job in jobs {
            if let Some(keyed) = &job.keyed
                && job.build.has_same_dockerfile()
                && (as_keyed.contains(job.service) || self.is_unchanged(job))
                && let Some(key) = keyed.key(host, provisioned, job.build).await?
            {
                host.engine().await?.tag_image(&job.built_tag(), &self.cache().tag(&key)).await?;
                self.note_start(job, &key)?;
            }
        }
        Ok(())
    }

    /// Adds the job to `copies`, and returns whether its context had to be copied.
    async fn stage(&self, job: &Job<'a>, copies: &mut ContextCopies<'_>) -> Result<bool> {
        let mut changes = CopyChanges::default();
        if let Some(inputs) = job.inputs().filter(|_| job.has_late_files()) {
            changes.original_files.clone_from(&inputs.late_files);
            copies.set_tag(job.service, &job.built_tag());
        }
        // Any other build is for a change that the main stack does not have.
        let mut main = None;
        if self.provisioned.stack.created.is_none() || self.is_forced {
            main = MainImage::find(self.host, self.provisioned, job.build).await?;
        }
        if let Some(main) = &main {
            changes.omitted_folders = main.later_folders()?;
        }

        let Some(copy) = copies.add(job.service, job.build, &changes)? else { return Ok(false) };
        if let (Some(main), Some(repository)) = (&main, &copy.any_repository) {
            main.lend_repository(repository).await?;
        }
        Ok(true)
    }

    /// The other builds that Compose runs with those of `services`, which have them as contexts.
    fn built_along(&self, services: &[String]) -> Vec<(&'a String, &'a Build)> {
        let builds = &self.provisioned.plan.builds;
        let mut found = BTreeSet::from_iter(services);
        let mut pending = Vec::from_iter(services);
        while let Some(build) = pending.pop().map(|service| builds.get(service)) {
            let others = build.into_iter().flat_map(|build| &build.context_services);
            pending.extend(others.filter(|other| found.insert(other)));
        }
        builds.iter().filter(|(name, _)| found.contains(name) && !services.contains(name)).collect()
    }

    /// Whether the job's files have not been touched since its key was made from them.
    fn is_unchanged(&self, job: &Job) -> bool {
        let reader = context_reader(self.host, self.provisioned);
        job.keyed.as_ref().is_some_and(|keyed| keyed.is_unchanged(reader, job.build))
    }

    /// Gives the sandbox's image its own versions of the job's late files. Returns false if the
    /// image does not have those where they were copied to.
    async fn add_late_files(&self, job: &Job<'a>) -> Result<bool> {
        let engine = self.host.engine().await?;
        let Some(inputs) = job.inputs().filter(|_| job.has_late_files()) else {
            if self.provisioned.stack.created.is_some() {
                engine.remove_image_unless_used(&shared_tag(job.build)).await?;
            }
            return Ok(true);
        };
        let Some(shared) = engine.image_id(&job.built_tag()).await? else { return Ok(false) };

        let mut replacements = Vec::new();
        let mut content = shared.clone();
        for (path, file) in &job.build.rewritten_files {
            if inputs.late_files.contains(path) {
                let replacement = |paths| FileReplacement::new(paths, &*file.original, &*file.own);
                replacements.extend(job.build.places_in_image(path).map(replacement));
                content += &digest(&file.own);
            }
        }

        // The same image again leaves the containers as they are.
        let slot = &self.provisioned.slot;
        let labels = slot.installation.labels().with(LAST_LAYER_LABEL, digest(content));
        let has_tag = |(tag, _): &(String, Labels)| *tag == format!("{}:latest", job.build.tag);
        if engine.image_tags(&labels).await?.iter().any(has_tag) {
            return Ok(true);
        }
        match engine.replace_image_files(&shared, &replacements, &labels, &slot.labels()).await? {
            Some(own) => Ok(engine.tag_image(&own, &job.build.tag).await?),
            None => Ok(false),
        }
    }

    /// Has the cache keep the image of a new sandbox, if later ones can use it.
    fn note_start(&self, job: &Job, key: &BuildKey) -> Result<()> {
        if self.provisioned.stack.created.is_some() || job.inputs().is_none_or(|it| it.has_ports) {
            return Ok(());
        }
        self.cache().note_start(&self.provisioned.slot.record.repository, job.service, key)
    }

    fn cache(&self) -> ImageCache<'a> {
        ImageCache::new(self.host.home(), &self.provisioned.slot.installation)
    }
}
