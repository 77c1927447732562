//! A sandbox's data: snapshots, checkpoints, and starting from a copy of another stack's.
//!
//! Data is whatever a stack keeps in its volumes and its writable git-ignored folders, and the
//! database files and uploads among its source. Files are copied, so any database works. A copy is
//! of one instant: the containers and processes that write are paused for it.
//!
//! - [`UpOptions::from`](crate::UpOptions::from) starts a sandbox from a [`Source`].
//! - [`Sandbox::save`](crate::Sandbox::save) and [`Sandbox::restore`](crate::Sandbox::restore)
//!   work with [`Snapshot`]s, which belong to the repository.
//! - [`Sandbox::checkpoint`](crate::Sandbox::checkpoint) and
//!   [`Sandbox::reset`](crate::Sandbox::reset) work with one unnamed copy of the sandbox's own.
//! - [`Sandbox::undo`](crate::Sandbox::undo) brings back what any of those replaced.
//!
//! Each of these futures may be dropped, and its process killed, at any moment. Call
//! [`Berth::recover`](crate::Berth::recover) afterwards to resume what it had paused.

mod abandoned;
mod anonymous_volumes;
mod checks;
mod contents;
mod empty;
mod main_stack;
mod matching;
mod origin;
mod packages;
mod parts;
mod pending;
mod sandbox_contents;
mod saved_copy;
mod services;
mod set_aside;
mod snapshot;
mod snapshot_store;
mod source;
mod transfer;
mod undo;
mod worktree_data;

pub use self::abandoned::AbandonedSnapshot;
pub(crate) use self::abandoned::{abandoned_snapshots, link_snapshots, remove_abandoned_snapshot};
pub(crate) use self::anonymous_volumes::{
    hold_anonymous_volumes, mark_anonymous_volumes_held, note_anonymous_volumes,
    reattach_anonymous_volumes, remove_anonymous_volumes,
};
pub(crate) use self::checks::{
    check_copies, check_data_files, check_slot_data_files, drop_engine_of_copies,
    protect_from_prune, upgrade_copies,
};
pub(crate) use self::contents::{Contents, anonymous_volumes_of, mount_reaches, service_of};
pub(crate) use self::empty::{empty_places, remove_first_copy};
pub(crate) use self::main_stack::main_project_name;
pub(crate) use self::matching::Matching;
pub(crate) use self::origin::{OpenOrigin, Origin, open_origin, open_prebuild, require_intact};
pub(crate) use self::packages::{is_linked_worktree, is_package_mount, is_tool_folder};
pub(crate) use self::parts::part_to_save;
pub(crate) use self::pending::{
    PendingCopy, abandoned_restores, has_pending_copy, pending_copy, readable_pending_copy,
    remove_pending_copy, save_pending_copy, unfinished_restores,
};
pub(crate) use self::sandbox_contents::{
    contents_of, has_content, has_data, owns_data, replaceable_contents, volumes_of,
};
pub(crate) use self::saved_copy::{
    CopyOwner, Destination, remove_saved_copy, save_checked_copy, save_copy,
};
pub(crate) use self::services::kill_services;
pub(crate) use self::set_aside::put_back_set_aside;
pub use self::snapshot::{SaveOptions, Snapshot};
pub(crate) use self::snapshot::{
    check_snapshot_name, checked_snapshots, list_snapshots, remove_snapshot,
};
pub(crate) use self::snapshot_store::SnapshotStore;
pub(crate) use self::source::{ChosenSource, DataRequest, check_source, choose_source};
pub(crate) use self::transfer::{Transfer, check_space, run_transfer, slot_storage, transfer_into};
pub(crate) use self::undo::{
    begin_roll_back, choose_undo_copy, has_outgoing, is_replacing_data, keep_outgoing_for_undo,
    outgoing_replacement, remove_spent_copies, replace_damaged_pending, save_outgoing,
};
pub(crate) use self::worktree_data::{
    database_files, disposable_folders, is_upload_folder, writable_mounts,
};
pub use crate::model::{Copied, Place, Quiesce, Source, UndoCopy};
pub use crate::state::CopiesHeld;
