//! The debug events for calls to the engine and to Compose.

use std::fmt::{Debug, Write};
use std::sync::{Arc, Mutex};

use futures_util::StreamExt;
use runtime::{ComposeProject, CreateOptions, Engine, ExecSpec, Labels, LogOptions};
use tokio::net::UnixListener;
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Metadata, Subscriber};

use crate::compose::script;
use crate::mock_engine::{serve, socket};

/// Keeps each event as a line, without the value of its time.
#[derive(Clone, Default)]
struct Recorder(Arc<Mutex<Vec<String>>>);

impl Subscriber for Recorder {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target().starts_with("berth::")
    }

    fn event(&self, event: &Event<'_>) {
        assert_eq!(*event.metadata().level(), Level::DEBUG);
        let mut line = event.metadata().target().to_owned();
        event.record(&mut |field: &Field, value: &dyn Debug| match field.name() {
            "elapsed" => line.push_str(" elapsed"),
            name => write!(line, " {name}={value:?}").unwrap(),
        });
        self.0.lock().unwrap().push(line);
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

#[tokio::test]
async fn each_call_gives_one_event_with_no_secret() {
    let recorder = Recorder::default();
    // While there is only one subscriber, tracing asks the first thread that reaches an event
    // whether it is wanted, and that can be another test's. With two, it asks them all.
    let _second = tracing::Dispatch::new(Recorder::default());
    let _default = tracing::subscriber::set_default(recorder.clone());

    let (_dir, path, endpoint) = socket();
    serve(UnixListener::bind(path).unwrap(), "1.43");
    let engine = Engine::connect(&endpoint).await.unwrap();
    engine.containers(&Labels::new()).await.unwrap();
    let spec = ExecSpec::new(["login", "hunter2"]).env([("KEY", "hunter2")]);
    engine.exec("db", &spec).await.unwrap_err();
    engine.logs("db", LogOptions::default()).count().await;
    drop(engine.logs("api", LogOptions::default()));

    let project = ComposeProject::new("shop", "/src/shop").env([("KEY", "hunter2")]);
    let options = CreateOptions::default();
    script("echo $KEY; exit 3").create(&project, &options, |_| {}).await.unwrap_err();
    script("echo 2.24.4").check().await.unwrap();

    let lines = recorder.0.lock().unwrap().join("\n").replace(&endpoint.to_string(), "SOCKET");
    insta::assert_snapshot!(lines, @r#"
    berth::engine message=connect to SOCKET elapsed outcome=ok
    berth::engine message=list containers elapsed outcome=ok
    berth::engine message=run a command in db elapsed outcome=failed
    berth::engine message=read the log of db elapsed outcome=ok
    berth::engine message=read the log of api elapsed outcome=dropped
    berth::engine message=connect to unix:///nowhere.sock elapsed outcome=failed
    berth::compose message=compose create project="shop" elapsed outcome=exit status: 3
    berth::compose message=compose version elapsed outcome=ok
    "#);
}
