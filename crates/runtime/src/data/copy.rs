//! Copies several locations as of one instant: prepare, pause, copy, resume, clean up.

use std::pin::{Pin, pin};
use std::time::{Duration, Instant};

use futures_util::future::try_join_all;

use super::archive::{Archive, MountContainer, PathCopy};
use super::archive_part::create_parents;
use super::error::{DataError, Result};
use super::helper_image::Purpose;
use super::location::Access;
use super::plan::{Transfer, require_no_overlap};
use super::shell::Shell;
use super::shell_commands::{MountedTransfers, Mounts};
use super::{CopyEvent, CopyPlan, CopyReport, Method, Part, Storage};
use crate::Engine;

impl Storage {
    /// Makes each target of the plan equal to its source, side by side. Sources are mounted
    /// read-only, and memory does not grow with their size.
    ///
    /// First it checks the locations and the space, and readies its helpers. A failure up to here
    /// changes nothing. Then it empties the targets, pauses the plan's containers, copies, and
    /// resumes them. The result is what a power cut would have left on disk, had the page cache
    /// survived: what a service holds only in its own memory is not in it.
    ///
    /// The containers are also resumed on failure, and when `cancel` completes. The targets are
    /// then incomplete, and the same call can be repeated. Dropping the future cannot resume
    /// anything, and neither can a killed process: record the containers beforehand, and afterwards
    /// call [`Engine::resume`] and [`Storage::remove_helpers`].
    pub async fn copy(
        &self,
        plan: &CopyPlan,
        on_event: impl FnMut(CopyEvent),
        cancel: impl Future<Output = ()>,
    ) -> Result<CopyReport> {
        let transfers = try_join_all(plan.transfers.iter().map(|each| self.locate(each))).await?;
        require_no_overlap(&transfers)?;
        let exclusive = transfers.iter().filter(|each| !each.is_of_named_files());
        self.engine.require_idle(&Vec::from_iter(exclusive.map(|each| &each.to))).await?;
        self.engine.to_pause(&plan.writers).await?;

        let cancel = Cancel(pin!(cancel));
        let mut run = CopyRun { engine: &self.engine, writers: &plan.writers, on_event, cancel };
        let mut mounts = Mounts::default();
        let mounted = mounts.add_transfers(&transfers);
        match self.shell(mounts.host, Purpose::of(&transfers)).await? {
            Some(mut shell) => {
                let report = run.by_shell(&mut shell, &mounted, plan.expected_length).await;
                // The end of its input ends it, but would leave an image that was made for it.
                if plan.leaves_helper && report.is_ok() && shell.own_image.is_none() {
                    return report;
                }
                shell.close(report).await
            }
            None => {
                let archive = Archive::open(&self.engine, &self.labels).await?;
                let report = run.by_archive(&archive, &transfers, plan.onto_new_volumes).await;
                archive.close(report).await
            }
        }
    }

    /// Makes the checks of [`Storage::copy`], of locations and of space, and changes nothing.
    /// Containers may still be running on the targets. Without a shell, space cannot be checked.
    pub async fn check(&self, plan: &CopyPlan) -> Result<()> {
        let transfers = try_join_all(plan.transfers.iter().map(|each| self.locate(each))).await?;
        require_no_overlap(&transfers)?;
        self.engine.to_pause(&plan.writers).await?;
        let mut mounts = Mounts::default();
        let mounted = mounts.add_transfers(&transfers);
        let Some(mut shell) = self.shell(mounts.host, Purpose::of(&transfers)).await? else {
            return Ok(());
        };
        let outcome = shell.check_copy(&mounted).await.map(drop);
        shell.close(outcome).await
    }

    /// Checks both ends of a transfer, and returns it with their real paths.
    async fn locate(&self, transfer: &Transfer) -> Result<Transfer> {
        let (from, to) = tokio::try_join!(
            self.resolve_one(&transfer.from, Access::Read),
            self.resolve_one(&transfer.to, Access::Write),
        )?;
        Ok(Transfer { from, to, part: transfer.part.clone() })
    }
}

/// One copy under way, with the caller's callback and cancel signal.
struct CopyRun<'a, E, C> {
    engine: &'a Engine,
    writers: &'a [String],
    on_event: E,
    cancel: Cancel<'a, C>,
}

impl<E: FnMut(CopyEvent), C: Future<Output = ()>> CopyRun<'_, E, C> {
    /// Copies with `cp` in a helper container.
    async fn by_shell(
        &mut self,
        shell: &mut Shell,
        mounted: &MountedTransfers<'_>,
        expected_length: Option<u64>,
    ) -> Result<CopyReport> {
        if let Some(expected) = expected_length
            && self.cancel.or(shell.length(&mounted.sources)).await? != expected
        {
            return Err(DataError::Altered);
        }
        let total = self.cancel.or(shell.check_copy(mounted)).await?;
        self.cancel.or(shell.empty(&mounted.targets)).await?;

        let pause = self.pause().await?;
        let copying = shell.copy(mounted, progress(&mut self.on_event, Some(total)));
        let outcome = self.cancel.or(copying).await.map(|()| total);
        self.finish(pause, outcome, Method::Helper { image: shell.image.clone() }).await
    }

    /// Copies through the engine's archive API.
    async fn by_archive(
        &mut self,
        archive: &Archive<'_>,
        transfers: &[Transfer],
        onto_new_volumes: bool,
    ) -> Result<CopyReport> {
        let (sources, targets) = transfers.iter().map(|each| (&each.from, &each.to)).unzip();
        let sources = archive.mount_all(sources, Access::Read).await?;
        let targets = archive.mount_all(targets, Access::Write).await?;

        let parts = transfers.iter().map(|each| &each.part);
        let stale = targets.iter().zip(parts);
        let stale = stale.filter(|(target, _)| !(onto_new_volumes && target.is_volume()));
        let stale = Vec::from_iter(stale);
        // A deletion on another thread cannot be cancelled, and must not outlast this call.
        self.cancel.check().await?;
        archive.empty_parts(stale).await?;
        self.cancel.check().await?;

        let pause = self.pause().await?;
        let on_written = progress(&mut self.on_event, None);
        let copying = async {
            let path_copies = path_copies(archive, transfers, &sources, &targets).await?;
            archive.copy(&path_copies, on_written).await
        };
        let outcome = self.cancel.or(copying).await;
        self.finish(pause, outcome, Method::Archive).await
    }

    /// Pauses the plan's containers. This is never cancelled: a request that is abandoned may still
    /// take effect, after the resume.
    async fn pause(&mut self) -> Result<Pause> {
        let since = Instant::now();
        let containers = self.engine.pause(self.writers).await?;
        if !containers.is_empty() {
            (self.on_event)(CopyEvent::Paused { containers: containers.clone() });
        }
        Ok(Pause { containers, since })
    }

    /// Resumes the paused containers, however the copy ended, and makes the report. A failure to
    /// resume is worse than a failed copy, so it is the one returned.
    async fn finish(
        &mut self,
        pause: Pause,
        outcome: Result<u64>,
        method: Method,
    ) -> Result<CopyReport> {
        let resumed = self.engine.resume(&pause.containers).await?;
        let mut paused_for = Duration::ZERO;
        if !pause.containers.is_empty() {
            paused_for = pause.since.elapsed();
            (self.on_event)(CopyEvent::Resumed);
        }

        let bytes = outcome?;
        if let Some(container) = pause.containers.into_iter().find(|each| !resumed.contains(each)) {
            return Err(DataError::Disturbed { container });
        }
        (self.on_event)(CopyEvent::Progress { copied: bytes, total: Some(bytes) });
        Ok(CopyReport { method, bytes, paused_for })
    }
}

/// What each transfer has to copy just now.
async fn path_copies<'a>(
    archive: &Archive<'_>,
    transfers: &[Transfer],
    sources: &'a [MountContainer<'a>],
    targets: &'a [MountContainer<'a>],
) -> Result<Vec<PathCopy<'a>>> {
    let mut path_copies = Vec::new();
    for (transfer, (from, to)) in transfers.iter().zip(sources.iter().zip(targets)) {
        let paths = archive.pick(from, &transfer.part).await?;
        if transfer.part != Part::All {
            create_parents(to.location, &paths).await?;
        }
        path_copies.push(PathCopy { from, to, paths });
    }
    Ok(path_copies)
}

/// The containers that a copy has paused, and since when.
struct Pause {
    containers: Vec<String>,
    since: Instant,
}

/// The caller's signal to give up. The copy ends when it fires, so it is never polled again.
struct Cancel<'a, C>(Pin<&'a mut C>);

impl<C: Future<Output = ()>> Cancel<'_, C> {
    /// Fails if the signal has fired.
    async fn check(&mut self) -> Result<()> {
        self.or(std::future::ready(Ok(()))).await
    }

    /// Does `work`, unless the signal fires first.
    async fn or<T>(&mut self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            biased;
            () = &mut self.0 => Err(DataError::Cancelled),
            outcome = work => outcome,
        }
    }
}

/// Reports the start, and turns rough counts into progress that neither falls nor passes `total`.
fn progress(on_event: &mut impl FnMut(CopyEvent), total: Option<u64>) -> impl FnMut(u64) {
    let mut copied = 0;
    on_event(CopyEvent::Progress { copied, total });
    move |written| {
        copied = written.clamp(copied, total.unwrap_or(u64::MAX));
        on_event(CopyEvent::Progress { copied, total });
    }
}
