//! Tests that the pages that people write call berth only in ways that it understands.

use std::fs;
use std::path::{Path, PathBuf};

use clap::error::ErrorKind;
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

use super::tests::call;
use crate::command_line::CommandLine;

fn pages() -> Vec<PathBuf> {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let folders = ["docs", "docs/guides", "examples/shop", "examples/etcd"];
    let files = folders.into_iter().flat_map(|name| fs::read_dir(repository.join(name)).unwrap());
    let mut pages: Vec<_> = files.map(|file| file.unwrap().path()).collect();
    pages.retain(|page| page.extension() == Some("md".as_ref()) && !page.ends_with("commands.md"));
    pages.push(repository.join("README.md"));
    pages
}

/// What is wrong with the call of berth in `line`, if it has one.
fn error_in(line: &str) -> Option<clap::Error> {
    let words = Vec::from_iter(call(line)?.into_iter().map(Into::into));
    CommandLine::parse_words(&words).err().filter(clap::Error::use_stderr)
}

/// Whether `berth` is the program of `line`, and not a word of another's, such as a server's name.
fn calls_berth(line: &str) -> bool {
    let mut words = line.split_whitespace().skip_while(|word| word.contains('='));
    words.next() == Some("berth") || line.contains("$(berth ")
}

/// Each call in a block of shell that would fail, and each mention of an unknown command or flag.
fn wrong_calls(markdown: &str) -> Vec<String> {
    let mut wrong = Vec::new();
    let mut events = Parser::new(markdown);
    while let Some(event) = events.next() {
        match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) => {
                let Some(Event::Text(text)) = events.next() else { continue };
                let prompt = if &*language == "sh" { "" } else { "$ " };
                let text = text.replace("\\\n", "");
                let lines = text.lines().filter_map(|line| line.strip_prefix(prompt));
                let failing = lines.filter(|line| calls_berth(line) && error_in(line).is_some());
                wrong.extend(failing.map(str::to_owned));
            }
            // A mention may leave arguments out, put placeholders for them, or bracket them.
            Event::Code(code) if calls_berth(&code) => {
                let kind = error_in(&code.replace(['[', ']'], "")).map(|error| error.kind());
                if matches!(kind, Some(ErrorKind::UnknownArgument | ErrorKind::InvalidSubcommand)) {
                    wrong.push(code.into_string());
                }
            }
            _ => {}
        }
    }
    wrong
}

#[test]
fn every_call_of_berth_in_the_docs_parses() {
    let mut wrong = Vec::new();
    for page in pages() {
        let calls = wrong_calls(&fs::read_to_string(&page).unwrap());
        wrong.extend(calls.iter().map(|call| format!("{}: {call}", page.display())));
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn wrong_calls_are_found_in_blocks_and_in_sentences() {
    let page = "`berth new`, `berth down` and `berth ls [--al]`\n\
                ```sh\nberth new\nberth ls  # fine\ncd \"$(berth pth)\"\n```\n\
                ```console\n$ A=1 berth up --fast\nberth is output here\n```";
    let expected = [
        "berth down",
        "berth ls [--al]",
        "berth new",
        "cd \"$(berth pth)\"",
        "A=1 berth up --fast",
    ];
    assert_eq!(wrong_calls(page), expected);
}
