use detect::{ErrorKind, Limit};

use crate::folder::Folder;

#[track_caller]
fn assert_refused(folder: &Folder, expected: Limit) {
    let error = folder.loader().load().map(drop).unwrap_err();
    assert!(matches!(error.kind(), ErrorKind::Limit(limit) if *limit == expected), "{error}");
    assert!(error.location().is_some(), "{error}");
}

fn compose(yaml: &str) -> Folder {
    Folder::with(&[("compose.yaml", yaml)])
}

/// `first`, and then a line for each number and the one before it.
fn chain(first: &str, length: usize, link: impl Fn(usize, usize) -> String) -> String {
    (1..=length).fold(format!("{first}\n"), |text, n| text + &link(n, n - 1) + "\n")
}

#[test]
fn a_file_may_not_be_endless() {
    assert_refused(&compose("include: [/dev/zero]"), Limit::FileSize);
}

#[test]
fn nesting_is_bounded_however_it_is_written() {
    let depth = 100_000;
    assert_refused(&compose(&format!("x: {}", "[".repeat(depth))), Limit::Nesting);
    assert_refused(&compose(&format!("x:\n  {}a", "- ".repeat(depth))), Limit::Nesting);
    let defaults = format!("x: {}{}", "${A:-".repeat(depth), "}".repeat(depth));
    assert_refused(&compose(&defaults), Limit::Nesting);
    let aliases = chain("x0: &a0 []", 100, |n, m| format!("x{n}: &a{n} [*a{m}]"));
    assert_refused(&compose(&aliases), Limit::Nesting);
}

#[test]
fn nothing_may_multiply_without_end() {
    let aliases = chain("x0: &a0 [a]", 40, |n, m| format!("x{n}: &a{n} [*a{m}, *a{m}]"));
    assert_refused(&compose(&aliases), Limit::Expansion);

    let ranges = format!("services: {{a: {{ports: [{}]}}}}", "1-65535, ".repeat(100));
    assert_refused(&compose(&ranges), Limit::Expansion);

    let includes = compose("include: [0.yaml]");
    let padding = "#".repeat(50_000);
    for n in 0..30 {
        includes.write(&format!("{n}.yaml"), format!("include: [{0}.yaml, {0}.yaml]", n + 1));
    }
    includes.write("30.yaml", format!("x: &a '{padding}'\ny: [{}]", "*a, ".repeat(100)));
    assert_refused(&includes, Limit::Expansion);

    let variables = chain("V0=0123456789", 60, |n, m| format!("V{n}=$V{m}$V{m}"));
    assert_refused(&Folder::with(&[(".env", &variables)]), Limit::Substitution);
}

#[test]
fn chains_are_bounded() {
    let includes = compose("include: [0.yaml]");
    (0..40)
        .for_each(|n| includes.write(&format!("{n}.yaml"), format!("include: [{}.yaml]", n + 1)));
    assert_refused(&includes, Limit::IncludeDepth);

    let extends = chain("services:", 100, |n, m| format!("  s{m}: {{extends: s{n}}}"));
    assert_refused(&compose(&extends), Limit::ExtendsDepth);
}

#[test]
fn a_long_chain_of_dependencies_is_no_trouble() {
    let yaml = chain("services:", 5000, |n, m| format!("  s{m}: {{depends_on: [s{n}]}}"));
    let project = compose(&(yaml + "  s5000: {}")).loader().load().unwrap();
    assert_eq!(project.problems, []);
    assert_eq!(project.enabled_services(&[], &["s0".into()]).len(), 5001);
}
