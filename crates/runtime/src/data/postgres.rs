//! Makes a copy of a running PostgreSQL as good as a copy of one that was shut down.
//!
//! Otherwise each server that starts on the copy syncs the whole folder and replays the log first.

use std::fmt;
use std::path::{Path, PathBuf};

use bollard::models::HostConfig;

use super::error::{DataError, Result};
use super::location::{Access, Location};
use super::script::Script;
use super::shell::{Job, Shell};
use super::storage::Storage;
use crate::{Engine, ExecSpec};

/// Prints the data folder, its owner, and then the files that mark unlogged tables.
const CHECKPOINT: &str = r#"
export PGPASSWORD="${POSTGRES_PASSWORD:-}"
psql -X -w -q -U "${POSTGRES_USER:-postgres}" -d postgres -c CHECKPOINT >/dev/null 2>&1
cd "${PGDATA:?}" && pwd && stat -c %u:%g . && find base -name '*_init'"#;

/// Recovers the data in the current folder and shuts down. `$@` are the server's options.
const RECOVER: &str = r#"rm -f postmaster.pid &&
postgres --single -D "$PWD" "$@" -c fsync=off template1 </dev/null"#;

/// Removes the log's segments after that of the last checkpoint. The server keeps those only to
/// write over them. A checkpoint at the very end of a segment may go on in the next.
const DROP_SPARE_LOG: &str = r#"control=$(pg_controldata .) &&
echo "$control" | grep -q 'cluster state: *shut down$' &&
last=$(echo "$control" | sed -n 's/.*REDO WAL file: *//p') && [ -f "pg_wal/$last" ] &&
if ! echo "$control" | grep -q 'checkpoint location:.*FF...$'; then
    find pg_wal/ -maxdepth 1 -name '????????????????????????' | while read -r segment; do
        if expr "x${segment##*/}" '>' "x$last" >/dev/null; then rm "$segment"; fi
    done
fi"#;

/// A running PostgreSQL server. `Debug` hides its options, which may hold a password.
#[derive(Clone)]
#[non_exhaustive]
pub struct Postgres {
    /// Where it keeps its data in its container.
    pub folder: PathBuf,
    /// Whether it has unlogged tables. Their rows are only in a copy of a stopped server.
    pub has_unlogged_tables: bool,
    image: String,
    options: Vec<String>,
    /// The user and group that own the data.
    owner: String,
}

impl Engine {
    /// Has the PostgreSQL in `container` write what it holds in memory, if its superuser can log in
    /// as in the official image. A copy that follows has little log to replay. `None` if the
    /// container's command is not that server.
    pub async fn checkpoint_postgres(&self, container: &str) -> Result<Option<Postgres>> {
        let Some(details) = self.inspect(container).await? else { return Ok(None) };
        let config = details.config.unwrap_or_default();
        let has_folder = config.env.iter().flatten().any(|pair| pair.starts_with("PGDATA="));
        let options = server_options(config.cmd.unwrap_or_default());
        let Some(options) = options.filter(|_| has_folder) else { return Ok(None) };

        let (exit, output) =
            self.capture(container, &ExecSpec::new(["sh", "-c", CHECKPOINT])).await?;
        let mut lines = output.lines();
        let (Some(0), Some(folder), Some(owner)) = (exit.code(), lines.next(), lines.next()) else {
            return Err(DataError::Helper { operation: "examine PostgreSQL".to_owned(), output });
        };
        Ok(Some(Postgres {
            folder: folder.into(),
            has_unlogged_tables: lines.next().is_some(),
            image: details.image.unwrap_or_default(),
            options,
            owner: owner.to_owned(),
        }))
    }
}

impl Storage {
    /// Runs the crash recovery of `server` on `copy`, and shuts it down. `target` is where the
    /// original is mounted. After a failure the copy is as good as before.
    pub async fn recover_postgres(
        &self,
        server: &Postgres,
        copy: &Location,
        target: &Path,
    ) -> Result<()> {
        let mut host = HostConfig::default();
        let copy = self.resolve_one(copy, Access::Write).await?;
        copy.mount(&mut host, &target.to_string_lossy(), Access::Write);

        let operation = format!("recover the database in {copy}");
        let opened = Shell::open_as(&self.engine, &server.image, &self.labels, host, &server.owner);
        let Some(mut shell) = opened.await? else {
            return Err(DataError::Helper { operation, output: "its image has no shell".into() });
        };
        let script = Script::new("cd")
            .arg(&server.folder)
            .then("set --")
            .args(&server.options)
            .then(RECOVER)
            .then(DROP_SPARE_LOG);
        let outcome = shell.run(&[Job { operation, script }], drop).await;
        shell.close(outcome.map(drop)).await
    }
}

/// The options of a `command` that runs the server. The image gives it a command of options alone.
fn server_options(mut command: Vec<String>) -> Option<Vec<String>> {
    match command.first()? {
        first if first.starts_with('-') => Some(command),
        first if Path::new(first).ends_with("postgres") => Some(command.split_off(1)),
        _ => None,
    }
}

impl fmt::Debug for Postgres {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Postgres").field("folder", &self.folder).finish_non_exhaustive()
    }
}
