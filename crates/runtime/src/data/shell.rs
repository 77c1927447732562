//! A helper container that is one shell, taking jobs on its input. `shell.sh` is the other side.
//!
//! Starting a container costs far more than most jobs, so one serves for a whole copy, and is
//! ready before anything is paused.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::time::Duration;

use bollard::container::AttachContainerResults;
use bollard::models::{ContainerCreateBody, HostConfig, HostConfigLogConfig};
use bollard::query_parameters::AttachContainerOptions;
use bytes::Bytes;
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::time::timeout;

use super::error::{DataError, Result};
use super::script::Script;
use crate::engine::{
    CHANGE_TIMEOUT, HOST_USERS, QUERY_TIMEOUT, no_health_check, request_error, strings,
};
use crate::error::none_if_missing;
use crate::{Engine, Error, Labels};

/// How often progress is reported.
pub(super) const PROGRESS_INTERVAL: Duration = Duration::from_millis(250);

/// What a failed exchange with the shell is called in an error.
const OPERATION: &str = "talk to the helper container";

/// The capabilities needed to read any file, and to make one of any owner, mode and kind.
const CAPABILITIES: [&str; 6] = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "MKNOD", "SETFCAP"];

/// A script, and the end of the sentence "cannot …" for when it fails.
pub(super) struct Job {
    pub(super) operation: String,
    pub(super) script: Script,
}

/// A running helper container. End it with [`Shell::close`].
pub(super) struct Shell {
    engine: Engine,
    container: String,
    pipes: Pipes,
    pub(super) image: String,
    pub(super) has_gnu_cp: bool,
    /// The labels of an image that was made for this shell, and goes with it.
    pub(super) own_image: Option<Labels>,
}

impl Shell {
    /// Starts one with the mounts in `host`. `None` if the image is not local or lacks the tools.
    pub(super) async fn open(
        engine: &Engine,
        image: &str,
        labels: &Labels,
        host: HostConfig,
    ) -> Result<Option<Self>> {
        Self::open_as(engine, image, labels, host, "0:0").await
    }

    /// Starts one that runs as `user`. Only root can read and make files of any owner.
    pub(super) async fn open_as(
        engine: &Engine,
        image: &str,
        labels: &Labels,
        host: HostConfig,
        user: &str,
    ) -> Result<Option<Self>> {
        let body = container(image, labels, host, user);
        let create = engine.create_container("create a helper", None, body);
        let Some(container) = none_if_missing(create.await)? else { return Ok(None) };
        match start_shell(engine, &container).await {
            Ok(Some((pipes, has_gnu_cp))) => Ok(Some(Self {
                engine: engine.clone(),
                container,
                pipes,
                image: image.to_owned(),
                has_gnu_cp,
                own_image: None,
            })),
            unusable => {
                engine.remove_container(&container).await?;
                unusable.map(|_| None)
            }
        }
    }

    /// Runs the jobs side by side and returns what each printed, as one line of words. It returns
    /// at the first failure; after that, or a cancel, the shell is good only for [`Shell::close`].
    pub(super) async fn run(
        &mut self,
        jobs: &[Job],
        mut on_written: impl FnMut(u64),
    ) -> Result<Vec<String>> {
        for (number, job) in jobs.iter().enumerate() {
            let call = Script::new(format!("job {number}")).arg(&job.script);
            self.pipes.send(&call.into_line()).await?;
        }

        let mut outputs = vec![None; jobs.len()];
        while outputs.contains(&None) {
            let line = self.next_line().await?;
            match Answer::parse(&line) {
                Some(Answer::Written(bytes)) => on_written(bytes),
                Some(Answer::Done { number, output, status }) if number < jobs.len() => {
                    let output = output.to_owned();
                    if status != "0" {
                        let operation = jobs[number].operation.clone();
                        let output = format!("{output} (exit code {status})").trim().to_owned();
                        return Err(DataError::Helper { operation, output });
                    }
                    outputs[number] = Some(output);
                }
                _ => return Err(shell_error(format!("it answered {line:?}"))),
            }
        }
        Ok(outputs.into_iter().flatten().collect())
    }

    /// Every path below the container's folder `top`, relative to that.
    pub(super) async fn list(&mut self, top: &Path) -> Result<Vec<PathBuf>> {
        self.pipes.send(&Script::new("list").arg(top).into_line()).await?;
        // What comes before the first NUL is a late answer about an earlier job.
        self.next_record().await?;
        let mut paths = Vec::new();
        loop {
            let record = self.next_record().await?;
            match Path::new(OsStr::from_bytes(&record)).strip_prefix(top) {
                Ok(path) => paths.push(path.to_owned()),
                Err(_) if record == b"0" => return Ok(paths),
                Err(_) => return Err(shell_error("it could not list a folder".to_owned())),
            }
        }
    }

    /// The shell's next answer that ends in a NUL.
    async fn next_record(&mut self) -> Result<Vec<u8>> {
        let timed_out =
            |_| Error::Deadline { operation: OPERATION.to_owned(), after: CHANGE_TIMEOUT };
        let record =
            timeout(CHANGE_TIMEOUT, self.pipes.receive_until(0)).await.map_err(timed_out)??;
        record.ok_or_else(|| shell_error("it has ended".to_owned()))
    }

    /// Ends any jobs and removes the container, then passes `outcome` on.
    pub(super) async fn close<T>(self, outcome: Result<T>) -> Result<T> {
        let removal = match &self.own_image {
            Some(labels) => self.engine.remove(labels).await,
            None => self.engine.remove_container(&self.container).await,
        };
        let value = outcome?;
        removal?;
        Ok(value)
    }

    /// The shell's next line. If none comes soon, it asks how much has been written: a job may take
    /// any time, but the shell must keep answering while it does.
    async fn next_line(&mut self) -> Result<String> {
        let line = match timeout(PROGRESS_INTERVAL, self.pipes.receive()).await {
            Ok(line) => line,
            Err(_) => {
                self.pipes.send(b"written\n").await?;
                self.pipes.receive_within(CHANGE_TIMEOUT).await
            }
        };
        line?.ok_or_else(|| shell_error("it has ended".to_owned()))
    }
}

/// The request that creates a helper container.
fn container(image: &str, labels: &Labels, host: HostConfig, user: &str) -> ContainerCreateBody {
    ContainerCreateBody {
        image: Some(image.to_owned()),
        entrypoint: strings(&["sh"]),
        env: strings(&["LC_ALL=C"]),
        user: Some(user.to_owned()),
        working_dir: Some("/".to_owned()),
        labels: Some(labels.to_map()),
        healthcheck: no_health_check(),
        network_disabled: Some(true),
        // With these and `auto_remove`, a helper whose client is killed ends and disappears.
        open_stdin: Some(true),
        stdin_once: Some(true),
        host_config: Some(HostConfig {
            auto_remove: Some(true),
            network_mode: Some("none".to_owned()),
            readonly_rootfs: Some(true),
            userns_mode: Some(HOST_USERS.to_owned()),
            cap_drop: strings(&["ALL"]),
            cap_add: strings(&CAPABILITIES),
            // SELinux would keep it from folders that are labelled for another container.
            security_opt: strings(&["no-new-privileges", "label=disable"]),
            log_config: Some(HostConfigLogConfig { typ: Some("none".to_owned()), config: None }),
            ..host
        }),
        ..Default::default()
    }
}

/// Starts the shell. If it has the tools, returns its pipes and whether its `cp` is GNU's.
async fn start_shell(engine: &Engine, container: &str) -> Result<Option<(Pipes, bool)>> {
    let options =
        AttachContainerOptions { stream: true, stdin: true, stdout: true, ..Default::default() };
    let attach_and_start = async {
        let attach = |docker| bollard::Docker::attach_container(docker, container, Some(options));
        let attached = engine.call(OPERATION, QUERY_TIMEOUT, attach).await?;
        engine.start_container(container).await.map(|()| attached)
    };
    // An image without `sh` is refused at the start by Docker, and on attaching by Podman.
    let AttachContainerResults { output, input } = match attach_and_start.await {
        Err(Error::Refused { .. }) => return Ok(None),
        other => other?,
    };

    let output =
        output.map_ok(|chunk| chunk.into_bytes()).map_err(|error| request_error(OPERATION, error));
    let mut pipes = Pipes { input, output: output.boxed(), unread: Vec::new() };
    // A shell that cannot run, as one for another processor, has hung up by now.
    if pipes.send(include_bytes!("shell.sh")).await.is_err() {
        return Ok(None);
    }
    Ok(match pipes.receive_within(QUERY_TIMEOUT).await.ok().flatten().as_deref() {
        Some("ready gnu") => Some((pipes, true)),
        Some("ready plain") => Some((pipes, false)),
        _ => None,
    })
}

/// The shell's input and output.
struct Pipes {
    input: Pin<Box<dyn AsyncWrite + Send>>,
    output: BoxStream<'static, crate::Result<Bytes>>,
    unread: Vec<u8>,
}

impl Pipes {
    async fn send(&mut self, text: &[u8]) -> Result<()> {
        let sent = async {
            self.input.write_all(text).await?;
            self.input.flush().await
        };
        sent.await.map_err(|error| shell_error(error.to_string()))
    }

    /// The next line, or `None` at the end. Nothing is lost if the future is dropped.
    async fn receive(&mut self) -> Result<Option<String>> {
        let line = self.receive_until(b'\n').await?;
        Ok(line.map(|line| String::from_utf8_lossy(&line).trim_end().to_owned()))
    }

    /// The bytes up to the next `terminator`, or `None` at the end.
    async fn receive_until(&mut self, terminator: u8) -> Result<Option<Vec<u8>>> {
        loop {
            if let Some(end) = self.unread.iter().position(|&byte| byte == terminator) {
                return Ok(Some(self.unread.drain(..=end).take(end).collect()));
            }
            let Some(chunk) = self.output.try_next().await? else { return Ok(None) };
            self.unread.extend(chunk);
        }
    }

    async fn receive_within(&mut self, after: Duration) -> Result<Option<String>> {
        let timed_out = |_| Error::Deadline { operation: OPERATION.to_owned(), after };
        timeout(after, self.receive()).await.map_err(timed_out)?
    }
}

/// A line from the shell.
enum Answer<'a> {
    /// The bytes that the container has written so far.
    Written(u64),
    /// A job has ended.
    Done { number: usize, output: &'a str, status: &'a str },
}

impl<'a> Answer<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        match line.split_once(' ')? {
            ("written", bytes) => bytes.parse().ok().map(Self::Written),
            ("done", rest) => {
                let (number, rest) = rest.split_once(' ')?;
                let (output, status) = rest.rsplit_once(' ').unwrap_or(("", rest));
                Some(Self::Done { number: number.parse().ok()?, output, status })
            }
            _ => None,
        }
    }
}

/// The error for a shell that does not answer as it should.
fn shell_error(reason: String) -> DataError {
    DataError::Helper { operation: OPERATION.to_owned(), output: reason }
}
