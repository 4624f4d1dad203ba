//! Black-box tests: the program against a real API server, a module for each behaviour.

mod corpus;
mod corpus_idioms;
mod cost;
mod dev;
mod examples;
mod kinds;
mod running;
mod getting_started;
mod chaining;
mod emit_delivery;
mod emit_gates;
mod observe_events;
mod signals;
mod status;
mod admission;
mod credentials;
mod cross;
mod external;
mod gates;
mod pending;
mod scheduling;
mod upkeep;
