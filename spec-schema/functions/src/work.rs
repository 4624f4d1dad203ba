//! The work of the functions that take far longer than a walk over their arguments.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::sync::Arc;

use orkestra_template::MAX_STEPS;

use crate::families::Pattern;
use crate::{Error, Host};

/// What the calls of one render have done. It follows from their arguments alone, so that a render is within its
/// limit on every machine or on none.
#[derive(Default)]
pub struct Work {
    steps: Cell<usize>,
    /// The patterns that the render has been charged for.
    pub(crate) patterns: RefCell<HashMap<String, Arc<Pattern>>>,
}

impl Work {
    /// The steps since this was last called.
    pub fn take_steps(&self) -> usize {
        self.steps.take()
    }

    pub(crate) fn charge(&self, steps: usize, host: &dyn Host) -> Result<(), Error> {
        self.count(steps).inspect(|()| host.checkpoint(steps))
    }

    pub(crate) fn count(&self, steps: usize) -> Result<(), Error> {
        self.steps.update(|taken| taken.saturating_add(steps));
        if self.steps.get() > MAX_STEPS { Err(Error::TooMuchWork) } else { Ok(()) }
    }
}
