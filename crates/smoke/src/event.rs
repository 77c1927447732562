use crate::{CaseResult, Transcript};

/// Progress of a run. It may come from several threads, and is already redacted.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// The run will report this many results.
    Planned(usize),
    /// The run has moved on.
    Phase(Phase),
    /// The case with this title has begun.
    Started(&'a str),
    /// A call has ended, whether a case, fixture, guard, inventory or clean-up. For verbose output.
    Called(&'a Transcript),
    /// A case has its result.
    Finished(&'a CaseResult),
}

/// The stages of a run, in order. Those with nothing to do are left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
