//! The data of a sandbox: snapshots, restores and forks.
