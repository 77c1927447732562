//! Random input that is the same on every run.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

pub(crate) fn samples<S: Strategy>(strategy: S, count: usize) -> Vec<S::Value> {
    let mut runner = TestRunner::deterministic();
    (0..count).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect()
}

/// Up to `most` of `pieces` in a row.
pub(crate) fn soup(pieces: &'static [&'static str], most: usize) -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(pieces), 0..=most).prop_map(|pieces| pieces.concat())
}

pub(crate) const TEMPLATE: &[&str] = &[
    "$",
    "$$",
    "{",
    "}",
    "}",
    "}",
    "}",
    "${SET",
    "${EMPTY",
    "${UNSET",
    "${Lower_1",
    "${SET:-",
    "${UNSET:-",
    "${EMPTY-",
    "${EMPTY:-",
    "${SET:+",
    "${EMPTY+",
    "${SET:?",
    "${EMPTY?",
    "$SET",
    "$UNSET",
    "${SET}",
    "$lower_1",
    "$Lower_1",
    ":",
    "-",
    "+",
    "?",
    "x",
    "1",
    " ",
    "é",
    "\n",
    "\\",
];

pub(crate) const ENV_VALUE: &[&str] = &[
    "'",
    "\"",
    "\\",
    "\\",
    "\\n",
    "\\t",
    "\\0",
    "\\0101",
    "$",
    "$$",
    "$SET",
    "${UNSET:-d}",
    "${FIRST}",
    "#",
    " #",
    " ",
    "\t",
    "=",
    ":",
    "a",
    "r",
    "7",
    "é",
    "日",
    "`",
    "\n",
    "\r",
    "\r\n",
    "\u{a0}",
    "\u{85}",
    "\u{2028}",
    "\u{feff}",
    "\x1b",
    "export ",
];
