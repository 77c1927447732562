//! A project in a temporary folder.

use std::fs;
use std::path::PathBuf;

use detect::Loader;
use tempfile::TempDir;

pub(crate) struct Folder {
    /// Has a space and an accent in its name, so that every test covers them.
    pub(crate) root: PathBuf,
    _parent: TempDir,
}

impl Folder {
    pub(crate) fn with(files: &[(&str, &str)]) -> Self {
        let parent = tempfile::tempdir().unwrap();
        let root = parent.path().canonicalize().unwrap().join("My Café");
        fs::create_dir(&root).unwrap();
        let folder = Self { root, _parent: parent };
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.root.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub(crate) fn loader(&self) -> Loader {
        Loader::new(&self.root).ceiling(&self.root)
    }

    /// `text`, with `ROOT` for this folder's path.
    pub(crate) fn redact(&self, text: impl ToString) -> String {
        text.to_string().replace(self.root.to_str().unwrap(), "ROOT")
    }
}
