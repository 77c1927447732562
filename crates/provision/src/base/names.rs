//! The names and numbers that identify a sandbox.

use std::fmt;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::random::{LOWER_CASE, NoRandomness, random_text};

/// The most characters of a project name before its random ending. It leaves room in a 63-byte DNS
/// label for the service name and replica number that Compose adds.
const PROJECT_STEM_LIMIT: usize = 30;
/// The most characters of a [`slug`].
const SLUG_LIMIT: usize = 64;

/// Declares a name that is stored and displayed as plain text.
macro_rules! text_newtype {
    ($(#[$doc:meta])* $visibility:vis $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        $visibility struct $name(pub(crate) String);

        impl $name {
            /// The name as text.
            $visibility fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

text_newtype! {
    /// What people call a sandbox: the branch it was made on. Unique within a repository.
    pub SandboxName
}

text_newtype! {
    /// A sandbox's Compose project name. It ends in random letters, so it is never used twice
    /// and nothing that an earlier sandbox left behind can be mistaken for this one's.
    pub ProjectName
}

text_newtype! {
    /// Tells the Docker objects of one state directory from those of another.
    pub(crate) InstallationId
}

/// A sandbox's number in the registry. Numbers are reused once they are free.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct SlotId(pub(crate) u32);

impl fmt::Display for SlotId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl ProjectName {
    /// A new name of the form `project-sandbox-xxxxx`.
    pub(crate) fn generate(project: &str, sandbox: &SandboxName) -> Result<Self, NoRandomness> {
        let stem = shorten(&slug(&format!("{project}-{sandbox}")), PROJECT_STEM_LIMIT);
        Ok(Self(format!("{stem}-{}", random_text(LOWER_CASE, 5)?)))
    }

    /// `None` unless `text` could be a name of berth's making, and so is safe as a folder's name.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
        (!text.is_empty() && text.chars().all(is_plain)).then(|| Self(text.to_owned()))
    }

    /// A number that differs from project to project, to spread their ports and subnets.
    pub(crate) fn seed(&self) -> u64 {
        Sha256::digest(&self.0).iter().take(8).fold(0, |seed, byte| seed << 8 | u64::from(*byte))
    }
}

impl InstallationId {
    const LENGTH: usize = 12;

    pub(crate) fn generate() -> Result<Self, NoRandomness> {
        random_text(LOWER_CASE, Self::LENGTH).map(Self)
    }

    /// Whether `text` has the form of an id.
    pub(crate) fn could_be(text: &str) -> bool {
        text.len() == Self::LENGTH && text.bytes().all(|byte| LOWER_CASE.contains(&byte))
    }
}

/// Reduces text to lower-case letters, digits and dashes, which are safe in a folder name, a host
/// name and an image tag. The result is never empty.
pub(crate) fn slug(text: &str) -> String {
    let ascii = deunicode::deunicode(text).to_ascii_lowercase();
    let parts = ascii.split(|c: char| !c.is_ascii_alphanumeric());
    let words: Vec<_> = parts.filter(|word| !word.is_empty()).collect();
    if words.is_empty() {
        return "x".to_owned();
    }
    shorten(&words.join("-"), SLUG_LIMIT)
}

/// Reduces text to capitals, digits and underscores, for use in a variable's name.
pub(crate) fn variable_name(text: &str) -> String {
    slug(text).replace('-', "_").to_uppercase()
}

/// The shortest spelling of an image's name: without Docker Hub's prefixes or `:latest`.
pub(crate) fn short_image_name(tag: &str) -> String {
    let name =
        tag.strip_prefix("index.docker.io/").or(tag.strip_prefix("docker.io/")).unwrap_or(tag);
    let name = name.strip_prefix("library/").unwrap_or(name);
    name.strip_suffix(":latest").unwrap_or(name).to_owned()
}

/// `wanted`, or else the first of `wanted-2`, `wanted-3`… that is not taken.
pub(crate) fn first_unused(wanted: &str, taken: impl Fn(&str) -> bool) -> String {
    let mut name = wanted.to_owned();
    let mut number = 1_u64;
    while taken(&name) {
        number += 1;
        name = format!("{wanted}-{number}");
    }
    name
}

/// Cuts a slug to `limit` characters, leaving no dash at its end.
pub(crate) fn shorten(slug: &str, limit: usize) -> String {
    slug.chars().take(limit).collect::<String>().trim_end_matches('-').to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slugs_are_plain_ascii() {
        assert_eq!(slug("feat/Ünï.x"), "feat-uni-x");
        assert_eq!(slug("--A__b--"), "a-b");
        assert_eq!(slug("..."), "x");
    }

    #[test]
    fn project_names_are_short_and_never_repeat() {
        let name = SandboxName("a-very-long-branch-name-that-goes-on-and-on".into());
        let [one, other] = [(); 2].map(|()| ProjectName::generate("Shop", &name).unwrap());
        assert!(one.as_str().starts_with("shop-a-very-long-branch-name-t-"), "{one}");
        assert_eq!(one.as_str().len(), 36);
        assert_ne!(one, other);
    }

    #[test]
    fn taken_names_get_a_number() {
        assert_eq!(first_unused("a", |name| ["a", "a-2"].contains(&name)), "a-3");
    }
}
