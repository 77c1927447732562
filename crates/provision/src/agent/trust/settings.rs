//! The grants of `infra.toml`.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use detect::Location;
use regex::Regex;
use toml::Spanned;

use super::Subject;
use super::grant::{Access, Grant, Grants};
use crate::config::agent::{GitAccess, Network};
use crate::secrets::Source;
use crate::{paths, pattern};

/// A sandbox's variables reach Compose, `berth exec --host` and the shell that takes `berth env`.
/// These make one of them load or run something.
static STEERS_PROGRAMS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?ix)^(
            (BASH|BUILDKIT|BUILDX|COMPOSE|DOCKER|GIT|NPM_CONFIG|SSH|XDG)_.* | .*_PROXY | PS[0-4]
            | EDITOR | ENV | IFS | JAVA_TOOL_OPTIONS | NODE_OPTIONS | NODE_PATH | PAGER | PERL5.*
            | R?PROMPT | PROMPT_COMMAND | PYTHON(HOME|PATH|STARTUP) | RUBY(LIB|OPT) | SHELL | TMPDIR
            | VISUAL | ZDOTDIR
        )$",
    )
});

pub(super) fn survey(subject: &Subject, grants: &mut Grants) {
    secrets(subject, grants);
    sandbox(subject, grants);
    agent(subject, grants);
}

impl Subject<'_> {
    fn main(&self) -> &Path {
        self.checkout.source().unwrap_or(&self.checkout.root)
    }

    /// The grant in a use of `path`, unless that stays among the worktree's own files.
    pub(super) fn reach(&self, who: &str, access: Access, path: &Path) -> Option<Grant> {
        let (real, root) = (paths::resolve(path), &self.checkout.root);
        let git = &self.checkout.repository.common_dir;
        let touches_git = real.starts_with(git)
            || git.starts_with(&real)
            || real.strip_prefix(root).is_ok_and(|inner| inner.iter().any(|part| part == ".git"));
        let place = if !real.starts_with(root) {
            "outside the worktree"
        } else if access == Access::Write && touches_git {
            "to git's own files"
        } else {
            return None;
        };
        Some(Grant::path(who, access, &real, place))
    }

    fn locate<T>(&self, value: &Option<Spanned<T>>) -> Option<Location> {
        self.config.locate(value.as_ref()?)
    }
}

fn secrets(subject: &Subject, grants: &mut Grants) {
    let env = subject.sandbox.berth.env();
    let real = |file| paths::resolve(&subject.main().join(env.expand_home(file)));
    for (name, entry) in &subject.config.sandbox().secrets {
        let comes = |how: &str| Grant::new(format!("the secret {name} {how}"));
        let grant = match &entry.get_ref().source {
            Source::Generate | Source::Literal(_) => continue,
            Source::Variable { name, .. } | Source::Shell(name) => {
                comes("takes a variable of the host").showing(name)
            }
            Source::Dotenv { file, .. } | Source::File(file) => {
                comes("reads a file of the host").showing(real(file).to_string_lossy())
            }
            Source::OnePassword(item) => comes("reads 1Password").showing(item),
            // The command is not shown, as it may hold a password.
            Source::Command(_) => comes("runs the cmd:// on this line, on the host"),
        };
        grants.add(grant.depending_on(&entry.get_ref().digest).at(&subject.config.locate(entry)));
    }
}

fn sandbox(subject: &Subject, grants: &mut Grants) {
    let (config, table) = (subject.config, subject.config.sandbox());
    let env = table.env.iter().map(|(n, v)| (n, format!("{:?}", v.get_ref()), config.locate(v)));
    let secrets =
        table.secrets.iter().map(|(n, v)| (n, v.get_ref().digest.clone(), config.locate(v)));
    for (name, value, at) in env.chain(secrets).filter(|(name, ..)| STEERS_PROGRAMS.is_match(name))
    {
        let grant =
            Grant::new(format!("the sandbox sets {name}, which steers programs on the host"));
        grants.add(grant.depending_on(&value).at(&at));
    }
    for (to, entry) in &table.files {
        let from = paths::normalize(entry.get_ref());
        let grant = Grant::new("[sandbox.files] copies from the main checkout");
        let grant = grant.showing(from.to_string_lossy()).depending_on(&to.to_string_lossy());
        grants.add(grant.at(&config.locate(entry)));
    }
    let mounts = &table.mounts;
    let kinds = [
        (&mounts.code, &mounts.code_targets, subject.checkout.root.as_path()),
        (&mounts.shared, &mounts.shared_targets, subject.main()),
    ];
    for (specs, services, root) in kinds {
        for (entry, service) in
            specs.iter().flat_map(|spec| services.iter().map(move |s| (spec, s)))
        {
            let spec = entry.get_ref();
            let who = format!("through [sandbox.mounts], {service}");
            let grant = subject.reach(&who, access(spec.read_only), &root.join(&spec.source));
            grant.into_iter().for_each(|grant| grants.add(grant.at(&config.locate(entry))));
        }
    }
    for (kind, names) in [("volume", &table.share.volumes), ("network", &table.share.networks)] {
        let shares = |name| Grant::new(format!("[sandbox.share] shares a {kind}")).showing(name);
        names.iter().for_each(|name| grants.add(shares(name)));
    }
    for path in &table.share.paths {
        let real = paths::resolve(&subject.sandbox.host_path(path));
        grants.add(Grant::new("[sandbox.share] shares a path").showing(real.to_string_lossy()));
    }
}

fn agent(subject: &Subject, grants: &mut Grants) {
    let (config, table) = (subject.config, subject.config.agent());
    let (network, git, limits) =
        (table.network().unwrap_or(Network::Stack), table.git(), table.limits());
    let git_access = if git == GitAccess::Commit { "commit" } else { "read" };
    let mebibytes = |bytes: u64| format!("{} MiB", bytes >> 20);
    let ranked = [
        ("network", network as u64, network.to_string(), subject.locate(&table.network)),
        ("git", git as u64, git_access.to_owned(), subject.locate(&table.git)),
        ("memory", limits.memory, mebibytes(limits.memory), subject.locate(&table.memory)),
        ("tmp", limits.tmp, mebibytes(limits.tmp), subject.locate(&table.tmp)),
        ("cpus", (limits.cpus * 1e3) as u64, limits.cpus.to_string(), subject.locate(&table.cpus)),
        (
            "processes",
            limits.processes.into(),
            limits.processes.to_string(),
            subject.locate(&table.processes),
        ),
    ];
    for (key, level, value, at) in ranked {
        let what = format!("[agent] raises `{key}` to {value}");
        grants.add(Grant::new(format!("[agent] {key}")).ranked(level, what).at(&at));
    }
    for name in &table.secrets {
        grants
            .add(Grant::new(format!("the agent gets the secret {name}")).at(&config.locate(name)));
    }

    let mounts = table.mounts.iter().map(|entry| {
        (entry.get_ref().source.clone(), access(entry.get_ref().read_only), config.locate(entry))
    });
    let read =
        |entry: &Spanned<PathBuf>| (entry.get_ref().clone(), Access::Read, config.locate(entry));
    let recipe =
        table.build.iter().map(read).map(|(dir, how, at)| (dir.join("Dockerfile"), how, at));
    for (path, access, at) in
        mounts.chain(table.plugins.iter().chain(&table.build).map(read)).chain(recipe)
    {
        let grant = subject.reach("the agent", access, &subject.sandbox.host_path(&path));
        grant.into_iter().for_each(|grant| grants.add(grant.at(&at)));
    }
}

pub(super) fn access(read_only: bool) -> Access {
    if read_only { Access::Read } else { Access::Write }
}
