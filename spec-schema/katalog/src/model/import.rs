//! `imports`, with the inputs and template functions that a Katalog or an imported Motif declares.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};

use super::{Either, FilePath, Folded, Header, blocks, words};
use crate::decode::decode;
use crate::{Map, Node, Spanned, Text};

blocks! {
    /// A value that a Katalog or Motif is given.
    #[schemars(extend("required" = ["name"]))]
    pub struct Input {
        /// The key under `.inputs`.
        pub name: Text,
        /// What it is for.
        pub description: Option<Text>,
        /// Its value when none is given.
        pub default: Option<Node>,
        /// Whether loading fails without a value.
        pub required: bool,
        /// The type that a value must have.
        pub r#type: Option<InputType>,
        /// The allowed values.
        pub r#enum: Vec<Text>,
        /// The minimum of an `int`, `float` or `duration`.
        pub min: Option<Text>,
        /// The maximum of an `int`, `float` or `duration`.
        pub max: Option<Text>,
    }

    /// Your own template functions, which the format calls notes.
    pub struct Notes {
        /// The functions.
        pub functions: Vec<Note>,
        /// A file whose `functions` come before these.
        pub include: Option<FilePath>,
    }

    /// A template function.
    #[schemars(extend("required" = ["name", "expression"]))]
    pub struct Note {
        /// The name by which templates call it.
        pub name: Text,
        /// The names of its arguments, each of which is a variable in `expression`.
        pub params: Vec<Text>,
        /// The function's body: a template that can read the CR. The result is the rendered text, or the
        /// values that it passes to `return` or `yield`.
        pub expression: Text,
        /// What it returns.
        pub description: Option<Text>,
    }

    /// A Motif that an entry uses. Its children, status fields and rules are added to the entry's.
    #[schemars(extend("required" = ["motif"]))]
    pub struct Import {
        /// The Motif: a path, a URL, an `oci://` reference or a git repository.
        pub motif: FilePath,
        /// Its tag, branch or commit, unless `motif` has one.
        pub version: Option<Text>,
        /// Whether `motif` is in an OCI registry although it lacks `oci://`.
        pub oci: bool,
        /// The credentials to fetch it with.
        pub auth: Option<Spanned<ImportAuth>>,
        /// The value of each input, which may be a template that reads the CR. An input that is left out has
        /// its default.
        pub with: Map<Node>,
        /// The Motif's template functions, which read its `.inputs`.
        #[serde(skip)]
        pub notes: Vec<Note>,
        /// The inputs that the Motif declares.
        #[serde(skip)]
        pub inputs: Vec<Input>,
        /// The Motif, with what it includes.
        #[serde(skip)]
        pub folded: Folded,
        /// What the Motif says of itself.
        #[serde(skip)]
        pub header: Header,
    }

    /// What a Komposer imports.
    pub struct KomposerImports {
        /// Katalogs in OCI registries or git repositories.
        #[serde(deserialize_with = "urls")]
        #[schemars(with = "Vec<Either<Text, RegistryImport>>")]
        pub registry: Vec<RegistryImport>,
        /// Katalogs by path or URL.
        #[serde(deserialize_with = "urls")]
        #[schemars(with = "Vec<Either<Text, UrlImport>>")]
        pub files: Vec<UrlImport>,
    }

    /// A Katalog in an OCI registry or a git repository.
    #[schemars(extend("required" = ["url"]))]
    pub struct RegistryImport {
        /// An `oci://` reference, or a git repository.
        pub url: Text,
        /// Its tag, branch or commit, unless `url` has one.
        pub version: Option<Text>,
        /// Whether it is in an OCI registry although `url` lacks `oci://`.
        pub oci: bool,
        /// Load its `komposer.yaml` in place of its `katalog.yaml`.
        pub use_komposer: bool,
        /// The credentials to fetch it with.
        pub auth: Option<Spanned<ImportAuth>>,
    }

    /// A Katalog by path or URL.
    #[schemars(extend("required" = ["url"]))]
    pub struct UrlImport {
        /// A path, an `https://` URL, or a `$VARIABLE` that holds one.
        pub url: Text,
        /// The credentials to fetch it with.
        pub auth: Option<Spanned<ImportAuth>>,
    }

    /// The environment variables that hold the credentials for an import.
    #[schemars(extend("required" = ["type"]))]
    pub struct ImportAuth {
        /// How they are sent.
        pub r#type: AuthType,
        /// For `bearer` and `github`: the variable with the token.
        pub from_env: Option<Text>,
        /// For `basic`: the variable with the user's name.
        pub username_from_env: Option<Text>,
        /// For `basic`: the variable with the password.
        pub password_from_env: Option<Text>,
    }
}

words! {
    /// How the credentials for an import are sent.
    #[derive(Default)]
    pub enum AuthType {
        /// As a bearer token.
        #[default]
        Bearer,
        /// As GitHub takes a token.
        Github,
        /// As a name and a password.
        Basic,
    }
}

/// A list in which a text is short for `{url: text}`.
fn urls<'de, D: Deserializer<'de>, T: DeserializeOwned>(deserializer: D) -> Result<Vec<T>, D::Error> {
    let item = |node: &Node| match node.as_map() {
        Some(_) => decode(node),
        None => decode(&Node::map(Map::from([(Text::new("url", node.span), node.clone())]), node.span)),
    };
    Node::deserialize(deserializer)?.as_list().unwrap_or_default().iter().map(item).collect()
}

/// The type of an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(with = "String", extend(
    "enum" = [
        "string", "int", "integer", "float", "number", "bool", "boolean", "list", "array", "map", "object",
        "duration",
    ],
    "x-any-case" = true,
))]
pub enum InputType {
    /// Text.
    String,
    /// A whole number.
    #[serde(alias = "integer")]
    Int,
    /// Any number.
    #[serde(alias = "number")]
    Float,
    /// `true` or `false`.
    #[serde(alias = "boolean")]
    Bool,
    /// A list.
    #[serde(alias = "array")]
    List,
    /// A map.
    #[serde(alias = "object")]
    Map,
    /// Text such as `30s` or `1h30m`.
    Duration,
}

impl Input {
    /// Whether its values are text: by its `type`, or else by its default.
    pub fn is_text(&self) -> bool {
        let is_text = |default: &Node| default.to_json().is_string() && !default.is_template();
        self.r#type.map_or_else(
            || self.default.as_ref().is_some_and(is_text),
            |wanted| matches!(wanted, InputType::String | InputType::Duration),
        )
    }
}
