//! What a run reports.

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

/// One event of a run. The first is `Started`, and the last is the only `Exit`.
///
/// It serializes to an object with a `type`. Output is under `data`, as text in which bytes that
/// are not UTF-8 have become U+FFFD.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// The command has been started.
    Started(Started),
    /// Standard output other than messages. It may hold many lines, or part of one.
    Stdout {
        /// The bytes, line ends included.
        #[serde(serialize_with = "as_text")]
        data: Bytes,
    },
    /// Standard error. It may hold many lines, or part of one.
    Stderr {
        /// The bytes, line ends included.
        #[serde(serialize_with = "as_text")]
        data: Bytes,
    },
    /// A line of standard output that is one JSON object, of up to 8 MiB.
    Message {
        /// The object. It is nested under `data`, so that a command cannot forge an event.
        data: JsonLine,
    },
    /// The run's proxy did not pass a request on.
    Refused(Refused),
    /// Something about the run that the user should know.
    Warning(Warning),
    /// The command has ended.
    Exit(Ending),
}

/// The container and the session in which a run has started.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Started {
    /// The container's name.
    pub container: String,
    /// Whether the container was made for this run.
    pub created: bool,
    /// The run's session.
    pub session_id: String,
}

/// A request that a run's proxy did not pass on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Refused {
    /// Why, for the user.
    pub message: String,
    /// What would let it through.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

impl Refused {
    /// A refusal with this reason.
    pub fn new(message: String, hint: Option<String>) -> Self {
        Self { message, hint }
    }
}

/// Something about a run that the user should know.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Warning {
    /// What has happened.
    pub message: String,
    /// What to do about it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

impl Warning {
    /// A warning with this text.
    pub fn new(message: String, hint: Option<String>) -> Self {
        Self { message, hint }
    }
}

/// How a run ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Ending {
    /// The command's exit code, if it is known. Death by signal N gives 128 + N.
    pub code: Option<i32>,
    /// Why it ended.
    pub outcome: Outcome,
    /// A sentence for the user, unless the command simply exited.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

impl Ending {
    /// Whether the command exited with 0 of its own accord.
    pub fn success(&self) -> bool {
        self.outcome == Outcome::Exited && self.code == Some(0)
    }
}

/// Why a run ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// The command ended by itself, or by a signal from within its container.
    Exited,
    /// It was killed just as the engine reported its container out of memory.
    OutOfMemory,
    /// It outlasted its time limit.
    TimedOut,
    /// It was silent for too long.
    Idle,
    /// The caller ended it.
    Cancelled,
    /// It could reach a file that it must not, so it was killed. Nothing that it sent after that
    /// change was passed on.
    Exposed,
    /// Its container or the engine went away, so how it ended is not known.
    Lost,
}

/// A JSON object as the command wrote it.
#[derive(Debug, Clone, Serialize)]
pub struct JsonLine(Box<RawValue>);

impl JsonLine {
    /// Reads `line`, which begins with a brace. `None` if it is not valid JSON.
    pub(super) fn read(line: &[u8]) -> Option<Self> {
        let json: &RawValue = serde_json::from_slice(line).ok()?;
        // Between tokens a carriage return is legal, and some readers would end the line there.
        RawValue::from_string(json.get().replace('\r', " ")).ok().map(Self)
    }

    /// The text of the object.
    pub fn as_str(&self) -> &str {
        self.0.get()
    }

    /// Reads the object as a `T`.
    pub fn parse<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        serde_json::from_str(self.as_str())
    }
}

impl PartialEq for JsonLine {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for JsonLine {}

fn as_text<S: Serializer>(bytes: &Bytes, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&String::from_utf8_lossy(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_event_is_one_line_with_a_type() {
        let container = "shop-1".to_owned();
        let session_id = "default".to_owned();
        let events = [
            Event::Started(Started { container, created: true, session_id }),
            Event::Stdout { data: Bytes::from_static(b"caf\xe9\n") },
            Event::Stderr { data: Bytes::from_static(b"oops\n") },
            Event::Message { data: JsonLine::read(b"{\"type\":\r\"exit\"}\r\n").unwrap() },
            Event::Exit(Ending { code: Some(3), outcome: Outcome::Exited, message: None }),
            Event::Exit(Ending { code: None, outcome: Outcome::Lost, message: Some("why".into()) }),
        ];
        let lines = events.map(|event| serde_json::to_string(&event).unwrap());
        insta::assert_snapshot!(lines.join("\n"), @r#"
        {"type":"started","container":"shop-1","created":true,"session_id":"default"}
        {"type":"stdout","data":"caf�\n"}
        {"type":"stderr","data":"oops\n"}
        {"type":"message","data":{"type": "exit"}}
        {"type":"exit","code":3,"outcome":"exited"}
        {"type":"exit","code":null,"outcome":"lost","message":"why"}
        "#);
    }
}
