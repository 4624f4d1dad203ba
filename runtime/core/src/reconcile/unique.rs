//! Finds and records which of its `unique` values a CR holds.

use serde_json::Value;

use super::{Halt, Pass};
use crate::object::record::UniqueRecords;
use crate::object::unique::{self, Candidate};
use crate::{World, json, well_known};

impl<W: World> Pass<'_, W> {
    /// Decides which of the CR's `unique` values another CR holds.
    pub(super) fn find_shared_values(&mut self) {
        if !self.operator.compares_crs() {
            return;
        }
        // Rivals are compared as they are stored, without `normalize`.
        let (stored, operator) = (self.cr().value(), &self.operator.name);
        let (mut taken, mut records) = (Vec::new(), UniqueRecords::new());
        for (index, path) in self.operator.unique_paths.iter().enumerate() {
            let Some(key) = unique::key(index, json::get(&stored, path)) else { continue };
            let own = Candidate::new(self.cr(), operator, path);
            let rivals: Vec<_> = self
                .world
                .crs_with_unique_key(&key)
                .iter()
                .map(|rival| Candidate::new(rival, operator, path))
                .collect();
            let record = own.record(&rivals);
            taken.extend((!record.holds).then_some(index));
            records.insert(path.join("."), record);
        }
        (self.scope.taken, self.record.unique) = (taken, records);
    }

    /// Stores the records on the CR, if they have changed.
    pub(super) async fn record_unique_values(&mut self) -> Result<(), Halt> {
        if !self.operator.compares_crs() {
            return Ok(());
        }
        match self.save_record(false).await {
            Err(Halt::Failed(failure)) => {
                self.skip(format!("its `unique` values are not recorded: {}", failure.message));
                Ok(())
            }
            other => other,
        }
    }

    /// Confirms the records in status, which the CR's author cannot write, if the schema has room.
    pub(super) fn confirm_unique_values(&mut self, status: &mut Value) {
        if !self.operator.compares_crs() {
            return;
        }
        json::map(status).remove(well_known::UNIQUE_VALUES);
        let schema = self.status_schema().and_then(|status| status.field(well_known::UNIQUE_VALUES));
        for (path, record) in &self.record.unique {
            if record.holds && schema.is_some_and(|schema| schema.field(path).is_some()) {
                *json::slot(status, &[well_known::UNIQUE_VALUES, path]) = record.digest.clone().into();
            }
        }
    }
}
