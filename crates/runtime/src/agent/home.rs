//! Who a command runs as, and the folder in the container's volume that is its home.

use std::{fmt, io};

use serde::Serialize;
use tar::EntryType;

use crate::digest::sha256_hex;
use crate::engine::CHANGE_TIMEOUT;
use crate::{Engine, Error, ExecSpec, Result};

/// Where the container's volume is mounted. It belongs to root.
pub(super) const VOLUME_ROOT: &str = "/berth";
/// The folder that is a workspace's home.
pub(super) const HOME: &str = "home";
/// Holds each session's scratch folder.
const SESSIONS: &str = "sessions";
/// Holds a link for each user id that a session has claimed.
const USERS: &str = "users";
/// Holds a link for each session whose folder is ready. The engine tells a link's target without
/// running anything, so that is where the session's user id is kept.
const ACCOUNTS: &str = "seats";
/// What comes before the user id in the target of such a link.
const UID_PREFIX: &str = "/uid/";

const CLAIM_USER: &str = include_str!("claim_user.sh");

/// A user and a group, by number. It displays as `uid:gid`.
#[derive(Debug, Clone, Copy, Serialize)]
pub(super) struct User {
    pub(super) uid: u32,
    pub(super) gid: u32,
}

impl User {
    pub(super) const ROOT: Self = Self { uid: 0, gid: 0 };

    /// Reads a session's user id, which is also its group id.
    fn of_session(id: &str) -> Option<Self> {
        id.parse().ok().map(|id| Self { uid: id, gid: id })
    }
}

impl fmt::Display for User {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.uid, self.gid)
    }
}

/// How the runs in a container get their home folder.
#[derive(Debug, Clone, Copy, Serialize)]
pub(super) enum Home {
    /// All runs share one home, and run as this user.
    Lasting(User),
    /// Each session has a home and a user of its own.
    PerSession,
}

/// The user, home folder and umask that a run gets.
#[derive(Debug)]
pub(super) struct Account {
    pub(super) user: User,
    pub(super) home: String,
    pub(super) umask: &'static str,
}

impl Home {
    /// Makes the volume's top folders, before the container starts.
    pub(super) async fn prepare(self, engine: &Engine, container: &str) -> Result<()> {
        let entries = match self {
            Self::Lasting(user) => vec![Entry::Folder(HOME, user, 0o700)],
            Self::PerSession => vec![
                Entry::Folder(SESSIONS, User::ROOT, 0o711),
                Entry::Folder(USERS, User::ROOT, 0o700),
                Entry::Folder(ACCOUNTS, User::ROOT, 0o700),
            ],
        };
        create_entries(engine, container, &entries).await
    }

    /// The account for a run of `session`. A session's first run creates it.
    pub(super) async fn account(
        self,
        engine: &Engine,
        container: &str,
        session: &str,
    ) -> Result<Account> {
        if let Self::Lasting(user) = self {
            return Ok(Account { user, home: format!("{VOLUME_ROOT}/{HOME}"), umask: "022" });
        }

        let folder = format!("{SESSIONS}/{session}");
        let record = format!("{ACCOUNTS}/{session}");
        let user = match recorded_user(engine, container, &record).await? {
            Some(user) => user,
            None => {
                let user = claim_user(engine, container, session).await?;
                let target = format!("{UID_PREFIX}{}", user.uid);
                let entries = [Entry::Folder(&folder, user, 0o700), Entry::Link(&record, &target)];
                create_entries(engine, container, &entries).await?;
                user
            }
        };
        // The mask keeps what a session leaves in the shared /tmp to itself as well.
        Ok(Account { user, home: format!("{VOLUME_ROOT}/{folder}"), umask: "077" })
    }
}

/// The user id that the link `record` holds, if there is such a link.
async fn recorded_user(engine: &Engine, container: &str, record: &str) -> Result<Option<User>> {
    let link = engine.stat_path(container, &format!("{VOLUME_ROOT}/{record}")).await?;
    Ok(link.and_then(|link| User::of_session(link.link_target.strip_prefix(UID_PREFIX)?)))
}

/// Gives `session` a user id that no other session has.
async fn claim_user(engine: &Engine, container: &str, session: &str) -> Result<User> {
    // Starting from a digest of the name keeps the search short, however many sessions there are.
    let start = u16::from_str_radix(&sha256_hex(session.as_bytes())[..4], 16).unwrap_or_default();
    let claim = ExecSpec::new(["sh", "-c", CLAIM_USER, "sh", session, &start.to_string()]);
    let claim = claim.user(User::ROOT.to_string()).workdir(format!("{VOLUME_ROOT}/{USERS}"));
    let (exit, answer) = engine.capture(container, &claim).await?;
    User::of_session(answer.trim()).filter(|_| exit.success()).ok_or_else(|| {
        let cause = "the image lacks `sh`, `ln` or `readlink`, or the engine's disk is full";
        Error::AgentUnavailable { reason: format!("no user for the session: {cause}") }
    })
}

/// Something to make in the volume, by its path there.
enum Entry<'a> {
    /// A folder, with its owner and mode.
    Folder(&'a str, User, u32),
    /// A symbolic link, with its target.
    Link(&'a str, &'a str),
}

/// Makes `entries` in the volume. No process in the container may change a file's owner, so the
/// engine unpacks an archive instead.
async fn create_entries(engine: &Engine, container: &str, entries: &[Entry<'_>]) -> Result<()> {
    let archive = &archive(entries).map_err(Error::path(VOLUME_ROOT))?;
    let unpack = |id: String| async move {
        let operation = "make a home in the agent container";
        engine.unpack(operation, CHANGE_TIMEOUT, &id, VOLUME_ROOT, archive.clone()).await
    };
    engine.with_files_of(container, VOLUME_ROOT, unpack).await
}

/// A tar archive of `entries`.
fn archive(entries: &[Entry<'_>]) -> io::Result<Vec<u8>> {
    let header = |kind, owner: User, mode| {
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(kind);
        header.set_size(0);
        header.set_mode(mode);
        header.set_uid(owner.uid.into());
        header.set_gid(owner.gid.into());
        header
    };
    let mut archive = tar::Builder::new(Vec::new());
    for entry in entries {
        match *entry {
            Entry::Folder(path, owner, mode) => archive.append_data(
                &mut header(EntryType::Directory, owner, mode),
                path,
                io::empty(),
            ),
            Entry::Link(path, target) => archive.append_link(
                &mut header(EntryType::Symlink, User::ROOT, 0o777),
                path,
                target,
            ),
        }?;
    }
    archive.into_inner()
}
