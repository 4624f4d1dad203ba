//! The controllers of one engine, by the name of their operator.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::RwLock;

use crate::controller::Controller;
use crate::shared::Shared;

/// An operator has a controller from the time that its kind is found until the engine stops.
pub struct Controllers {
    pub shared: Arc<Shared>,
    by_name: RwLock<HashMap<String, Weak<Controller>>>,
}

impl Controllers {
    pub fn new(shared: Arc<Shared>) -> Self {
        Self { shared, by_name: RwLock::default() }
    }

    pub fn add(&self, controller: &Arc<Controller>) {
        self.by_name.write().insert(controller.operator().name.clone(), Arc::downgrade(controller));
    }

    pub fn get(&self, operator: &str) -> Option<Arc<Controller>> {
        self.by_name.read().get(operator)?.upgrade()
    }

    /// Why an operator has not started, or why its caches may be stale.
    pub fn readiness_problems(&self, operator: &str) -> Vec<String> {
        let Some(controller) = self.get(operator) else {
            return vec![
                self.shared.stats_of(operator).borrow().obstacle.clone().unwrap_or_else(|| "starting".into()),
            ];
        };
        controller.stale_reasons()
    }

    /// The running controllers, in the order of the Katalog.
    pub fn all(&self) -> Vec<Arc<Controller>> {
        self.shared.operators.iter().filter_map(|operator| self.get(&operator.name)).collect()
    }
}
