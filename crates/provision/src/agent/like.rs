//! `like`: an agent that has a service's image, variables and working folder.

use std::collections::BTreeMap;
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use detect::clean_path;
use futures_util::future::try_join_all;
use runtime::agent::{Mount, Workspace};
use runtime::{MountKind, ServiceContainer};

use super::keys::Covers;
use super::network::service_labels;
use crate::base::quote::shell_path;
use crate::base::{disk, paths};
use crate::config::Config;
use crate::model::{Error, Result};
use crate::project::files::OwnVersion;
use crate::project::secrets::Secrets;
use crate::state::{Host, Slot, Stack};

const GIT_SCRIPT: &str = include_str!("git_in_subfolder.sh");

/// The variables that describe a container, and how those end that would take the agent off its
/// proxy.
const CONTAINERS_OWN: [&str; 2] = ["HOME", "HOSTNAME"];
const PROXY_ENDINGS: [&str; 7] = [
    "ALL_PROXY",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "CA_BUNDLE",
    "CA_CERTS",
    "SSL_CERT_FILE",
];

/// The service that an agent is like, as `up` last created it. Its container is asked and not the
/// Compose file, so that an agent's edit of that counts only after `up`.
pub(super) struct LikeService {
    pub(super) container: ServiceContainer,
    /// Its variables but for the image's own, still with their keys.
    pub(super) variables: Secrets,
    /// Where it has which path of the worktree, outer mounts first.
    code: Vec<(PathBuf, PathBuf)>,
}

impl LikeService {
    /// `None` if `[agent]` has no `like`.
    pub(super) async fn find(
        host: &Host,
        slot: &Slot,
        config: &Config,
        stack: &Stack,
    ) -> Result<Option<Self>> {
        let Some(entry) = &config.agent().like else { return Ok(None) };
        let name = entry.get_ref();
        stack.check_services(std::slice::from_ref(name)).map_err(|error| match error {
            Error::Invalid(problem) => problem.at(&config.locate(entry)).invalid(),
            other => other,
        })?;

        let engine = host.engine().await?;
        let mut containers = engine.service_containers(&service_labels(slot)).await?.into_iter();
        let Some(container) = containers.find(|it| it.details.service.as_ref() == Some(name))
        else {
            let problem = config.problem(entry, format!("`{name}` has no container to be like"));
            return Err(problem
                .hint(format!("for a service, make one: berth up {name}"))
                .refused());
        };

        let image = engine.image_details(&container.details.image_id).await?;
        let of_image = image.map(|image| image.variables).unwrap_or_default();
        let variables = container.variables().filter(|(name, value)| {
            !of_image.contains(&format!("{name}={value}"))
                && !CONTAINERS_OWN.contains(name)
                && !PROXY_ENDINGS.iter().any(|ending| name.to_ascii_uppercase().ends_with(ending))
        });
        let variables = variables.collect();
        let code = code_mounts(slot, stack, &container);
        Ok(Some(Self { container, variables, code }))
    }

    /// The service's working folder, unless no folder of the worktree is mounted there. It then has
    /// only the image's code, which cannot be edited, and whose tests say nothing of the worktree.
    /// A single mounted file, such as `config.yaml`, does not change that.
    pub(super) fn workdir(&self) -> Option<String> {
        self.container.workdir.clone().filter(|dir| {
            let dir = Path::new(dir);
            let mut folders = self.code.iter().filter(|(_, source)| source.is_dir());
            folders.any(|(target, _)| dir.starts_with(target) || target.starts_with(dir))
        })
    }

    /// Shows the worktree's files, and what the image has installed, where the service has them.
    pub(super) async fn apply(
        &self,
        host: &Host,
        slot: &Slot,
        covers: &Covers,
        mut workspace: Workspace,
    ) -> Result<Workspace> {
        for (target, source) in &self.code {
            workspace = workspace.show_again(source, target);
        }
        // A volume inside the code, such as `node_modules`, is there to show the image's files.
        for mount in self.container.details.mounts.iter().filter(|it| it.kind == MountKind::Volume)
        {
            if self.on_host(mount.target.as_ref()).is_some_and(|path| path.is_dir()) {
                workspace = workspace.keep_from_image(&mount.target);
            }
        }
        let (home, copies, git) = tokio::try_join!(
            self.home(host),
            self.copies_in_image(host, covers),
            self.git_script(host, slot)
        )?;
        if let Some(home) = home {
            workspace = workspace.image_home(home);
        }
        for (version, target) in copies.into_iter().chain(git) {
            workspace = workspace.mount(Mount::read_only(version, target));
        }
        Ok(workspace)
    }

    /// A script that makes git work in the service's mounts of subfolders, with its place in the
    /// container. `None` if there are no such mounts.
    async fn git_script(&self, host: &Host, slot: &Slot) -> Result<Option<(PathBuf, PathBuf)>> {
        let subfolders = self.code.iter().filter(|(_, it)| it.is_dir() && it != slot.worktree());
        let calls =
            subfolders.map(|(to, from)| format!("try {} {}", shell_path(to), shell_path(from)));
        let calls = Vec::from_iter(calls).join("\n    ");
        if calls.is_empty() {
            return Ok(None);
        }
        let text = GIT_SCRIPT.replace("# MOUNTS", &calls);
        let file = slot.dir.path().join("agent-git.sh");
        // A new file would take a new container.
        if disk::read_text(&file)?.as_ref() != Some(&text) {
            disk::write(&file, text.as_bytes(), Permissions::from_mode(0o755))?;
        }

        // The first is on the `PATH` of a login shell too, and the second before it on Docker's.
        let [usual, earlier] = ["/usr/local/bin/git", "/usr/local/sbin/git"];
        let is_taken = host.engine().await?.has_path(&self.container.details.id, usual).await?;
        Ok(Some((file, if is_taken { earlier } else { usual }.into())))
    }

    /// The service's home, if the agent may have a copy of it.
    async fn home(&self, host: &Host) -> Result<Option<PathBuf>> {
        let home = host.engine().await?.service_home(&self.container).await?;
        let home = clean_path(home.unwrap_or_default().as_ref());
        let is_a_home = home == Path::new("/root") || home.parent() == Some("/home".as_ref());

        // A copy would make the image's code writable, and let a folder with its keys be moved from
        // under the mounts that cover them. A mount directly in the home cannot be moved.
        let workdir = Path::new(self.container.workdir.as_deref().unwrap_or("/"));
        let is_mounted_over = workdir.parent() == Some(&home) && self.on_host(workdir).is_some();
        let shows_code = workdir.starts_with(&home) && !is_mounted_over;
        Ok((is_a_home && !shows_code).then_some(home))
    }

    /// The worktree's path that the service has at `target`.
    fn on_host(&self, target: &Path) -> Option<PathBuf> {
        let mut mounts = self.code.iter().rev();
        mounts.find_map(|(outer, source)| Some(source.join(target.strip_prefix(outer).ok()?)))
    }

    /// Where `COPY . .` has put files with keys in the working folder, each with the agent's version.
    async fn copies_in_image(
        &self,
        host: &Host,
        covers: &Covers,
    ) -> Result<Vec<(PathBuf, PathBuf)>> {
        let workdir = Path::new(self.container.workdir.as_deref().unwrap_or("/"));
        let mut places = BTreeMap::new();
        // The build's context may be any folder above the file.
        for (relative, version) in covers.versions() {
            let tails =
                relative.ancestors().skip(1).filter_map(|up| relative.strip_prefix(up).ok());
            let targets = tails.map(|tail| workdir.join(tail));
            for target in targets.filter(|target| self.on_host(target).is_none()) {
                places.entry(target).or_insert(version.to_owned());
            }
        }

        let engine = host.engine().await?;
        let exists = async |(target, version): (PathBuf, PathBuf)| {
            let found =
                engine.has_path(&self.container.details.id, &target.to_string_lossy()).await?;
            Result::<_>::Ok(found.then_some((version, target)))
        };
        Ok(try_join_all(places.into_iter().map(exists)).await?.into_iter().flatten().collect())
    }
}

/// The service's mounts of the worktree, but for its data. For a file that it has its own version
/// of, the agent gets the worktree's.
fn code_mounts(slot: &Slot, stack: &Stack, service: &ServiceContainer) -> Vec<(PathBuf, PathBuf)> {
    let root = slot.worktree();
    let mut code = Vec::<(PathBuf, PathBuf)>::new();
    for mount in service.details.mounts.iter().filter(|mount| mount.kind == MountKind::Bind) {
        let source = Path::new(&mount.source);
        let original = OwnVersion::original_of(&slot.dir, source).map(|it| root.join(it));
        let source = paths::resolve(original.as_deref().unwrap_or(source));
        let Ok(relative) = source.strip_prefix(root) else { continue };
        if source.exists() && !stack.data_folders.contains(relative) {
            code.push((mount.target.clone().into(), source));
        }
    }
    code
}
