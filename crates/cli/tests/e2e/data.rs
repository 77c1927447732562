//! Snapshots, restores and forks, as their users see them.

mod databases;
mod kills;
mod scene;
mod sources;
