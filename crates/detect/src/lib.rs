//! Reads a Docker Compose project as Compose does, with the place of every fact.
