//! Saving a sandbox's data under a key, unless it turns out to be unfit for other sandboxes.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use futures_util::future::join;
use runtime::data::{CopyEvent, Location, Postgres};
use runtime::{ContainerState, Labels};

use super::databases::{MYSQL_FOLDER, is_database};
use super::draft::{Draft, Unfit};
use super::outside_use::UseWatch;
use super::own_values::{Found, OwnValues};
use super::recipe::Recipe;
use super::store::{Content, Entry};
use crate::data::{
    Contents, CopyOwner, Destination, OpenOrigin, save_checked_copy, service_of, slot_storage,
};
use crate::model::{Error, Event, Observer, Place, Quiesce, Result};
use crate::prebuild::listing::MOST_BYTES;
use crate::state::{Host, Manifest, PrebuildFacts, Slot, acquire_lock};

/// A PostgreSQL that runs on a volume of the data.
struct RunningPostgres {
    server: Postgres,
    place: Place,
    /// Where the server has that volume.
    target: PathBuf,
}

/// Copies the data of `draft`, and keeps the copy if it `is_whole` and fit for other sandboxes.
pub(super) async fn save(
    recipe: &Recipe<'_>,
    draft: Draft,
    watch: &mut UseWatch,
    is_whole: impl Future<Output = Result<(), Unfit>>,
    observer: Observer<'_>,
) -> Result<(), Unfit> {
    let Recipe { host, slot, .. } = *recipe;
    let Draft { link, contents, own } = draft;
    let entry = Entry::new(host, &link.key);
    entry.create_folder()?;
    let lock = acquire_lock(host, &entry.manifest, "new", observer).await?;
    if entry.content(host).await? == Content::Saved {
        return Ok(());
    }

    let servers = checkpoint(host, &contents).await?;
    let must_stop = servers.iter().any(|each| each.server.has_unlogged_tables)
        || !flush_mysql(recipe, &contents).await?;
    let quiesce = if must_stop { Quiesce::Stop } else { Quiesce::Pause };
    // The worktree's lock is held already, so what resumes the stack is saved under another.
    let source_lock = acquire_lock(host, slot.dir.path(), "new", observer).await?;
    let from = OpenOrigin { lock: source_lock, contents, warnings: Vec::new() };
    let to = Destination {
        name: "template",
        owner: CopyOwner::Prebuild,
        manifest: &entry.manifest,
        lock: &lock,
        replacement: None,
    };

    // A warning means that the copy lacks something, such as what Redis holds in memory.
    let lack = OnceLock::new();
    let report = |event| match event {
        Event::Warning(problem) => drop(lack.set(problem.message)),
        Event::Copy(CopyEvent::Paused { .. }) => {}
        event => observer(event),
    };
    let check = async |manifest: &mut Manifest| {
        if let Some(lack) = lack.get() {
            return Err(Unfit::ThisTime(lack.clone()));
        }
        watch.require_none(recipe, None).await?;

        // The engine holds up every request for a container while it lists its changes. Only the
        // work on the copy can go on beside that.
        let examined = examine(host, slot, manifest, &from.contents, &servers, &own);
        let (is_whole, length) = join(is_whole, examined).await;
        let length = is_whole.and(length)?;
        let repository = slot.record.repository.clone();
        manifest.bytes = manifest.bytes.min(length);
        manifest.prebuild = Some(PrebuildFacts { repository, step: link.step.clone(), length });
        Ok(())
    };
    Box::pin(save_checked_copy(host, slot, &from, &to, quiesce, check, &report)).await?;
    Ok(())
}

/// Makes the copy of `contents` quick to start on, searches it, and returns its length.
async fn examine(
    host: &Host,
    slot: &Slot,
    copy: &Manifest,
    contents: &Contents,
    servers: &[RunningPostgres],
    own: &OwnValues,
) -> Result<u64, Unfit> {
    if copy.bytes > MOST_BYTES {
        return Err(Unfit::Always("the data is larger than all templates may be".to_owned()));
    }
    // With the copy's labels, a helper that is left over goes before the volumes that it holds.
    let labels = Labels::from_iter(&copy.labels);
    let storage = slot_storage(host, slot, &labels, contents.images().collect()).await?;

    let mut volumes = Vec::new();
    for part in &copy.parts {
        let volume = Location::volume(&part.volume);
        if let Some(running) = servers.iter().find(|each| each.place == part.place)
            && let Err(error) =
                storage.recover_postgres(&running.server, &volume, &running.target).await
        {
            tracing::debug!(%error, "each sandbox will recover the template's database");
        }
        volumes.push(volume);
    }

    let report = storage.search(&volumes, &own.patterns()).await.map_err(Error::from)?;
    match Found::of(&report.matches) {
        Found::Nothing => Ok(report.length),
        Found::Perhaps => {
            Err(Unfit::ThisTime("the data may hold the sandbox's port or name".into()))
        }
        Found::Surely => Err(Unfit::Always("the data holds the sandbox's address or path".into())),
    }
}

/// Has each running MySQL and MariaDB write its tables. Returns whether all can be copied as they run.
async fn flush_mysql(recipe: &Recipe<'_>, contents: &Contents) -> Result<bool> {
    for container in contents.services().filter(|each| each.state == ContainerState::Running) {
        let service = service_of(container).and_then(|name| recipe.project.services.get(name));
        let has_its_files =
            container.mounts.iter().any(|mount| Path::new(&mount.target).starts_with(MYSQL_FOLDER));
        if has_its_files
            && service.is_some_and(is_database)
            && !recipe.host.engine().await?.flush_mysql(&container.id).await?
        {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Has each running PostgreSQL write what it holds in memory.
async fn checkpoint(host: &Host, contents: &Contents) -> Result<Vec<RunningPostgres>> {
    let engine = host.engine().await?;
    let mut servers = Vec::new();
    for container in contents.services().filter(|each| each.state == ContainerState::Running) {
        let Some(server) = engine.checkpoint_postgres(&container.id).await? else { continue };
        let mounts = contents
            .places
            .keys()
            .flat_map(|place| contents.mounts_of(place).iter().map(move |mount| (place, mount)));
        let holding = mounts.filter(|(_, mount)| {
            container.service.as_ref() == Some(&mount.service)
                && server.folder.starts_with(&mount.target)
        });
        if let Some((place, mount)) = holding.max_by_key(|(_, mount)| &mount.target) {
            servers.push(RunningPostgres {
                server,
                place: place.clone(),
                target: mount.target.clone(),
            });
        }
    }
    Ok(servers)
}
