//! A clap program. It lives in this test binary, which `command_line` starts again to play it.

use clap::{Arg, ArgAction, Command};

const LONG: &str =
    "Δημιουργεί μια παραγγελία and then list shows it, while remove takes it away again";

pub(crate) fn command_line() -> Vec<String> {
    // The test harness owns the arguments and the standard output, so go round it.
    let script = r#"WORDS="$*" exec "$0" --ignored --nocapture clap_program::main 2>&1 >/dev/null"#;
    let this = std::env::current_exe().unwrap();
    ["sh", "-c", script, this.to_str().unwrap()].map(String::from).into()
}

fn shop() -> Command {
    let leaf = |name| Command::new(name).about(LONG);
    let quantity = Arg::new("quantity").short('q').long("quantity").visible_alias("count");
    let add = leaf("add")
        .visible_aliases(["new", "create"])
        .after_help("Examples:\n  list   shows them")
        .arg(Arg::new("command").value_parser(["small", "large"]))
        .arg(quantity.long_help("How many.\n\n--retired did this before."))
        .arg(Arg::new("gift").long("gift").action(ArgAction::SetTrue).help_heading("Wrapping"));
    let lines = Command::new("lines")
        .subcommand_help_heading("Ενέργειες")
        .subcommand_value_name("VERB")
        .disable_help_subcommand(true)
        .subcommands([Command::new("show"), leaf("recalculate-every-total-of-every-order")]);
    let orders =
        leaf("orders").alias("o").next_line_help(true).subcommands([add, leaf("list"), lines]);
    let exec = leaf("exec")
        .arg(Arg::new("COMMAND").num_args(1..).trailing_var_arg(true))
        .after_help("Related commands:\n  list  is not below this one\n\nExit codes:\n  124  late");
    Command::new("shop")
        .subcommand(exec)
        .term_width(50)
        .about("Runs a shop.\n\nCommands:\n  imaginary  not real")
        .arg(Arg::new("profile").long("profile").global(true))
        .subcommands([
            orders,
            leaf("sync").short_flag('S').long_flag("sync"),
            leaf("internal").hide(true),
        ])
}

fn print_tree(command: &Command, path: &[&str]) {
    let is_listed = |child: &&Command| !child.is_hide_set() && child.get_name() != "help";
    for child in command.get_subcommands().filter(is_listed) {
        print_tree(child, &[path, &[child.get_name()]].concat());
    }
    if !command.has_subcommands() {
        let longs = command.get_arguments().filter_map(Arg::get_long_and_visible_aliases).flatten();
        let shorts = command.get_arguments().filter_map(Arg::get_short).map(|c| format!(" -{c}"));
        let flags: String = longs.map(|long| format!(" --{long}")).chain(shorts).collect();
        eprintln!("{}{flags}", path.join("."));
    }
}

#[test]
#[ignore = "a program for the clap test to run"]
fn main() {
    let Ok(words) = std::env::var("WORDS") else { return };
    let mut shop = shop();
    if std::env::var_os("PRINT_TREE").is_some() {
        shop.build();
        return print_tree(&shop, &[]);
    }
    match shop.try_get_matches_from(["shop"].into_iter().chain(words.split_whitespace())) {
        Ok(_) => std::fs::write("ran", "").unwrap(),
        Err(help) if !help.use_stderr() => eprint!("{help}"),
        Err(error) => error.exit(),
    }
}
