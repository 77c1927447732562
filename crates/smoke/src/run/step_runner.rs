//! Runs a step: fills in its placeholders, calls the sandbox and judges the output.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::follow::follow;
use super::verdict::{self, Fault, FaultKind};
use crate::cancel::StopAt;
use crate::capture::Captured;
use crate::live::LiveCall;
use crate::matrix::{Case, Meanwhile, Placeholder, Step, Template};
use crate::pattern::pattern;
use crate::printable::printable;
use crate::variables::Environment;
use crate::{Event, Invocation, Smoke, Transcript};

const PNG: &[u8] = include_bytes!("sample.png");

/// Something that was created, or is about to be.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Instance {
    pub(crate) name: String,
    pub(crate) id: Option<String>,
}

/// What a step's placeholders stand for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Bindings {
    pub(crate) own: Instance,
    pub(crate) resources: BTreeMap<String, Instance>,
}

impl Bindings {
    pub(crate) fn named(name: String) -> Self {
        Self { own: Instance { name, id: None }, resources: BTreeMap::new() }
    }
}

/// A step that has been run and judged.
pub(crate) struct Call {
    pub(crate) output: Captured,
    pub(crate) transcript: Transcript,
    pub(crate) fault: Option<Fault>,
}

/// Runs the steps of one run or check.
pub(crate) struct StepRunner<'a> {
    pub(crate) smoke: &'a Smoke<'a>,
    pub(crate) environment: &'a Environment<'a>,
    /// The random word that ends every name of this run.
    pub(crate) run: String,
    pub(super) scratch: &'a Path,
    counter: AtomicUsize,
    refused: Mutex<BTreeSet<String>>,
}

/// What has the shape of a [`StepRunner::unique_name`] in `text`.
pub(super) fn unique_names_in(text: &str) -> impl Iterator<Item = &str> {
    pattern!("smoke[0-9]+[a-z]{8}").find_iter(text).map(|found| found.as_str())
}

impl<'a> StepRunner<'a> {
    pub(crate) fn new(
        smoke: &'a Smoke<'a>,
        environment: &'a Environment<'a>,
        scratch: &'a Path,
    ) -> Self {
        let run = std::iter::repeat_with(fastrand::lowercase).take(8).collect();
        Self {
            smoke,
            environment,
            run,
            scratch,
            counter: AtomicUsize::new(1),
            refused: Mutex::default(),
        }
    }

    /// The addresses that any of its calls was refused.
    pub(super) fn refused(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.refused.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A new name of letters and digits, which nearly any API accepts. No name is part of another.
    pub(crate) fn unique_name(&self) -> String {
        format!("smoke{}{}", self.counter.fetch_add(1, Ordering::Relaxed), self.run)
    }

    pub(crate) fn emit(&self, event: Event<'_>) {
        (self.smoke.listener)(event);
    }

    /// `text` redacted and shortened for a report.
    pub(crate) fn excerpt(&self, text: &str) -> String {
        self.environment.redactor.excerpt(text)
    }

    pub(crate) fn call(&self, step: &Step, bindings: &Bindings, stop_at: StopAt) -> Call {
        if step.is_streaming() {
            return follow(self, step, &Meanwhile::default(), bindings, stop_at);
        }
        self.run_step(step, bindings, stop_at, None)
    }

    /// Runs the step of `case`, with those that go beside it.
    pub(super) fn call_case(&self, case: &Case, bindings: &Bindings) -> Call {
        if case.meanwhile.steps().is_empty() {
            return self.call(&case.step, bindings, StopAt::FirstTrigger);
        }
        follow(self, &case.step, &case.meanwhile, bindings, StopAt::FirstTrigger)
    }

    /// Runs one step until it ends, or is stopped through `live`.
    pub(super) fn run_step(
        &self,
        step: &Step,
        bindings: &Bindings,
        stop_at: StopAt,
        live: Option<&LiveCall>,
    ) -> Call {
        let started = Instant::now();
        let matrix = self.smoke.matrix;
        let mut argv = step.argv_prefix(&matrix.program.command.words);
        let (output, fault) = match self.start(step, bindings, stop_at, live, &mut argv) {
            Ok(output) => {
                let until_stopped = live.and_then(|live| live.until_stopped(&output));
                let judged = until_stopped.as_ref().unwrap_or(&output);
                let fault = verdict::judge(matrix, step, judged, &|t| self.render(t, bindings));
                let fault = verdict::with_refusals(fault, &output.refused);
                (output, fault)
            }
            Err(reason) => (Captured::default(), Some(Fault::new(FaultKind::Rejected, reason))),
        };

        let transcript = Transcript {
            argv: argv
                .iter()
                .map(|arg| printable(&self.environment.redactor.redact(arg)))
                .collect(),
            exit_code: output.code,
            stdout: self.excerpt(&output.stdout),
            stderr: self.excerpt(&output.stderr),
            refused: output.refused.iter().map(|address| self.excerpt(address)).collect(),
            duration: started.elapsed(),
        };
        self.refused().extend(transcript.refused.iter().cloned());
        self.emit(Event::Called(&transcript));
        let fault = fault.map(|fault| Fault { reason: self.excerpt(&fault.reason), ..fault });
        Call { output, transcript, fault }
    }

    /// Completes `argv` and runs it. An `Err` is the reason why it was not run.
    fn start(
        &self,
        step: &Step,
        bindings: &Bindings,
        stop_at: StopAt,
        live: Option<&LiveCall>,
        argv: &mut Vec<String>,
    ) -> Result<Captured, String> {
        let Smoke { matrix, sandbox, cancel, .. } = self.smoke;
        for arg in &step.args {
            argv.push(self.render(arg, bindings)?);
        }
        // The file was checked for this, but not with its placeholders filled.
        if let Some(path) = matrix.dangerous_in(argv) {
            return Err(format!("was refused: it would run `{path}`, which is DANGEROUS"));
        }
        let stdin =
            step.options.stdin.as_ref().map(|text| self.render(text, bindings)).transpose()?;
        let mut env = Cow::Borrowed(&self.environment.passed);
        for (name, value) in &step.options.env {
            env.to_mut().insert(name.clone(), self.render(value, bindings)?);
        }
        if cancel.stops(stop_at) {
            return Err("was interrupted".into());
        }
        let invocation = Invocation {
            argv,
            env: &env,
            stdin: stdin.as_deref().unwrap_or("").as_bytes(),
            timeout: step.options.timeout.unwrap_or(matrix.program.timeout),
            cancel,
            stop_at,
            live,
        };
        Ok(Captured::capture(*sandbox, &invocation))
    }

    pub(super) fn render(
        &self,
        template: &Template,
        bindings: &Bindings,
    ) -> Result<String, String> {
        let unknown = |what: &str| format!("needs {{{what}}}, which has no value");
        let resource = |name: &str| bindings.resources.get(name).ok_or_else(|| unknown(name));
        template.render(&mut |placeholder| match placeholder {
            Placeholder::Name => Ok(bindings.own.name.clone()),
            Placeholder::Id => bindings.own.id.clone().ok_or_else(|| unknown("id")),
            Placeholder::Run => Ok(self.run.clone()),
            Placeholder::Env(name) => {
                self.environment.get(name).cloned().ok_or_else(|| unknown(&format!("env.{name}")))
            }
            Placeholder::ResourceId(name) => {
                resource(name)?.id.clone().ok_or_else(|| unknown(name))
            }
            Placeholder::ResourceName(name) => Ok(resource(name)?.name.clone()),
            Placeholder::RepositoryFile(file) => self.share(&self.smoke.matrix.dir().join(file)),
            Placeholder::Tmp => self.folder_of(&bindings.own),
            Placeholder::ResourceTmp(name) => self.folder_of(resource(name)?),
            Placeholder::Png => self.generate(bindings, "sample.png", PNG),
            Placeholder::GeneratedFile(file, content) => {
                self.generate(bindings, file, self.render(content, bindings)?.as_bytes())
            }
        })
    }

    /// Writes a generated file, and returns the path that commands use for it.
    ///
    /// Each case has its own folder, and within it a file is written once: a later step of the
    /// case sees what an earlier one put there.
    fn generate(&self, bindings: &Bindings, name: &str, content: &[u8]) -> Result<String, String> {
        let dir = self.scratch.join(&bindings.own.name);
        let file = dir.join(name);
        if !file.exists() {
            let written = fs::create_dir_all(&dir).and_then(|()| fs::write(&file, content));
            written.map_err(|error| format!("needs {}: {error}", file.display()))?;
        }
        self.share(&file)
    }

    /// Makes the `{tmp}` of a case or resource, and returns the path that commands use for it.
    fn folder_of(&self, owner: &Instance) -> Result<String, String> {
        // No dot: a generator may want the name of its folder to be an identifier.
        let dir = self.scratch.join(format!("{}_tmp", owner.name));
        fs::create_dir_all(&dir).map_err(|error| format!("needs {}: {error}", dir.display()))?;
        self.share(&dir)
    }

    fn share(&self, file: &Path) -> Result<String, String> {
        self.smoke.sandbox.share(file).map_err(|error| format!("needs {}: {error}", file.display()))
    }
}
