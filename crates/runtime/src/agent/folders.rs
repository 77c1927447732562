//! Who a command runs as, and the folder in the container's volume that is its home.

use std::{fmt, io};

use bollard::query_parameters::UploadToContainerOptions;
use serde::Serialize;

use crate::engine::CHANGE;
use crate::{Engine, Error, ExecSpec, Result};

/// Where the container's volume is mounted. It belongs to root.
pub(super) const VOLUME_ROOT: &str = "/berth";
const HOME: &str = "home";
const SESSIONS: &str = "sessions";

/// Prints the session's user id, and `ready` if its folder exists.
const CLAIM_USER: &str = include_str!("claim_user.sh");

#[derive(Debug, Clone, Copy, Serialize)]
pub(super) struct User {
    pub(super) uid: u32,
    pub(super) gid: u32,
}

impl User {
    pub(super) const ROOT: Self = Self { uid: 0, gid: 0 };
}

impl fmt::Display for User {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.uid, self.gid)
    }
}

#[derive(Debug, Clone, Copy, Serialize)]
pub(super) enum Home {
    /// One for all runs, which are all this user's.
    Lasting(User),
    /// One for each session, with a user of its own.
    PerSession,
}

/// A run's place in its container.
#[derive(Debug)]
pub(super) struct Seat {
    pub(super) user: User,
    pub(super) home: String,
    pub(super) umask: &'static str,
}

impl Home {
    /// Lays the volume out, before the container starts.
    pub(super) async fn prepare(self, engine: &Engine, container: &str) -> Result<()> {
        match self {
            Self::Lasting(user) => make_folder(engine, container, HOME, user, 0o700).await,
            Self::PerSession => make_folder(engine, container, SESSIONS, User::ROOT, 0o711).await,
        }
    }

    pub(super) async fn seat(
        self,
        engine: &Engine,
        container: &str,
        session: &str,
    ) -> Result<Seat> {
        if let Self::Lasting(user) = self {
            return Ok(Seat { user, home: format!("{VOLUME_ROOT}/{HOME}"), umask: "022" });
        }
        let folder = format!("{SESSIONS}/{session}");
        let claim = ExecSpec::new(["sh", "-c", CLAIM_USER, "sh", session, &folder]);
        let claim = claim.user(User::ROOT.to_string()).workdir(VOLUME_ROOT);
        let (exit, answer) = engine.capture(container, &claim).await?;
        let mut words = answer.split_whitespace();
        let Some(uid) = words.next().and_then(|uid| uid.parse().ok()).filter(|_| exit.success())
        else {
            let reason = "the image lacks `sh`, `ln` or `readlink`, or the engine's disk is full";
            return Err(Error::AgentUnavailable {
                reason: format!("no user for the session: {reason}"),
            });
        };
        let user = User { uid, gid: uid };
        if words.next().is_none() {
            make_folder(engine, container, &folder, user, 0o700).await?;
        }
        // The mask keeps what a session leaves in the shared /tmp to itself as well.
        Ok(Seat { user, home: format!("{VOLUME_ROOT}/{folder}"), umask: "077" })
    }
}

/// Nobody in the container may give a file away, so the engine unpacks an archive of one folder.
async fn make_folder(
    engine: &Engine,
    container: &str,
    path: &str,
    owner: User,
    mode: u32,
) -> Result<()> {
    let archive = folder_archive(path, owner, mode).map_err(Error::path(path))?;
    let options = UploadToContainerOptions { path: VOLUME_ROOT.to_owned(), ..Default::default() };
    let body = bollard::body_full(archive.into());
    let operation = format!("make {VOLUME_ROOT}/{path} in the agent container");
    engine.call(operation, CHANGE, |d| d.upload_to_container(container, Some(options), body)).await
}

fn folder_archive(path: &str, owner: User, mode: u32) -> io::Result<Vec<u8>> {
    let mut header = tar::Header::new_gnu();
    header.set_entry_type(tar::EntryType::Directory);
    header.set_size(0);
    header.set_mode(mode);
    header.set_uid(owner.uid.into());
    header.set_gid(owner.gid.into());
    let mut archive = tar::Builder::new(Vec::new());
    archive.append_data(&mut header, path, io::empty())?;
    archive.into_inner()
}
