//! All that shapes a sandbox's data, and the chain of keys that is made of it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use detect::{FileSource, Project, Service, Value};
use serde_json::json;

use super::databases::{databases, is_database};
use super::mounted::{MountReader, Use};
use super::own_values::{OwnValues, is_long_name, named_variables};
use crate::config::{Config, SetupStep};
use crate::git::Git;
use crate::model::{Bind, Result};
use crate::prebuild::Key;
use crate::project::secrets::Secrets;
use crate::project::variables::APP_ENV_FILES;
use crate::setup::{is_scratch, memory_folders};
use crate::state::{Host, Slot, SlotDir, Stack};

/// The attributes of a service that its programs cannot see, or that another part of the key holds.
const LEFT_OUT: [&str; 7] =
    ["build", "container_name", "develop", "env_file", "image", "labels", "ports"];
/// A server reads a folder at a path with one of these in it as its settings or its first data.
const SETTINGS_FOLDERS: [&str; 5] = ["/etc/", "conf", "entrypoint", "import", "init"];
/// A service whose image has one of these in its name keeps what it is given in memory.
const IN_MEMORY_IMAGES: [&str; 6] =
    ["apache/kafka", "dynamodb-local", "emulator", "localstack", "moto", "vault"];
/// A service with one of these in its command goes on running, though it has no port.
const WORKER_WORDS: [&str; 8] =
    ["celery", "queue", "serve", "sidekiq", "sleep", "tail", "watch", "work"];
/// A step on the host that has one of these in its name, command or inputs works on the data.
const DATA_WORDS: [&str; 7] = ["alembic", "db:", "fixture", "migrat", "schema", "seed", "sql"];

/// All that shapes one sandbox's data.
pub(crate) struct Recipe<'a> {
    pub(crate) host: &'a Host,
    pub(crate) slot: &'a Slot,
    pub(crate) config: &'a Config,
    pub(crate) project: &'a Project,
    pub(crate) stack: &'a Stack,
    pub(crate) enabled: &'a BTreeSet<String>,
    pub(crate) binds: &'a BTreeMap<String, Vec<Bind>>,
    /// The services that another waits for to complete.
    pub(crate) jobs: BTreeSet<String>,
    /// The services that do not look like servers.
    pub(crate) one_shots: BTreeSet<String>,
    /// The input files of the steps, as they were before any ran.
    pub(crate) step_inputs: BTreeSet<PathBuf>,
    /// For each service whose image is known, a text that is equal where the image is.
    pub(crate) images: BTreeMap<String, String>,
    /// The digest of each step's command and inputs. It is empty if the steps are to have no links.
    pub(crate) step_digests: Vec<String>,
}

/// A moment at which data can be saved.
pub(crate) struct Link {
    pub(super) key: Key,
    /// The name of the step that has just passed. `None` after the databases' first start.
    pub(super) step: Option<String>,
}

impl Recipe<'_> {
    /// The links whose keys can be known, in order.
    pub(super) fn chain(&self) -> Vec<Link> {
        let first = self.first_start().map(|first| Vec::from_iter(first.map(|(link, _)| link)));
        let known = |links: Result<Vec<Link>>| {
            links.inspect_err(|error| tracing::debug!(%error, "no template")).unwrap_or_default()
        };
        [first, self.steps()].into_iter().flat_map(known).collect()
    }

    /// The link of the databases' first start, with the sandbox's own values that they are given.
    pub(super) fn first_start(&self) -> Result<Option<(Link, OwnValues)>> {
        let mut own = OwnValues::of(self.slot, self.config)?;
        let services = databases(self.project, self.enabled);
        if services.is_empty() {
            return Ok(None);
        }
        let Some(inputs) = self.services(&services, &mut own)? else { return Ok(None) };
        own.retain_met();
        let key = Key::new(self.host, self.slot, &("first start", inputs))?;
        Ok(Some((Link { key, step: None }, own)))
    }

    /// A link after each step that may write data.
    pub(super) fn steps(&self) -> Result<Vec<Link>> {
        let steps = self.config.steps().iter().map(|step| step.get_ref());
        let steps: Vec<_> = steps.zip(&self.step_digests).collect();
        if !steps.iter().any(|(step, _)| is_data_step(step)) || !self.can_hold_steps()? {
            return Ok(Vec::new());
        }
        let mut own = OwnValues::of(self.slot, self.config)?;
        let Some(services) = self.services(self.enabled, &mut own)? else { return Ok(Vec::new()) };
        let mut key = Key::new(self.host, self.slot, &(services, self.variables(&mut own)?))?;

        let git = Git::new(self.host.env(), self.slot.worktree());
        let mut links = Vec::new();
        for (step, digest) in steps {
            let tree = if step.inputs.is_empty() { Some(git.content_digest()?) } else { None };
            // The service of a step may be in no profile that is on.
            let service = BTreeSet::from_iter(step.service.clone());
            let Some(service) = self.services(&(&service - self.enabled), &mut own)? else { break };
            key = Key::new(
                self.host,
                self.slot,
                &(key, &step.name, step.once, digest, tree, service),
            )?;
            if is_data_step(step) {
                links.push(Link { key: key.clone(), step: Some(step.name.clone()) });
            }
        }
        Ok(links)
    }

    /// Whether a copy of the data can have all that a step gives the stack, and be fit for others.
    fn can_hold_steps(&self) -> Result<bool> {
        let keeps_data_in_memory = |service: &Service| {
            let image = service.image.as_deref().unwrap_or_default();
            IN_MEMORY_IMAGES.iter().any(|name| image.contains(name))
                || memory_folders(service).any(|folder| !is_scratch(folder.as_ref()))
        };
        let is_shared_folder = |bind: &Bind| {
            !bind.read_only
                && bind.source.is_dir()
                && !bind.source.starts_with(self.slot.worktree())
                && !bind.source.starts_with(&self.slot.record.repository)
        };
        let mut services = self.enabled.iter().filter_map(|name| self.project.services.get(name));
        let mut binds = self.enabled.iter().filter_map(|name| self.binds.get(name)).flatten();

        let mut names: Vec<_> = named_variables(self.slot, self.config)?.into_values().collect();
        let mut commands = self.config.steps().iter().map(|step| step.get_ref().run.to_string());
        if commands.any(|command| command.contains("BERTH_SANDBOX")) {
            names.push(self.slot.name().to_string());
        }
        Ok(self.config.sandbox().data.exclude.is_empty()
            && !services.any(keeps_data_in_memory)
            && !binds.any(is_shared_folder)
            && names.iter().all(|name| is_long_name(name)))
    }

    /// The images, settings and mounted files of these services. `None` if an image is not known.
    fn services(&self, names: &BTreeSet<String>, own: &mut OwnValues) -> Result<Option<Vec<u8>>> {
        let mut all = Vec::new();
        for name in names {
            let (Some(service), Some(image)) =
                (self.project.services.get(name), self.images.get(name))
            else {
                return Ok(None);
            };
            all.push(json!([name, image, self.settings(service), self.mounted(service, own)?]));
        }
        let data = &self.config.sandbox().data;
        let all = json!([all, data.include, data.exclude]);
        Ok(Some(own.replace(all.to_string().as_bytes())))
    }

    /// A service's attributes, with those of the volumes, secrets and configs that it has.
    fn settings(&self, service: &Service) -> serde_json::Value {
        let mut attributes = service.attributes.as_map().cloned().unwrap_or_default();
        attributes.retain(|name, _| !LEFT_OUT.contains(&name.as_str()));

        let keys = service.mounts.iter().filter_map(|mount| mount.source.as_ref());
        let volumes = keys.filter_map(|key| Some(&self.project.volumes.get(key)?.attributes));
        let objects = self.file_objects(service).map(|(source, attributes)| match source {
            FileSource::Environment(name) => (attributes, self.project.value(name)),
            _ => (attributes, None),
        });
        json!([attributes, Vec::from_iter(volumes), Vec::from_iter(objects)])
    }

    /// The source and the attributes of each of a service's secrets and configs.
    fn file_objects(&self, service: &Service) -> impl Iterator<Item = (&FileSource, &Value)> {
        let secrets = service.secrets.iter().filter_map(|key| self.project.secrets.get(key));
        let configs = service.configs.iter().filter_map(|key| self.project.configs.get(key));
        secrets.chain(configs).map(|object| (&object.source, &object.attributes))
    }

    /// A digest for each file and folder that a service has of the host.
    fn mounted(&self, service: &Service, own: &mut OwnValues) -> Result<Vec<String>> {
        let usual = match service {
            _ if is_database(service) => Use::Database,
            _ if self.is_one_shot(service) => Use::OneShot,
            _ => Use::Code,
        };
        let mut digests = Vec::new();
        for Bind { source, target, .. } in self.binds.get(&service.name).into_iter().flatten() {
            // berth mounts the repository for a service that has the worktree.
            if source.starts_with(&self.slot.record.repository) {
                continue;
            }
            let target = target.to_string_lossy();
            let is_settings = SETTINGS_FOLDERS.iter().any(|word| target.contains(word));
            let mut reader = MountReader { command: command_of(service), ..self.reader(own) };
            // Init files may share their folder with files that git ignores.
            reader.results.retain(|result| !(is_settings && source.starts_with(result)));
            digests.push(reader.digest(source, if is_settings { Use::Settings } else { usual })?);
        }
        for (source, _) in self.file_objects(service) {
            if let FileSource::File(path) = source {
                digests.push(self.reader(own).digest(path, Use::Settings)?);
            }
        }
        Ok(digests)
    }

    /// Whether `service` is expected to end by itself. No prebuild is made if another has.
    pub(super) fn is_one_shot(&self, service: &Service) -> bool {
        let command = command_of(service);
        self.jobs.contains(&service.name)
            || self.one_shots.contains(&service.name)
                && !WORKER_WORDS.iter().any(|word| command.contains(word))
    }

    /// The variables and secrets that a step on the host is given, and the env files beside it.
    fn variables(&self, own: &mut OwnValues) -> Result<(Vec<u8>, Vec<String>)> {
        let stored = Secrets::stored(&self.slot.dir)?;
        let secrets = self.config.sandbox().secrets.keys().map(|name| (name, stored.get(name)));
        let variables = SlotDir::read_env(&self.slot.dir.variables_file())?;
        let all = json!([variables, Vec::from_iter(secrets)]).to_string();

        let worktree = self.slot.worktree();
        let on_host = self.config.steps().iter().map(|step| step.get_ref());
        let on_host = on_host.filter(|step| step.service.is_none() && is_data_step(step));
        let mut reader = self.reader(own);
        let mut files = Vec::new();
        for folder in on_host.flat_map(|step| [None, step.dir.as_deref()]) {
            let folder = worktree.join(folder.unwrap_or(Path::new("")));
            for name in APP_ENV_FILES {
                files.push(reader.digest(&folder.join(name), Use::Settings)?);
            }
        }
        Ok((own.replace(all.as_bytes()), files))
    }

    fn reader<'a>(&'a self, own: &'a mut OwnValues) -> MountReader<'a> {
        let worktree = self.slot.worktree();
        let data = self.stack.data_folders.iter().cloned();
        let results = data.chain(self.config.outputs()).map(|path| worktree.join(path)).collect();
        let git = Git::new(self.host.env(), worktree);
        MountReader {
            git,
            worktree,
            results,
            step_inputs: &self.step_inputs,
            command: String::new(),
            own,
        }
    }
}

/// A service's entrypoint and command, as text to search.
fn command_of(service: &Service) -> String {
    json!(["entrypoint", "command"].map(|name| service.attributes.get(name))).to_string()
}

/// Whether the work of `step` is taken to be on the data. One on the host could as well allow an
/// `.envrc` or open a preview, so it has to say that it is.
pub(crate) fn is_data_step(step: &SetupStep) -> bool {
    let description =
        format!("{} {} {}", step.name, step.run, step.inputs.join(" ")).to_lowercase();
    let names_data = DATA_WORDS.iter().any(|word| description.contains(word));
    step.once || step.outputs.is_empty() && (step.service.is_some() || names_data)
}
