use runtime::{Exec, ExecSpec, Signal};

use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::flags::ProcessFlags;
use crate::on_host::HostProgram;
use crate::signals::EndSignal;
use crate::terminal::{self, Attachment};

/// Run a command in a service, or on the host as in `berth shell`
#[derive(Debug, clap::Args)]
#[command(after_help = "With --host it runs as in `berth shell`. No .env is loaded.
The `--` before the command may be left out.

Examples:
  berth exec db psql -U shop
  berth exec --host -- npm run dev")]
pub(crate) struct Args {
    /// The service to run it in
    #[arg(required_unless_present = "host")]
    service: Option<String>,
    /// Run it on the host instead
    #[arg(long, conflicts_with_all = ["service", "user", "workdir", "no_tty"])]
    host: bool,
    /// With --host: leave the original ports alone, which `sudo` needs
    #[arg(long, conflicts_with = "service")]
    no_redirect: bool,
    /// Run as this user, or user:group
    #[arg(short, long)]
    user: Option<String>,
    #[command(flatten)]
    process: ProcessFlags,
    /// The command and its arguments
    #[arg(last = true, required = true)]
    command: Vec<String>,
}

impl Args {
    pub(super) async fn run(self, context: &Context) -> Outcome {
        let Some(service) = &self.service else {
            return self.on_host(context).await;
        };
        let sandbox = context.sandbox()?;
        let container = sandbox.running_container(service).await?;
        let engine = sandbox.engine().await?;

        let attachment = Attachment::new(!self.process.no_tty)?;
        let mut spec = ExecSpec::new(self.command).env(self.process.env).tty(attachment.size);
        if let Some(user) = self.user {
            spec = spec.user(user);
        }
        if let Some(workdir) = self.process.workdir {
            spec = spec.workdir(workdir);
        }
        run_attached(engine.exec(&container.id, &spec).await?, attachment).await
    }

    async fn on_host(self, context: &Context) -> Outcome {
        let words = self.command.into_iter().map(Into::into).collect();
        HostProgram {
            words,
            env: self.process.env,
            dir: &context.dir,
            redirect: !self.no_redirect,
            is_users_shell: false,
        }
        .exec(&context.sandbox_with_open_ports().await?)
    }
}

/// Connects the command to berth's streams until it ends. The command would outlive berth, so it is
/// killed if berth ends first.
async fn run_attached(exec: Exec, mut attachment: Attachment) -> Outcome {
    let control = exec.control.clone();
    let print = |chunk| async move { terminal::write(&chunk).await.map_err(Failure::from) };
    let pump = exec.pump(tokio::io::stdin(), print);
    let resize = async |size| control.resize(size).await;

    // The first Ctrl-C is for the command. A second one, or any other signal, ends berth.
    let mut was_interrupted = false;
    let on_signal = async |signal: EndSignal| {
        if signal != EndSignal::Interrupt || was_interrupted {
            return Err(signal.into());
        }
        was_interrupted = true;
        Ok(control.signal(Signal::Interrupt).await?)
    };

    match attachment.run_until(pump, resize, on_signal).await {
        Ok(Ok(exit)) => terminal::exit_code(exit.code()),
        Ok(Err(failure)) | Err(failure) => {
            control.kill().await?;
            Err(failure)
        }
    }
}
