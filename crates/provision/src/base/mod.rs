//! The building blocks of every layer: names, paths, labels, versioned files and child processes.

pub(crate) mod args;
pub(crate) mod child;
pub(crate) mod clock;
pub(crate) mod database_file;
pub(crate) mod digest;
pub(crate) mod disk;
pub(crate) mod environment;
pub(crate) mod file_error;
pub(crate) mod git_pointer;
pub(crate) mod labels;
pub(crate) mod names;
pub(crate) mod parallel;
pub(crate) mod paths;
pub(crate) mod pattern;
pub(crate) mod process;
pub(crate) mod quote;
pub(crate) mod random;
pub(crate) mod rotating_log;
pub(crate) mod spelling;
pub(crate) mod thread;
pub(crate) mod tree;
