//! The permissions that operators need.
//!
//! [`permissions`] lists them with kinds as the Katalog names them, and [`Grants`] turns them into RBAC rules.

mod children;
mod collector;
mod grants;
mod operator;
mod permission;
mod roles;
mod webhooks;

pub use grants::{Account, Grants, Rule};
pub use operator::permissions;
pub use permission::{Permission, Target};

pub use crate::names::namespace;
