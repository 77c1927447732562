use provision::Reveal;

use crate::context::Context;
use crate::failure::Outcome;
use crate::ui;

/// Print the variables that aim a shell, and plain `docker compose` in it, at this sandbox
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  eval \"$(berth env)\"")]
pub(crate) struct Args {
    /// Include the secrets
    #[arg(long)]
    secrets: bool,
    /// The shell to write for [default: the one in $SHELL]
    #[arg(long)]
    shell: Option<Shell>,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Shell {
    #[value(alias = "sh")]
    Bash,
    Zsh,
    Fish,
}

impl Args {
    pub(super) fn run(self, context: &Context) -> Outcome {
        let reveal = if self.secrets { Reveal::Secrets } else { Reveal::Public };
        let is_fish = || std::env::var("SHELL").is_ok_and(|shell| shell.ends_with("fish"));
        let shell = self.shell.unwrap_or_else(|| if is_fish() { Shell::Fish } else { Shell::Bash });
        context.report(&context.sandbox()?.variables(reveal)?, |variables| {
            variables.iter().try_for_each(|(name, value)| ui::print(shell.export(name, value)))
        })
    }
}

impl Shell {
    fn export(self, name: &str, value: &str) -> String {
        // shlex quotes in a way that fish reads as the POSIX shells do.
        let value = ui::quoted(value);
        match self {
            Self::Bash | Self::Zsh => format!("export {name}={value}"),
            Self::Fish => format!("set -gx {name} {value};"),
        }
    }
}
