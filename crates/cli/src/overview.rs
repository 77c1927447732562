//! The one screen that `berth` prints when it is given no arguments.

use clap::Command;
use console::style;

/// The commands that most people need every day. Each is shown with its description.
const COMMON: [&str; 8] = ["new", "up", "ls", "status", "shell", "exec", "stop", "done"];

/// The other commands, of which only the names are shown.
const GROUPS: [Group; 5] = [
    Group {
        title: "In a sandbox",
        commands: &[
            "logs", "restart", "path", "open", "focus", "serve", "env", "compose", "sandbox",
        ],
    },
    Group { title: "Data and tests", commands: &["snapshot", "template", "smoke"] },
    Group { title: "Agents", commands: &["run", "trust", "hook", "mcp"] },
    Group { title: "Set-up, upkeep", commands: &["init", "setup", "detect", "doctor", "gc"] },
    Group { title: "Reference", commands: &["manual", "schema", "completions"] },
];

const FOOTER: &str = "\
Start in a git repository with a Compose file: cd \"$(berth new feat/search)\"
`berth --help` describes every command, and `berth help COMMAND` has examples.";

struct Group {
    title: &'static str,
    commands: &'static [&'static str],
}

/// The overview of `berth`, which is the definition of the whole command line.
pub(crate) fn text(berth: &Command) -> String {
    let usage = berth.clone().render_usage();
    let mut lines = vec![about(berth), String::new(), usage.to_string(), String::new()];

    lines.push(heading("Common commands:"));
    let name_width = COMMON.iter().map(|name| name.len()).max().unwrap_or_default();
    for command in COMMON.iter().filter_map(|name| berth.find_subcommand(name)) {
        let name = style(format!("{:name_width$}", command.get_name())).bold().for_stderr();
        lines.push(format!("  {name}  {}", about(command)));
    }

    lines.push(String::new());
    lines.push(heading("More commands:"));
    let title_width = GROUPS.iter().map(|group| group.title.len()).max().unwrap_or_default();
    for Group { title, commands } in GROUPS {
        let names = style(commands.join(", ")).bold().for_stderr();
        lines.push(format!("  {title:title_width$}  {names}"));
    }

    lines.push(String::new());
    lines.push(FOOTER.to_owned());
    lines.join("\n")
}

fn heading(text: &str) -> String {
    style(text).bold().underlined().for_stderr().to_string()
}

fn about(command: &Command) -> String {
    command.get_about().map(ToString::to_string).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::command_line::definition;

    #[test]
    fn every_command_is_in_exactly_one_group() {
        let berth = definition();
        let visible = berth.get_subcommands().filter(|command| !command.is_hide_set());
        let mut defined: Vec<_> = visible.map(Command::get_name).collect();
        defined.sort_unstable();

        let mut grouped = COMMON.to_vec();
        grouped.extend(GROUPS.iter().flat_map(|group| group.commands));
        grouped.sort_unstable();

        assert_eq!(grouped, defined, "put each command in COMMON or GROUPS");
    }
}
