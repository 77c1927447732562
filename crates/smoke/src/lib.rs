//! Classifies every command of a CLI and runs the ones that may be run.
//!
//! A [`Matrix`] is a parsed `smoke.toml`. [`Smoke`] checks it against its program and runs it.
//! Both reach the program through a [`Sandbox`], of which [`Host`] is the one that needs nothing
//! but this machine.
//!
//! ```
//! use smoke::{Host, Matrix, Selection, Smoke, Strictness};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! // The "program" is `env`, whose "commands" are other programs.
//! let text = r#"
//!     [program]
//!     command = ["env"]
//!
//!     [target]
//!     guard = { exec = ["test", "-e", "is-a-sandbox"] }
//!
//!     [resources.folder]
//!     create = ["mkdir", "{name}"]
//!     remove = ["rmdir", "{id}"]
//!
//!     [safe]
//!     ls = { contains = "{folder}" }
//!
//!     [dangerous]
//!     reboot = "Restarts the machine"
//! "#;
//! let dir = tempfile::tempdir()?;
//! std::fs::write(dir.path().join("is-a-sandbox"), "")?;
//!
//! let matrix = Matrix::parse(text, dir.path().join("smoke.toml"))?;
//! let host = Host::new(matrix.dir());
//! let report = Smoke::new(&matrix, &host).run(dir.path().join("state"), &Selection::all())?;
//!
//! assert!(report.succeeded(Strictness::Strict));
//! assert_eq!(report.counts().pass, 3);
//! assert_eq!(report.manual[0].command.to_string(), "reboot");
//! # Ok(())
//! # }
//! ```
//!
//! | To | Use |
//! |---|---|
//! | List a program's commands, or draft its matrix | [`Discovery`] |
//! | Find where a matrix and its program disagree, or add what it lacks | [`Smoke::check`], [`Smoke::add_missing`] |
//! | Run the cases, and follow them | [`Smoke::run`], [`Selection`], [`Event`] |
//! | Supply variables and secrets | [`Variables`] |
//! | Write JSON, Markdown or JUnit | [`Report`] |
//! | Run the program somewhere else | [`Sandbox`] |
//! | Give an editor the file's keys | [`schema`] |
//!
//! Every call blocks. Async callers use a blocking task, and stop it with a [`Cancel`].

mod address;
mod cancel;
mod capture;
mod category;
mod check;
mod command;
mod discover;
mod draft;
mod error;
mod event;
mod finding;
mod host;
mod json;
mod live;
mod matrix;
mod parallel;
mod pattern;
mod printable;
mod redact;
mod report;
mod run;
mod sandbox;
mod smoke;
mod suggest;
mod variables;

pub use address::Address;
pub use cancel::Cancel;
pub use category::Category;
pub use check::{CategoryCounts, CheckReport};
pub use command::CommandPath;
pub use discover::{Discovery, Leaf};
pub use error::Error;
pub use event::{Event, Phase};
pub use finding::{Finding, FindingKind, Location};
pub use host::Host;
pub use matrix::{Endpoint, FILE_NAME, Matrix, Place, schema};
pub use report::{
    CaseResult, Leak, LeakCause, ManualCheck, Report, Status, StatusCounts, Strictness, Transcript,
};
pub use run::{Selection, awaits_reset, end_daemons, forget};
pub use sandbox::{Exit, Invocation, Output, Sandbox, SandboxError};
pub use smoke::Smoke;
pub use variables::Variables;
