//! Classifies every command of a CLI and runs the ones that may be run.
