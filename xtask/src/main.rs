//! Sets up, demonstrates and tests berth.

fn main() {}
