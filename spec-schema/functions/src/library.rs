//! All functions together, by name and by id.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::LazyLock;

use orkestra_template::{Library, Signature};
use serde_json::Value;

use crate::{Error, Function, Host, Work, families};

/// Every function, family by family. A function's position is its [`Signature::id`].
pub fn all() -> &'static [Function] {
    static ALL: LazyLock<Vec<Function>> = LazyLock::new(|| {
        let mut all = Vec::new();
        for (family, mut functions) in families::all() {
            functions.iter_mut().for_each(|function| function.family = family);
            all.append(&mut functions);
        }
        all
    });
    &ALL
}

/// Runs the function with this [`Signature::id`].
pub fn call(id: usize, arguments: &[Cow<'_, Value>], host: &dyn Host, work: &Work) -> Result<Value, Error> {
    all().get(id).ok_or(Error::UnknownFunction(id))?.call(arguments, host, work)
}

/// The functions of [`all`], as the template parser needs them.
#[derive(Debug, Clone, Copy, Default)]
pub struct StandardLibrary;

impl Library for StandardLibrary {
    fn signature(&self, name: &str) -> Option<Signature> {
        static BY_NAME: LazyLock<HashMap<&str, Signature>> = LazyLock::new(|| {
            all().iter().enumerate().map(|(id, function)| (function.name, function.signature(id))).collect()
        });
        BY_NAME.get(name).copied()
    }

    fn names(&self) -> Vec<&str> {
        all().iter().map(|function| function.name).collect()
    }
}
