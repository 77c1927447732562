//! `up`: bringing a worktree's sandbox to the wanted state, and what a failure leaves behind.

use std::path::{Path, PathBuf};

use runtime::Failure;

use super::Status;
use super::provide::Provisioned;
use crate::berth::{Berth, Target};
use crate::config::Config;
use crate::data::{Chosen, Quiesce, Request, Source};
use crate::disk;
use crate::error::{Aftermath, Error, IoContext, Problem, Result};
use crate::event::{Event, Notice, Observer};
use crate::git::Checkout;
use crate::paths;
use crate::registry::Phase;
use crate::sandbox::Sandbox;
use crate::secrets::Refresh;
use crate::slot::Outcome;

/// Something else can take a port or a subnet between berth's look and the engine's use of it.
const ATTEMPTS: u32 = 3;

/// What [`Berth::up`] does. The default starts every enabled service.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct UpOptions {
    pub(super) services: Vec<String>,
    pub(super) build: bool,
    pub(super) no_start: bool,
    pub(super) refresh: Refresh,
    pub(super) keep: bool,
    pub(super) data: Request,
}

impl UpOptions {
    /// Starts only these services and what they depend on.
    pub fn services(self, services: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { services: services.into_iter().map(Into::into).collect(), ..self }
    }

    /// Builds images even where they exist.
    pub fn build(self, build: bool) -> Self {
        Self { build, ..self }
    }

    /// Ends after provisioning: nothing is pulled, built or created.
    pub fn no_start(self, no_start: bool) -> Self {
        Self { no_start, ..self }
    }

    /// Fetches every secret again, except the generated ones.
    pub fn refresh_secrets(self, refresh: bool) -> Self {
        Self { refresh: if refresh { Refresh::All } else { Refresh::Changed }, ..self }
    }

    /// Leaves the containers and the slot in place when a first start fails.
    pub fn keep(self, keep: bool) -> Self {
        Self { keep, ..self }
    }

    /// Starts from a copy of this data, whatever `[sandbox] from` says. It cannot be combined with
    /// [`no_start`](Self::no_start).
    pub fn from(self, source: impl Into<Option<Source>>) -> Self {
        Self { data: Request { from: source.into(), ..self.data }, ..self }
    }

    /// Lets [`from`](Self::from) replace the data that the sandbox has, where it would refuse.
    pub fn replace_data(self, replace: bool) -> Self {
        Self { data: Request { replace, ..self.data }, ..self }
    }

    /// How a running source is kept from writing while it is copied.
    pub fn quiesce(self, quiesce: Quiesce) -> Self {
        Self { data: Request { quiesce, ..self.data }, ..self }
    }
}

/// A worktree, and the folder in it where the command was given.
pub(crate) struct Site {
    pub(crate) checkout: Checkout,
    pub(crate) asked_in: PathBuf,
}

impl Site {
    pub(crate) fn relative(root: &Path, dir: &Path) -> PathBuf {
        paths::resolve(dir).strip_prefix(root).map(Path::to_owned).unwrap_or_default()
    }
}

impl Berth {
    /// Brings a worktree's sandbox to the wanted state, making the sandbox if there is none. What
    /// is as it should be is left alone.
    ///
    /// A failure leaves one of three things. After [`Error::Provisioning`] the slot stays, and the
    /// same call finishes the job. After [`Error::Start`] on a first start, only the worktree is
    /// left. On a sandbox that has run before, nothing is ever deleted.
    pub async fn up(
        &self,
        target: &Target,
        options: &UpOptions,
        observer: Observer<'_>,
    ) -> Result<Status> {
        self.bring_up(self.site(target)?, options, observer).await
    }

    pub(crate) fn site(&self, target: &Target) -> Result<Site> {
        let checkout = match target.name {
            Some(_) => self.find(target)?.checkout()?,
            None => self.checkout_at(&target.dir)?,
        };
        Ok(Site { asked_in: Site::relative(&checkout.root, &target.dir), checkout })
    }

    /// Fails before anything is made if the engine or Compose will not do.
    pub(super) async fn preflight(&self, options: &UpOptions) -> Result<()> {
        if options.no_start && options.data.from.is_some() {
            return Err(
                Problem::new("data can be copied only into a stack that is started").invalid()
            );
        }
        if options.no_start {
            return Ok(());
        }
        let (engine, compose) = tokio::join!(self.engine(), self.checked_compose());
        engine.and(compose).map(drop)
    }

    pub(super) async fn bring_up(
        &self,
        site: Site,
        options: &UpOptions,
        observer: Observer<'_>,
    ) -> Result<Status> {
        let Some(source) = &options.data.from else {
            return self.bring_up_with(site, None, options, observer).await;
        };
        self.preflight(options).await?;
        let chosen = self.choose(source, &site).await?;
        // Two sandboxes that are to get each other's data would each wait for the other's turn.
        let queue = site.checkout.repository.common_dir.join("replacing data");
        let _queue = match options.data.replace {
            true => Some(self.turn(&queue, "up --from", observer).await?),
            false => None,
        };
        self.bring_up_with(site, Some(chosen), options, observer).await
    }

    async fn bring_up_with(
        &self,
        site: Site,
        chosen: Option<Chosen>,
        options: &UpOptions,
        observer: Observer<'_>,
    ) -> Result<Status> {
        let _turn = self.turn(&site.checkout.root, "up", observer).await?;
        if self.sandbox_of(&site.checkout)?.is_none_or(|s| s.record.phase == Phase::Claimed) {
            self.preflight(options).await?;
        }
        let gets_data = chosen.is_some() || Config::of(&site.checkout)?.sandbox().from.is_some();
        let relevant = |event| match event {
            Event::Notice(Notice::DataStartsEmpty { .. }) if gets_data => {}
            event => observer(event),
        };
        let mut provisioned = self.provide(&site, options, &relevant).await?;
        if options.no_start {
            let Provisioned { sandbox, usage, .. } = &provisioned;
            return if usage.is_some() { sandbox.status().await } else { sandbox.describe(&[]) };
        }

        let undo = Undo::for_first_start(&provisioned).filter(|_| !options.keep);
        if undo.is_some() {
            let intent = provisioned.sandbox.dir.first_start_file();
            std::fs::write(&intent, "").on("write", &intent)?;
        }
        provisioned.decide_on_data(chosen, &options.data, &site, observer).await?;
        provisioned.prepare_for_data(&site, options, observer).await?;
        let mut attempt = 1;
        let failure = loop {
            let Err(error) = provisioned.launch(options, observer).await else {
                provisioned.record(Outcome::Ready)?;
                return provisioned.sandbox.status().await;
            };
            if attempt == ATTEMPTS || !lost_a_race(&error) {
                break error;
            }
            attempt += 1;
            provisioned.provide_again(&site, options).await?;
        };
        Err(provisioned.fail(&failure, undo, observer).await)
    }
}

impl Sandbox {
    /// Completes a restore or a fork that was cut short, and starts nothing. Call it before
    /// anything but [`Berth::up`] gets at the data. If there is none, it does nothing.
    pub async fn finish_restore(&self, observer: Observer<'_>) -> Result<()> {
        if !self.has_pending() {
            return Ok(());
        }
        let (_turn, sandbox) = self.turn("snapshot restore", observer).await?;
        sandbox.complete_data(observer).await
    }

    /// The same, for a caller that holds the turn.
    pub(crate) async fn complete_data(&self, observer: Observer<'_>) -> Result<()> {
        if !self.has_pending() {
            return Ok(());
        }
        let (site, options) = self.as_before()?;
        let mut provisioned = self.berth.provide(&site, &options, observer).await?;
        provisioned.prepare_for_data(&site, &options, observer).await?;
        provisioned.assemble(&options, observer).await?;
        provisioned.fill(&options, observer).await
    }

    /// Replaces the data, and starts the services that were wanted before.
    pub(crate) async fn bring_back(&self, from: Chosen, observer: Observer<'_>) -> Result<Status> {
        let (site, options) = self.as_before()?;
        let options = options.replace_data(true).keep(true);
        self.berth.bring_up_with(site, Some(from), &options, observer).await
    }

    /// The `up` that leads to the same services. After an edit, some of them may be gone.
    fn as_before(&self) -> Result<(Site, UpOptions)> {
        let (stack, checkout) = (self.stack()?, self.checkout()?);
        let wanted = if stack.is_stale() { Default::default() } else { stack.wanted };
        Ok((Site { checkout, asked_in: PathBuf::new() }, UpOptions::default().services(wanted)))
    }
}

fn lost_a_race(error: &Error) -> bool {
    use runtime::Error::{ServiceFailed, SubnetOverlap};
    matches!(
        error,
        Error::Runtime(
            SubnetOverlap { .. } | ServiceFailed { cause: Failure::PortTaken { .. }, .. }
        )
    )
}

/// What a failed first start takes away again, besides Docker's objects and the slot.
struct Undo {
    /// The data folders that were empty. A half-made database in one would spoil the next try.
    folders: Vec<PathBuf>,
}

impl Undo {
    /// `None` if there may be data: the sandbox has been ready, or `berth compose` has run it.
    fn for_first_start(provisioned: &Provisioned) -> Option<Self> {
        let Provisioned { sandbox, stack, usage, .. } = provisioned;
        let untouched = usage.as_ref().is_some_and(|usage| usage.own().is_empty());
        let folders = stack.data_folders.iter().map(|folder| sandbox.worktree().join(folder));
        let is_own_and_empty =
            |path: &PathBuf| paths::resolve(path) == *path && !disk::has_entries(path);
        (sandbox.record.phase == Phase::Claimed && untouched)
            .then(|| Self { folders: folders.filter(is_own_and_empty).collect() })
    }
}

impl Provisioned {
    async fn launch(&mut self, options: &UpOptions, observer: Observer<'_>) -> Result<()> {
        self.assemble(options, observer).await?;
        self.fill(options, observer).await?;
        self.start(options, observer).await?;
        self.await_health(observer).await
    }

    pub(crate) async fn assemble(
        &mut self,
        options: &UpOptions,
        observer: Observer<'_>,
    ) -> Result<()> {
        let inventory = self.create(options, observer).await?;
        self.audit(&inventory, observer)
    }

    /// The secrets that belong to the data must be in place before Compose creates containers.
    async fn prepare_for_data(
        &mut self,
        site: &Site,
        options: &UpOptions,
        observer: Observer<'_>,
    ) -> Result<()> {
        match self.make_way(observer).await? {
            true => self.provide_again(site, options).await,
            false => Ok(()),
        }
    }

    async fn provide_again(&mut self, site: &Site, options: &UpOptions) -> Result<()> {
        let again = UpOptions { refresh: Refresh::Changed, ..options.clone() };
        *self = self.sandbox.berth.provide(site, &again, &|_| {}).await?;
        Ok(())
    }

    fn record(&mut self, outcome: Outcome) -> Result<()> {
        self.stack.outcome = outcome;
        self.sandbox.dir.save_stack(&self.stack)?;
        if outcome == Outcome::Ready && self.sandbox.record.phase == Phase::Claimed {
            self.sandbox.enter(Phase::Live)?;
        }
        disk::remove_file(&self.sandbox.dir.first_start_file())
    }

    async fn fail(mut self, error: &Error, undo: Option<Undo>, observer: Observer<'_>) -> Error {
        let mut cause = Problem::new(self.secrets.redact(&error.to_string()));
        cause.hint = error.hints().into_iter().next();
        let tidied = match undo {
            Some(undo) => self.undo(&undo).await.map(|()| Aftermath::Removed),
            None => self.record(Outcome::StartFailed).map(|()| Aftermath::Kept),
        };
        let aftermath = tidied.unwrap_or_else(|error| {
            observer(Event::Warning(Problem::new(format!("could not tidy up: {error}"))));
            Aftermath::Kept
        });
        if self.sandbox.has_pending() {
            const STAYS_DOWN: &str = "the stack stays down until `berth up` has copied its data";
            let hint = cause.hint.iter().map(String::as_str).chain([STAYS_DOWN]);
            let hint = hint.collect::<Vec<_>>().join("; ");
            if error.problems().is_empty() {
                return cause.hint(hint).refused();
            }
        }
        Error::Start {
            cause: Box::new(cause),
            problems: error.problems().to_vec(),
            aftermath,
            worktree: self.sandbox.worktree().to_owned(),
        }
    }

    /// The phase stays as it is, so that after a kill in here the next `up` simply tries again.
    async fn undo(&mut self, undo: &Undo) -> Result<()> {
        self.stack.outcome = Outcome::StartFailed;
        self.sandbox.dir.save_stack(&self.stack)?;
        self.sandbox.remove_objects().await?;
        for folder in &undo.folders {
            self.sandbox.empty_folder(folder).await?;
        }
        self.sandbox.release().await
    }
}
