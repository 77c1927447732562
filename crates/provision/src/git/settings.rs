//! Settings that git works out from all of its configuration files.

use std::path::{Path, PathBuf};

use super::command::Git;
use crate::base::environment::Environment;
use crate::model::Result;

/// Every setting that applies in one worktree, in the order in which git reads them.
#[derive(Debug)]
pub(crate) struct Settings {
    env: Environment,
    dir: PathBuf,
    entries: Vec<Entry>,
}

#[derive(Debug)]
struct Entry {
    scope: String,
    origin: String,
    key: String,
    value: String,
}

impl Settings {
    /// The folder that hooks are taken from, and the files that the configuration includes.
    /// Together they decide which programs git runs.
    pub(crate) fn hooks_and_includes(&self, common_dir: &Path) -> (PathBuf, Vec<PathBuf>) {
        let mut hooks = common_dir.join("hooks");
        let mut included = Vec::new();
        for Entry { origin, key, value, .. } in &self.entries {
            let path = || self.env.expand_home(value.as_ref());
            let is_include =
                key == "include.path" || (key.starts_with("includeif.") && key.ends_with(".path"));
            if key == "core.hookspath" {
                hooks = self.dir.join(path());
            } else if is_include && let Some(file) = origin.strip_prefix("file:") {
                included.extend(self.dir.join(file).parent().map(|folder| folder.join(path())));
            }
        }
        (hooks, included)
    }

    /// The file that `key` names, or else the file `default` among the user's settings for git.
    pub(crate) fn user_file(&self, key: &str, default: &str) -> PathBuf {
        let named = self.entries.iter().rfind(|entry| entry.key.eq_ignore_ascii_case(key));
        let folder = self.env.get("XDG_CONFIG_HOME").filter(|folder| !folder.is_empty());
        let default = Path::new(folder.unwrap_or("~/.config")).join("git").join(default);
        self.dir.join(self.env.expand_home(named.map_or(&default, |entry| entry.value.as_ref())))
    }

    pub(crate) fn keys(&self) -> Vec<&str> {
        self.entries.iter().map(|entry| entry.key.as_str()).collect()
    }

    /// The keys and values that the repository sets, and those from anywhere that decide how its
    /// files' lines end.
    pub(crate) fn of_repository(&self) -> Vec<(String, String)> {
        let own = self.entries.iter().filter(|entry| {
            ["local", "worktree"].contains(&entry.scope.as_str())
                || ["core.autocrlf", "core.eol"].contains(&entry.key.as_str())
        });
        own.map(|entry| (entry.key.clone(), entry.value.clone())).collect()
    }
}

impl Git<'_> {
    pub(crate) fn settings(&self) -> Result<Settings> {
        let query = ["config", "-z", "--show-scope", "--show-origin", "--get-regexp", "."];
        let listed = self.ask(&query)?.unwrap_or_default();

        let mut entries = Vec::new();
        let mut fields = listed.split('\0');
        while let (Some(scope), Some(origin), Some(setting)) =
            (fields.next(), fields.next(), fields.next())
        {
            let (key, value) = setting.split_once('\n').unwrap_or((setting, "true"));
            let [scope, origin, key, value] = [scope, origin, key, value].map(str::to_owned);
            entries.push(Entry { scope, origin, key, value });
        }
        Ok(Settings { env: self.env.clone(), dir: self.dir.to_owned(), entries })
    }

    /// The user's name and address as git's variables, for a container that lacks the user's git
    /// configuration. There are none if git does not know who the user is.
    pub(crate) fn identity(&self) -> Result<Vec<(&'static str, String)>> {
        let answer = self.ask(&["var", "GIT_AUTHOR_IDENT"])?.unwrap_or_default();
        let person = answer.rsplit_once('>').and_then(|(person, _)| person.split_once(" <"));
        let Some((name, email)) = person else { return Ok(Vec::new()) };

        Ok(vec![
            ("GIT_AUTHOR_NAME", name.to_owned()),
            ("GIT_AUTHOR_EMAIL", email.to_owned()),
            ("GIT_COMMITTER_NAME", name.to_owned()),
            ("GIT_COMMITTER_EMAIL", email.to_owned()),
        ])
    }
}
