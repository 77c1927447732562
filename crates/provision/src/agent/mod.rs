//! The agent container of a sandbox, and what the host may trust after it has run.
