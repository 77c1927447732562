//! Measures, empties and copies the data in volumes and host folders.
//!
//! It all goes through the engine, which can read files of any owner, and works with no network.
//! Where one of the caller's images has a shell, a helper container does the work. Otherwise the
//! engine's archive API does; [`Method`] compares the two.
//!
//! ```no_run
//! use runtime::data::{CopyPlan, DataError, Location};
//! use runtime::{Engine, Labels};
//!
//! async fn back_up(engine: &Engine) -> Result<(), DataError> {
//!     let labels = Labels::new().with("com.example.backup", "monday");
//!     let storage = engine.storage(&labels, ["postgres:17"])?;
//!     let backup = storage.create_volume("backup-monday", &labels).await?;
//!     let plan = CopyPlan::new().copy(Location::volume("shop_db"), backup).pausing(["shop-db-1"]);
//!     storage.copy(&plan, |event| println!("{event:?}"), std::future::pending()).await?;
//!     Ok(())
//! }
//! ```

mod archive;
mod archive_part;
mod copy;
mod create_folders;
mod empty_image;
mod engine_mounts;
mod error;
mod helper_image;
mod location;
mod mysql;
mod part;
mod pause;
mod plan;
mod postgres;
mod prune_guard;
mod redis;
mod script;
mod search;
mod shared_paths;
mod shell;
mod shell_commands;
mod storage;

pub use error::DataError;
pub use location::Location;
pub use part::{Filter, Part};
pub use plan::{CopyEvent, CopyPlan, CopyReport, Method};
pub use postgres::Postgres;
pub use search::SearchReport;
pub use storage::Storage;
