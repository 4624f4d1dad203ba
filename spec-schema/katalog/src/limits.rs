//! Bounds on input, so that no file can exhaust the memory or the stack.

use crate::{Code, Diagnostic, Node, NodeKind, Span};

/// The most bytes in a Katalog, with all that it includes and imports.
pub const MAX_BYTES: usize = 8 << 20;

/// The deepest nesting of lists and maps, and of includes.
pub const MAX_NESTING: usize = 100;

/// The most values that anchors and aliases may copy.
const MAX_ALIASED_VALUES: usize = 250_000;

/// The most problems that one load reports.
pub const MAX_DIAGNOSTICS: usize = 1000;

/// A file counts as at least this large, which bounds how many are opened.
const SMALLEST_FILE: usize = 1024;

/// What one Katalog has used of its limits.
#[derive(Clone, Copy, Default)]
pub(crate) struct Budget {
    read_bytes: usize,
    copied_bytes: usize,
    copied_values: usize,
}

impl Budget {
    /// Counts a file, and returns whether the total is within the limit.
    pub fn read(&mut self, bytes: usize) -> bool {
        self.read_bytes = self.read_bytes.saturating_add(bytes.max(SMALLEST_FILE));
        !self.is_spent()
    }

    /// Whether the files so far exceed the size limit.
    pub fn is_spent(&self) -> bool {
        self.read_bytes > MAX_BYTES
    }

    /// Copies `node` for the anchor or alias at `span`, which is nested `depth` levels deep.
    pub fn copy(&mut self, node: &Node, depth: usize, span: Span) -> Result<Node, Diagnostic> {
        if depth + self.count(node) > MAX_NESTING {
            return Err(too_deep(span));
        }
        if self.copied_values > MAX_ALIASED_VALUES || self.copied_bytes > MAX_BYTES {
            let message =
                format!("aliases expand past the alias limit of {MAX_ALIASED_VALUES} values or 8 MiB");
            return Err(Diagnostic::new(Code::Limit, span, message).with_help("use fewer or smaller anchors"));
        }
        Ok(node.clone())
    }

    /// Counts the values and bytes of a node, and returns how deeply it nests.
    fn count(&mut self, node: &Node) -> usize {
        self.copied_values += 1;
        match &node.kind {
            NodeKind::Null => 0,
            NodeKind::Scalar(scalar) => {
                self.copied_bytes += scalar.text.len();
                0
            }
            NodeKind::List(items) => 1 + items.iter().map(|item| self.count(item)).max().unwrap_or(0),
            NodeKind::Map(map) => {
                self.copied_bytes += map.keys().map(|key| key.len()).sum::<usize>();
                1 + map.values().map(|item| self.count(item)).max().unwrap_or(0)
            }
        }
    }
}

pub(crate) fn too_deep(span: Span) -> Diagnostic {
    Diagnostic::new(
        Code::Limit,
        span,
        format!("this is deeper than the nesting limit of {MAX_NESTING} levels"),
    )
    .with_help("flatten the lists and maps that lead here")
}
