//! Compiles Katalogs and decides each pass for Orkestra. Internal: no stable API.
