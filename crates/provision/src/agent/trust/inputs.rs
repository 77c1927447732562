//! What a Compose project takes in from the host: files, copies of the main checkout's, variables.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use detect::{FileSource, Location, ProblemKind, Project, Role};
use regex::Regex;

use super::grant::{Access, Grant, Grants};
use super::settings::access;
use super::{Subject, repositories};
use crate::error::Result;
use crate::git::Git;
use crate::sandbox::STEERING;
use crate::secrets::Source;
use crate::slot::Stack;
use crate::{disk, pattern};

/// In an env file: an escaped dollar sign, a reference, or a name alone, which inherits its value.
static USE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)\$\$|\$\{?([A-Za-z_]\w*)|^\s*(?:export\s+)?([A-Za-z_]\w*)\s*$"));

/// `asked` are the files that reading the project looked for, even if that failed.
pub(super) fn survey(
    subject: &Subject,
    asked: &BTreeSet<PathBuf>,
    project: Option<&Project>,
    grants: &mut Grants,
) -> Result<()> {
    let used = || project.into_iter().flat_map(|project| &project.host_paths);
    let mut copied: BTreeMap<&Path, Option<&Location>> = BTreeMap::new();
    for used in used() {
        let (who, access) = match (&used.role, &used.service) {
            (Role::Bind { read_only, .. }, Some(service)) => (service.as_str(), access(*read_only)),
            _ => ("Compose", Access::Read),
        };
        let grant = subject.reach(who, access, &used.path);
        grant.into_iter().for_each(|grant| grants.add(grant.at(&used.at)));
    }
    for path in asked {
        let grant = subject.reach("Compose", Access::Read, path);
        grant.into_iter().for_each(|grant| grants.add(grant.only_if(path.exists())));
        copied.insert(path, None);
    }
    copied.extend(used().map(|used| (used.path.as_path(), Some(&used.at))));
    // git is asked which of these it ignores, in whichever repository holds them.
    let folders = copied.keys().flat_map(|path| path.ancestors());
    let root = &subject.checkout.root;
    let folders = folders.filter(|folder| folder.starts_with(root) && folder != root);
    let folders: Vec<_> =
        folders.map(Path::to_owned).collect::<BTreeSet<_>>().into_iter().collect();
    let foreign = repositories::survey(subject.checkout, &folders, grants);
    copied.retain(|path, _| !foreign.iter().any(|folder| path.starts_with(folder)));

    let is_written = |path: &Path| {
        let writes = |role: &Role| matches!(role, Role::Bind { read_only: false, .. });
        used().any(|used| used.path == path && writes(&used.role))
    };
    copies(subject, &copied, is_written, grants)?;

    let Some(project) = project else { return Ok(()) };
    variables(subject, project, grants);
    for problem in &project.problems {
        if let ProblemKind::RemoteFile { written, .. } = &problem.kind {
            let grant = Grant::new("Compose fetches a file that berth cannot judge");
            grants.add(grant.depending_on(written).at(&problem.at));
        }
    }
    Ok(())
}

/// berth copies the git-ignored files that a project names into the worktree, for an agent to read.
fn copies(
    subject: &Subject,
    named: &BTreeMap<&Path, Option<&Location>>,
    is_written: impl Fn(&Path) -> bool,
    grants: &mut Grants,
) -> Result<()> {
    let (root, Some(main)) = (&subject.checkout.root, subject.checkout.source()) else {
        return Ok(());
    };
    let copies = |path: &Path| {
        Grant::new("berth copies from the main checkout").showing(path.to_string_lossy())
    };
    let mut present = BTreeMap::new();
    for (path, at) in named {
        let Ok(relative) = path.strip_prefix(root) else { continue };
        let original = main.join(relative);
        if !original.exists() {
            grants.add(copies(relative).only_if(false));
        // A folder that a service writes to is data, and starts empty.
        } else if path != root && !(original.is_dir() && is_written(path)) {
            present.insert(relative, *at);
        }
    }
    let ignored = detect::ignored(root, present.keys())?;
    let git = Git::new(subject.sandbox.berth.env(), main);
    for (relative, at) in present {
        if ignored.contains(relative) {
            grants.add(copies(relative).at(at));
        } else if main.join(relative).is_dir() {
            let holds_some = !git.loose_files_in(&[relative])?.is_empty();
            let grant = Grant::new("berth copies the main checkout's git-ignored files in");
            grants.add(grant.showing(relative.to_string_lossy()).at(at).only_if(holds_some));
        }
    }
    let [own, original] = [root, main].map(|dir| Stack::digest_of(&dir.join(".worktreeinclude")));
    if let Some(list) = &own {
        let grant = Grant::new("berth copies from the main checkout what .worktreeinclude lists");
        grants.add(grant.depending_on(list).only_if(own != original));
    }
    Ok(())
}

/// Compose sees all of the user's environment, and hands on whatever the project names.
fn variables(subject: &Subject, project: &Project, grants: &mut Grants) {
    let table = subject.config.sandbox();
    let mut add = |name: &str, at: &Location| {
        let is_own = table.env.contains_key(name)
            || table.ports.contains_key(name)
            || STEERING.contains(&name)
            || table.secrets.get(name).is_some_and(|secret| match &secret.get_ref().source {
                // Where this is unset, the shell's variable of the secret's own name shows through.
                Source::Variable { name: source, optional: true } => source == name,
                _ => true,
            });
        if !is_own {
            let grant = Grant::new(format!("the project takes {name} from the shell")).at(at);
            grants.add(grant.only_if(subject.sandbox.berth.env().get(name).is_some()));
        }
    };
    project.variables.iter().for_each(|variable| add(&variable.name, &variable.at));
    project.passthrough.iter().for_each(|bare| add(&bare.name, &bare.at));
    for object in project.secrets.values().chain(project.configs.values()) {
        if let FileSource::Environment(name) = &object.source {
            add(name, &object.at);
        }
    }
    let is_env_file = |role: &Role| matches!(role, Role::EnvFile { .. });
    let env_files = project.host_paths.iter().filter(|used| is_env_file(&used.role));
    let sources = project.sources.iter().filter(|file| !project.files.contains(file));
    for file in env_files.map(|used| &used.path).chain(sources).filter(|file| file.is_file()) {
        let text = disk::read_text(file).ok().flatten().unwrap_or_default();
        for (index, line) in text.lines().enumerate() {
            for name in USE.captures_iter(line).filter_map(|found| found.get(1).or(found.get(2))) {
                add(name.as_str(), &Location::new(file, index + 1, 1));
            }
        }
    }
}
