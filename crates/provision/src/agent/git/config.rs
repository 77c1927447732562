//! git's configuration in the agent container: the harmless part of the repository's own, and what
//! stands in for the host's filters.

use std::collections::BTreeSet;
use std::fmt;

use super::SUPPORT_INSIDE;
use crate::git::without_credentials;

/// The sections that are passed on. Others may hold tokens, as `http`, `url` and `credential` do,
/// and those of any tool.
const SHARED_SECTIONS: [&str; 16] = [
    "am",
    "apply",
    "blame",
    "branch",
    "checkout",
    "commit",
    "core",
    "diff",
    "fetch",
    "filter",
    "merge",
    "pull",
    "push",
    "rebase",
    "remote",
    "submodule",
];
/// The keys of those sections that are about the host's own files, programs and network.
const HOST_KEYS: [&str; 12] = [
    "askpass",
    "bare",
    "fsmonitor",
    "gitproxy",
    "gpgsign",
    "hookspath",
    "proxy",
    "pushoption",
    "repositoryformatversion",
    "splitindex",
    "sshcommand",
    "worktree",
];

/// The filter of the files that the agent does not see as they are. It gives git the version in the
/// index, and fails if there is none, so no state of the index lets a stand-in be stored.
pub(super) const STAND_IN_FILTER: &str = "berth-stand-in";

/// The settings of a configuration file, which it displays as.
#[derive(Debug, Default)]
pub(super) struct ConfigFile(Vec<(String, String)>);

impl ConfigFile {
    /// What git reads before anything else, and never from an included file. The refs are always in
    /// files, so that any git reads them.
    pub(super) fn format_of(own: &[(String, String)]) -> Self {
        let mut file = Self::default();
        file.set("core.repositoryFormatVersion", "1");
        for (key, value) in own {
            if ["extensions.objectformat", "extensions.partialclone"].contains(&key.as_str()) {
                file.set(key, value);
            }
        }
        file
    }

    pub(super) fn set(&mut self, key: &str, value: &str) {
        self.0.push((key.to_owned(), value.to_owned()));
    }

    /// Adds those of the repository's `own` settings that the agent may see.
    pub(super) fn add_shared(&mut self, own: &[(String, String)]) {
        for (key, value) in own {
            let (section, _, name) = split_key(key);
            let is_shared = SHARED_SECTIONS.contains(&section) && !HOST_KEYS.contains(&name);
            if is_shared && !key.starts_with("filter.lfs.") && !key.contains('?') {
                self.set(&without_credentials(key), &without_credentials(value));
            }
        }
    }

    /// Adds what the filters need in a repository that is only read. `host` has every key that is
    /// set on the host.
    pub(super) fn add_filters_for_reading(&mut self, host: &[&str]) {
        // Nothing can be stored, so a filter that the image lacks need not stop `git status`.
        for name in filters(host) {
            self.set(&format!("filter.{name}.required"), "false");
        }
        if self.add_lfs(host) {
            // Where the image has git-lfs, that writes even to compare a file.
            self.set("lfs.storage", "/berth/home/.cache/git-lfs");
        }
    }

    /// Adds what keeps git from storing a file as it is when its filter is missing or fails.
    pub(super) fn add_filters_for_commits(&mut self, host: &[&str]) {
        for name in filters(host) {
            let has = |key: &str| host.contains(&format!("filter.{name}.{key}").as_str());
            self.set(&format!("filter.{name}.required"), "true");
            if !has("smudge") && !has("process") {
                self.set(&format!("filter.{name}.smudge"), "cat");
            }
        }
        self.add_lfs(host);

        let clean = "git cat-file blob :0:%f 2>/dev/null || \
                     { echo berth: %f has stand-ins, and cannot be added >&2; exit 1; }";
        for (key, value) in [("clean", clean), ("smudge", "cat"), ("required", "true")] {
            self.set(&format!("filter.{STAND_IN_FILTER}.{key}"), value);
        }
    }

    /// Adds berth's filter for Git LFS if the host has one, and returns whether it has. An image's
    /// own git-lfs sets `process`, which git prefers.
    fn add_lfs(&mut self, host: &[&str]) -> bool {
        let is_used = filters(host).contains("lfs");
        for step in ["clean", "smudge"].into_iter().filter(|_| is_used) {
            self.set(
                &format!("filter.lfs.{step}"),
                &format!("sh {SUPPORT_INSIDE}/lfs-filter {step}"),
            );
        }
        is_used
    }
}

impl fmt::Display for ConfigFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (key, value) in &self.0 {
            let (section, subsection, name) = split_key(key);
            let subsection =
                subsection.map(|text| format!(" {}", quoted(text))).unwrap_or_default();
            writeln!(f, "[{section}{subsection}]\n\t{name} = {}", quoted(value))?;
        }
        Ok(())
    }
}

/// The names of the filters that change a file on its way into git.
fn filters<'a>(keys: &[&'a str]) -> BTreeSet<&'a str> {
    let name = |key: &&'a str| match split_key(key) {
        ("filter", name, "clean" | "process") => name,
        _ => None,
    };
    keys.iter().filter_map(name).collect()
}

/// A key's section, subsection and name.
fn split_key(key: &str) -> (&str, Option<&str>, &str) {
    let (section, rest) = key.split_once('.').unwrap_or((key, ""));
    match rest.rsplit_once('.') {
        Some((subsection, name)) => (section, Some(subsection), name),
        None => (section, None, rest),
    }
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_token_is_passed_on() {
        let own = [
            ("remote.origin.url", "https://me:SECRET@example.test/a.git"),
            ("remote.origin.pushurl", "https://SECRET@example.test/a.git?token=SECRET"),
            ("remote.origin.proxy", "me:SECRET@proxy.test"),
            ("remote.odd.url", "https://me:SE/CR@ET?@example.test/a.git"),
            ("remote.ssh.url", "ssh://git@example.test/a.git"),
            ("remote.https://SECRET@example.test/b.promisor", "true"),
            ("remote.https://example.test/b?SECRET.promisor", "true"),
            ("http.https://example.test/.extraheader", "AUTHORIZATION: basic SECRET"),
            ("url.https://SECRET@example.test/.insteadof", "https://example.test/"),
            ("credential.helper", "!echo password=SECRET"),
            ("github.token", "SECRET"),
            ("user.password", "SECRET"),
            ("branch.a\"b.description", "two\nlines \\"),
        ];
        let mut file = ConfigFile::default();
        file.add_shared(&own.map(|(key, value)| (key.to_owned(), value.to_owned())));
        insta::assert_snapshot!(file.to_string().replace("\n\t", " "), @r#"
        [remote "origin"] url = "https://example.test/a.git"
        [remote "origin"] pushurl = "https://example.test/a.git"
        [remote "odd"] url = "https://example.test/a.git"
        [remote "ssh"] url = "ssh://git@example.test/a.git"
        [remote "https://example.test/b"] promisor = "true"
        [branch "a\"b"] description = "two\nlines \\"
        "#);
    }
}
