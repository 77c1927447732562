//! Snapshots, restores and forks, as their users see them.

mod databases;
mod kills;
mod leftovers;
mod scene;
mod sources;
mod undo;
mod unreadable;
mod whole;
