//! The life of a sandbox: slot, isolation, secrets, files and worktree.
