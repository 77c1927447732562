//! Slips that YAML forbids and Compose reads anyway, so that real files hold them.

use granit_parser::{ErrorKind, Parser, ScanError};

use crate::limits::Budget;

/// `text` with each such slip put right and every line where it was; `None` if it has none.
pub(super) fn mend(text: &str, budget: &mut Budget) -> Option<String> {
    let mut mended = text.to_owned();
    while let Some(error) = Parser::new_from_str(&mended).find_map(Result::err) {
        if budget.spend(Budget::price_of_reading(text)).is_err()
            || mend_one(&mut mended, &error).is_none()
        {
            break;
        }
    }
    (mended != text).then_some(mended)
}

fn mend_one(text: &mut String, error: &ScanError) -> Option<()> {
    let at = error.marker().byte_offset()?;
    let (before, after) = text.split_at_checked(at)?;
    match error.kind() {
        // "80:80"# web
        ErrorKind::CommentNotSeparated if after.starts_with('#') => text.insert(at, ' '),
        // [tar, -xf, -]
        ErrorKind::PlainScalarStartsWithDashFlowIndicator if after.starts_with('-') => {
            text.replace_range(at..=at, "'-'")
        }
        // "it\'s"
        ErrorKind::UnknownQuotedScalarEscape => {
            text.remove(at + escaped_apostrophe(after)?);
        }
        // A tab that indents a line between brackets.
        ErrorKind::TabInBlockIndentation => {
            let (above, indent) = before.rsplit_once('\n')?;
            let in_brackets = above.trim_end().ends_with(['[', '{', ','])
                || after.trim_start().starts_with([']', '}']);
            if !in_brackets || !indent.contains('\t') || !indent.trim().is_empty() {
                return None;
            }
            let width = indent.len();
            text.replace_range(at - width..at, &" ".repeat(width));
        }
        _ => return None,
    }
    Some(())
}

/// The backslash of the first `\'` in the double-quoted scalar that `text` starts with.
fn escaped_apostrophe(text: &str) -> Option<usize> {
    let mut chars = text.char_indices().skip(1);
    loop {
        match chars.next()? {
            (_, '"') => return None,
            (index, '\\') if chars.next()?.1 == '\'' => return Some(index),
            _ => {}
        }
    }
}
