//! The code and the severity of each kind of finding. `docs/reference/validate.md` says what each one means.

use std::fmt;

/// Whether a finding stops the Katalog from running.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Severity {
    /// The Katalog does not run.
    Error,
    /// The Katalog runs, though perhaps not as its author intended.
    Warning,
}

macro_rules! codes {
    ($($variant:ident $name:literal [$($severity:ident),+];)*) => {
        /// A kind of finding. Users see its name in messages, and write it in `orkestra:allow` comments.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Code {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        impl Code {
            /// Every code.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Its name, which never changes.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// The severities that its findings can have. The first is the default.
            pub const fn severities(self) -> &'static [Severity] {
                match self { $(Self::$variant => &[$(Severity::$severity),+],)* }
            }
        }
    };
}

codes! {
    // Files and their structure
    MissingFile "missing-file" [Error];
    UnreadableFile "unreadable-file" [Error];
    EmptyFile "empty-file" [Error];
    Encoding "encoding" [Error];
    Syntax "syntax" [Error];
    TabIndent "tab-indent" [Error];
    UnquotedTemplate "unquoted-template" [Error];
    DuplicateKey "duplicate-key" [Error];
    Limit "limit" [Error];
    WrongKind "wrong-kind" [Error];
    UnknownKey "unknown-key" [Error];
    MissingKey "missing-key" [Error];
    WrongType "wrong-type" [Error, Warning];
    BadValue "bad-value" [Error, Warning];
    BadDuration "bad-duration" [Error];
    BadName "bad-name" [Error];
    Undecodable "undecodable" [Error];
    LayoutConflict "layout-conflict" [Error];
    Unsupported "unsupported" [Error];
    NoEffect "no-effect" [Warning];
    BadInclude "bad-include" [Error];
    IncludeCycle "include-cycle" [Error];
    Import "import" [Error];
    Lifecycle "lifecycle" [Error, Warning];
    UnknownInput "unknown-input" [Error];
    MissingInput "missing-input" [Error];
    UnknownEntry "unknown-entry" [Warning];
    DuplicateEntry "duplicate-entry" [Error];
    Manifest "manifest" [Error, Warning];
    Allow "allow" [Warning];

    // Templates, conditions and schemas
    Template "template" [Error];
    NotATemplate "not-a-template" [Error];
    NoteName "note-name" [Error];
    NoteCycle "note-cycle" [Error];
    Sentinel "sentinel" [Error];
    TooEarly "too-early" [Error];
    Condition "condition" [Error, Warning];
    Path "path" [Error, Warning];
    ForEach "for-each" [Error];
    Undeclared "undeclared" [Error, Warning];
    UnknownField "unknown-field" [Warning];
    UnknownKind "unknown-kind" [Warning];
    MissingField "missing-field" [Warning];
    ArgumentType "argument-type" [Warning];
    ArgumentOrder "argument-order" [Warning];
    Comparison "comparison" [Warning];
    NoStatus "no-status" [Warning];
    StatusPath "status-path" [Warning];
    StatusType "status-type" [Error];

    // One entry
    Schema "schema" [Error];
    Conversion "conversion" [Error];
    DroppedField "dropped-field" [Warning, Error];
    BreakingChange "breaking-change" [Error];
    Scope "scope" [Warning];
    Rule "rule" [Error, Warning];
    Unwatchable "unwatchable" [Error];
    UnknownProfile "unknown-profile" [Error];
    Shorthand "shorthand" [Error];
    Chart "chart" [Error, Warning];
    DuplicateName "duplicate-name" [Error];
    DuplicateWatch "duplicate-watch" [Error];
    EmptyFilter "empty-filter" [Error];
    EventType "event-type" [Error];
    EventKind "event-kind" [Warning];
    EventName "event-name" [Error];
    EventReason "event-reason" [Error];
    KeyFrom "key-from" [Error];
    Cross "cross" [Error, Warning];
    Mutation "mutation" [Error];
    WebhookOnly "webhook-only" [Error];
    Url "url" [Error];
    Auth "auth" [Error];
    Duration "duration" [Error];
    Cleanup "cleanup" [Error];
    ReadyWhen "ready-when" [Warning];
    Patch "patch" [Error];
    Rollout "rollout" [Error];
    TemplatedKind "templated-kind" [Error];
    ManagedResource "managed-resource" [Error];
    Reconciler "reconciler" [Error];

    // Wiring
    NoOperators "no-operators" [Error];
    SameKind "same-kind" [Error];
    Cycle "cycle" [Error];
    NoProducer "no-producer" [Warning];
    SimilarReason "similar-reason" [Warning];
    EventCycle "event-cycle" [Warning];
    EventAsState "event-as-state" [Warning];
    RandomValue "random-value" [Warning];
    ClockValue "clock-value" [Warning];
    ChosenNamespace "chosen-namespace" [Warning];
    ChosenHost "chosen-host" [Warning];
}

impl Code {
    /// The code that has this name.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|code| code.name() == name)
    }

    /// Whether a finding with this code can be a warning.
    pub fn can_warn(self) -> bool {
        self.severities().contains(&Severity::Warning)
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
