//! The figures, and the Markdown table of them.

use super::measure::Watched;

/// How far "about" stretches.
const TOLERANCE: f64 = 1.25;

/// One line of the table.
pub(super) struct Line {
    job: String,
    ours: Figure,
    against: Option<(String, Figure)>,
    target: Option<Target>,
}

/// For a line with a peer it bounds the ratio, and otherwise the highest sample.
#[derive(Clone, Copy)]
enum Target {
    AtMost(f64),
    About(f64),
    Under(f64),
}

enum Figure {
    Seconds(Vec<f64>),
    Megabytes(Vec<f64>),
    Words(String),
}

impl Line {
    pub(super) fn time(job: impl Into<String>, seconds: &[f64]) -> Self {
        Self::new(job, Figure::Seconds(seconds.to_vec()))
    }

    pub(super) fn memory(job: &str, runs: &[Watched], limit: f64) -> Self {
        let peaks = Figure::Megabytes(runs.iter().filter_map(|run| run.megabytes).collect());
        Self {
            target: Some(Target::Under(limit)),
            ..Self::new(format!("{job}, peak memory"), peaks)
        }
    }

    pub(super) fn fact(job: impl Into<String>, words: String) -> Self {
        Self::new(job, Figure::Words(words))
    }

    fn new(job: impl Into<String>, ours: Figure) -> Self {
        Self { job: job.into(), ours, against: None, target: None }
    }

    pub(super) fn against(self, peer: impl Into<String>, seconds: &[f64]) -> Self {
        Self { against: Some((peer.into(), Figure::Seconds(seconds.to_vec()))), ..self }
    }

    pub(super) fn at_most(self, ratio: f64) -> Self {
        Self { target: Some(Target::AtMost(ratio)), ..self }
    }

    pub(super) fn about(self, ratio: f64) -> Self {
        Self { target: Some(Target::About(ratio)), ..self }
    }

    fn cells(&self) -> [String; 7] {
        let theirs = self.against.as_ref().map(|(_, figure)| figure);
        let ratio = theirs.and_then(|theirs| Some(self.ours.spread()?[1] / theirs.spread()?[1]));
        let (target, met) = match self.target {
            Some(Target::AtMost(most)) => (format!("≤ {most:.2}"), ratio.map(|r| r <= most)),
            Some(Target::About(mark)) => {
                (format!("about {mark}"), ratio.map(|ratio| ratio <= mark * TOLERANCE))
            }
            Some(Target::Under(limit)) => {
                (format!("< {limit} MB"), self.ours.spread().map(|[.., most]| most < limit))
            }
            None => (String::new(), None),
        };
        [
            self.job.clone(),
            self.ours.shown(),
            self.against.as_ref().map(|(peer, _)| peer.clone()).unwrap_or_default(),
            theirs.map(Figure::shown).unwrap_or_default(),
            ratio.map(|ratio| format!("{ratio:.2}")).unwrap_or_default(),
            target,
            met.map_or("", |met| if met { "yes" } else { "**no**" }).to_owned(),
        ]
    }
}

impl Figure {
    /// The lowest sample, the median and the highest.
    fn spread(&self) -> Option<[f64; 3]> {
        let (Self::Seconds(samples) | Self::Megabytes(samples)) = self else { return None };
        let mut sorted = samples.clone();
        sorted.sort_by(f64::total_cmp);
        let (least, most) = (*sorted.first()?, *sorted.last()?);
        Some([least, sorted[sorted.len() / 2].midpoint(sorted[(sorted.len() - 1) / 2]), most])
    }

    fn shown(&self) -> String {
        let (spread, digits, unit) = match (self, self.spread()) {
            (Self::Words(words), _) => return words.clone(),
            (_, None) => return "not measured".to_owned(),
            (Self::Megabytes(_), Some(spread)) => (spread, 1, "MB"),
            (_, Some(spread)) if spread[1] < 1.0 => (spread.map(|each| each * 1000.0), 0, "ms"),
            (_, Some(spread)) => (spread, 2, "s"),
        };
        let [least, median, most] = spread.map(|each| format!("{each:.digits$}"));
        format!("{median} {unit} ({least}–{most})")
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
        let run = |megabytes| Watched { seconds: 1.0, megabytes, bytes: 0 };
        let runs = [run(Some(10.0)), run(Some(10.0)), run(Some(31.0))];
        assert_eq!(Line::memory("a", &runs, 30.0).cells()[6], "**no**");
        let unknown = Line::memory("a", &[run(None)], 30.0).cells();
        assert_eq!([&unknown[1], &unknown[6]], ["not measured", ""]);
    }
}
