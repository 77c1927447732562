use std::io;
use std::process::ExitCode;

use smoke::{CategoryCounts, CheckReport};
use smoke_sandbox::AllowedFolders;

use super::flags::MatrixFlags;
use super::help;
use super::render::counted;
use crate::context::Context;
use crate::failure::Outcome;
use crate::ui;

/// Compare smoke.toml with the program's commands and flags
#[derive(Debug, clap::Args)]
#[command(after_help = "\
It runs no case, and exits 1 on any finding.

Examples:
  berth smoke check
  berth smoke check --file tools/smoke.toml --json")]
pub(super) struct Args {
    #[command(flatten)]
    matrix: MatrixFlags,
}

impl Args {
    pub(super) async fn run(self, context: &Context) -> Outcome {
        let matrix = self.matrix.load(context, &AllowedFolders::All)?;
        let matrix = help::of_matrix(context, matrix).await?;
        let report = help::read(async |options| matrix.check(options).await).await?;
        context.report(&report, print)?;
        Ok(if report.is_clean() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

fn print(report: &CheckReport) -> io::Result<()> {
    for finding in &report.findings {
        ui::print_prose(finding)?;
    }
    let CategoryCounts { safe, write_sandbox, dangerous, .. } = report.counts;
    ui::print(format!(
        "{}: {safe} SAFE, {write_sandbox} WRITE_SANDBOX, {dangerous} DANGEROUS; {}",
        counted(safe + write_sandbox + dangerous, "command"),
        counted(report.findings.len(), "finding"),
    ))
}
