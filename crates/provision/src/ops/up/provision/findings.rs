//! Finding what would keep a provisioned project from working, and putting it in the user's terms.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use detect::{ProblemKind, Project};

use crate::base::quote::toml_string;
use crate::config::Config;
use crate::git::Checkout;
use crate::isolate::MountPolicy;
use crate::model::Problem;
use crate::project::files::Provided;
use crate::project::secrets::Secrets;

/// The problems that would stop Compose, less those that a secret's or a file's own problem covers.
pub(super) fn in_project(
    project: &Project,
    config: &Config,
    secrets: &Secrets,
    enabled: &BTreeSet<String>,
    provided: &Provided,
) -> Vec<Problem> {
    let mut reported_variables = BTreeSet::new();
    let mut problems = Vec::new();
    for problem in &project.problems {
        if problem.service.as_ref().is_some_and(|service| !enabled.contains(service)) {
            continue;
        }
        let found = Problem::new(problem.kind.to_string()).at(&problem.at);
        match &problem.kind {
            ProblemKind::RequiredVariable { name, .. } => {
                if !is_failed_secret(name, config, secrets) && reported_variables.insert(name) {
                    let hint = format!("export {name}=…, or set it in the main checkout's .env");
                    problems.push(found.hint(hint));
                }
            }
            ProblemKind::MissingEnvFile { path, .. } if is_reported(path, project, provided) => {}
            _ => problems.push(found),
        }
    }
    problems
}

/// Whether `name` is a required secret that could not be fetched.
fn is_failed_secret(name: &str, config: &Config, secrets: &Secrets) -> bool {
    let reference = config.sandbox().secrets.get(name).map(toml::Spanned::get_ref);
    reference.is_some_and(|reference| !reference.is_optional()) && secrets.get(name).is_none()
}

/// Whether providing the files has reported a problem at a line that uses `path`.
fn is_reported(path: &Path, project: &Project, provided: &Provided) -> bool {
    let mut places = provided.problems.iter().filter_map(|problem| problem.at.as_ref());
    places.any(|at| project.host_paths.iter().any(|used| used.path == path && used.at == *at))
}

/// A hazard for each data folder of a sandbox in the main checkout, as the main stack uses it too.
pub(super) fn in_main_checkout(
    checkout: &Checkout,
    provided: &Provided,
    mount_policy: &MountPolicy,
) -> Vec<Problem> {
    if !checkout.is_main() {
        return Vec::new();
    }

    let hazard = |folder: &PathBuf| {
        let line = format!("paths = [{}]", toml_string(folder.to_string_lossy()));
        Problem::new(format!(
            "{} is the data folder of the main checkout's own stack",
            folder.display()
        ))
        .hint(format!("use `berth new BRANCH`, or share it under [sandbox.share]: {line}"))
    };
    let is_shared = |folder: &PathBuf| mount_policy.is_listed(&checkout.root.join(folder));
    provided.data_folders.iter().filter(|folder| !is_shared(folder)).map(hazard).collect()
}
