//! Deciding whether a step has to run.

use std::collections::BTreeSet;
use std::path::Path;

use super::effects::is_filled;
use crate::config::SetupStep;
use crate::state::{OnceSteps, SetupRecord};

/// What a step needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Need {
    /// Nothing: the sandbox has its result.
    Nothing,
    /// To be run.
    Run,
    /// To be run if the user asks: it is `once`, and the data may have been used since it was empty.
    Request,
    /// Empty data, which the sandbox does not have.
    EmptyData,
}

/// What `step` needs, now that it has this `digest`, in a sandbox with these `containers`.
pub(super) fn need_of(
    step: &SetupStep,
    is_early: bool,
    digest: &str,
    record: &SetupRecord,
    worktree: &Path,
    containers: &BTreeSet<String>,
) -> Need {
    let in_data = record.data.passed.get(&step.name);
    if step.once {
        return match record.data.once {
            _ if in_data.is_some() => Need::Nothing,
            _ if record.data.unfinished.contains(&step.name) => Need::Request,
            OnceSteps::Allowed => Need::Run,
            OnceSteps::OnRequest => Need::Request,
            OnceSteps::Never => Need::EmptyData,
        };
    }

    let is_here = record.local.get(&step.name).is_some_and(|pass| {
        pass.digest == digest
            && pass.outputs.iter().all(|output| is_filled(&worktree.join(output)))
            && pass.container.as_ref().is_none_or(|id| containers.contains(id))
    });
    let has_result = if is_early {
        is_here
    } else {
        in_data.is_some_and(|pass| pass.digest == digest && (pass.is_data_only || is_here))
    };
    if has_result { Need::Nothing } else { Need::Run }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;
    use crate::state::{DataPass, LocalPass};

    fn need(keys: &str, change: impl FnOnce(&mut SetupRecord)) -> Need {
        let text = format!("[[setup]]\nname = 'a'\nrun = 'x'\n{keys}");
        let config = Config::parse("infra.toml".into(), text).unwrap();
        let mut record = SetupRecord::default();
        change(&mut record);
        let step = config.steps()[0].get_ref();
        let containers = ["alive".to_owned()].into();
        need_of(
            step,
            config.early_steps().count() == 1,
            "new",
            &record,
            "/absent".as_ref(),
            &containers,
        )
    }

    fn in_data(record: &mut SetupRecord, digest: &str, is_data_only: bool) {
        let pass = DataPass { digest: digest.into(), is_data_only, is_once: false };
        record.data.passed.insert("a".into(), pass);
    }

    fn here(record: &mut SetupRecord, output: Option<&str>, container: Option<&str>) {
        let outputs = output.map(Into::into).into_iter().collect();
        let container = container.map(Into::into);
        let pass = LocalPass { digest: "new".into(), outputs, container, at: Default::default() };
        record.local.insert("a".into(), pass);
    }

    #[test]
    fn a_step_needs_each_part_of_its_result() {
        assert_eq!(need("", |record| in_data(record, "new", true)), Need::Nothing);
        assert_eq!(need("", |record| in_data(record, "old", true)), Need::Run);
        assert_eq!(need("", |record| in_data(record, "new", false)), Need::Run);
        assert_eq!(need("", |record| here(record, None, None)), Need::Run);
        for (container, expected) in [("alive", Need::Nothing), ("gone", Need::Run)] {
            let both = |record: &mut SetupRecord| {
                in_data(record, "new", false);
                here(record, None, Some(container));
            };
            assert_eq!(need("service = 'api'", both), expected);
        }
    }

    #[test]
    fn an_early_step_needs_only_its_outputs() {
        let early = "outputs = ['made']";
        assert_eq!(need(early, |record| here(record, None, None)), Need::Nothing);
        assert_eq!(need(early, |record| here(record, Some("made"), None)), Need::Run);
    }

    #[test]
    fn a_once_step_runs_unasked_on_empty_data_only() {
        let once = "once = true";
        assert_eq!(need(once, |record| record.data.once = OnceSteps::Allowed), Need::Run);
        assert_eq!(need(once, |record| record.data.once = OnceSteps::OnRequest), Need::Request);
        assert_eq!(need(once, |_| {}), Need::EmptyData);
        assert_eq!(need(once, |record| in_data(record, "old", true)), Need::Nothing);
        let half_done = |record: &mut SetupRecord| {
            record.data.once = OnceSteps::Allowed;
            record.data.unfinished.insert("a".into());
        };
        assert_eq!(need(once, half_done), Need::Request);
    }
}
