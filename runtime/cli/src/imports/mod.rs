//! Fetches what Katalogs import, and the commands that share operators: `push`, `pull` and `update`.

mod archive;
mod cache;
mod credentials;
mod fetcher;
mod git;
mod https;
mod layout;
mod oci;
mod package;
pub mod pull;
pub mod push;
mod transfer;
pub mod update;

pub use fetcher::Downloader;
