//! A worktree's resolved project: its Compose model, variables, secrets, files and builds.

pub(crate) mod build;
pub(crate) mod compose_settings;
pub(crate) mod files;
pub(crate) mod plain_compose;
pub(crate) mod reader;
pub(crate) mod remote_files;
pub(crate) mod secrets;
pub(crate) mod unpublished;
pub(crate) mod used_variables;
pub(crate) mod variables;
