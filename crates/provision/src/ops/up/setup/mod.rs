//! `[[setup]]` and `[[teardown]]`: which commands run, when, and where.
//!
//! 1. [`prepare`] checks the steps, and what has become of the data since they last ran.
//! 2. [`runner`] goes through the steps in order. The early ones run while containers are created.
//! 3. [`start`] starts the stack and has the others run, also where a service needs them first.
//!
//! [`launch`] makes the command of a step or a [`teardown`], and [`undo_copy`] saves the data that a
//! `once` step is asked to run on.

mod launch;
mod prepare;
mod runner;
mod start;
mod teardown;
mod undo_copy;

pub(super) use self::prepare::{prepare_steps, source_to_start_over};
pub(super) use self::runner::{Setup, StepFailure};
pub(super) use self::start::{is_sickness, start_and_set_up};
pub(crate) use self::teardown::run_teardowns;
