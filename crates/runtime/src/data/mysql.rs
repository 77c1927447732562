//! Has a running MySQL or MariaDB put in its files all that a copy of them needs.
//!
//! Otherwise the copy's MyISAM tables are marked as crashed, and with some settings it lacks the last
//! second's commits.

use super::error::Result;
use crate::{Engine, ExecSpec};

/// Closes the tables, and prints when InnoDB writes a commit to its log.
const FLUSH: &str = r#"
export MYSQL_PWD="${MARIADB_ROOT_PASSWORD:-${MYSQL_ROOT_PASSWORD:-}}"
"$(command -v mariadb || command -v mysql)" -u root -N -B 2>/dev/null \
    -e 'FLUSH LOCAL TABLES; SELECT @@innodb_flush_log_at_trx_commit'"#;

impl Engine {
    /// Has the MySQL or MariaDB in `container` write its tables, and returns whether its files are
    /// whole now. If not, only a stop makes them so: its superuser cannot log in as in the official
    /// images, or it writes commits later.
    pub async fn flush_mysql(&self, container: &str) -> Result<bool> {
        let (exit, output) = self.capture(container, &ExecSpec::new(["sh", "-c", FLUSH])).await?;
        Ok(exit.code() == Some(0) && matches!(output.trim(), "1" | "2" | "3"))
    }
}
