//! One connection to each engine, for all that a process does.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use runtime::{Endpoint, Engine};

use super::engine_record::EngineRecord;
use crate::model::{Problem, Result};

/// A failure that took this long is remembered for as long as it took. Otherwise a command would
/// wait anew for each sandbox of an engine that gives no answer.
const SLOW_FAILURE: Duration = Duration::from_secs(2);

/// The connections that have been made, by address.
#[derive(Debug, Default)]
pub(super) struct Connections {
    all: Mutex<HashMap<Endpoint, Arc<tokio::sync::Mutex<Connection>>>>,
    /// The records of the engines that have told their ids.
    identified: Mutex<HashMap<Endpoint, EngineRecord>>,
}

#[derive(Debug, Default)]
enum Connection {
    #[default]
    Untried,
    Open(Engine),
    Failed {
        problem: Problem,
        until: Instant,
    },
}

impl Connections {
    /// The engine at `endpoint`, connected on first use.
    pub(super) async fn to(&self, endpoint: &Endpoint) -> Result<Engine> {
        let entry = {
            let mut all = self.all.lock().unwrap_or_else(PoisonError::into_inner);
            all.entry(endpoint.clone()).or_default().clone()
        };
        let mut connection = entry.lock().await;
        match &*connection {
            Connection::Open(engine) => return Ok(engine.clone()),
            Connection::Failed { problem, until } if Instant::now() < *until => {
                return Err(problem.clone().refused());
            }
            _ => {}
        }

        let began = Instant::now();
        let outcome = Engine::connect(endpoint).await;
        *connection = match &outcome {
            Ok(engine) => Connection::Open(engine.clone()),
            Err(error) if began.elapsed() >= SLOW_FAILURE => Connection::Failed {
                problem: Problem { hint: error.hint(), ..Problem::new(error.to_string()) },
                until: Instant::now() + began.elapsed(),
            },
            Err(_) => Connection::Untried,
        };
        Ok(outcome?)
    }

    /// The record of this very engine, with its id.
    pub(super) async fn identify(&self, engine: &Engine) -> Result<EngineRecord> {
        let id = engine.describe().await?.id.clone();
        let record = EngineRecord::at(engine.endpoint()).with_id(id);
        let mut identified = self.identified.lock().unwrap_or_else(PoisonError::into_inner);
        identified.insert(engine.endpoint().clone(), record.clone());
        Ok(record)
    }

    /// What [`identify`](Self::identify) has found at `endpoint`, if it was called.
    pub(super) fn identified(&self, endpoint: &Endpoint) -> Option<EngineRecord> {
        self.identified.lock().unwrap_or_else(PoisonError::into_inner).get(endpoint).cloned()
    }
}
