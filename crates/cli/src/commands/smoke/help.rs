//! What `init`, `discover` and `check` share: reading a program's help, with a spinner.

use std::path::Path;

use smoke::{Matrix, Place};
use smoke_sandbox::{HelpOptions, MatrixHelp, ProgramHelp};

use super::cancel::cancel_on_signal;
use super::render::SmokeProgress;
use super::shell_variables;
use crate::context::Context;
use crate::failure::Failure;
use crate::ui::Progress;

/// Prepares to read the help of a program that has no matrix.
pub(super) async fn of_program(
    context: &Context,
    program: Vec<String>,
    place: Place,
    dir: &Path,
) -> Result<ProgramHelp, Failure> {
    let progress = Progress::new();
    let observer = |event| progress.show(event);
    let target = context.target();
    let shell = shell_variables();
    Ok(ProgramHelp::open(&context.berth, &target, program, place, dir, &shell, &observer).await?)
}

/// Prepares to read the help of the program in a matrix.
pub(super) async fn of_matrix(context: &Context, matrix: Matrix) -> Result<MatrixHelp, Failure> {
    let progress = Progress::new();
    let observer = |event| progress.show(event);
    let target = context.target();
    Ok(MatrixHelp::open(&context.berth, &target, matrix, shell_variables(), &observer).await?)
}

/// Shows a spinner and the notes while `work` reads help. A signal cancels it.
pub(super) async fn read<T>(
    work: impl AsyncFnOnce(HelpOptions) -> smoke_sandbox::Result<T>,
) -> Result<T, Failure> {
    let progress = SmokeProgress::new(false);
    progress.set_message("reading the program's help");
    let notes = progress.clone();
    let work = async |cancel| {
        work(HelpOptions { cancel, on_event: Box::new(move |event| notes.show(event)) }).await
    };
    Ok(cancel_on_signal(&progress, work).await?.value)
}
