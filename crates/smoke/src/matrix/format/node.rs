//! A TOML value with its line, and the faults that are found while reading the file.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::path::Path;

use toml::Spanned;
use toml::de::DeValue;

use crate::matrix::Template;
use crate::suggest::did_you_mean;
use crate::{Finding, FindingKind, Location};

/// The file that is being read, and the faults found in it so far.
pub(crate) struct Source<'a> {
    path: &'a Path,
    line_starts: Vec<usize>,
    findings: RefCell<Vec<Finding>>,
    /// The `[files]` table, once it has been read. `{file:NAME}` looks here first.
    pub(crate) generated_files: OnceCell<BTreeMap<String, Template>>,
    /// Whether `{tmp}` means a resource, as it may in a file that is older than that placeholder.
    pub(crate) has_resource_called_tmp: Cell<bool>,
}

impl<'a> Source<'a> {
    pub(crate) fn new(text: &str, path: &'a Path) -> Self {
        let mut line_starts = vec![0];
        line_starts.extend(text.match_indices('\n').map(|(offset, _)| offset + 1));
        Self {
            path,
            line_starts,
            findings: RefCell::default(),
            generated_files: OnceCell::new(),
            has_resource_called_tmp: Cell::new(false),
        }
    }

    /// The line, counted from 1, that holds the byte at `offset`.
    pub(crate) fn line(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|start| *start <= offset)
    }

    pub(crate) fn report(&self, kind: FindingKind, line: usize, message: String) {
        let at = Location { file: self.path.to_owned(), line };
        self.findings.borrow_mut().push(Finding { kind, at, message });
    }

    /// The faults found so far, by line.
    pub(crate) fn take_findings(&self) -> Vec<Finding> {
        let mut findings = self.findings.take();
        findings.sort_by_key(|finding| finding.at.line);
        findings
    }
}

/// A TOML value, with its line and the key that it was found under.
#[derive(Clone, Copy)]
pub(crate) struct Node<'a> {
    pub(crate) source: &'a Source<'a>,
    pub(crate) key: &'a str,
    pub(crate) line: usize,
    pub(crate) value: &'a DeValue<'a>,
}

impl<'a> Node<'a> {
    /// Reports a fault here, and returns `None` for `?` or `return` to pass on.
    pub(crate) fn reject<T>(self, message: String) -> Option<T> {
        self.source.report(FindingKind::Malformed, self.line, message);
        None
    }

    /// Reports that this value must be `shape`, and returns `None`.
    pub(crate) fn expected<T>(self, shape: &str) -> Option<T> {
        self.reject(format!("`{}` must be {shape}", self.key))
    }

    /// The elements of an array. Any other value is a list of one.
    pub(crate) fn items(self) -> Vec<Self> {
        let Some(items) = self.value.as_array() else { return vec![self] };
        items.iter().map(|item| self.child(self.key, item.span().start, item)).collect()
    }

    /// The elements of an array that holds a command line.
    pub(crate) fn words(self) -> Option<Vec<Self>> {
        if self.value.is_array() {
            return Some(self.items());
        }
        self.expected("a list of arguments such as [\"--limit\", \"5\"]; no shell reads it")
    }

    /// The fields of a table, in the file's order. Any other value is reported, and has none.
    pub(crate) fn fields(self) -> Vec<Self> {
        let table = self.value.as_table().or_else(|| self.expected("a table"));
        let mut fields: Vec<_> = table.into_iter().flatten().collect();
        fields.sort_by_key(|(key, _)| key.span().start);
        let fields = fields.into_iter();
        fields.map(|(key, value)| self.child(key.get_ref(), key.span().start, value)).collect()
    }

    /// The field `key`, if this is a table that has it.
    pub(crate) fn field(self, key: &str) -> Option<Self> {
        let (key, value) = self.value.as_table()?.get_key_value(key)?;
        Some(self.child(key.get_ref(), key.span().start, value))
    }

    /// Reports each key of this table that is not `allowed`. `None` if this is no table.
    pub(super) fn check_keys(self, allowed: &[&str]) -> Option<()> {
        for field in self.fields().into_iter().filter(|field| !allowed.contains(&field.key)) {
            let mut hint = did_you_mean(field.key, allowed);
            if hint.is_empty() {
                hint = format!("; the keys here are {}", allowed.join(", "));
            }
            field.reject::<()>(format!("unknown key `{}`{hint}", field.key));
        }
        self.value.is_table().then_some(())
    }

    fn child(self, key: &'a str, offset: usize, value: &'a Spanned<DeValue<'a>>) -> Self {
        Self { key, line: self.source.line(offset), value: value.get_ref(), ..self }
    }
}
