//! Cases in which one CR, or one client, asks for far more than is usual. Each takes its size, so that a test can
//! run it small.

mod connections;
mod offline;
mod reconciles;

pub use self::connections::{idle_connections, secret_readers};
pub use self::offline::{large_children, many_crs};
pub use self::reconciles::{burst, long_reconcile, unsettled};
use crate::{Figures, Programs};

const WIDGET: &str = "test.orkestra.dev/v1/Widget";

/// Runs every case at its full size.
pub fn measure(programs: &Programs) -> Figures {
    let mut figures = Figures::default();
    figures.add_all("1,000 children change", burst(programs, 1000));
    figures.add_all("100 children change", burst(programs, 100));
    figures.add_all("1,100 readers of Secrets", secret_readers(programs, 1100, 1024));
    figures.add_all("20,000 patterns", long_reconcile(programs, 20_000, 100));
    figures.add_all("200 and 2,000 CRs", many_crs(programs, 200));
    figures.add_all("1,000 children of 500 kB", large_children(programs, 1000));
    figures.add_all("1,000 CRs that never settle", unsettled(programs, 1000, 100));
    figures.add_all("1,100 idle connections", idle_connections(programs, 1100, 1024));
    figures
}
