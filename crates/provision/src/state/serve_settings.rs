//! The port and the token of `berth serve`, and the lock that it holds while it runs.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};

use super::host::Host;
use super::lock_file::open_for_locking;
use crate::base::disk::{self, Stored};
use crate::base::file_error::IoContext;
use crate::base::random::{LETTERS_AND_DIGITS, random_text};
use crate::model::{Problem, Result};

/// It is below the ports at which the search for a sandbox's own begins.
const DEFAULT_PORT: u16 = 7420;
const TOKEN_LENGTH: usize = 32;
/// How often the lock is tried, as a command that asks whether it is held has it for a moment.
const LOCK_ATTEMPTS: usize = 20;

/// What `berth serve` keeps from one run to the next, so that links and open tabs go on working.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ServeSettings {
    /// The port that it last had.
    pub port: u16,
    token: SecretString,
}

/// The content of `serve.json`.
#[derive(Serialize, Deserialize)]
struct Saved {
    port: u16,
    token: String,
}

impl Stored for Saved {
    const VERSION: u32 = 1;
}

/// While this is held, other commands show sandboxes by their host names.
#[derive(Debug)]
#[must_use]
pub struct ServeLock {
    _file: File,
}

impl ServeSettings {
    /// The saved settings. The first call makes the token.
    pub(crate) fn load_or_create(host: &Host) -> Result<Self> {
        if let Some(Saved { port, token }) = disk::load(&settings_file(host.home()))? {
            return Ok(Self { port, token: token.into() });
        }
        let token = random_text(LETTERS_AND_DIGITS, TOKEN_LENGTH)?.into();
        let settings = Self { port: DEFAULT_PORT, token };
        settings.save(host)?;
        Ok(settings)
    }

    pub(crate) fn save(&self, host: &Host) -> Result<()> {
        disk::create_private_dir(host.home())?;
        let saved = Saved { port: self.port, token: self.token().to_owned() };
        Ok(disk::save(&settings_file(host.home()), &saved)?)
    }

    /// The secret without which nothing can be seen or pressed on the fleet's page.
    pub fn token(&self) -> &str {
        self.token.expose_secret()
    }
}

/// Takes the lock, and fails if another `berth serve` has it.
pub(crate) fn lock_for_serve(host: &Host) -> Result<ServeLock> {
    disk::create_private_dir(host.home())?;
    let path = lock_file(host);
    let file = open_for_locking(&path)?;
    for _ in 0..LOCK_ATTEMPTS {
        match file.try_lock() {
            Ok(()) => return Ok(ServeLock { _file: file }),
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
            Err(TryLockError::Error(error)) => return Ok(Err(error).on("lock", &path)?),
        }
    }
    let port = serve_port(host.home());
    Err(Problem::new(format!("`berth serve` is running already, on port {port}"))
        .hint("print the link to its page: berth serve --link")
        .refused())
}

/// The port that `berth serve` has, or will have unless it is given another.
pub(crate) fn serve_port(home: &Path) -> u16 {
    // `berth serve` itself reports a file that cannot be read.
    let saved: Option<Saved> = disk::load(&settings_file(home)).ok().flatten();
    saved.map_or(DEFAULT_PORT, |saved| saved.port)
}

/// Whether `berth serve` is running.
pub(crate) fn is_serving(host: &Host) -> bool {
    let file = File::open(lock_file(host));
    file.is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

fn settings_file(home: &Path) -> PathBuf {
    home.join("serve.json")
}

fn lock_file(host: &Host) -> PathBuf {
    host.home().join("serve.lock")
}
