//! Which objects belong to a CR, and the labels, annotations and owner references that say so.

mod cascade;
mod identity;
mod keep;
mod metadata;
mod restored;
mod state;
mod takeover;

pub(crate) use cascade::{delete_second_owner, is_orphaning};
pub(crate) use identity::{confirm_cr, is_ours, living_owner, owner_of, owner_references_without};
pub use keep::holds_data;
pub(crate) use keep::{evaluate_flag, evaluate_keep, with_child};
pub(crate) use metadata::{
    UNKNOWN_HASH, add_hashed_metadata, add_unhashed_metadata, patch_metadata, prepare_to_own,
};
pub(crate) use restored::{adopt_all_restored, adopt_restored, is_restored};
pub(crate) use state::WriteState;
pub use takeover::is_go_child;
pub(crate) use takeover::{is_go_cleanup_job, may_have_go_children, take_over_all};
