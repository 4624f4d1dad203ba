//! sqlx adds a database's `ssl-root-cert` to the public CAs, and has no option to leave those out. With
//! `verify-ca`, which checks no name, anyone with any public certificate could then pose as the database. So the
//! workspace's `[patch]` gives sqlx this list, and Guardian passes it the roots to trust. No other crate uses it.

pub const TLS_SERVER_ROOTS: &[rustls_pki_types::TrustAnchor<'static>] = &[];
