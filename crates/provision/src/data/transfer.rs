//! Copies an origin's data as of one instant. Whatever is paused or stopped for that runs again
//! afterwards, even if this process is killed.

use std::path::PathBuf;
use std::time::{Instant, SystemTime};

use runtime::data::{CopyPlan, DataError, Location, Part, Storage};
use runtime::{ContainerDetails, ContainerState, Labels};

use super::contents::{Contents, service_of};
use super::matching::Matching;
use super::origin::OpenOrigin;
use super::parts::{part_to_replace, part_to_save};
use super::services::{save_in_memory_stores, wait_until_initialised};
use crate::base::file_error::IoContext;
use crate::base::labels::{COMPOSE_PROJECT, label_map};
use crate::model::{Copied, Event, Observer, Problem, Quiesce, Result, Step};
use crate::processes::PausedProcesses;
use crate::state::{
    Host, PendingAction, Slot, StoppedServices, perform_pending_action, remove_pending_action,
    save_pending_action,
};

/// Tells the helpers that read one origin from those that read another.
const ORIGIN_LABEL: &str = "berth.origin";
/// How often a copy is made whose database file is written to meanwhile.
const ATTEMPTS: u32 = 5;

/// One location to copy, with its target and the part of it to take.
pub(crate) struct Pair<'a> {
    pub(crate) from: &'a Location,
    pub(crate) to: &'a Location,
    pub(crate) part: Part,
}

/// A copy that is about to be made.
pub(crate) struct Transfer<'a> {
    pub(crate) from: &'a OpenOrigin,
    pub(crate) pairs: Vec<Pair<'a>>,
    pub(crate) quiesce: Quiesce,
    /// The labels for the helper containers, which do the copying.
    pub(crate) labels: Labels,
    /// The data of the sandbox that asks, whose images may serve as helpers too.
    pub(crate) beside: &'a Contents,
    /// Whether the target volumes hold only what their images put there.
    pub(crate) onto_new_volumes: bool,
    /// Whether the helper may still be ending when the copy returns.
    pub(crate) leaves_helper: bool,
}

impl Transfer<'_> {
    fn plan(&self) -> CopyPlan {
        let is_whole = self.pairs.len() == self.from.contents.places.len();
        let mut plan = CopyPlan::new()
            .onto_new_volumes(self.onto_new_volumes)
            .leaving_helper(self.leaves_helper)
            .expecting_length(self.from.contents.length.filter(|_| is_whole));
        for pair in &self.pairs {
            plan = plan.copy_part(pair.from.clone(), pair.to.clone(), pair.part.clone());
        }
        plan
    }

    fn helper_labels(&self) -> Labels {
        self.labels.clone().with(ORIGIN_LABEL, self.from.lock.name())
    }

    /// The origin's containers that write to what is copied.
    fn writers(&self) -> Vec<&ContainerDetails> {
        let locations: Vec<_> = self.pairs.iter().map(|pair| pair.from).collect();
        self.from.contents.writers(&locations)
    }

    /// Pauses the origin's processes, if something of its worktree is copied.
    fn pause_processes(&self) -> std::io::Result<Option<PausedProcesses>> {
        let reads_worktree = self.pairs.iter().any(|pair| matches!(pair.from, Location::Folder(_)));
        PausedProcesses::of(if reads_worktree { &self.from.contents.processes } else { &[] })
    }

    /// The database files and journals that are copied, with their length and time. Those that a
    /// running container can write to are left out, as it does so until it is paused.
    fn file_versions(&self) -> Vec<(PathBuf, Option<(u64, SystemTime)>)> {
        let contents = &self.from.contents;
        let mut versions = Vec::new();
        for (place, location) in &contents.places {
            let (Location::Folder(folder), Part::Named(names)) = (location, part_to_save(place))
            else {
                continue;
            };
            let is_copied = self.pairs.iter().any(|pair| pair.from == location);
            if !is_copied || contents.writers(&[location]).iter().any(|c| c.state.is_active()) {
                continue;
            }
            // Readers write to the `-shm` file too, and SQLite makes it anew from the others.
            for name in names.iter().filter(|name| !name.as_encoded_bytes().ends_with(b"-shm")) {
                let about = folder.join(name).metadata().ok().filter(|about| about.len() > 0);
                let version = about.and_then(|about| Some((about.len(), about.modified().ok()?)));
                versions.push((folder.join(name), version));
            }
        }
        versions
    }

    /// The origin's running services, which would have to be started again after a stop.
    fn running(&self) -> Option<StoppedServices> {
        let running =
            || self.from.contents.services().filter(|c| c.state.is_active() && !c.one_off);
        Some(StoppedServices {
            project: running().next()?.labels.get(COMPOSE_PROJECT)?.to_owned(),
            services: running().filter_map(service_of).map(str::to_owned).collect(),
        })
    }
}

/// Fails if [`run_transfer`] would fail for lack of space. It changes no data.
pub(crate) async fn check_space(host: &Host, slot: &Slot, transfer: &Transfer<'_>) -> Result<()> {
    if transfer.pairs.is_empty() {
        return Ok(());
    }

    // After a kill, this action removes the helpers that measure.
    let lock = &transfer.from.lock;
    let helpers = label_map(&transfer.helper_labels());
    let action = PendingAction::Resume { paused: Vec::new(), stopped: None, helpers };
    save_pending_action(host, lock, &action)?;

    Box::pin(storage_for(host, slot, transfer).await?.check(&transfer.plan())).await?;
    remove_pending_action(host, lock)
}

/// Makes the copy. The outer error is berth's own, and the inner one is the copy's.
pub(crate) async fn run_transfer(
    host: &Host,
    slot: &Slot,
    transfer: &Transfer<'_>,
    observer: Observer<'_>,
) -> Result<Result<Copied, DataError>> {
    if transfer.pairs.is_empty() {
        return Ok(Ok(Copied::default()));
    }
    observer(Event::Step(Step::Copy));
    Box::pin(wait_until_initialised(host, slot, &transfer.writers())).await?;
    let mut attempts = 1;
    loop {
        match Box::pin(try_transfer(host, slot, transfer, observer)).await? {
            // The copy was cancelled so that this process could be suspended. The next try waits
            // until that is over.
            Attempt::Ended(Err(DataError::Cancelled)) => {}
            Attempt::Ended(outcome) => return Ok(outcome),
            Attempt::Torn(_) if attempts < ATTEMPTS => attempts += 1,
            Attempt::Torn(file) => {
                let message = format!("{} keeps changing while it is copied", file.display());
                let hint = "stop the program that writes to it; berth pauses only its own";
                return Err(Problem::new(message).hint(hint).refused());
            }
        }
    }
}

/// How one try at a copy went.
enum Attempt {
    Ended(Result<Copied, DataError>),
    /// A program that berth does not pause has written to this file meanwhile.
    Torn(PathBuf),
}

/// One try at the copy, from pausing or stopping the origin to letting it run again.
async fn try_transfer(
    host: &Host,
    slot: &Slot,
    transfer: &Transfer<'_>,
    observer: Observer<'_>,
) -> Result<Attempt> {
    let lock = &transfer.from.lock;
    let began = Instant::now();
    let storage = storage_for(host, slot, transfer).await?;
    let unsaved = save_in_memory_stores(host, &transfer.writers()).await?;
    if transfer.quiesce == Quiesce::Pause {
        for problem in unsaved {
            observer(Event::Warning(problem));
        }
    }

    let (_entered, cancelled) = host.copy_gate().enter().await;
    let writers: Vec<_> = transfer.writers().iter().map(|writer| writer.id.clone()).collect();
    let stopped = if transfer.quiesce == Quiesce::Stop { transfer.running() } else { None };
    let helpers = label_map(&transfer.helper_labels());
    let action =
        PendingAction::Resume { paused: writers.clone(), stopped: stopped.clone(), helpers };
    let engine = host.engine().await?;
    let processes = transfer.pause_processes().on("pause the processes of", slot.worktree())?;
    let before = transfer.file_versions();
    save_pending_action(host, lock, &action)?;

    let copy = async {
        if let Some(stopped) = &stopped {
            stopped.stop(engine).await?;
        }
        let report = |event| observer(Event::Copy(event));
        storage.copy(&transfer.plan().pausing(writers), report, cancelled).await
    };
    let outcome = copy.await;
    let changed = transfer.file_versions().into_iter().find(|file| !before.contains(file));
    drop(processes);
    let elapsed = began.elapsed();

    // A copy that ends well has resumed what it paused, and removed its helpers.
    if outcome.is_ok() && stopped.is_none() {
        remove_pending_action(host, lock)?;
    } else {
        perform_pending_action(host, lock, &action).await?;
    }
    Ok(match (outcome, changed) {
        (Ok(_) | Err(DataError::Helper { .. }), Some((file, _))) => Attempt::Torn(file),
        (outcome, _) => Attempt::Ended(outcome.map(|done| Copied {
            bytes: done.bytes,
            elapsed,
            paused_for: done.paused_for,
        })),
    })
}

/// The storage for a transfer, with helpers made from the images of either stack.
async fn storage_for(host: &Host, slot: &Slot, transfer: &Transfer<'_>) -> Result<Storage> {
    // An image that is running is known to suit this machine's processor.
    let source = &transfer.from.contents;
    let running = source.services().filter(|c| c.state == ContainerState::Running);
    let images = running.map(|container| container.image_id.as_str());
    let images: Vec<_> = images.chain(source.images()).chain(transfer.beside.images()).collect();
    slot_storage(host, slot, &transfer.helper_labels(), images).await
}

/// Access to the engine's volumes, through helpers with `labels`. They are made from `images`, or
/// with none of those, from an image that the sandbox's Compose file names.
pub(crate) async fn slot_storage(
    host: &Host,
    slot: &Slot,
    labels: &Labels,
    images: Vec<&str>,
) -> Result<Storage> {
    let named = slot.dir.stack()?.unwrap_or_default().images;
    let images =
        if images.is_empty() { named.iter().map(String::as_str).collect() } else { images };
    let storage = host.engine().await?.storage(labels, images)?;
    Ok(storage.with_host_programs())
}

/// The transfer of those places of `from` that have a match in the sandbox's `own` contents.
pub(crate) fn transfer_into<'a>(
    host: &Host,
    slot: &Slot,
    own: &'a Contents,
    from: &'a OpenOrigin,
) -> Result<Transfer<'a>> {
    let mut pairs = Vec::new();
    for (theirs, ours) in Matching::new(&from.contents, own).pairs {
        let part = part_to_replace(host.env(), slot.worktree(), ours)?;
        pairs.push(Pair { from: &from.contents.places[theirs], to: &own.places[ours], part });
    }
    Ok(Transfer {
        from,
        pairs,
        quiesce: Quiesce::default(),
        labels: slot.labels(),
        beside: own,
        onto_new_volumes: false,
        leaves_helper: false,
    })
}
