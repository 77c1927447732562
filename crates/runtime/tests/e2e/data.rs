//! Copying, measuring and emptying data, by helper container and by archive.

mod fidelity;
mod guards;
mod instant;
mod parts;
mod scene;
