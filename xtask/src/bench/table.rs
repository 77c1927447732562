//! The figures, and the Markdown table of them.

use super::measure::Usage;

/// The factor by which a ratio may exceed a [`Target::About`].
const TOLERANCE: f64 = 1.25;

/// One line of the table.
pub(super) struct Line {
    job: String,
    result: Figure,
    against: Option<Comparison>,
    target: Option<Target>,
}

/// What a line's result is compared with.
struct Comparison {
    job: String,
    result: Figure,
}

/// The limit that a line should keep.
#[derive(Clone, Copy)]
enum Target {
    /// The highest ratio of the medians.
    AtMost(f64),
    /// The most seconds by which the median may exceed the other.
    AddsAtMost(f64),
    /// The expected ratio of the medians, within [`TOLERANCE`].
    About(f64),
    /// The amount that every sample must stay below, and its unit.
    Under(f64, &'static str),
}

/// A job's samples, or a result in words.
enum Figure {
    Seconds(Vec<f64>),
    Megabytes(Vec<f64>),
    Percent(f64),
    Text(String),
}

/// The range and median of some samples.
struct Summary {
    min: f64,
    median: f64,
    max: f64,
}

impl Line {
    pub(super) fn time(job: impl Into<String>, seconds: &[f64]) -> Self {
        Self::new(job, Figure::Seconds(seconds.to_vec()))
    }

    pub(super) fn memory(job: &str, runs: &[Usage], limit: f64) -> Self {
        let peaks = Figure::Megabytes(runs.iter().filter_map(|run| run.megabytes).collect());
        Self {
            target: Some(Target::Under(limit, " MB")),
            ..Self::new(format!("{job}, peak memory"), peaks)
        }
    }

    pub(super) fn megabytes(job: &str, megabytes: f64, limit: f64) -> Self {
        let figure = Figure::Megabytes(vec![megabytes]);
        Self { target: Some(Target::Under(limit, " MB")), ..Self::new(job, figure) }
    }

    pub(super) fn percent(job: &str, percent: f64, limit: f64) -> Self {
        Self { target: Some(Target::Under(limit, "%")), ..Self::new(job, Figure::Percent(percent)) }
    }

    pub(super) fn text(job: impl Into<String>, text: String) -> Self {
        Self::new(job, Figure::Text(text))
    }

    fn new(job: impl Into<String>, result: Figure) -> Self {
        Self { job: job.into(), result, against: None, target: None }
    }

    pub(super) fn against(self, job: impl Into<String>, seconds: &[f64]) -> Self {
        let comparison = Comparison { job: job.into(), result: Figure::Seconds(seconds.to_vec()) };
        Self { against: Some(comparison), ..self }
    }

    pub(super) fn at_most(self, ratio: f64) -> Self {
        Self { target: Some(Target::AtMost(ratio)), ..self }
    }

    pub(super) fn adds_at_most(self, seconds: f64) -> Self {
        Self { target: Some(Target::AddsAtMost(seconds)), ..self }
    }

    pub(super) fn about(self, ratio: f64) -> Self {
        Self { target: Some(Target::About(ratio)), ..self }
    }

    /// The median of the result, divided by that of what it is compared with.
    fn ratio(&self) -> Option<f64> {
        Some(self.result.summary()?.median / self.against.as_ref()?.result.summary()?.median)
    }

    /// `None` if there is no target, or nothing was measured.
    fn meets_target(&self) -> Option<bool> {
        Some(match self.target? {
            Target::AtMost(limit) => self.ratio()? <= limit,
            Target::AddsAtMost(seconds) => {
                let other = self.against.as_ref()?.result.summary()?;
                self.result.summary()?.median <= other.median + seconds
            }
            Target::About(expected) => self.ratio()? <= expected * TOLERANCE,
            Target::Under(limit, _) => self.result.summary()?.max < limit,
        })
    }

    fn cells(&self) -> [String; 7] {
        let target = match self.target {
            Some(Target::AtMost(limit)) => format!("≤ {limit:.2}"),
            Some(Target::AddsAtMost(seconds)) => format!("≤ +{:.0} ms", seconds * 1000.0),
            Some(Target::About(expected)) => format!("about {expected}"),
            Some(Target::Under(limit, unit)) => format!("< {limit}{unit}"),
            None => String::new(),
        };
        let met = match self.meets_target() {
            Some(true) => "yes",
            Some(false) => "**no**",
            None => "",
        };
        let against = self.against.as_ref();
        [
            self.job.clone(),
            self.result.cell(),
            against.map(|other| other.job.clone()).unwrap_or_default(),
            against.map(|other| other.result.cell()).unwrap_or_default(),
            self.ratio().map(|ratio| format!("{ratio:.2}")).unwrap_or_default(),
            target,
            met.to_owned(),
        ]
    }
}

impl Figure {
    /// `None` if there are no samples.
    fn summary(&self) -> Option<Summary> {
        let mut sorted = match self {
            Self::Seconds(samples) | Self::Megabytes(samples) => samples.clone(),
            Self::Percent(percent) => vec![*percent],
            Self::Text(_) => return None,
        };
        sorted.sort_by(f64::total_cmp);

        let min = *sorted.first()?;
        let max = *sorted.last()?;
        let median = sorted[sorted.len() / 2].midpoint(sorted[(sorted.len() - 1) / 2]);
        Some(Summary { min, median, max })
    }

    fn cell(&self) -> String {
        if let Self::Text(text) = self {
            return text.clone();
        }
        let Some(Summary { min, median, max }) = self.summary() else {
            return "not measured".to_owned();
        };

        if let Self::Megabytes(_) = self {
            format!("{median:.1} MB ({min:.1}–{max:.1})")
        } else if let Self::Percent(_) = self {
            format!("{median:.2}%")
        } else if median < 0.001 {
            format!("{:.2} ms ({:.2}–{:.2})", median * 1000.0, min * 1000.0, max * 1000.0)
        } else if median < 1.0 {
            format!("{:.0} ms ({:.0}–{:.0})", median * 1000.0, min * 1000.0, max * 1000.0)
        } else {
            format!("{median:.2} s ({min:.2}–{max:.2})")
        }
    }
}

pub(super) fn markdown(lines: &[Line]) -> String {
    let rows = lines.iter().map(|line| format!("| {} |\n", line.cells().join(" | ")));
    let head = "| Job | Result | Against | Its result | Ratio | Target | Met |\n";
    format!("{head}|---|--:|---|--:|--:|--:|---|\n{}", rows.collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ratio_is_of_medians() {
        let line = || Line::time("a", &[0.9, 0.1, 0.2]).against("b", &[1.0, 4.0, 3.0, 1.0]);
        let expected =
            ["a", "200 ms (100–900)", "b", "2.00 s (1.00–4.00)", "0.10", "≤ 0.25", "yes"];
        assert_eq!(line().at_most(0.25).cells(), expected);
        assert_eq!(line().at_most(0.05).cells()[6], "**no**");
    }

    #[test]
    fn memory_is_judged_by_its_worst_run_and_never_without_one() {
        let run = |megabytes| Usage { seconds: 1.0, megabytes, bytes: 0 };
        let runs = [run(Some(10.0)), run(Some(10.0)), run(Some(31.0))];
        assert_eq!(Line::memory("a", &runs, 30.0).cells()[6], "**no**");
        let unknown = Line::memory("a", &[run(None)], 30.0).cells();
        assert_eq!([&unknown[1], &unknown[6]], ["not measured", ""]);
    }
}
