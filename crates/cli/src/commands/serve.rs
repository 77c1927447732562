use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use provision::ServeSettings;
use serde_json::json;
use serve::{Event, Options, Server, page_link};

use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::{flags, ui};

/// Give every sandbox a name under .localhost, on one port, and wake the parked ones on request
#[derive(Debug, clap::Args)]
#[command(
    after_help = "It stays in the foreground, and prints the link to the fleet's page. That \
link has a token in it, with which a browser can start and stop sandboxes.

Examples:
  berth serve
  berth serve --port 8800 --park-after 30m
  berth serve --link"
)]
pub(crate) struct Args {
    /// The port on loopback, or 0 for any free one [default: that of the last run, at first 7420]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Stop each sandbox that has not been used for so long, such as 30m, until its next request
    #[arg(long, value_name = "DURATION", value_parser = flags::time_limit)]
    park_after: Option<Duration>,
    /// Only print the link to the page, for the port of --port if that is given
    #[arg(long, conflicts_with = "park_after")]
    link: bool,
}

impl Args {
    pub(super) async fn run(self, context: &Context) -> Outcome {
        let Self { port, park_after, link } = self;
        if link {
            let mut settings = context.berth.serve_settings()?;
            settings.port = port.unwrap_or(settings.port);
            return print_link(context, &settings);
        }

        let server = Server::bind(context.berth.clone(), Options { port, park_after }).await?;
        print_link(context, server.settings())?;
        server.run(Arc::new(show)).await;
        Ok(ExitCode::SUCCESS)
    }
}

fn print_link(context: &Context, settings: &ServeSettings) -> Outcome {
    let url = page_link(settings);
    context.report(&json!({ "url": url, "port": settings.port }), |_| ui::print(&url))
}

fn show(event: Event) {
    ui::say(match event {
        Event::Parked(project) => format!("parked {project}"),
        Event::Woken(project) => format!("woke {project}"),
        Event::Warning(text) => ui::diagnostic::plain_warning(&text),
    });
}

impl From<serve::Error> for Failure {
    fn from(error: serve::Error) -> Self {
        match error {
            serve::Error::Provision(error) => error.into(),
            other => Self::failed(other.to_string()).hint("choose another: berth serve --port N"),
        }
    }
}
