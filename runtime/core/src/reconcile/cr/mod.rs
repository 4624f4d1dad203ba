//! The CR itself: how templates see it, and how its metadata and its record are written.

mod age;
mod finalizers;
mod normalize;
mod unique;
mod update;

pub(crate) use age::is_new;
pub(crate) use finalizers::{
    ensure_finalizer, has_finalizer, has_typed_cleanup, remove_finalizer, set_finalizers,
};
pub(crate) use normalize::{normalize, normalized};
pub(crate) use unique::compare_unique_values;
pub(crate) use update::{load_record, save_event_record, save_record, update};
