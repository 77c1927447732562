//! Finding the prebuild that a sandbox can start from, and making those that are missing.

use std::collections::BTreeSet;

use futures_util::FutureExt;

use super::draft::{Draft, Unfit, databases_with_own_data, first_start_draft, step_draft};
use super::outside_use::UseWatch;
use super::recipe::{Link, Recipe};
use super::save::save;
use super::side_effects::{Baseline, active_containers, check_first_start};
use super::store::{Content, Entry};
use crate::config::SetupStep;
use crate::data::Origin;
use crate::model::{NoticeKind, Observer, Result};
use crate::prebuild::{Key, prune};
use crate::state::{Host, Lock, acquire_lock, try_acquire_lock};

/// One new sandbox's way along its chain of prebuilds. Other sandboxes that need a link which it
/// is to make wait until it has, or has given up.
#[derive(Default)]
pub(crate) struct Maker {
    /// The links as they were before anything ran.
    chain: Vec<Link>,
    /// The prebuild that the sandbox starts from.
    found: Option<Entry>,
    locks: Vec<(Key, Lock)>,
    /// `None` if the sandbox is to make no more prebuilds.
    watch: Option<UseWatch>,
    /// How things stood before the step whose turn it is.
    baseline: Baseline,
}

impl Maker {
    /// Finds the last link of the recipe's chain that has a prebuild. While another sandbox is
    /// making a later one, this waits for it.
    ///
    /// `may_make` is asked if a link is missing, or if the chain `may_grow`.
    pub(crate) async fn look_up(
        recipe: &Recipe<'_>,
        may_make: impl FnOnce() -> Result<bool>,
        may_grow: bool,
        observer: Observer<'_>,
    ) -> Result<Self> {
        let host = recipe.host;
        let chain = recipe.chain();
        let mut maker = Self::default();
        let mut missing = Vec::new();
        for link in chain.iter().rev() {
            let entry = Entry::new(host, &link.key);
            if entry.content(host).await? == Content::Saved {
                maker.found = Some(entry);
                break;
            }
            missing.push((&link.key, entry));
        }

        let mut may_make = (may_grow || !missing.is_empty()) && may_make()?;
        // Every sandbox takes its locks in the order of the chain, so none waits in a circle.
        for (key, entry) in missing.into_iter().rev() {
            let free = try_acquire_lock(host, &entry.making(), "new")?;
            if free.is_none() {
                drop(acquire_lock(host, &entry.making(), "new", observer).await?);
            }
            match entry.content(host).await? {
                Content::Saved => {
                    maker.locks.clear();
                    maker.found = Some(entry);
                }
                Content::Refused => {
                    may_make &= !maker.locks.is_empty();
                    break;
                }
                // If another sandbox has just failed at it, those who waited do not queue up again.
                Content::Nothing => {
                    maker.locks.extend(free.filter(|_| may_make).map(|lock| (key.clone(), lock)));
                }
            }
        }

        if let Some(entry) = &maker.found {
            entry.record_use();
        }
        let watch = if may_make { Some(UseWatch::begin(recipe).await?) } else { None };
        Ok(Self { chain, watch, ..maker })
    }

    /// The prebuild to start from.
    pub(crate) fn origin(&self) -> Option<Origin> {
        Some(Origin::Prebuild { manifest: self.found.as_ref()?.manifest.clone() })
    }

    /// Whether it may still make a prebuild.
    pub(crate) fn is_making(&self) -> bool {
        self.watch.is_some()
    }

    /// Makes no more prebuilds, and lets those go on who wait for one.
    pub(crate) fn stop(&mut self) {
        self.locks.clear();
        self.watch = None;
    }

    /// Works the chain out anew, when images have become known that were not before.
    pub(crate) fn relink(&mut self, recipe: &Recipe<'_>) {
        self.chain = recipe.chain();
    }

    /// The databases to start before the other services, so that their first start can be saved.
    pub(crate) async fn databases_to_save(
        &mut self,
        recipe: &Recipe<'_>,
    ) -> Result<BTreeSet<String>> {
        let mut services = BTreeSet::new();
        if self.found.is_none() && self.is_due(recipe.host, None).await? {
            services = databases_with_own_data(recipe).await?;
        }
        if services.is_empty() {
            self.unlock(None);
        }
        Ok(services)
    }

    /// Saves the data of the databases, which are ready and have had no client. It stops them.
    pub(crate) async fn save_first_start(&mut self, recipe: &Recipe<'_>, observer: Observer<'_>) {
        let save = async {
            // A container's count of its connections ends with it.
            self.watch.as_mut().ok_or_else(Unfit::changed)?.require_none(recipe, None).await?;
            let draft = first_start_draft(recipe).await?;
            let databases = draft.contents.containers.clone();
            self.save(recipe, draft, check_first_start(recipe.host, &databases), observer).await
        };
        let outcome = save.await;
        self.conclude(recipe, None, outcome, observer).await;
    }

    /// Notes how things stand before the steps that come `after` this one, or before all. It stops
    /// if none of them has a prebuild to be made.
    pub(crate) async fn prepare_for_step(
        &mut self,
        recipe: &Recipe<'_>,
        after: Option<&str>,
        observer: Observer<'_>,
    ) -> Result<()> {
        let steps = recipe.config.steps().iter().map(|step| step.get_ref().name.as_str());
        let mut any_is_due = false;
        for step in steps.rev().take_while(|step| Some(*step) != after) {
            any_is_due = any_is_due || self.is_due(recipe.host, Some(step)).await?;
        }
        let Some(watch) = self.watch.as_mut().filter(|_| any_is_due) else {
            self.stop();
            return Ok(());
        };
        if let Err(Unfit::ThisTime(why) | Unfit::Always(why)) =
            watch.require_none(recipe, None).await
        {
            self.stop();
            observer(NoticeKind::NoTemplate { after: "the steps".to_owned(), why }.into());
            return Ok(());
        }
        watch.mark.admit_steps()?;
        self.baseline.renew(recipe.host, recipe.slot).await
    }

    /// Saves the data as it is now that `step` has passed, if the chain has a link there.
    pub(crate) async fn save_after_step(
        &mut self,
        recipe: &Recipe<'_>,
        step: &SetupStep,
        observer: Observer<'_>,
    ) {
        let name = Some(step.name.as_str());
        let outcome = Box::pin(self.try_after_step(recipe, step, observer)).await;
        if matches!(outcome, Ok(false)) {
            self.unlock(name);
        } else {
            self.conclude(recipe, name, outcome.map(drop), observer).await;
        }
    }

    /// Returns whether a prebuild was saved. Even where none is due, what the step has left outside
    /// the data is missing from every later link.
    async fn try_after_step(
        &mut self,
        recipe: &Recipe<'_>,
        step: &SetupStep,
        observer: Observer<'_>,
    ) -> Result<bool, Unfit> {
        let Recipe { host, slot, .. } = *recipe;
        let Some(watch) = &mut self.watch else { return Ok(false) };
        watch.require_none(recipe, Some(step)).await?;
        let before = std::mem::take(&mut self.baseline);
        before.check_worktree(host, slot, step).await?;

        let containers = active_containers(host, slot).await?;
        let check = before.check_containers(host, &containers, step);
        let is_due = self.is_due(host, Some(&step.name)).await?;
        let outcome = match if is_due { step_draft(recipe, step).await? } else { None } {
            Some(draft) => self.save(recipe, draft, check, observer).await.map(|()| true),
            None => check.await.map(|()| false),
        };
        self.baseline = before;
        outcome
    }

    /// Saves `draft`, unless its data may not be what its key said before anything ran, or it fails
    /// `check`. That is made while the copy is searched.
    async fn save(
        &mut self,
        recipe: &Recipe<'_>,
        draft: Draft,
        check: impl Future<Output = Result<(), Unfit>>,
        observer: Observer<'_>,
    ) -> Result<(), Unfit> {
        if self.link(draft.link.step.as_deref()).is_none_or(|link| link.key != draft.link.key) {
            return Err(Unfit::changed());
        }
        let watch = self.watch.as_mut().ok_or_else(Unfit::changed)?;
        let check = Box::pin(check).shared();
        let saved = Box::pin(save(recipe, draft, watch, check.clone(), observer)).await;
        check.await.and(saved)
    }

    /// Whether a prebuild is to be made after `step`: the chain has such a link, and the store not.
    async fn is_due(&self, host: &Host, step: Option<&str>) -> Result<bool> {
        let Some(link) = self.link(step).filter(|_| self.is_making()) else { return Ok(false) };
        Ok(Entry::new(host, &link.key).content(host).await? == Content::Nothing)
    }

    fn link(&self, step: Option<&str>) -> Option<&Link> {
        self.chain.iter().find(|link| link.step.as_deref() == step)
    }

    fn unlock(&mut self, step: Option<&str>) {
        let key = self.link(step).map(|link| link.key.clone());
        self.locks.retain(|(locked, _)| Some(locked) != key.as_ref());
    }

    /// Records and reports how the attempt after `step` ended. No failure of it fails the command.
    async fn conclude(
        &mut self,
        recipe: &Recipe<'_>,
        step: Option<&str>,
        outcome: Result<(), Unfit>,
        observer: Observer<'_>,
    ) {
        let Recipe { host, slot, .. } = *recipe;
        let after = step.map_or("the first start".to_owned(), |name| format!("the step `{name}`"));
        let Err(unfit) = outcome else {
            self.unlock(step);
            observer(NoticeKind::TemplateSaved { after }.into());
            let _ = prune(host).await;
            return;
        };

        if let (Unfit::Always(why), Some(link)) = (&unfit, self.link(step)) {
            let _ = Entry::new(host, &link.key).refuse(slot, step, why);
        }
        self.stop();
        let (Unfit::Always(why) | Unfit::ThisTime(why)) = unfit;
        observer(NoticeKind::NoTemplate { after, why }.into());
    }
}
