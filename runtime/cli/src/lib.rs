//! The orkestra program. Its library is internal: no stable API.
