//! What a Dockerfile takes from outside itself: images, and files of its contexts.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::dockerfile_reader::DockerfileReader;
use super::ignore::matches_name;
use crate::model::Result;

/// Build arguments or environment variables, by name.
pub(super) type Variables = BTreeMap<String, String>;

/// A Dockerfile, read with one build's arguments and target.
#[derive(Debug, Default)]
pub(crate) struct Dockerfile {
    pub(crate) text: String,
    /// The images that the stages up to the target name.
    pub(crate) images: Vec<ImageUse>,
    /// The files that the target is made from. Stages that it does not use are left out.
    pub(super) copies: Vec<Copy>,
    /// Whether a `RUN` asks git about the commit.
    pub(super) runs_git: bool,
    /// Whether a source has a variable of the base image's, and so may be anything.
    pub(super) has_unknown_source: bool,
    /// Where a flag can go in each `RUN` that mounts a secret.
    pub(super) secret_runs: Vec<usize>,
    /// The value of each argument that a stage declares, and where its `ARG` ends.
    pub(super) declared_args: Vec<(String, usize)>,
    /// Whether an `ADD` fetches from the network.
    pub(crate) downloads: bool,
}

/// An image's name in `FROM`, `COPY --from` or `RUN --mount`.
#[derive(Debug)]
pub(crate) struct ImageUse {
    /// The name, with its variables substituted.
    pub(crate) name: String,
    /// Where the word that holds the name is in the text.
    pub(super) span: Range<usize>,
    /// What that word has before the name.
    pub(super) prefix: String,
    /// What that word has after the name.
    pub(super) suffix: String,
}

/// One source of a `COPY`, an `ADD` or a `RUN --mount=type=bind`.
#[derive(Clone, Debug)]
pub(super) struct Copy {
    /// The name after `--from`, which may be that of an additional context.
    pub(super) from: Option<String>,
    /// A path or pattern, from the context's root.
    pub(super) source: PathBuf,
    /// The path in the image. It is relative where it depends on the base image's working folder
    /// or variables.
    pub(super) destination: PathBuf,
    /// Whether the files are in the final image as they were copied, and not in a helper stage.
    pub(super) is_final: bool,
    /// The command of each `RUN` that can read the files.
    pub(super) later_runs: Vec<String>,
}

impl Dockerfile {
    /// Reads `text` up to the stage `target`, or to its end.
    pub(crate) fn parse(
        text: &str,
        args: &Variables,
        target: Option<&str>,
    ) -> Result<Self, parse_dockerfile::Error> {
        DockerfileReader::read_dockerfile(text, args, target)
    }

    /// A Dockerfile whose text cannot be parsed, and so is taken to copy everything.
    pub(crate) fn unparsed(text: String) -> Self {
        let everything = Copy {
            from: None,
            source: PathBuf::new(),
            destination: PathBuf::new(),
            is_final: true,
            later_runs: vec![text.clone()],
        };
        Self { text, copies: vec![everything], ..Self::default() }
    }

    /// Whether it takes no file from a context or an image.
    pub(crate) fn copies_nothing(&self) -> bool {
        self.copies.is_empty()
    }

    /// The copies that take `path` from the build's own context.
    pub(super) fn copies_of<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = &'a Copy> {
        self.own_copies().filter(|copy| copy.takes(path))
    }

    /// Whether it may copy `path`, or something in it, from the build's own context.
    pub(super) fn reaches(&self, path: &Path) -> bool {
        self.has_unknown_source || self.own_copies().any(|copy| copy.reaches(path))
    }

    /// Whether a source in the build's own context is `path`, or lies below it.
    pub(super) fn names(&self, path: &Path) -> bool {
        let is_deep_enough = |copy: &&Copy| copy.source.iter().count() >= path.iter().count();
        self.own_copies().filter(is_deep_enough).any(|copy| copy.reaches(path))
    }

    /// The files in `context` that it copies by a name or a pattern, and not along with a folder.
    pub(crate) fn named_files(&self, context: &Path) -> Vec<PathBuf> {
        let walk = WalkDir::new(context).min_depth(1).sort_by_file_name().into_iter();
        let named =
            walk.filter_entry(|it| it.path().strip_prefix(context).is_ok_and(|it| self.names(it)));
        named.flatten().filter(|it| it.file_type().is_file()).map(DirEntry::into_path).collect()
    }

    fn own_copies(&self) -> impl Iterator<Item = &Copy> {
        self.copies.iter().filter(|copy| copy.from.is_none())
    }

    /// The text with each image's name replaced by what `rename` gives for it, with `secret_flag`
    /// in each `RUN` that mounts a secret, and after each `ARG` with the line that `line_for` gives
    /// for its value.
    pub(crate) fn rewritten(
        &self,
        rename: impl Fn(&str) -> Option<String>,
        secret_flag: Option<&str>,
        line_for: impl Fn(&str) -> Option<String>,
    ) -> String {
        let names = self.images.iter().filter_map(|ImageUse { name, span, prefix, suffix }| {
            Some((span.clone(), format!("{prefix}{}{suffix}", rename(name)?)))
        });
        let flags =
            self.secret_runs.iter().filter_map(|&at| Some((at..at, format!(" {}", secret_flag?))));
        let lines = self.declared_args.iter();
        let lines =
            lines.filter_map(|(value, at)| Some((*at..*at, format!("\n{}", line_for(value)?))));
        let mut edits: Vec<_> = names.chain(flags).chain(lines).collect();
        edits.sort_by_key(|(span, _)| span.start);

        let mut text = self.text.clone();
        for (span, word) in edits.into_iter().rev() {
            text.replace_range(span, &word);
        }
        text
    }
}

impl Copy {
    /// The parts of the source, up to the first that the builder may match in a way of its own.
    fn plain_parts(&self) -> impl Iterator<Item = &str> {
        let parts = self.source.iter().map_while(|part| part.to_str());
        parts.take_while(|part| !part.contains("**") && !part.contains(['[', '\\']))
    }

    /// Whether `path` may be the source, or lie below or above it. A file system may ignore case.
    fn reaches(&self, path: &Path) -> bool {
        self.plain_parts().zip(path).all(|(part, name)| {
            matches_name(&part.to_lowercase(), &name.to_string_lossy().to_lowercase())
        })
    }

    /// Whether `path` may be the source, or lie below it.
    fn takes(&self, path: &Path) -> bool {
        self.reaches(path) && self.plain_parts().count() <= path.iter().count()
    }

    /// The paths that the context's file `path` may have in the image. If it is the source itself,
    /// the destination is either its folder or its new name.
    pub(super) fn places_of(&self, path: &Path) -> Vec<PathBuf> {
        let inner: PathBuf = path.iter().skip(self.source.iter().count()).collect();
        if inner.as_os_str().is_empty() {
            let in_folder = self.destination.join(path.file_name().unwrap_or_default());
            return vec![in_folder, self.destination.clone()];
        }
        vec![self.destination.join(inner)]
    }
}

impl ImageUse {
    /// A use in which the name is a whole word.
    pub(super) fn new(name: String, span: Range<usize>) -> Self {
        Self { name, span, prefix: String::new(), suffix: String::new() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn images_and_copies_are_found_through_arguments_and_stages() {
        let text = r#"ARG OWNER=shop TAG=old
ARG BASE="${OWNER}/base"
FROM --platform=$BUILDPLATFORM \
  # a comment
  ${BASE}:${TAG} AS tools
ENV HOME_DIR=/srv
WORKDIR $HOME_DIR/app
COPY requirements*.txt ./
RUN --mount=type=bind,from=shop/certs,target=/certs --mount=type=cache,target=/c <<EOF
FROM not/an-image
git describe
EOF
FROM scratch AS unused
COPY docs /docs
from debian as App
ARG TAG \
  UNSET
COPY --from=tools /srv /srv
COPY --chown=1 --from=shop/assets /out /out
RUN --mount=source=uv.lock,target=/uv.lock --mount=type=secret,id=env ["uv", "sync"]
COPY ["./src/", "${UNKNOWN}/src"]
FROM shop/later
"#;
        let args = Variables::from([("TAG".into(), "dev".into())]);
        let dockerfile = Dockerfile::parse(text, &args, Some("app")).unwrap();
        let copies = dockerfile.copies.iter().map(|copy| format!("{copy:?}\n"));
        let marked = |text: &str| Some(format!("<{text}>"));
        let renamed = dockerfile.rewritten(marked, Some("<flag>"), marked);
        assert!(dockerfile.runs_git);
        insta::assert_snapshot!(format!("{renamed}\n{}", copies.collect::<String>()));
    }
}
