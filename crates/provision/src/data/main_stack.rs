//! Finds the data of the stack that plain Compose runs in the main checkout.

use std::path::{Path, PathBuf};

use detect::Project;
use runtime::{Container, Labels};
use serde::{Deserialize, Serialize};

use super::contents::Contents;
use super::worktree_data::{WorktreeData, writable_mounts};
use crate::base::environment::Environment;
use crate::base::labels::{COMPOSE_FOLDER, COMPOSE_PROJECT, SANDBOX_LABEL};
use crate::base::paths;
use crate::config::Config;
use crate::git::Checkout;
use crate::model::{Problem, Result};
use crate::project::files::Ledger;
use crate::project::reader::ProjectReader;
use crate::project::secrets::Secrets;
use crate::state::{GeneratedSecrets, Host};

/// The main checkout, and where in it Compose would be run if not at its root.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct MainStack {
    pub(super) root: PathBuf,
    pub(super) start_dir: PathBuf,
}

impl MainStack {
    /// The stack's contents, as a sandbox with the config `wanted_by` would copy them. There is a
    /// warning for each of that config's generated secrets that the stack has no value for.
    pub(super) async fn contents(
        &self,
        host: &Host,
        wanted_by: &Config,
    ) -> Result<(Contents, Vec<Problem>)> {
        let project = self.project(host.env())?;
        let engine = host.engine().await?;
        let here = Labels::new().with(COMPOSE_FOLDER, project.dir.to_string_lossy());
        let containers = engine.containers(&here).await?;
        let project_name = main_project_name(&containers, &project.dir, &project.name);
        let own = Labels::compose_project(&project_name);
        // An external volume has no label to find it by, so all volumes are listed.
        let any = Labels::new();
        let (mut inventory, existing) =
            tokio::try_join!(engine.inventory(&own), engine.volumes(&any))?;
        if project.services.is_empty() {
            // They would be another project's, which has the same name.
            inventory.containers.clear();
        }

        let shared = &wanted_by.sandbox().share.volumes;
        let mut volumes = Vec::new();
        for (key, volume) in &project.volumes {
            let implied =
                if volume.external { key.clone() } else { format!("{project_name}_{key}") };
            let name = volume.name.as_ref().unwrap_or(&implied);
            if shared.contains(key) || shared.contains(name) {
                continue;
            }
            if let Some(found) = existing.iter().find(|volume| volume.name == *name) {
                volumes.push((key.as_str(), found.name.as_str()));
            }
        }

        let mounts = writable_mounts(&self.root, &project);
        let worktree =
            WorktreeData { env: host.env(), root: &self.root, mounts, config: wanted_by };
        let in_worktree = worktree.places(&Contents::default())?;
        let contents = Contents::of_stack(volumes, inventory.containers, &worktree, in_worktree);

        let (generated, warnings) = secret_values(&project, wanted_by);
        Ok((Contents { generated, ..contents }, warnings))
    }

    fn project(&self, env: &Environment) -> Result<Project> {
        let checkout = Checkout::discover(env, &self.root)?;
        let config = Config::of(&checkout)?;
        let mut reader = ProjectReader::new(env, &checkout, &config);
        let secrets = Secrets::default();
        let ledger = Ledger::default();
        // Only `main` leaves out a sandbox's values, but it gives no error. `plain` does.
        let found = reader.search(&[&self.start_dir], |reader| {
            reader.main_project(&secrets).map_or_else(|| reader.plain(&secrets, &ledger), Ok)
        });
        match found {
            Err(error) if error.is_no_compose_file() => reader.without_stack(&ledger),
            found => found,
        }
    }
}

/// The project name of the plain stack in `dir`: the `written` one that its files give, unless its
/// `containers` were started under another. A running container counts for more than a stopped one.
pub(crate) fn main_project_name(containers: &[Container], dir: &Path, written: &str) -> String {
    let names = containers.iter().filter_map(|container| {
        let labels = &container.labels;
        let is_here = paths::resolve(Path::new(labels.get(COMPOSE_FOLDER)?)) == paths::resolve(dir);
        let name = labels.get(COMPOSE_PROJECT)?;
        let rank = (container.state.is_active(), name == written, name);
        (is_here && labels.get(SANDBOX_LABEL).is_none()).then_some(rank)
    });
    names.max().map_or(written, |(.., name)| name).to_owned()
}

/// The values that `project` has for the secrets which `config` generates, and a warning for each
/// one that it lacks.
fn secret_values(project: &Project, config: &Config) -> (GeneratedSecrets, Vec<Problem>) {
    let mut values = GeneratedSecrets::new();
    let mut warnings = Vec::new();
    for (name, entry) in &config.sandbox().secrets {
        if !entry.get_ref().is_generated() {
            continue;
        }
        let default = || project.variables.iter().find(|v| v.name == *name)?.default.as_deref();
        if let Some(value) = project.value(name).filter(|value| !value.is_empty()).or_else(default)
        {
            values.insert(name.clone(), value.to_owned());
        } else {
            let message = format!("the main checkout has no value for {name}");
            let hint = format!(
                "its data may refuse the generated one; set {name} in {}, and copy again",
                project.dir.join(".env").display()
            );
            warnings.push(config.problem(entry, message).hint(hint));
        }
    }
    (values, warnings)
}
