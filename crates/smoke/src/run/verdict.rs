//! Judges whether a call did what its step expects.

use crate::Matrix;
use crate::capture::{Captured, Incomplete};
use crate::json::{documents, matches_value};
use crate::matrix::{CallOptions, Pointer, Step, Stream, Template};
use crate::pattern::pattern;

/// What was wrong with a call.
#[derive(Clone, Debug)]
pub(crate) struct Fault {
    pub(crate) kind: FaultKind,
    /// The rest of a sentence that begins with the command's name.
    pub(crate) reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FaultKind {
    /// It never got to its work: a usage error, or no start.
    Rejected,
    /// It was cut short, and may or may not have had its effect.
    Unfinished,
    /// It reported an error.
    Errored,
    /// It reported an error that a limitation declares.
    Limited,
    /// It reported success, but an assertion does not hold.
    Unexpected,
}

impl Fault {
    pub(crate) fn new(kind: FaultKind, reason: impl Into<String>) -> Self {
        Self { kind, reason: reason.into() }
    }
}

type Render<'a> = &'a dyn Fn(&Template) -> Result<String, String>;

/// What was wrong with a call of `step`, or `None` if it passed.
pub(super) fn judge(
    matrix: &Matrix,
    step: &Step,
    output: &Captured,
    render: Render<'_>,
) -> Option<Fault> {
    if let Some(incomplete) = &output.incomplete {
        let never_began = matches!(incomplete, Incomplete::NotStarted(_));
        let kind = if never_began { FaultKind::Rejected } else { FaultKind::Unfinished };
        let mut reason = incomplete.to_string();
        if step.is_streaming() && matches!(incomplete, Incomplete::TimedOut(_)) {
            let missing = wanted_output(&step.options, output, render).err();
            let late = "printed its output only as it was ended; it may be buffering it";
            reason = format!("{reason}, and {}", missing.as_deref().unwrap_or(late));
        }
        return Some(Fault::new(kind, reason));
    }

    let code = output.code.unwrap_or(-1);
    let error_line = output.error_line();
    let exited =
        format!("exited {code}{}{error_line}", if error_line.is_empty() { "" } else { ": " });
    // A shell or a container engine reports these for a program that it could not start.
    if code == 126 || code == 127 {
        return Some(Fault::new(FaultKind::Rejected, format!("could not be run: {exited}")));
    }
    if code != 0 && (matrix.errors.usage_exit.contains(&code) || is_cobra_usage_error(output)) {
        return Some(Fault::new(FaultKind::Rejected, format!("was used wrongly: {exited}")));
    }

    let in_json = || {
        let mut all = [&output.stdout, &output.stderr].into_iter().flat_map(|text| documents(text));
        all.find_map(|document| matrix.errors.error_in(&document))
    };
    let error = match (code, step.options.exit) {
        (0, 0) if step.is_streaming() => {
            in_json().map(|error| format!("printed an error in its JSON: {error}"))
        }
        (0, 0) => in_json().map(|error| format!("exited 0 with an error in its JSON: {error}")),
        (_, wanted) if code == wanted => None,
        (0, wanted) => {
            return Some(Fault::new(FaultKind::Unexpected, format!("exited 0, not {wanted}")));
        }
        _ => Some(in_json().map_or(exited, |error| format!("exited {code}: {error}"))),
    };

    let Some(error) = error else {
        let reason = assertions(&step.options, output, render).err()?;
        return Some(Fault::new(FaultKind::Unexpected, reason));
    };
    if let Some(reason) = limitation(matrix, step, output) {
        return Some(Fault::new(FaultKind::Limited, format!("hit a declared limit: {reason}")));
    }
    Some(Fault::new(FaultKind::Errored, error))
}

/// Fails a call that tried to leave the sandbox, however it ended: what it went on to do without
/// those addresses is not what it would do for a user.
pub(super) fn with_refusals(fault: Option<Fault>, refused: &[String]) -> Option<Fault> {
    if refused.is_empty() {
        return fault;
    }
    let reason = format!(
        "was refused a connection to {} (not this sandbox's, nor in `allow` under [target])",
        refused.join(", ")
    );
    Some(match fault {
        None => Fault::new(FaultKind::Unexpected, reason),
        Some(Fault { kind: FaultKind::Limited, .. }) => Fault::new(FaultKind::Errored, reason),
        Some(fault) => Fault::new(fault.kind, format!("{reason}, and {}", fault.reason)),
    })
}

/// Whether the output is a usage error of cobra. It exits 1 for these as for any error, so only the
/// wording tells them apart.
fn is_cobra_usage_error(output: &Captured) -> bool {
    pattern!(
        r#"(?mx)^(Error:\ )?(unknown\ (shorthand\ )?(flag:|command\ ")|required\ flag\(s\)
        |flag\ needs\ an\ argument|bad\ flag\ syntax|invalid\ argument\ ".*"\ for\ "
        |(accepts|requires)\ .*arg\(s\)|(if\ any|at\ least\ one\ of\ the)\ flags\ in\ the\ group)"#
    )
    .is_match(&output.stderr)
}

/// The reason of the limitation that declares this error, if one does.
fn limitation<'a>(matrix: &'a Matrix, step: &Step, output: &Captured) -> Option<&'a str> {
    let path = step.command.as_ref()?;
    let streams = [output.stdout.as_str(), output.stderr.as_str()];
    let rule =
        matrix.limitations.iter().find(|rule| rule.matches(path, streams, &matrix.errors))?;
    Some(&rule.reason)
}

/// Checks the assertions, and describes the first that does not hold.
fn assertions(expected: &CallOptions, output: &Captured, render: Render<'_>) -> Result<(), String> {
    wanted_output(expected, output, render)?;
    let stream = asserted_stream(expected);
    let text = stream.text(output);
    for unwanted in &expected.lacks {
        let unwanted = render(unwanted)?;
        if text.contains(&unwanted) {
            return Err(format!("printed `{unwanted}` on {stream}"));
        }
    }
    Ok(())
}

/// Checks that all that must be printed has been, and says so if it is on the other stream.
pub(super) fn wanted_output(
    expected: &CallOptions,
    output: &Captured,
    render: Render<'_>,
) -> Result<(), String> {
    let stream = asserted_stream(expected);
    wanted_on(stream, expected, output, render).map_err(|reason| {
        let others =
            [("stderr", Stream::Stderr), ("stdout", Stream::Stdout), ("both", Stream::Both)];
        let holds = |(_, other): &_| wanted_on(*other, expected, output, render).is_ok();
        match others.into_iter().find(holds) {
            Some((name, _)) => format!("{reason}; it is there with `stream = \"{name}\"`"),
            None => reason,
        }
    })
}

fn asserted_stream(expected: &CallOptions) -> Stream {
    // Unasked, standard error is read only if the step expects an error. Otherwise a warning that
    // repeats the wanted word would pass a guard.
    expected.stream.unwrap_or(if expected.exit == 0 { Stream::Stdout } else { Stream::Both })
}

fn wanted_on(
    stream: Stream,
    expected: &CallOptions,
    output: &Captured,
    render: Render<'_>,
) -> Result<(), String> {
    let text = stream.text(output);
    for wanted in expected.until.iter().chain(&expected.contains) {
        let wanted = render(wanted)?;
        if !text.contains(&wanted) {
            return Err(format!("did not print `{wanted}` on {stream}"));
        }
    }
    if let Some(regex) = expected.matches.iter().find(|regex| !regex.is_match(&text)) {
        return Err(format!("printed nothing on {stream} that matches `{regex}`"));
    }

    let documents = if expected.json.is_empty() { Vec::new() } else { documents(&text) };
    for (Pointer(at), wanted) in &expected.json {
        let wanted = render(wanted)?;
        let mut values = documents.iter().filter_map(|document| document.pointer(at));
        let Some(first) = values.next() else {
            return Err(format!("printed no JSON with {at} on {stream}"));
        };
        // A stream has a document for each event, and any of them may be the awaited one.
        let mut later = values.take_while(|_| !expected.until.is_empty());
        if !matches_value(&wanted, first) && !later.any(|value| matches_value(&wanted, value)) {
            return Err(format!("printed {first} at {at} on {stream}, not `{wanted}`"));
        }
    }
    Ok(())
}
