//! The data types, errors and events that the layers above share. Nothing here touches files, git
//! or the engine.

mod bind;
mod copy;
mod error;
mod event;
mod focus;
mod hints;
mod host_names;
mod isolation;
mod launcher;
mod notice;
mod place;
mod problem;
mod relay_program;
mod setup;
mod source;
mod start_failure;
mod status;
mod target;
mod timings;
mod unsaved;

pub(crate) use self::bind::Bind;
pub use self::copy::{Copied, Quiesce, UndoCopy};
pub use self::error::{Error, ErrorKind, Result};
pub use self::event::{Event, Observer, Step};
pub use self::focus::{Focus, LeftPort, LeftReason};
pub use self::host_names::HostNames;
pub(crate) use self::host_names::host_name;
pub(crate) use self::isolation::has_known_scheme;
pub use self::isolation::{Doubt, Isolation, PublishedPort, Rewrite, Shared, TrackedAddress};
pub use self::launcher::Launcher;
pub use self::notice::Notice;
pub(crate) use self::notice::NoticeKind;
pub use self::place::Place;
pub use self::problem::Problem;
pub use self::relay_program::RelayProgram;
pub use self::setup::{SetupEvent, SetupPhase, SetupState, SetupStatus};
pub use self::source::Source;
pub use self::start_failure::{Aftermath, StartCause, StartFailure};
pub use self::status::{ProcessDetails, ServiceState, ServiceStatus, State, Status};
pub use self::target::{Scope, Target};
pub use self::timings::{ServiceTime, StepTime, Stopwatch, Timings};
pub use self::unsaved::Unsaved;
