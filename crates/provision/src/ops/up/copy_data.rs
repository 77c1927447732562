//! Carrying out a pending copy into a sandbox. Every step can be repeated after a kill.

use runtime::data::{DataError, Location};

use super::clear_data::{clear_places, recreate_volumes};
use super::create::create_and_audit;
use super::options::UpOptions;
use super::prebuilt_data::discard_prebuild;
use super::prepare_data::{adopt_hostnames, has_secrets_of};
use super::provision::{Provisioned, provision_again};
use crate::data::{
    Contents, Matching, OpenOrigin, Origin, PendingCopy, Transfer, open_origin, pending_copy,
    remove_pending_copy, remove_spent_copies, replaceable_contents, run_transfer, slot_storage,
    transfer_into,
};
use crate::model::{Copied, Event, NoticeKind, Observer, Place, Problem, Result};
use crate::project::files::create_folder;
use crate::setup::adopt_data_steps;
use crate::state::Host;

/// The sandbox's volumes, folders and files for which the source has no data.
#[derive(Default)]
struct Unmatched<'a> {
    to_empty: Vec<&'a Place>,
    to_keep: Vec<&'a Place>,
}

/// Copies the pending data, if there is any, into the containers that Compose has created.
pub(crate) async fn copy_pending_data(
    host: &Host,
    provisioned: &mut Provisioned,
    options: &UpOptions,
    observer: Observer<'_>,
) -> Result<()> {
    complete_pending_copy(host, provisioned, None, options, observer).await
}

/// Completes the pending copy, if there is one. `early` has the figures of its transfer if that has
/// been made already. A prebuild that cannot be copied gives way to empty data.
pub(super) async fn complete_pending_copy(
    host: &Host,
    provisioned: &mut Provisioned,
    early: Option<Copied>,
    options: &UpOptions,
    observer: Observer<'_>,
) -> Result<()> {
    let Some(pending) = pending_copy(host, &provisioned.slot)? else { return Ok(()) };
    match Box::pin(carry_out(host, provisioned, &pending, early, options, observer)).await {
        Err(error) if matches!(pending.origin, Origin::Prebuild { .. }) => {
            discard_prebuild(host, provisioned, &pending.origin, &error.to_string(), observer)
                .await?;
            // Then the volumes no longer count as new, and are emptied.
            let checkout = provisioned.slot.checkout(host)?;
            Box::pin(provision_again(host, provisioned, &checkout, options)).await?;
            Box::pin(copy_pending_data(host, provisioned, options, observer)).await
        }
        outcome => outcome,
    }
}

async fn carry_out(
    host: &Host,
    provisioned: &mut Provisioned,
    pending: &PendingCopy,
    early: Option<Copied>,
    options: &UpOptions,
    observer: Observer<'_>,
) -> Result<()> {
    let slot = provisioned.slot.clone();
    let from = open_origin(host, &pending.origin, &provisioned.config, observer).await?;
    let nothing = Contents::default();
    let theirs = from.as_ref().map_or(&nothing, |from| &from.contents);
    let own = replaceable_contents(host, &slot, theirs).await?;
    if !has_secrets_of(&own, theirs) {
        let message = format!("the secrets of {} changed just now", pending.origin);
        return Err(Problem::new(message).hint("run the same command again").refused());
    }
    if early.is_none() {
        // A helper of a killed process could still be writing.
        slot_storage(host, &slot, &slot.labels(), Vec::new()).await?.remove_helpers().await?;
    }

    let matching = Matching::new(theirs, &own);
    if matching.pairs.is_empty() && !matching.unused.is_empty() && is_asked_for(pending, options) {
        if pending.is_first {
            remove_pending_copy(host, &slot)?;
        }
        return Err(nothing_matches(&pending.origin, &matching).refused());
    }
    let unmatched = sort_unmatched(provisioned, pending, &matching, theirs, &own);
    if pending.is_first {
        provisioned.stack.copied_from = Some(pending.origin.to_string());
        slot.dir.save_stack(&provisioned.stack)?;
    }

    let to_empty = &unmatched.to_empty;
    let was_recreated =
        Box::pin(clear_places(host, provisioned, &own, to_empty, options, observer)).await?;
    if let Some(from) = &from {
        let own =
            if was_recreated { &replaceable_contents(host, &slot, theirs).await? } else { &own };
        let copied = match early.filter(|_| !was_recreated) {
            Some(copied) => copied,
            None => {
                Box::pin(copy_in(host, provisioned, from, own, pending, options, observer)).await?
            }
        };
        for warning in &from.warnings {
            observer(Event::Warning(warning.clone()));
        }
        observer(Event::Copied { from: pending.origin.to_string(), figures: copied });
        Box::pin(keep_hostnames(host, provisioned, &from.contents, options, observer)).await?;
    }
    if !matches!(pending.origin, Origin::Empty | Origin::Prebuild { .. }) {
        report(&pending.origin, &matching, &unmatched, observer);
    }

    // A prebuild may have gone since it was chosen.
    let origin = if from.is_some() { &pending.origin } else { &Origin::Empty };
    adopt_data_steps(&slot, &provisioned.config, origin, theirs.steps.clone())?;
    drop(from);
    remove_pending_copy(host, &slot)?;
    remove_spent_copies(host, &slot, &pending.origin, observer).await
}

/// Whether the user has named the copy, as opposed to `[sandbox] from`, a template or a roll-back.
fn is_asked_for(pending: &PendingCopy, options: &UpOptions) -> bool {
    let is_named = options.data.from.is_some() || options.data.replace;
    pending.replacement.is_some() || (pending.is_first && is_named)
}

fn nothing_matches(origin: &Origin, matching: &Matching) -> Problem {
    let list =
        |places: &[&Place]| Vec::from_iter(places.iter().map(ToString::to_string)).join(", ");
    let own = if matching.unmatched.is_empty() { "none".into() } else { list(&matching.unmatched) };
    Problem::new(format!(
        "nothing was copied: {origin} has {}, and this sandbox has {own}",
        list(&matching.unused)
    ))
    .hint("data is matched by its name, or by where a service mounts it")
}

/// Sorts the places that get no data into those to be emptied and those that keep theirs.
fn sort_unmatched<'a>(
    provisioned: &Provisioned,
    pending: &PendingCopy,
    matching: &Matching<'a>,
    theirs: &Contents,
    own: &Contents,
) -> Unmatched<'a> {
    // Until a first copy has begun, the worktree holds only what `[sandbox.files]` put there.
    let is_untouched = pending.is_first && provisioned.stack.copied_from.is_none();
    let may_be_renamed = !pending.is_first && matching.may_hide_a_rename(theirs, own);

    let mut unmatched = Unmatched::default();
    for &place in &matching.unmatched {
        let keeps_its_data = match place {
            Place::Folder { .. } | Place::File { .. } if is_untouched => continue,
            // Where a mounted file is missing, the engine makes a folder.
            Place::File { path } if provisioned.stack.writable_mounts.contains(path) => true,
            // The source may have it too, where nobody looked for it.
            Place::Folder { .. } | Place::File { .. } => {
                theirs.lacks_source_data && own.mounts_of(place).is_empty()
            }
            // What a rename has left behind is no part of the stack any more.
            Place::Volume { name } if !provisioned.project.volumes.contains_key(name) => continue,
            _ => may_be_renamed,
        };
        if keeps_its_data {
            unmatched.to_keep.push(place);
        } else {
            unmatched.to_empty.push(place);
        }
    }
    unmatched
}

/// Copies the data of `from` into the matching places of `own`.
async fn copy_in(
    host: &Host,
    provisioned: &mut Provisioned,
    from: &OpenOrigin,
    own: &Contents,
    pending: &PendingCopy,
    options: &UpOptions,
    observer: Observer<'_>,
) -> Result<Copied> {
    let slot = provisioned.slot.clone();
    for (_, to) in Matching::new(&from.contents, own).pairs {
        if let Some(Location::Folder(folder)) = own.places.get(to) {
            create_folder(slot.worktree(), folder)?;
        }
    }

    let quiesce = pending.quiesce;
    let transfer = Transfer { quiesce, ..transfer_into(host, &slot, own, from)? };
    match run_transfer(host, &slot, &transfer, observer).await? {
        // With no shell to empty the volumes, new ones take their place.
        Err(DataError::NeedsShell(_)) => {
            let targets: Vec<_> = transfer.pairs.iter().map(|pair| pair.to).collect();
            recreate_volumes(host, provisioned, own, &targets, options, observer).await?;
            let own = replaceable_contents(host, &slot, &from.contents).await?;
            let transfer = Transfer {
                quiesce,
                onto_new_volumes: true,
                ..transfer_into(host, &slot, &own, from)?
            };
            Ok(run_transfer(host, &slot, &transfer, observer).await??)
        }
        outcome => Ok(outcome?),
    }
}

/// Gives the services the host names of `theirs` again. A container that was made anew on the way
/// has a new one. Replacing it keeps its volumes.
async fn keep_hostnames(
    host: &Host,
    provisioned: &mut Provisioned,
    theirs: &Contents,
    options: &UpOptions,
    observer: Observer<'_>,
) -> Result<()> {
    let slot = provisioned.slot.clone();
    let containers = host.engine().await?.inventory(&slot.labels()).await?.containers;
    let own = Contents { containers, ..Contents::default() };
    if adopt_hostnames(provisioned, theirs, &own)? {
        Box::pin(provision_again(host, provisioned, &slot.checkout(host)?, options)).await?;
        Box::pin(create_and_audit(host, provisioned, options, observer)).await?;
    }
    Ok(())
}

/// Tells of each place that did not simply get the data of its namesake.
fn report(origin: &Origin, matching: &Matching, unmatched: &Unmatched, observer: Observer<'_>) {
    let from = || origin.to_string();
    for &(theirs, ours) in &matching.pairs {
        if theirs != ours {
            let notice = NoticeKind::MatchedByMount {
                place: ours.clone(),
                theirs: theirs.clone(),
                from: from(),
            };
            observer(notice.into());
        }
    }
    for &place in &unmatched.to_empty {
        observer(NoticeKind::LeftEmpty { place: place.clone(), from: from() }.into());
    }
    for &place in &matching.unused {
        observer(NoticeKind::LeftUnused { place: place.clone(), from: from() }.into());
    }
    for place in &unmatched.to_keep {
        let message =
            format!("{place} was left as it is, as nothing in {origin} is known to be its data");
        observer(Event::Warning(Problem::new(message)));
    }
}
