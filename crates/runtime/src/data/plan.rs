//! The plan of a copy, its progress events and its report.

use std::time::Duration;

use super::error::{Result, invalid};
use super::{Location, Part};

/// Locations to copy as of one instant, and the containers to pause for that.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct CopyPlan {
    pub(super) transfers: Vec<Transfer>,
    /// The containers to pause.
    pub(super) writers: Vec<String>,
    pub(super) onto_new_volumes: bool,
    pub(super) expected_length: Option<u64>,
    pub(super) leaves_helper: bool,
}

/// One source and its target.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Transfer {
    pub(super) from: Location,
    pub(super) to: Location,
    pub(super) part: Part,
}

impl Transfer {
    /// Whether it is about a few files, in folders that hold other things too.
    pub(super) fn is_of_named_files(&self) -> bool {
        matches!(self.part, Part::Named(_))
    }
}

impl CopyPlan {
    /// A plan that copies nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Replaces all that `to` holds with a copy of `from`. Both must exist.
    #[must_use]
    pub fn copy(self, from: Location, to: Location) -> Self {
        self.copy_part(from, to, Part::All)
    }

    /// Replaces a part of `to` with the same part of `from`, and touches nothing else there.
    #[must_use]
    pub fn copy_part(mut self, from: Location, to: Location, part: Part) -> Self {
        self.transfers.push(Transfer { from, to, part });
        self
    }

    /// Says that the target volumes are new, and hold at most what an image put there. Where no
    /// shell can empty them, the copy is then laid over that, and does not fail with
    /// [`DataError::NeedsShell`](super::DataError::NeedsShell).
    #[must_use]
    pub fn onto_new_volumes(self, onto_new_volumes: bool) -> Self {
        Self { onto_new_volumes, ..self }
    }

    /// Has the copy fail with [`DataError::Altered`](super::DataError::Altered) unless the sources
    /// still have this [length](super::SearchReport::length). Without a shell it is not checked.
    #[must_use]
    pub fn expecting_length(self, length: impl Into<Option<u64>>) -> Self {
        Self { expected_length: length.into(), ..self }
    }

    /// Has a copy that succeeds return while its helper is still ending, which that does by itself.
    /// Until then the volumes can be used, but not removed or copied to.
    #[must_use]
    pub fn leaving_helper(self, leaves_helper: bool) -> Self {
        Self { leaves_helper, ..self }
    }

    /// Pauses these containers, given by name or id, for as long as the sources are read.
    #[must_use]
    pub fn pausing(mut self, containers: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.writers.extend(containers.into_iter().map(Into::into));
        self
    }
}

/// Refuses a target that shares files with a source or with another target.
pub(super) fn require_no_overlap(transfers: &[Transfer]) -> Result<()> {
    let transfers: Vec<_> = transfers.iter().filter(|each| !each.is_of_named_files()).collect();
    for (index, Transfer { to, .. }) in transfers.iter().enumerate() {
        let sources = transfers.iter().map(|transfer| &transfer.from);
        let other_targets = transfers.iter().take(index).map(|transfer| &transfer.to);
        if let Some(other) = sources.chain(other_targets).find(|other| to.overlaps(other)) {
            return Err(invalid(format!("cannot copy to {to}: it overlaps {other}")));
        }
    }
    Ok(())
}

/// A step of a copy.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum CopyEvent {
    /// These containers are now paused. Not sent when none of the plan's was running.
    #[non_exhaustive]
    Paused {
        /// As the plan names them.
        containers: Vec<String>,
    },
    /// Sent at the start, a few times a second, and at the end.
    #[non_exhaustive]
    Progress {
        /// The bytes so far, of all locations together. It never falls.
        copied: u64,
        /// The bytes in all. The archive API does not know them until the end.
        total: Option<u64>,
    },
    /// The paused containers run again.
    Resumed,
}

/// What a finished copy did.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct CopyReport {
    /// How it was done.
    pub method: Method,
    /// The size of the data, counted as [`Storage::measure`](super::Storage::measure) does.
    pub bytes: u64,
    /// How long containers were paused; zero if none was.
    pub paused_for: Duration,
}

/// How data is copied. Both ways keep owners, modes, modification times, and hard and symbolic
/// links, also for the location's own top folder.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    /// `cp -a` in a helper container. GNU's `cp` also keeps holes and extended attributes, and
    /// shares blocks where the file system can.
    #[non_exhaustive]
    Helper {
        /// The candidate image that served, or the empty one under the host's programs.
        image: String,
    },
    /// A tar stream out of the engine and back in. It needs no image, but is slower, cannot check
    /// for space beforehand, fills holes, and keeps times only to the second. While it runs, the
    /// engine holds back any inspection of its helpers, and so any inventory that selects them.
    Archive,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(pairs: &[(&str, &str)]) -> std::result::Result<(), String> {
        let location = |name: &str| {
            if name.starts_with('/') { Location::folder(name) } else { Location::volume(name) }
        };
        let mut plan = CopyPlan::new();
        for (from, to) in pairs {
            plan = plan.copy(location(from), location(to));
        }
        require_no_overlap(&plan.transfers).map_err(|error| error.to_string())
    }

    #[test]
    fn sources_may_overlap_each_other() {
        assert_eq!(check(&[("a", "b"), ("a", "c"), ("/d", "/data"), ("/d/e", "e")]), Ok(()));
    }

    #[test]
    fn a_target_may_overlap_nothing() {
        for (pairs, expected) in [
            (&[("a", "a")][..], "volume a: it overlaps volume a"),
            (&[("a", "b"), ("b", "c")], "volume b: it overlaps volume b"),
            (&[("a", "c"), ("b", "c")], "volume c: it overlaps volume c"),
            (&[("/a", "/a/b")], "folder /a/b: it overlaps folder /a"),
            (&[("/a/b", "/a")], "folder /a: it overlaps folder /a/b"),
            (&[("a", "/c"), ("b", "/c/d")], "folder /c/d: it overlaps folder /c"),
        ] {
            assert_eq!(check(pairs), Err(format!("cannot copy to {expected}")));
        }
    }
}
