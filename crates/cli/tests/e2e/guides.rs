//! Follows each guide in docs/guides as its reader would, and compares the output that it shows.
//!
//! In a `console` block, each line after `$ ` is run. It must succeed, unless it ends with
//! `# exits with N`. The lines below it, if there are any, are its whole output, where `…` stands for
//! any text and a line of `…` for any lines. A `toml` block that begins with `# NAME` is saved as that file.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs};

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};
use regex::Regex;

use crate::world::{World, read};

/// One command of a guide.
#[derive(Debug, Default)]
struct Step {
    command: String,
    exit_code: i32,
    shown: Vec<String>,
}

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn steps_of(markdown: &str) -> Vec<Step> {
    let mut steps = Vec::new();
    let mut events = Parser::new(markdown);
    while let Some(event) = events.next() {
        let Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) = event else { continue };
        let Some(Event::Text(text)) = events.next() else { continue };

        if &*language == "console" {
            add_commands(&text, &mut steps);
        } else if &*language == "toml"
            && let Some(file) = text.lines().next().and_then(|line| line.strip_prefix("# "))
        {
            let command = format!("cat > {file} <<'END'\n{text}END");
            steps.push(Step { command, ..Step::default() });
        }
    }
    steps
}

fn add_commands(block: &str, steps: &mut Vec<Step>) {
    for line in block.lines() {
        if let Some(command) = line.strip_prefix("$ ") {
            let code = command.split_once("# exits with ").map(|(_, code)| code.parse().unwrap());
            let exit_code = code.unwrap_or(0);
            steps.push(Step { command: command.to_owned(), exit_code, shown: Vec::new() });
        } else {
            steps.last_mut().unwrap().shown.push(line.to_owned());
        }
    }
}

/// `text` without what differs from run to run: ports, times, ages and the width of columns.
fn stable(text: &str) -> String {
    let varying = Regex::new(r"localhost:\d+|\b\d+\.\d s\b|\b\d+[smh]\b").unwrap();
    let text = varying.replace_all(text, "VARIES");
    text.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ") + "\n").collect()
}

fn is_shown_as(output: &str, shown: &[String]) -> bool {
    let line_pattern = |line: &str| match line {
        "…" => "(.*\n)*".to_owned(),
        _ => regex::escape(line).replace('…', ".*") + "\n",
    };
    let pattern: String = stable(&shown.join("\n")).lines().map(line_pattern).collect();
    Regex::new(&format!(r"\A{pattern}\z")).unwrap().is_match(&stable(output))
}

/// A script that runs the steps in one shell, until one ends unexpectedly. It saves the output of
/// step N in `$RESULTS/N`, and its exit code in `$RESULTS/N.code`.
fn script(steps: &[Step]) -> String {
    let lines = steps.iter().enumerate().map(|(index, Step { command, exit_code, .. })| {
        format!(
            "{{ {command}\n}} >\"$RESULTS/{index}\" 2>&1\n\
             code=$?; echo $code >\"$RESULTS/{index}.code\"; [ $code = {exit_code} ] || exit\n"
        )
    });
    lines.collect()
}

fn follow(guide: &str) {
    let folder = repository().join("docs/guides");
    let front_page = read(folder.join("README.md"));
    let (set_up, clean_up) = front_page.split_once("## Clean up").unwrap();
    let steps = steps_of(&[set_up, &read(folder.join(guide)), clean_up].join("\n"));

    // The reader begins in a checkout of berth, and copies the example to `../shop`.
    let mut world = World::new(&[]);
    let checkout = std::mem::replace(&mut world.main, world.root.join("shop"));
    symlink(repository().join("examples"), checkout.join("examples")).unwrap();
    let results = world.root.join("results");
    fs::create_dir(&results).unwrap();
    let programs = Path::new(env!("CARGO_BIN_EXE_berth")).parent().unwrap();
    let path = format!("{}:{}", programs.display(), env::var("PATH").unwrap());

    let shell = world.command(&checkout, "sh", "-c").arg(script(&steps));
    let ran = shell.env("PATH", path).env("RESULTS", &results).output();
    assert_eq!(ran.stderr, "");

    let mut faults = Vec::new();
    for (index, Step { command, exit_code, shown }) in steps.iter().enumerate() {
        let output = read(results.join(index.to_string()));
        let code: i32 = read(results.join(format!("{index}.code"))).trim().parse().unwrap();
        if code != *exit_code || !(shown.is_empty() || is_shown_as(&output, shown)) {
            faults.push(format!("$ {command}\nexited with {code}, and printed:\n{output}"));
        }
        if code != *exit_code {
            break;
        }
    }
    assert!(faults.is_empty(), "{guide} shows something else for:\n\n{}", faults.join("\n"));
    assert_eq!(world.all_objects(), [""; 0]);
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "slow: runs the example's set-up steps"]
fn a_web_app_on_three_branches() {
    follow("three-branches.md");
}

#[test]
#[ignore = "slow: runs the example's set-up steps"]
fn an_agent_on_a_branch() {
    follow("agent-on-a-branch.md");
}

#[test]
#[ignore = "slow: runs the example's set-up steps"]
fn a_smoke_matrix_for_a_cli() {
    follow("smoke-matrix.md");
}

#[test]
fn shown_output_may_differ_only_where_it_says_so() {
    let steps = steps_of("```console\n$ berth up\n…\n✓ db: ready (0.9 s)\nin …/shop\n```");
    let fits = |output| is_shown_as(output, &steps[0].shown);
    assert!(fits("✓ db: ready (12.0 s)\nin /home/me/shop\n"));
    assert!(fits("one\ntwo\n✓ db: ready (0.9 s)\nin /shop"));
    assert!(!fits("✓ db: failed (0.9 s)\nin /shop\n"));
    assert!(!fits("✓ db: ready (0.9 s)\nin /shop\nmore\n"));
}
