//! The parts of `[[setup]]` and `[[teardown]]`. `ops/up/setup/` puts them in order.
//!
//! - Is a step up to date? [`digest`] sums up its command and its [`inputs`], and [`need`] holds
//!   that against the sandbox's record. [`data`] keeps the record true to the data, whose loss
//!   [`storage`] and [`memory`] notice. [`effects`] finds out what else a step has changed.
//! - [`job`] runs one command, with its [`output`] in a log. [`under_way`] notes it first, so that
//!   it can be ended after a kill.
//! - [`step_list`] records each run, and [`status`] tells how the steps are doing.

mod data;
mod digest;
mod effects;
mod inputs;
mod job;
mod memory;
mod need;
mod output;
mod status;
mod step_list;
mod storage;
mod under_way;

pub(crate) use self::data::{
    adopt_data_steps, forbid_once_on_foreign_data, hand_over_to_compose, review_data,
    should_start_over,
};
pub(crate) use self::digest::step_digests;
pub(crate) use self::effects::{Effects, changed_worktree_file, is_scratch, lasting_changes};
pub(crate) use self::inputs::{input_files, lacks_inputs};
pub(crate) use self::job::{Job, JobFailure, Launch};
pub(crate) use self::memory::{memory_folders, review_data_in_memory};
pub(crate) use self::need::Need;
pub(crate) use self::status::{log_file, step_statuses};
pub(crate) use self::step_list::StepList;
pub(crate) use self::storage::{is_secondary, note_storage};
pub(crate) use self::under_way::{MARK_LABEL, end_abandoned_jobs};
