//! The original ports that lead to the sandbox which has the focus.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

/// Which of the project's original ports on `localhost` lead to a sandbox.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Focus {
    /// The TCP ports that do.
    pub ports: BTreeSet<u16>,
    /// The ports that do not.
    pub left: Vec<LeftPort>,
}

/// An original port that does not lead to the sandbox which has the focus.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LeftPort {
    /// The original port.
    pub port: u16,
    /// Why it does not.
    pub reason: LeftReason,
}

/// Why a port was left. It displays as a phrase.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LeftReason {
    /// Something else had it when the project came to name it.
    InUse,
    /// The user asked for that.
    Skipped,
    /// This user may not listen on it.
    Privileged,
    /// It is published for UDP or SCTP. The same number may be forwarded for TCP.
    NotTcp,
}

impl Focus {
    /// The ports that were left for `reason`.
    pub fn left_as(&self, reason: LeftReason) -> BTreeSet<u16> {
        self.left.iter().filter(|left| left.reason == reason).map(|left| left.port).collect()
    }
}

impl fmt::Display for LeftReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::InUse => "in use by something else",
            Self::Skipped => "skipped",
            Self::Privileged => "only root may listen there",
            Self::NotTcp => "only TCP is forwarded",
        })
    }
}
