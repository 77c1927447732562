//! Which commands are not asked for their help, in case the program ignores `--help` and runs them.

use super::Discovery;
use crate::CommandPath;
use crate::pattern::pattern;

impl Discovery<'_> {
    /// Whether the program may be started with these words. Where nothing would stop the harm, a
    /// word that looks destructive is left alone, unless the matrix knows it to be harmless.
    pub(crate) fn may_ask(&self, path: &CommandPath) -> bool {
        let is_suspect = path.words().last().is_some_and(|word| looks_destructive(word));
        !self.never_run.contains(path)
            && (!is_suspect || self.sandbox.is_confined() || self.harmless.contains(path.words()))
    }
}

/// It errs towards yes: a word that is left alone is still listed, as a leaf.
fn looks_destructive(word: &str) -> bool {
    let parts = pattern!(r"(\p{Ll})(\p{Lu})").replace_all(word, "$1-$2").to_lowercase();
    pattern!(
        r"(?x) clean|clear|delete|destroy|drop|erase|flush|kill|nuke|prune|purge|recreate|reinit
        |remove|reset|revoke|rollback|shutdown|teardown|truncate|uninstall|wipe
        |(^|\PL)(del|deploy|down|downgrade|fresh|init|logout|migrate|publish|reboot|rebuild|refresh
        |release|reseed|restart|restore|revert|rm|rmi|rotate|seed|stop|undo|upgrade)($|\PL)"
    )
    .is_match(&parts)
}

#[cfg(test)]
mod tests {
    use super::looks_destructive;

    #[test]
    fn a_verb_is_found_however_words_are_joined() {
        for word in ["reset", "flushall", "db:drop", "reset_db", "cache-rm", "dbSeed", "DOWN"] {
            assert!(looks_destructive(word), "{word}");
        }
        for word in ["list", "download", "form", "models", "deployments", "showmigrations"] {
            assert!(!looks_destructive(word), "{word}");
        }
    }
}
