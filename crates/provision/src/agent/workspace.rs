//! A sandbox's own container: `[agent]`, turned into a workspace.

use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;

use runtime::agent::{Mount, Settings, Workspace};
use toml::Spanned;

use super::guards::GitGuards;
use super::image::ImageInputs;
use super::keys::{KeyInputs, carry_back_writes};
use super::like::LikeService;
use super::network::agent_network;
use super::proxy::ProxySettings;
use super::proxy_log::ProxyLog;
use super::{Agent, AgentOptions, Container};
use crate::base::paths;
use crate::config::agent::Network;
use crate::config::{Config, Placeholder};
use crate::git::Git;
use crate::model::{Event, Observer, Problem, Result};
use crate::processes::{ProcessFolder, active_processes, stop_processes};
use crate::project::secrets::{Refresh, SecretResolver, Secrets, slot_redactor};
use crate::relay::relay_image;
use crate::state::{
    Host, Slot, Stack, lock_for_agent, lock_for_run, lock_slot, slots_sharing_worktree,
};
use crate::trust::require_trust_for_run;

/// Prepares the sandbox's agent container, with the worktree in it. Fails if the worktree's files
/// ask for access that is not trusted.
pub(crate) async fn slot_agent(
    host: &Host,
    slot: &Slot,
    options: &AgentOptions,
    observer: Observer<'_>,
) -> Result<Agent> {
    let mut slot = slot.clone();
    slot.record.refuse_if_removing()?;
    // With no engine, the run fails where it first needs one.
    if slot.record.engine.is_none() && host.engine().await.is_ok() {
        slot.record_engine(host).await?;
    }
    let lock = lock_for_run(&slot)?;
    let agent_lock = lock_for_agent(&slot)?;
    let checkout = slot.checkout(host)?;
    let config = Arc::new(Config::of(&checkout)?);
    let stack = slot.dir.stack()?.unwrap_or_default();
    let table = config.agent();

    // First, so that what they write is not taken for the agent's.
    if !options.keep_processes {
        stop_host_processes(host, &slot, observer).await?;
    }
    carry_back_writes(host, &slot, observer).await?;
    let submodules = Git::new(host.env(), &checkout.root).submodule_folders()?;
    require_trust_for_run(host, &slot, &checkout, &config, &stack, &submodules, observer).await?;

    let secrets_root = checkout.main_checkout().unwrap_or(&checkout.root).to_owned();
    let default_network = if stack.has_project() { Network::Stack } else { Network::None };
    let network = options.network.or(table.network()).unwrap_or(default_network);
    let names = needed_secrets(&config, network, observer);
    let secrets =
        secrets_with(host, &slot, &config, &secrets_root, &stack, &names, observer).await?;

    let like = LikeService::find(host, &slot, &config, &stack).await?;
    let mut env = like.as_ref().map(|like| like.variables.clone()).unwrap_or_default();
    env.retain(|name| !table.credentials.contains_key(name));
    let keys = KeyInputs {
        host: host.clone(),
        slot: slot.clone(),
        checkout,
        submodules,
        config: config.clone(),
        stack: stack.clone(),
        secrets: secrets.clone(),
    };
    // Both wait for git.
    let (guards, search) = thread::scope(|scope| {
        let search = scope.spawn(|| keys.search());
        let guards =
            GitGuards::of(host, &slot, &keys.checkout, &config, &keys.submodules, observer);
        (guards, search.join().unwrap_or_else(|panic| resume_unwind(panic)))
    });
    let guards = guards?;
    let (covers, withheld, watch) = keys.replace_keys(search?, &mut env, observer).await?;
    let git_mounts = guards.git.as_ref().map(|git| git.fill(withheld, observer)).transpose()?;
    for (name, value) in guards.variables() {
        env.insert(name, value);
    }
    add_variables(&slot, &config, &secrets, &mut env)?;

    let image = ImageInputs {
        host,
        slot: &slot,
        config: &config,
        options,
        like: like.as_ref(),
        covers: &covers,
    };
    let image = image.image(observer).await?;
    let mode = agent_network(host, &mut slot, network, &stack, observer).await?;
    let mut settings = Settings::new(image, slot.labels()).limits(table.limits()).network(mode);
    let mut proxy = None;
    if network == Network::Allow {
        settings = settings.proxy_relay(relay_image(host, &slot).map_err(Problem::refused)?);
        let log = ProxyLog::in_folder(slot.dir.path(), slot_redactor(&slot)?);
        let seed = slot.project().to_string();
        proxy = Some(ProxySettings::new(&config, &secrets, &seed, log)?);
    }
    let mut workspace = covers.apply(build_workspace(host, &slot, settings, &config, &guards)?);
    workspace = git_mounts.into_iter().flatten().fold(workspace, Workspace::mount);
    if let Some(like) = &like {
        workspace = like.apply(host, &slot, &covers, workspace).await?;
    }
    Ok(Agent {
        host: host.clone(),
        container: Container::Own {
            workspace: Box::new(workspace),
            slot: Box::new(slot),
            covers,
            watch: Arc::new(watch),
            _locks: [lock, agent_lock],
        },
        git: guards.git,
        network,
        proxy,
        config,
        env,
        workdir: like.and_then(|like| like.workdir()),
        secrets_root,
    })
}

/// The names of `[sandbox.secrets]` that the agent or its proxy gets.
fn needed_secrets<'a>(
    config: &'a Config,
    network: Network,
    observer: Observer<'_>,
) -> Vec<&'a str> {
    let table = config.agent();
    let mut names = Vec::from_iter(&table.secrets);
    if network == Network::Allow {
        names.extend(table.credentials.values().map(|each| &each.get_ref().secret));
    } else if let Some(entry) = table.credentials.values().next() {
        let message = format!("the agent gets no credentials with the network `{network}`");
        observer(Event::Warning(config.problem(entry, message).hint("they need `allow`")));
    }
    let names = names.into_iter().map(|name| name.get_ref().as_str());
    names.filter(|name| config.sandbox().secrets.contains_key(*name)).collect()
}

/// Stops the worktree's processes. One that reloads would run on the host whatever the agent writes.
async fn stop_host_processes(host: &Host, slot: &Slot, observer: Observer<'_>) -> Result<()> {
    for slot in slots_sharing_worktree(host, slot)? {
        let is_planned = slot.dir.stack()?.is_some_and(|stack| !stack.processes.is_empty());
        if !is_planned && !slot.dir.processes_folder().exists() {
            continue;
        }
        // An `up` that has not seen this run may be about to start them.
        let _lock = lock_slot(host, &slot, "run", observer).await?;
        let active = active_processes(&slot.dir);
        if active.is_empty() {
            continue;
        }
        stop_processes(&active).await?;

        let names = active.iter().map(ProcessFolder::name).collect::<Vec<_>>().join("`, `");
        let message =
            format!("stopped `{names}`, which could run on the host what this run writes");
        let hint = "`berth up` starts processes again; `berth run --keep-processes` leaves them on";
        observer(Event::Warning(Problem::new(message).hint(hint)));
    }
    Ok(())
}

/// The host path for a path in `[agent]`, which is relative to the worktree or begins with `~`.
pub(super) fn host_path(host: &Host, slot: &Slot, written: &Path) -> PathBuf {
    slot.worktree().join(host.env().expand_home(written))
}

/// The container with its mounts: the worktree, those of `[agent]`, and git's guards.
fn build_workspace(
    host: &Host,
    slot: &Slot,
    settings: Settings,
    config: &Config,
    guards: &GitGuards,
) -> Result<Workspace> {
    let table = config.agent();
    let existing = |path: &Path, at| {
        let real = paths::resolve(&host_path(host, slot, path));
        if !real.exists() {
            return Err(Problem::new(format!("{} does not exist", real.display()))
                .at(&at)
                .invalid());
        }
        Ok(real)
    };

    // The state directory is hidden, as it holds every sandbox's secrets, and what is trusted.
    let mut workspace = Workspace::new(format!("{}-agent", slot.project()), settings)
        .worktree(slot.worktree())
        .hide(host.home());
    for entry in &table.mounts {
        let spec = entry.get_ref();
        let source = existing(&spec.source, config.locate(entry))?;
        if spec.read_only {
            workspace = workspace.mount(Mount::read_only(source, &spec.target));
        } else if let Some(guarded) = guards.exposed_by(&source) {
            let message = format!("this mount would make {} writable", guarded.display());
            return Err(config.problem(entry, message).hint("end it in `:ro`").invalid());
        } else {
            workspace = workspace.mount(Mount::writable(source, &spec.target));
        }
    }
    for entry in &table.plugins {
        workspace = workspace.plugin_dir(existing(entry.get_ref(), config.locate(entry))?);
    }

    workspace = guards.apply(workspace);
    for path in &table.hide {
        workspace = workspace.hide(host_path(host, slot, path));
    }
    Ok(workspace)
}

/// Adds `BERTH_SANDBOX`, the variables of `[agent.env]` and the listed `secrets` to `env`.
fn add_variables(slot: &Slot, config: &Config, secrets: &Secrets, env: &mut Secrets) -> Result<()> {
    let fill = |placeholder: Placeholder<'_>| match placeholder {
        Placeholder::Name => Ok(slot.name().to_string()),
        Placeholder::Project => Ok(slot.project().to_string()),
        Placeholder::Slot => Ok(slot.record.slot.to_string()),
        Placeholder::Port { .. } | Placeholder::Host { .. } | Placeholder::Url { .. } => {
            Err("the agent reaches a service by its name and own port")
        }
    };

    env.insert("BERTH_SANDBOX", slot.name().as_str());
    for (name, template) in &config.agent().env {
        let value = template.get_ref().render(fill);
        env.insert(name, value.map_err(|why| config.problem(template, why).invalid())?);
    }
    for name in config.agent().secrets.iter().map(Spanned::get_ref) {
        if let Some(value) = secrets.get(name) {
            env.insert(name, value);
        }
    }
    Ok(())
}

/// The sandbox's secrets, with the same values as the stack has. They are fetched here only if `up`
/// has not fetched one of `names` yet.
async fn secrets_with(
    host: &Host,
    slot: &Slot,
    config: &Config,
    root: &Path,
    stack: &Stack,
    names: &[&str],
    observer: Observer<'_>,
) -> Result<Secrets> {
    let mut secrets = Secrets::current(config, &slot.dir)?;
    if names.iter().any(|name| secrets.get(name).is_none()) {
        let _lock = lock_slot(host, slot, "run", observer).await?;
        let mut sources = SecretResolver::new(host.env(), root, &stack.start_dir, config);
        let in_main =
            |file: &PathBuf| root.join(file.strip_prefix(slot.worktree()).unwrap_or(file));
        sources.dotenvs.splice(..0, stack.env_files.iter().rev().map(in_main));
        let (fetched, mut problems) =
            Secrets::fetch_and_store(config, &slot.dir, &sources, Refresh::Changed).await?;

        // A secret that the agent does not get may fail without stopping the run.
        let declared = names.iter().filter_map(|name| config.sandbox().secrets.get(*name));
        let places: Vec<_> = declared.map(|entry| config.locate(entry)).collect();
        problems.retain(|problem| places.contains(&problem.at));
        if let Some(problem) = problems.pop() {
            return Err(problem.refused());
        }
        secrets = fetched;
    }
    Ok(secrets)
}
