//! Creating, filling and starting the stack, with another try if a port or network went away.

use std::cell::Cell;

use runtime::{FailedService, Failure};

use super::copy_data::complete_pending_copy;
use super::early_data::create_and_copy_early;
use super::early_databases::EarlyDatabases;
use super::options::UpOptions;
use super::prebuilt_data::Prebuilds;
use super::prepare_data::prepare_for_data;
use super::provision::{Provisioned, provision_again};
use super::setup::{Setup, StepFailure, start_and_set_up};
use super::start::recreate_stopped;
use super::subpaths::create_subpaths;
use crate::git::Checkout;
use crate::model::{Error, Event, Observer, Result, Step};
use crate::ops::stop_hooks::StopHooks;
use crate::state::Host;

/// How often a launch is tried. Something else can take a port or a subnet after berth has found it
/// free, and before the engine uses it.
const ATTEMPTS: u32 = 3;

/// What went wrong in a launch that got through, and has left the stack up.
pub(super) struct Launched {
    /// The services that did not come up.
    pub(super) failed: Vec<FailedService>,
    pub(super) failed_step: Option<StepFailure>,
}

/// A cause of a failed launch that another try can get round.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Obstacle {
    /// Something else has taken a port or a subnet.
    Taken { port: Option<u16> },
    /// The network of a stopped container has been removed.
    NetworkGone,
}

impl Obstacle {
    fn of(launched: &Result<Launched>) -> Option<Self> {
        let of_failure = |cause: &Failure| match cause {
            Failure::PortTaken { port, .. } => Some(Self::Taken { port: *port }),
            Failure::NetworkGone => Some(Self::NetworkGone),
            _ => None,
        };
        match launched {
            Ok(launched) => launched.failed.iter().find_map(|service| of_failure(&service.cause)),
            Err(Error::Runtime(runtime::Error::ServiceFailed { cause, .. })) => of_failure(cause),
            Err(Error::Runtime(runtime::Error::SubnetOverlap { .. })) => {
                Some(Self::Taken { port: None })
            }
            Err(_) => None,
        }
    }
}

/// Creates, fills, starts and sets up the stack.
pub(super) async fn launch_with_retries(
    host: &Host,
    provisioned: &mut Provisioned,
    prebuilds: &mut Prebuilds,
    checkout: &Checkout,
    options: &UpOptions,
    observer: Observer<'_>,
) -> Result<Launched> {
    let options = &mut options.clone();
    for _ in 1..ATTEMPTS {
        let launched = launch_once(host, provisioned, prebuilds, options, observer).await;
        let failed = launched.as_ref().map(|launched| launched.failed.as_slice());
        if prebuilds.discard_if_at_fault(host, provisioned, failed, observer).await? {
            provision_again(host, provisioned, checkout, options).await?;
            prepare_for_data(host, provisioned, checkout, options, observer).await?;
            continue;
        }
        let Some(obstacle) = Obstacle::of(&launched) else { return launched };
        if let Obstacle::Taken { port } = obstacle {
            options.taken_ports.extend(port);
        }
        provision_again(host, provisioned, checkout, options).await?;
        if obstacle == Obstacle::NetworkGone {
            recreate_stopped(host, provisioned).await?;
        }
    }
    launch_once(host, provisioned, prebuilds, options, observer).await
}

async fn launch_once(
    host: &Host,
    provisioned: &mut Provisioned,
    prebuilds: &mut Prebuilds,
    options: &UpOptions,
    observer: Observer<'_>,
) -> Result<Launched> {
    StopHooks::save(host, &provisioned.slot, &provisioned.project, &provisioned.enabled)?;
    let mut setup = Setup::new(host, provisioned, options, observer)?;
    let are_steps_over = Cell::new(false);
    let early_steps = async {
        setup.run_early().await?;
        are_steps_over.set(true);
        Ok::<_, Error>(())
    };
    let containers = async {
        let databases = EarlyDatabases::create(host, provisioned, prebuilds, options, observer);
        let databases = Box::pin(databases).await?;
        // A first start that is cut short would leave half a database.
        let (started, early) = tokio::join!(
            Box::pin(databases.start(host)),
            create_and_copy_early(host, provisioned, options, observer)
        );
        prebuilds.note_first_start(started)?;
        complete_pending_copy(host, provisioned, early?, options, observer).await?;
        create_subpaths(host, provisioned).await?;
        prebuilds.save_first_start(host, provisioned, options, observer).await?;
        if !are_steps_over.get() {
            observer(Event::Step(Step::Setup));
        }
        Ok(())
    };
    tokio::try_join!(Box::pin(early_steps), Box::pin(containers))?;
    setup.guard_outputs(&provisioned.project).await;

    let failed =
        Box::pin(start_and_set_up(host, provisioned, &mut setup, prebuilds, options, observer))
            .await?;
    setup.finish_saving().await;
    Ok(Launched { failed, failed_step: setup.finish()? })
}
