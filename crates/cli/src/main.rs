//! A running copy of your Docker Compose stack for every git worktree.

fn main() {}
