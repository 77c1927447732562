//! Invented pages, in the shapes that real frameworks print.

use std::sync::Mutex;

use insta::assert_snapshot;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::{Exit, Output, SandboxError};

/// A program that answers its arguments with an exit code and a text, and logs them.
struct Fake<F> {
    answer: F,
    calls: Mutex<Vec<String>>,
    is_confined: bool,
}

impl<F: Fn(&str) -> (i32, String) + Sync> Sandbox for Fake<F> {
    fn run(&self, invocation: &Invocation<'_>) -> Result<Output, SandboxError> {
        let call = invocation.argv[1..].join(" ");
        let (code, text) = (self.answer)(&call);
        self.calls.lock().unwrap().push(call);
        let (stdout, stderr) = if code == 0 { (&*text, "") } else { ("", &*text) };
        Ok(Output::new(Exit::Code(code), stdout, stderr))
    }

    fn is_confined(&self) -> bool {
        self.is_confined
    }
}

#[derive(Debug)]
struct Found {
    /// The paths, or the error.
    leaves: String,
    notes: String,
    calls: Vec<String>,
}

fn discover_in(is_confined: bool, answer: impl Fn(&str) -> (i32, String) + Sync) -> Found {
    let fake = Fake { answer, calls: Mutex::default(), is_confined };
    let notes = Mutex::new(String::new());
    let note = |event: Event<'_>| {
        if let Event::Note(note) = event {
            *notes.lock().unwrap() += &format!("{note}\n");
        }
    };
    let leaves = match Discovery::new(&fake, ["./x"]).on_event(note).leaves() {
        Ok(found) => found.iter().map(|leaf| leaf.path.to_string()).collect::<Vec<_>>().join(" "),
        Err(error) => error.to_string(),
    };
    Found { leaves, notes: notes.into_inner().unwrap(), calls: fake.calls.into_inner().unwrap() }
}

fn discover(answer: impl Fn(&str) -> (i32, String) + Sync) -> Found {
    discover_in(true, answer)
}

/// A program with these answers, whose `leaves` have plain pages, and which knows no other word.
fn program<'a>(
    answers: &'a [(&str, i32, &str)],
    leaves: &'a str,
) -> impl Fn(&str) -> (i32, String) + Sync + 'a {
    move |call| {
        let words = call.trim_end_matches(" --help");
        let is_leaf = leaves.split(' ').any(|leaf| leaf.replace('.', " ") == words);
        match answers.iter().find(|(asked, ..)| *asked == call) {
            Some((_, code, text)) => (*code, (*text).to_owned()),
            None if is_leaf => (0, format!("Usage: x {words} [OPTIONS]")),
            None => (2, format!("Error: No such command '{}'.", words.rsplit(' ').next().unwrap())),
        }
    }
}

/// The page must lead to these leaves, with no question about any other word.
#[track_caller]
fn reads(page: &str, leaves: &str) {
    let found = discover(program(&[("--help", 0, page)], leaves));
    assert_eq!((&*found.leaves, &*found.notes), (leaves, ""), "{found:?}");
}

#[test]
fn headings_in_capitals_with_colours_links_and_crlf() {
    reads(
        "Does things.\r\n\r\n\x1b[1mUSAGE\x1b(B\x1b[m\r\n  x <command>\r\n\r\nCORE COMMANDS\r\n  \
         \x1b]8;;http://x\x1b\\auth\x1b]8;;\x1b\\:  Log in\r\n  browse: Open\r\n\r\n\
         ALIAS COMMANDS\r\n  b:  Alias\r\n\r\nHELP TOPICS\r\n  colours:  Read\r\n\r\n\
         LEARN MORE\r\n  Read the manual\r\n",
        "auth browse",
    );
}

#[test]
fn headed_groups_before_the_usage_and_a_command_in_advice() {
    reads(
        "x rules.\n\n See more at: http://x\n\nBasic Commands (Easy):\n  get   Show\n\n\
         Other Commands:\n  top   Rank\n\nUsage:\n  x [flags]\n\nUse \"x knobs\" for more.",
        "get knobs top",
    );
}

#[test]
fn wrapped_descriptions_and_aliases() {
    reads(
        "Usage: x [COMMAND]\n\nCommands:\n  build, b      Makes it, and\n                list does not\n  \
         get|g <id>    Gets\n  mark (m, mk)  Marks\n  plug*         Plugs\n  \
         show-them-all has one space\n  very-long-name\n                Below\n  \
         help          Print this message",
        "build get mark plug show-them-all very-long-name",
    );
}

#[test]
fn names_under_the_apps_that_have_them() {
    reads(
        "\nType 'x help <subcommand>' for help.\n\nAvailable subcommands:\n\n[auth]\n    adduser\n\n\
         [core]\n    check\n    shell\nNote that only some are listed (error: none).",
        "adduser check shell",
    );
}

#[test]
fn flattened_lists() {
    reads(
        "NAME:\n\tx - A tool.\n\nUSAGE:\n\tx [flags]\n\nCOMMANDS:\n\tget\t\tGets\n\tkey add\t\tAdds\n\t\
         key keep-alive\tKeeps",
        "get key.add key.keep-alive",
    );
    reads(
        "usage: x [<flags>] <command> [<args> ...]\n\nCommands:\nhelp [<command>...]\n    Show help.\n\n\
         db load --from=FROM <file>\n    Loads it.\n\n    examples:\n\n    $ x db load\n\nping\n    Pings.",
        "db.load ping",
    );
}

#[test]
fn an_argument_in_lower_case_and_an_example_among_the_rows() {
    let page = "\n  USAGE\n\n    x <command>\n\n  COMMANDS\n\n    boot host-name [--flags]  Boots\n    x boot web  # an example\n    db load <file>            Loads";
    reads(page, "boot db.load");
}

#[test]
fn rows_that_repeat_the_program_and_the_group() {
    let top =
        "x <command>\n\nCommands:\n  x db <command>  Data\n  x up [port]     Serves  [aliases: u]";
    let db = "x db <command>\n\nCommands:\n  x db load <file>  Loads\n  x db save         Saves";
    let leaves = "db.load db.save up";
    assert_eq!(
        discover(program(&[("--help", 0, top), ("db --help", 0, db)], leaves)).leaves,
        leaves
    );

    let top = "usage: x <command>\n\nCommands:\n  db\n    load* [<file>]\n    save\n  up";
    let db = "usage: x db <command>\n\nSubcommands:\n  db\n    load* [<file>]\n    save";
    assert_eq!(
        discover(program(&[("--help", 0, top), ("db --help", 0, db)], leaves)).leaves,
        leaves
    );
}

#[test]
fn sub_headings() {
    reads(
        "usage: x <command> [<args>]\n\nThese are the usual x commands for a day:\n\n\
         begin (see also: x help start)\n   clone   Copies\n\ngo on with it\n   add     Adds\n\n\
         See 'x help <command>'\nto read about one.",
        "add clone",
    );
    reads(
        "USAGE:\n   x command [options]\n\nCOMMANDS:\n   up, u    Starts\n   help, h  Shows a list of \
         commands\n   Data:\n     load  Loads",
        "load up",
    );
    reads(
        "SYNOPSIS\n    x COMMAND | VALUE\n\nCOMMANDS\n    COMMAND is one of the following:\n\n     add\n       \
         Adds\n\n     go\n\nVALUES\n    VALUE is one of the following:\n\n     size",
        "add go",
    );
}

#[test]
fn boxes_and_other_languages() {
    reads(
        " Usage: x [OPTIONS] COMMAND\n\n Runs a shop.\n\n╭─ Options ──────╮\n│ --help  Shows  │\n\
         ╰────────────────╯\n╭─ Täglich ──────╮\n│ add    Adds a  │\n│        thing   │\n\
         ╰────────────────╯\n see the manual",
        "add",
    );
    reads("用法：x [选项] 命令\n\n可用命令：\n  add   添加\n  list  列出", "add list");
    reads(
        "Käyttö: x <toiminto>\n\nToiminnot:\n  add   Lisää\n  list  Näytä\n\n  - Huom.",
        "add list",
    );
}

#[test]
fn names_several_to_a_line() {
    reads("x <command>\n\nAll commands:\n\n    add, get,\n    list", "add get list");
    reads("help:\n\nStandard commands\nadd    get    list    put\nshow", "add get list put show");
    reads("usage: x [-h] [subcommand]\n\nAvailable subcommands: add get", "add get");
}

#[test]
fn a_page_that_points_to_the_full_list() {
    let list = "Usage:\n  command [options]\n\nAvailable commands:\n  help          Displays help for a \
        command.\n  list          Lists\n cache\n  cache:clear   [cc] Clears\n self\n  self show     Shows\n  \
        self show all  All";
    let own = "Description:\n  Lists\n\nUsage:\n  list [options] [--] [<namespace>]";
    let answers = [("--help", 0, own), ("list --help", 0, own), ("list", 0, list)];
    let leaves = "cache:clear list self.show self.show.all";
    assert_eq!(discover(program(&answers, leaves)).leaves, leaves);

    let answers = [
        (
            "--help",
            0,
            "Usage: x [COMMAND]\n\nCommands:\n  build  Makes\n  ...    See all commands with --list",
        ),
        ("--list", 0, "Installed Commands:\n  b      alias\n  build  Makes\n  tree   Draws"),
        ("b --help", 0, "Usage: build [OPTIONS]"),
        ("tree --help", 0, "Draws the build as a tree"),
    ];
    assert_eq!(discover(program(&answers, "build tree")).leaves, "build tree");
}

#[test]
fn thor_is_asked_with_its_help_command() {
    let found = discover(program(
        &[
            (
                "--help",
                0,
                "Commands:\n  y go TO           # Goes\n  y help [COMMAND]  # Tells\n  y key SUB         # Keys",
            ),
            ("help go", 0, "Usage:\n  y go TO"),
            (
                "help key",
                0,
                "Commands:\n  y key help [COMMAND]  # Tells\n  y key list            # Lists",
            ),
            ("key help list", 0, "Usage:\n  y key list"),
        ],
        "",
    ));
    assert_eq!(found.leaves, "go key.list");
    assert_eq!(found.calls.iter().filter(|call| call.contains("--help")).count(), 1);
}

#[test]
fn help_on_standard_error_with_a_failure_or_behind_a_hint() {
    let answers = [
        (
            "--help",
            2,
            "Usage:\n\n\tx <command> [arguments]\n\nThe commands are:\n\n\tfmt\tFormats\n\tmod\tModules",
        ),
        ("fmt --help", 129, "usage: x fmt [-n]"),
        ("mod --help", 2, "x mod --help: unknown command\nRun 'x help mod' for usage."),
        ("help mod", 0, "Usage:\n\n\tx mod <command>\n\nThe commands are:\n\n\ttidy\tTidies"),
    ];
    let found = discover(program(&answers, "mod.tidy"));
    assert_eq!((&*found.leaves, &*found.notes), ("fmt mod.tidy", ""));
}

#[test]
fn one_page_for_everything() {
    let leaves = |code, page: &str| discover(|_| (code, page.to_owned())).leaves;
    assert_eq!(
        leaves(0, "Utilisation : x COMMANDE\n\nCommandes :\n\ta\tun\n\tv1.2\tdeux"),
        r"a v1\.2"
    );
    assert_eq!(
        leaves(
            0,
            "x 2.0\nUsage: x command\n\nMost used commands:\n  get key - gets\n  put - puts\n\n\
            See x(8) for more about all the commands.\n          This x has wings."
        ),
        "get put"
    );
    assert_eq!(
        leaves(
            0,
            "x [OPTIONS...] COMMAND ...\n\nUnit Commands:\n  start UNIT...  Starts\n  halt           Halts"
        ),
        "halt start"
    );
    assert_eq!(leaves(1, "usage: x <command>\n  up     Starts\n  down   Stops"), "down up");
    assert_eq!(leaves(1, "Usage: ./x {start|stop}"), "start stop");
    assert_eq!(
        leaves(
            0,
            "Fleet.\n\nUsage:\n  x ship new <name>...\n  x [-v] mine (set|lift) <at>\n  x --version"
        ),
        "mine.lift mine.set ship.new"
    );
}

#[test]
fn a_group_that_lists_its_commands_in_its_description() {
    let top = "Usage:\n  x <command>\n\nCommands:\n  shelf  Shelves\n  up     Starts";
    let shelf = "Usage:\n  x shelf [<where>] count\n\n  x shelf [<where>] label row.slot text\n\n\
        Description:\n  Keeps shelves.\n\n  Subcommands:\n\n  - count: Counts them\n  \
        - label: Names one\n\n  Beware: slots begin at 1.";
    let found = discover(|call| match call.split(' ').next() {
        Some("shelf") => (0, shelf.into()),
        _ => program(&[("--help", 0, top)], "up")(call),
    });
    assert_eq!((&*found.leaves, &*found.notes), ("shelf.count shelf.label up", ""));
}

#[test]
fn the_choices_of_the_first_positional_are_commands() {
    let leaves = |usage: &str, rows: &str| {
        let page = format!("usage: x [--as {{a,b}}] {usage}\n\npositional arguments:\n  {rows}");
        discover(|_| (0, page.clone())).leaves
    };
    assert_eq!(leaves("[{lock,open}] [door]", "{lock,open}\n  door"), "lock open");
    assert_eq!(leaves("{lock,open} door KEY", "{lock,open}  What to do\n  door"), "lock open");
    assert!(leaves("[door] [{red,blue}]", "door\n  {red,blue}").contains("shows none"));
    assert!(leaves("[{1,2}]", "{1,2}").contains("shows none"));
}

const WITH_A_NOTE: &str = "Usage: x COMMAND\n\nCommands:\n  add   Adds\n  list  Lists\n\n  \
    Hinweis: erst anmelden\n\n  dann geht es weiter, und zwar\n  ganz von selbst.\n\n  注意";

#[test]
fn a_word_of_a_note_is_dropped_with_a_note() {
    let found = discover(program(&[("--help", 0, WITH_A_NOTE)], "add list"));
    assert_eq!(found.leaves, "add list");
    assert_snapshot!(found.notes, @"
    `./x Hinweis` is left out: it exited 2: Error: No such command 'Hinweis'.
    `./x '注意'` is left out: it exited 2: Error: No such command '注意'.
    ");
}

#[test]
fn a_note_is_no_command_however_unknown_words_are_answered() {
    type Reply = fn(&str) -> (i32, String);
    let answers: [Reply; 5] = [
        |_| (0, WITH_A_NOTE.into()),
        |_| (0, String::new()),
        |_| (1, "bad".into()),
        |word| (0, format!("Usage: x {word}")),
        |word| (0, format!("{word} is unknown\n\n{WITH_A_NOTE}")),
    ];
    for unknown in answers {
        let found = discover(|call| match call.trim_end_matches(" --help") {
            "--help" => (0, WITH_A_NOTE.into()),
            word @ ("add" | "list") => (0, format!("Usage: x {word}")),
            word => unknown(word),
        });
        assert_eq!(found.leaves, "add list", "{found:?}");
    }
}

#[test]
fn a_listed_command_stays_unless_the_program_denies_it() {
    let top = "Usage: x COMMAND\n\nCommands:\n  add   Adds\n  bare  Has the top page\n  gone  Old\n  sick  Crashes";
    let answers =
        [("--help", 0, top), ("bare --help", 0, top), ("sick --help", 1, "ImportError: db")];
    let found = discover(program(&answers, "add"));
    assert_eq!(found.leaves, "add bare sick");
    assert_snapshot!(found.notes, @"
    `./x gone` is left out: it exited 2: Error: No such command 'gone'.
    `./x sick` is taken for a leaf: asked for its help, it exited 1: ImportError: db
    ");

    let found = discover(|call| match call {
        "--help" => (0, top.into()),
        "add --help" => (0, "Usage: x add".into()),
        _ => (4, "Please log in".into()),
    });
    assert_eq!(found.leaves, "add bare gone sick");
}

#[test]
fn no_word_is_tried_on_a_leaf() {
    for page in [
        "USAGE\n  x run [flags]\n\nJSON FIELDS\n  id, name, size, url",
        "Prints code that completes x commands for you.\n\n Details are online\n\nUsage:\n  x run SHELL",
        "X-RUN(1)   Manual\n\nSYNOPSIS\n    x run <command>\n\nCOMMANDS\n    go\n        Goes.",
        "Usage: x run COMMAND\n\n  Send the COMMAND to all.\n\n  Needs: a broker",
        "usage: x run [-h]\n\nsubcommands:\n  x command to run (by default none)",
        "Usage:\n  x run all\n  x run none\n\nDescription:\n  Modes:\n  - all: Runs all",
        "Usage:\n  x run [-q]\n\nDescription:\n  At its prompt, type these commands:\n  - go: Goes",
        "usage: x run [-h] {fast,slow}\n\npositional arguments:\n  {fast,slow}",
    ] {
        let top = "Usage: x COMMAND\n\nCommands:\n  run  Runs";
        let found = discover(program(&[("--help", 0, top), ("run --help", 0, page)], ""));
        assert_eq!(found.calls, ["--help", "run --help"], "{page}");
    }
}

#[test]
fn unconfined_a_destructive_word_is_a_leaf_only_in_a_list() {
    let top = "Usage: x COMMAND\n\nCommands:\n  add  Adds\n\n  reset: see the manual\n\nRisky:\n  purge  Purges";
    let found = discover_in(false, program(&[("--help", 0, top)], "add purge"));
    assert_eq!(found.leaves, "add purge");
    assert_eq!(found.calls, ["--help", "add --help"]);
}

#[test]
fn a_dangerous_command_keeps_its_name_though_it_is_not_asked() {
    let answers = [
        ("--help", 0, "Usage: x COMMAND\n\nCommands:\n  add\n  w\n  wipe what  Erases"),
        ("w --help", 0, "Usage: x wipe WHAT"),
    ];
    let fake =
        Fake { answer: program(&answers, "add"), calls: Mutex::default(), is_confined: true };
    let wipe = "wipe".parse().unwrap();
    let mut discovery = Discovery::new(&fake, ["x"]);
    discovery.never_run.insert(&wipe);
    let leaves = discovery.leaves().unwrap();
    assert_eq!(
        leaves.iter().map(|leaf| leaf.path.to_string()).collect::<Vec<_>>(),
        ["add", "wipe"]
    );
    assert!(!fake.calls.lock().unwrap().iter().any(|call| call.contains("wipe")));
}

#[test]
fn a_program_with_no_commands_is_told_of_list() {
    let leaves = |code, page: &str| discover(|_| (code, page.to_owned())).leaves;
    assert!(leaves(0, "Usage: x FILE").ends_with("list = { exec = ['cat', 'commands.txt'] }"));
    assert!(leaves(0, "usage: x [-h] file").contains("a `list` command"));
    assert_snapshot!(leaves(1, "Error: no settings"), @"cannot list the program's commands: `./x --help` exited 1: Error: no settings");
}

#[test]
fn too_many_levels_or_commands_are_refused_after_few_calls() {
    let group = |call: &str, count: usize| {
        let rows: String = (0..count).map(|number| format!("  c{number}\n")).collect();
        (0, format!("Usage: x {call} COMMAND\n\nCommands:\n{rows}"))
    };
    for (width, most_calls) in [(4, 400), (50_001, 1)] {
        let found = discover(|call| group(call, width));
        assert!(found.leaves.ends_with("leads past 12 levels or 50000 commands"));
        assert!(found.calls.len() <= most_calls, "{}", found.calls.len());
    }
}

#[test]
fn required_arguments() {
    let required = |page: &str| {
        let top = "Usage: x COMMAND\n\nCommands:\n  add  Adds";
        let answers = [("--help", 0, top), ("add --help", 0, page)];
        let fake =
            Fake { answer: program(&answers, ""), calls: Mutex::default(), is_confined: true };
        let leaves = Discovery::new(&fake, ["x"]).leaves().unwrap();
        let text = |argument: &Argument| match argument {
            Argument::Flag(word) | Argument::Value(word) => word.clone(),
        };
        leaves[0].required.iter().map(text).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(required("Usage: x add [OPTIONS] TITLE [NOTE]... (or from a pipe)"), "TITLE");
    assert_eq!(
        required("usage: x add [-h] --to TO (--a | --b)\n             {s,l} name [name ...]"),
        "--to TO --a CHOICE NAME"
    );
    assert_eq!(
        required("Usage: x add|a --at.utc=<time> [--] <input file>... <flags>"),
        "--at.utc TIME INPUT_FILE"
    );
    assert_eq!(
        required(
            "Usage: x add ID\n\nOptions:\n  -q, --qty N  How many\n               [required]\n  --note T  If required"
        ),
        "ID --qty QTY"
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_page_gives_paths_that_a_matrix_can_hold(
        text in r"(usage: x |Commands:|COMMAND|\{a,-b\}| \.\.\.|\n|\n  |\n    |\n  é|  |\t|│|╭─ é ─╮|\u{3000}|--é|[ab(),|*:：#\[ ]){0,40}",
    ) {
        let fake = Fake { answer: |_: &str| (0, text.clone()), calls: Mutex::default(), is_confined: true };
        for leaf in Discovery::new(&fake, ["x"]).leaves().unwrap_or_default() {
            prop_assert_eq!(leaf.path.to_string().parse::<CommandPath>().unwrap(), leaf.path);
        }
        let page = page::Page::parse(&text);
        prop_assert!(flags::listed(&page).iter().all(|flag| flag.starts_with('-')));
    }
}
