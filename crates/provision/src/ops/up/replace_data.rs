//! The `up` that replaces a sandbox's data: it keeps the old data first, and goes back to that if
//! the stack does not come up on the new.
//!
//! Here and in `data`, the large futures are boxed: nested, they would overflow a thread's stack.

use super::launch::launch_with_retries;
use super::options::UpOptions;
use super::outcome::{fail_start, finish_start};
use super::prebuilt_data::Prebuilds;
use super::prepare_data::prepare_for_data;
use super::provision::{Provisioned, provision_slot};
use crate::data::{begin_roll_back, has_pending_copy, keep_outgoing_for_undo, save_outgoing};
use crate::git::Checkout;
use crate::model::{Error, Event, NoticeKind, Observer, Problem, Result, StartCause, Status};
use crate::state::{Host, Stack, UpOutcome};

/// Carries out a pending copy that replaces data, and starts the stack.
pub(super) async fn start_with_replaced_data(
    host: &Host,
    provisioned: Provisioned,
    checkout: &Checkout,
    options: &UpOptions,
    observer: Observer<'_>,
) -> Result<Status> {
    let slot = provisioned.slot.clone();
    let before = provisioned.stack.clone();
    let attempt = async {
        save_outgoing(host, &slot, observer).await?;
        Box::pin(start_on_pending_data(host, provisioned, checkout, options, observer)).await
    };
    let failure = match attempt.await {
        Err(error) if !failed_before(&error, &before) => error,
        outcome => {
            keep_outgoing_for_undo(host, &slot, observer).await?;
            return outcome;
        }
    };

    observer(NoticeKind::RollingBack.into());
    let roll_back = async {
        begin_roll_back(host, &slot)?;
        let options = &options.clone().no_setup(true);
        let provisioned = Box::pin(provision_slot(host, checkout, options, &|_| {})).await?;
        Box::pin(start_on_pending_data(host, provisioned, checkout, options, observer)).await
    };
    let outcome = roll_back.await;

    for problem in failure.problems() {
        observer(Event::Warning(problem.clone()));
    }
    let hint = match outcome {
        Err(error) if has_pending_copy(host, &slot) => format!(
            "the data that the sandbox had is safe, and `berth up` puts it back; that failed \
             just now: {error}"
        ),
        Err(error) if !failed_before(&error, &before) => {
            "the data that the sandbox had is back, but the stack does not come up on that \
             either; look with: berth logs"
                .to_owned()
        }
        _ => "the sandbox is back on the data that it had".to_owned(),
    };
    Err(Problem::new(failure.to_string()).hint(hint).refused())
}

/// Copies the pending data in, and starts the stack. A failure removes nothing.
async fn start_on_pending_data(
    host: &Host,
    mut provisioned: Provisioned,
    checkout: &Checkout,
    options: &UpOptions,
    observer: Observer<'_>,
) -> Result<Status> {
    Box::pin(prepare_for_data(host, &mut provisioned, checkout, options, observer)).await?;
    let none = &mut Prebuilds::default();
    match Box::pin(launch_with_retries(host, &mut provisioned, none, checkout, options, observer))
        .await
    {
        Ok(launched) => finish_start(host, provisioned, launched, options, observer).await,
        Err(error) => Err(fail_start(host, provisioned, &error, None, observer).await),
    }
}

/// Whether all that is wrong with a stack was wrong on its old data too. A sandbox with a sick
/// service could otherwise never be restored.
fn failed_before(error: &Error, before: &Stack) -> bool {
    let Error::Start(failure) = error else { return false };
    let is_known = match &failure.cause {
        StartCause::Services(failed) => {
            failed.iter().all(|each| before.failed.contains(&each.service))
        }
        // The data is in, and `berth setup` goes on from there.
        StartCause::Setup(_) => true,
        _ => before.outcome == UpOutcome::StartFailed,
    };
    is_known && failure.status.is_some()
}
