//! One suite for every database.

mod alerts;
mod connecting;
mod fixture;
mod formats;
mod outbox;
mod pruning;
mod runs;
mod servers;
mod states;

/// Makes three tests of each function that takes a new database.
macro_rules! on_every_engine {
    ($($case:ident),* $(,)?) => {
        $crate::on_every_engine!(@ sqlite: $($case)*);
        $crate::on_every_engine!(@ postgres: $($case)*);
        $crate::on_every_engine!(@ mysql: $($case)*);
    };
    (@ $engine:ident: $($case:ident)*) => {
        mod $engine {$(
            #[test]
            fn $case() {
                orkestra_tests::block_on(super::$case(&$crate::fixture::Db::$engine()));
            }
        )*}
    };
}
use on_every_engine;
