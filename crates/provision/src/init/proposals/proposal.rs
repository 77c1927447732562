//! A proposed step or process, and its text in `infra.toml`.

use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::candidate::Candidate;
use crate::base::pattern::pattern;
use crate::base::quote::toml_string;
use crate::init::Entry;

/// How the line begins that says why a proposal is commented out. While that line and the
/// proposal are as `init` wrote them, a later `init` may replace both.
const LEFT_OUT: &str = "# Left out, as ";

/// A set-up step or a process that the project's files suggest.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Proposal {
    /// Whether it is a step or a process.
    pub kind: ProposalKind,
    /// Its name in `infra.toml`.
    pub name: String,
    /// Its command.
    pub run: String,
    /// The service that it runs in, if not on the host.
    pub service: Option<String>,
    /// The file that suggests it, relative to the checkout.
    pub found_in: PathBuf,
    /// Why it could fail or do harm. It is then written as a comment.
    pub left_out: Option<String>,
    /// The entry of `[sandbox.ports]` that it needs.
    pub port: Option<Entry>,
    /// Its table.
    #[serde(rename = "toml")]
    table: String,
    #[serde(skip)]
    is_declined: bool,
}

/// What a [`Proposal`] would add.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ProposalKind {
    /// A `[[setup]]` step.
    Step,
    /// An entry of `[processes]`.
    Process,
}

impl Proposal {
    /// Whether it is written to be run, and not as a comment.
    pub fn is_active(&self) -> bool {
        self.left_out.is_none() && !self.is_declined
    }

    /// The proposal as a comment that keeps `init` from making it again.
    #[must_use]
    pub fn declined(self) -> Self {
        Self { is_declined: true, ..self }
    }

    /// The lines that it adds to `infra.toml`.
    pub fn text(&self) -> String {
        let found_in = on_one_line(&self.found_in.to_string_lossy());
        match &self.left_out {
            _ if self.is_declined => format!("# From {found_in}\n{}", self.commented()),
            Some(reason) => format!("{LEFT_OUT}{}\n{}", on_one_line(reason), self.commented()),
            None => format!("# From {found_in}\n{}", self.table),
        }
    }

    fn commented(&self) -> String {
        let port = self.port.iter().map(|port| format!("# It needs {port} in {}", port.section));
        let lines = self.table.lines().map(str::to_owned).chain(port);
        lines.map(|line| format!("# {line}\n")).collect()
    }

    /// The comment that an earlier `init` wrote if it did not know the port yet.
    fn commented_without_port(&self) -> String {
        let table = pattern(r"(?m)export PORT=\$\w+ && |^port = .*\n")
            .replace_all(&self.table, "")
            .into_owned();
        table.lines().map(|line| format!("# {line}\n")).collect()
    }

    /// `config`, whose lines end with LF, with this proposal at its end or where it was left out.
    pub(in crate::init) fn added_to(&self, config: &str) -> String {
        let mut config = config.to_owned();
        match self.left_out_in(&config) {
            Some(place) => config.replace_range(place, &self.text()),
            None if config.is_empty() => config = self.text(),
            None if config.ends_with('\n') => config += &format!("\n{}", self.text()),
            None => config += &format!("\n\n{}", self.text()),
        }
        config
    }

    /// Where `config` has this proposal as `init` left it out, with the line of its reason.
    fn left_out_in(&self, config: &str) -> Option<Range<usize>> {
        let forms = [self.commented(), self.commented_without_port()];
        let (start, commented) = forms.iter().find_map(|form| {
            let start = config.find(form.as_str())?;
            (!config[start + form.len()..].starts_with("# port = ")).then_some((start, form))
        })?;
        let above = config[..start].strip_suffix('\n')?;
        let reason = above.rfind('\n').map_or(0, |end| end + 1);
        above[reason..].starts_with(LEFT_OUT).then_some(reason..start + commented.len())
    }

    /// Whether `config` has a step or process of this name in a comment that the user has written
    /// or changed.
    pub(super) fn is_declined_in(&self, config: &str) -> bool {
        let naming_line = match self.kind {
            ProposalKind::Step => self.table.lines().nth(1),
            ProposalKind::Process => self.table.lines().next(),
        };
        let mut comments = config.lines().filter_map(|line| line.trim().strip_prefix('#'));
        comments.any(|comment| Some(comment.trim()) == naming_line)
            && self.left_out_in(config).is_none()
    }
}

impl From<Candidate> for Proposal {
    fn from(candidate: Candidate) -> Self {
        let port = candidate.port_key.as_ref().zip(candidate.port);
        Self {
            table: table_of(&candidate),
            port: port.map(|(key, number)| Entry::port(key, number)),
            kind: candidate.kind,
            name: candidate.name,
            run: candidate.run,
            service: candidate.service,
            found_in: candidate.found_in,
            left_out: candidate.obstacle,
            is_declined: false,
        }
    }
}

fn table_of(candidate: &Candidate) -> String {
    let path = |path: &Path| toml_string(path.to_string_lossy());
    let list = |items: Vec<String>| (!items.is_empty()).then(|| format!("[{}]", items.join(", ")));
    let has_dir = !candidate.dir.as_os_str().is_empty();
    let keys = [
        ("service", candidate.service.as_ref().map(toml_string)),
        ("dir", has_dir.then(|| path(&candidate.dir))),
        ("run", Some(toml_string(&candidate.run))),
        ("inputs", list(candidate.inputs.iter().map(toml_string).collect())),
        ("outputs", list(candidate.outputs.iter().map(|output| path(output)).collect())),
        ("port", candidate.port_key.as_ref().map(toml_string)),
    ];

    let header = match candidate.kind {
        ProposalKind::Step => format!("[[setup]]\nname = {}\n", toml_string(&candidate.name)),
        ProposalKind::Process => format!("[processes.{}]\n", toml_edit::Key::new(&candidate.name)),
    };
    let lines = keys.into_iter().filter_map(|(key, value)| Some(format!("{key} = {}\n", value?)));
    header + &lines.collect::<String>()
}

/// `text` as a comment can hold it.
fn on_one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::config::Config;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_text_stays_text_in_a_step_and_in_a_comment(text in r#"x[a-c \n\r\t"'\\#\[\]=é\x01]{0,12}"#) {
            let step = || Candidate::step("one".into(), text.as_ref(), &text);
            let left_out = Proposal::from(step().unless(Some(text.clone()))).added_to("# ours");
            prop_assert!(Config::parse(PathBuf::new(), left_out.clone()).unwrap().steps().is_empty());

            let active = Proposal::from(step());
            prop_assert_eq!(active.added_to(&left_out), active.added_to("# ours"));
            let parsed: toml::Table = active.text().parse().unwrap();
            prop_assert_eq!(parsed["setup"][0]["run"].as_str(), Some(text.as_str()));
        }
    }
}
