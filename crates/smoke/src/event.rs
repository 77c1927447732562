//! The progress events of a run.

use crate::{CaseResult, Transcript};

/// Progress of a run. It may come from several threads, and is already redacted.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// The cases have been selected.
    #[non_exhaustive]
    Planned {
        /// How many results it will report.
        cases: usize,
    },
    /// A new phase has begun.
    Phase(Phase),
    /// A case has begun.
    #[non_exhaustive]
    Started {
        /// What its [`CaseResult::title`] will be.
        title: &'a str,
    },
    /// A call has ended, whether a case, fixture, guard, inventory or clean-up. For verbose output.
    Called(&'a Transcript),
    /// A case has its result.
    Finished(&'a CaseResult),
    /// Discovery has left a word out, or has not read a command's help. This says which, and why.
    Note(&'a str),
}

/// The stages of a run, in order. Those with nothing to do are left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Phase {
    /// Finishing the clean-up of an earlier run.
    Recovering,
    /// Proving that the target is a sandbox.
    Proving,
    /// Saving the sandbox's data.
    Checkpointing,
    /// Running cases.
    Running,
    /// Removing the resources that cases shared.
    CleaningUp,
    /// Putting the sandbox's data back.
    Resetting,
}
