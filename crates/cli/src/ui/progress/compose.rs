//! Printing Compose's own output when standard error is not a terminal.

use std::collections::{BTreeSet, VecDeque};

use crate::ui::say;

/// How many printed lines are remembered: as many as an error from Compose can repeat.
const REMEMBERED: usize = 20;

/// Prints Compose's lines about pulls, builds and problems, without repeats.
#[derive(Debug, Default)]
pub(super) struct ComposeLines {
    /// The latest line, not printed yet. If Compose fails now, this is its error, which berth
    /// prints as its own.
    held: Option<String>,
    shown: VecDeque<String>,
    /// The warnings so far, without their times. Each run of Compose gives them again.
    warnings: BTreeSet<String>,
}

impl ComposeLines {
    pub(super) fn push(&mut self, line: &str) {
        let warning = line.split_once(" level=warning ").map(|(_, warning)| warning.to_owned());
        let is_repeated = warning.is_some_and(|warning| !self.warnings.insert(warning))
            || self.held.as_deref() == Some(line);
        if !runtime::is_routine_line(line) && !is_repeated {
            self.flush();
            self.held = Some(line.to_owned());
        }
    }

    /// Prints the line that was held back, once it is clear that Compose has not failed with it.
    pub(super) fn flush(&mut self) {
        let Some(line) = self.held.take() else { return };
        say(format!("  {line}"));
        if self.shown.len() == REMEMBERED {
            self.shown.pop_front();
        }
        self.shown.push_back(line);
    }

    pub(super) fn has_shown(&self, line: &str) -> bool {
        self.held.as_deref() != Some(line) && self.shown.iter().any(|shown| shown == line)
    }
}
