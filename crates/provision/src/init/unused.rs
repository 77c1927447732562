//! The entries of `infra.toml` that the Compose project no longer asks for.

use std::collections::BTreeSet;
use std::path::PathBuf;

use detect::{Location, clean_path};

use super::entry::Section;
use super::survey::Survey;
use crate::model::Problem;
use crate::project::used_variables::used_variables;

/// Compose and the builder read these without any file naming them.
const TOOL_PREFIXES: [&str; 4] = ["BUILDKIT_", "BUILDX_", "COMPOSE_", "DOCKER_"];

/// An entry that nothing uses.
struct Unused {
    key: String,
    section: Section,
    at: Option<Location>,
}

/// A problem for each unused entry, in the order of the file.
///
/// `[sandbox.ports]` is left out: its variables may be meant for programs on the host alone.
pub(super) fn entries(survey: &Survey) -> Vec<Problem> {
    // Any entry may be meant for a command on the host.
    let config = &survey.config;
    let has_host_step = config.steps().iter().any(|step| step.get_ref().service.is_none());
    if has_host_step || !config.processes().is_empty() {
        return Vec::new();
    }

    let mut unused = unused_variables(survey);
    unused.extend(unused_files(survey));
    unused.sort_by(|a, b| a.at.cmp(&b.at));

    let described = unused.into_iter().map(|Unused { key, section, at }| {
        Problem::new(format!("nothing in the Compose project uses {key} of {section}")).at(&at)
    });
    described.collect()
}

fn unused_variables(survey: &Survey) -> Vec<Unused> {
    let config = &survey.config;
    let names = used_names(survey);
    let is_used = |name: &String| {
        names.contains(name) || TOOL_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
    };

    let mut unused = Vec::new();
    for (name, value) in config.sandbox().env.iter().filter(|(name, _)| !is_used(name)) {
        unused.push(Unused { key: name.clone(), section: Section::Env, at: config.locate(value) });
    }
    for (name, value) in config.sandbox().secrets.iter().filter(|(name, _)| !is_used(name)) {
        unused.push(Unused {
            key: name.clone(),
            section: Section::Secrets,
            at: config.locate(value),
        });
    }
    unused
}

fn unused_files(survey: &Survey) -> Vec<Unused> {
    let config = &survey.config;
    let paths = used_paths(survey);

    let mut unused = Vec::new();
    for (to, from) in &config.sandbox().files {
        let path = survey.checkout.root.join(clean_path(to));
        if !paths.iter().any(|used| path.starts_with(used) || used.starts_with(&path)) {
            let key = to.display().to_string();
            unused.push(Unused { key, section: Section::Files, at: config.locate(from) });
        }
    }
    unused
}

/// Every variable that the project, its env files or the agent asks for.
fn used_names(survey: &Survey) -> BTreeSet<String> {
    let mut names = used_variables(&survey.project);
    let agent = survey.config.agent();
    let of_credentials = agent.credentials.values().map(|each| &each.get_ref().secret);
    names.extend(agent.secrets.iter().chain(of_credentials).map(|name| name.get_ref().clone()));
    names
}

/// Every file or folder whose content can reach Compose, a build or a container.
fn used_paths(survey: &Survey) -> BTreeSet<PathBuf> {
    let project = &survey.project;
    let root = &survey.checkout.root;

    let mut paths: BTreeSet<_> = project.host_paths.iter().map(|used| used.path.clone()).collect();
    paths.extend(project.sources.iter().cloned());
    for build in project.services.values().filter_map(|service| service.build.as_ref()) {
        paths.extend(build.additional_contexts.values().map(PathBuf::from));
        paths.insert(PathBuf::from(&build.context));
    }
    for mount in &survey.config.sandbox().mounts.code {
        paths.insert(root.join(clean_path(&mount.get_ref().source)));
    }
    // Compose reads `.env` wherever there is one, so it counts even while there is none.
    paths.extend(survey.dotenvs().map(|file| root.join(file)));

    paths.retain(|path| path.starts_with(root));
    paths
}
