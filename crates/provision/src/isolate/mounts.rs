//! Bind mounts: the config's extra ones, a working git, and writable paths beyond the worktree.

use std::path::{Path, PathBuf};

use detect::{Location, Mount, MountKind, Service};

use super::volumes::ON_PURPOSE;
use super::{Input, Node, Plan};
use crate::config::{Config, toml_string};
use crate::environment::Environment;
use crate::error::{Problem, closest};
use crate::git::Checkout;
use crate::paths;

/// The host's own fittings. They hold no project's data, so two stacks can both write to them.
const FITTINGS: [&str; 7] =
    ["/dev", "/etc/localtime", "/etc/timezone", "/lib/modules", "/proc", "/sys", "/tmp/.X11-unix"];

/// Says which paths on the host a sandbox may write to. Links are followed.
#[derive(Debug)]
pub(crate) struct Boundary {
    worktree: PathBuf,
    shared: Vec<PathBuf>,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Reach {
    Worktree,
    /// Shared, for this reason.
    Shared(&'static str),
    Forbidden,
}

impl Boundary {
    pub(crate) fn new(checkout: &Checkout, config: &Config, env: &Environment) -> Self {
        let sandbox = config.sandbox();
        let listed = sandbox.share.paths.iter().map(|p| checkout.root.join(env.expand_home(p)));
        let main = checkout.source().unwrap_or(&checkout.root);
        let mounted = sandbox.mounts.shared.iter().map(|spec| main.join(&spec.get_ref().source));
        let shared = listed.chain(mounted).map(|path| paths::resolve(&path)).collect();
        Self { worktree: checkout.root.clone(), shared }
    }

    pub(crate) fn is_listed(&self, path: &Path) -> bool {
        let real = paths::resolve(path);
        self.shared.iter().any(|shared| real.starts_with(shared))
    }

    pub(crate) fn reach(&self, path: &Path) -> Reach {
        let real = paths::resolve(path);
        let is_socket = |path: &Path| path.extension().is_some_and(|ending| ending == "sock");
        if real.starts_with(&self.worktree) {
            Reach::Worktree
        } else if is_engine_socket(path) {
            Reach::Shared("through it, the service controls every container")
        } else if self.is_listed(path) {
            Reach::Shared(ON_PURPOSE)
        } else if is_socket(path) || FITTINGS.iter().any(|fitting| path.starts_with(fitting)) {
            Reach::Shared("it is part of the host")
        } else {
            Reach::Forbidden
        }
    }
}

fn is_engine_socket(path: &Path) -> bool {
    ["docker.sock", "podman.sock"].iter().any(|name| path.ends_with(name))
}

pub(super) fn isolate(input: &Input, plan: &mut Plan) {
    check_targets(input, plan);
    for service in input.services() {
        let added: Vec<_> = configured(input, service).chain(for_git(input, service)).collect();
        if !added.is_empty() {
            plan.set(service, &["volumes"], Node::List(added));
        }
        if input.is_enabled(service) {
            service.mounts.iter().for_each(|mount| judge(input, service, mount, plan));
        }
    }
}

fn bind(source: &Path, target: &str, read_only: bool) -> Node {
    Node::map([
        ("type", "bind".into()),
        ("source", source.to_string_lossy().into_owned().into()),
        ("target", target.into()),
        ("read_only", Node::Bool(read_only)),
    ])
}

/// `[sandbox.mounts]`. In the long form, a missing source is an error and not a new folder.
fn configured(input: &Input, service: &Service) -> impl Iterator<Item = Node> {
    let (mounts, checkout) = (&input.config.sandbox().mounts, input.checkout);
    let kinds = [
        (&mounts.code, &mounts.code_targets, checkout.root.as_path()),
        (&mounts.shared, &mounts.shared_targets, checkout.source().unwrap_or(&checkout.root)),
    ];
    let kinds = kinds
        .into_iter()
        .filter(|(_, targets, _)| targets.iter().any(|target| *target.get_ref() == service.name));
    kinds.flat_map(|(specs, _, root)| {
        specs.iter().map(toml::Spanned::get_ref).map(|spec| {
            bind(&paths::normalize(&root.join(&spec.source)), &spec.target, spec.read_only)
        })
    })
}

fn check_targets(input: &Input, plan: &mut Plan) {
    let mounts = &input.config.sandbox().mounts;
    for target in mounts.code_targets.iter().chain(&mounts.shared_targets) {
        if !input.project.services.contains_key(target.get_ref()) {
            let mut problem =
                input.config.problem(target, format!("there is no service `{target}`"));
            let names = input.project.services.keys().map(String::as_str);
            problem.hint = closest(target.get_ref(), names).map(|n| format!("did you mean `{n}`?"));
            plan.problems.push(problem);
        }
    }
    for spec in mounts.shared.iter().filter(|spec| !spec.get_ref().read_only) {
        let what = format!("the main checkout's {}", spec.get_ref().source.display());
        plan.share(None, what, "[sandbox.mounts] mounts it writable");
    }
}

/// In a linked worktree `.git` is a file that points at the repository, so that must be there too.
fn for_git(input: &Input, service: &Service) -> Vec<Node> {
    let Checkout { root, git_dir, repository, .. } = input.checkout;
    let Some(pointer) = input.checkout.pointer() else { return Vec::new() };
    let dot_git = root.join(".git");
    let mut added = std::collections::BTreeMap::new();
    for mount in service.mounts.iter().filter(|mount| mount.kind == MountKind::Bind) {
        let source = Path::new(mount.source.as_deref().unwrap_or_default());
        if let Ok(inner) = dot_git.strip_prefix(source) {
            let seen_at = Path::new(&mount.target).join(inner);
            let own = paths::normalize(&seen_at.join("..").join(&pointer));
            let depth =
                git_dir.strip_prefix(&repository.common_dir).map_or(0, |p| p.iter().count());
            let target = own.ancestors().nth(depth).unwrap_or(&own).to_owned();
            // The host's git follows the pointer, so the service must not be able to change it.
            added.insert(paths::normalize(&seen_at), dot_git.clone());
            // A mount of something above both checkouts shows the repository already.
            if !repository.common_dir.starts_with(source) {
                added.insert(target, repository.common_dir.clone());
            }
        } else if let Ok(inner) = source.strip_prefix(&dot_git) {
            let own = git_dir.join(inner);
            let found = if own.exists() { own } else { repository.common_dir.join(inner) };
            added.insert(mount.target.clone().into(), found);
        }
    }
    added.iter().map(|(target, source)| bind(source, &target.to_string_lossy(), true)).collect()
}

fn judge(input: &Input, service: &Service, mount: &Mount, plan: &mut Plan) {
    let Some((path, at)) = host_side(input, mount) else { return };
    if mount.read_only && !is_engine_socket(&path) {
        return;
    }
    match input.boundary.reach(&path) {
        Reach::Worktree => {}
        Reach::Shared(reason) => plan.share(Some(service), path.to_string_lossy(), reason),
        Reach::Forbidden => {
            let message = format!(
                "{} writes to {}, outside the worktree, where other stacks would write too",
                service.name,
                paths::resolve(&path).display()
            );
            let hint = format!(
                "use a volume or a path in the project, mount it `:ro`, or share it on purpose \
                 under [sandbox.share]: paths = [{}]",
                toml_string(path.to_string_lossy())
            );
            plan.hazards.push(Problem::new(message).at(at).hint(hint));
        }
    }
}

/// The path that a mount reaches on the host, or through a volume's driver on a file server.
fn host_side<'a>(input: &'a Input, mount: &'a Mount) -> Option<(PathBuf, &'a Location)> {
    let source = mount.source.as_ref()?;
    if mount.kind == MountKind::Bind {
        return Some((source.into(), &mount.at));
    }
    let volume = input.project.volumes.get(source)?;
    let shared =
        super::is_listed(&input.config.sandbox().share.volumes, (source, volume.name.as_ref()));
    let in_memory = volume.driver_opts.get("type").is_some_and(|kind| kind == "tmpfs");
    let device = volume.driver_opts.get("device").filter(|_| !shared && !in_memory)?;
    // NFS writes it as `:/export`.
    let path = device.split_once(":/").map_or(device.clone(), |(_, export)| format!("/{export}"));
    Some((input.project.dir.join(path), &volume.at))
}
