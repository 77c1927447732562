//! Limits where commands can write, with Landlock.

use std::io;
use std::path::PathBuf;

use landlock::{
    ABI, AccessFs, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr, RulesetStatus, Scope,
    path_beneath_rules,
};

use super::on_own_thread;

/// Lets commands write only below some paths. Since Linux 6.12 it also keeps them from signalling
/// other programs.
#[derive(Debug)]
pub struct WriteLimit(RulesetCreated);

impl WriteLimit {
    /// `None` if the kernel has no Landlock. Paths that do not exist are left out.
    pub fn new(writable: &[PathBuf]) -> Option<Self> {
        // An older kernel enforces as much of this as it knows.
        let writes = AccessFs::from_write(ABI::V3);
        let ruleset = Ruleset::default().handle_access(writes).ok()?.scope(Scope::Signal).ok()?;
        let rules = path_beneath_rules(writable, writes);
        let limit = Self(ruleset.create().ok()?.add_rules(rules).ok()?);
        limit.apply(|| Ok(())).ok()?;
        Some(limit)
    }

    /// Calls `start` on a thread that is under the limit, as is every process that it starts.
    pub fn apply<T: Send>(&self, start: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
        on_own_thread(|| {
            let status = self.0.try_clone()?.restrict_self().map_err(io::Error::other)?;
            if status.ruleset == RulesetStatus::NotEnforced {
                return Err(io::ErrorKind::Unsupported.into());
            }
            start()
        })
    }
}
