//! Memory, query times and the SLA sweep in a large cluster; docs/performance.md has the method.
//! Under `cargo test` it runs at a tiny size. It asserts counts, and never speed.

#[path = "scale/cluster.rs"]
mod cluster;
#[path = "scale/history.rs"]
mod history;
#[path = "scale/program.rs"]
mod program;

use std::time::{Duration, Instant};

use cronjob_guardian::model::Ref;
use cronjob_guardian::settings::{Database, Settings, Storage};
use cronjob_guardian::store::Store;
use orkestra_tests::{Plane, block_on};
use program::Program;

const PATIENCE: Duration = Duration::from_mins(10);

#[derive(Clone, Copy)]
struct Size {
    cronjobs: u32,
    namespaces: u32,
    runs: u32,
    sweep_interval: Duration,
}

impl Size {
    fn of(is_bench: bool) -> Self {
        let given = |name: &str, full: u32, tiny: u32| match std::env::var(name) {
            Ok(text) => text.parse().ok().filter(|count| *count > 0).unwrap_or_else(|| {
                eprintln!("{name} must be a whole number above 0, not {text:?}");
                std::process::exit(2)
            }),
            Err(_) if is_bench => full,
            Err(_) => tiny,
        };
        let cronjobs = given("SCALE_CRONJOBS", 10_000, 12);
        Self {
            cronjobs,
            namespaces: given("SCALE_NAMESPACES", 100, 3).min(cronjobs),
            runs: given("SCALE_RUNS", 1_000_000, 1200),
            sweep_interval: Duration::from_millis(given("SCALE_SWEEP_MS", 30_000, 300).into()),
        }
    }

    fn cronjob(self, number: u32) -> Ref {
        Ref::new(format!("team-{:03}", number % self.namespaces), format!("nightly-export-{number:05}"))
    }

    fn route(self, number: u32, rest: &str) -> String {
        format!("/api/v1/cronjobs/{}/{rest}", self.cronjob(number))
    }
}

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let has = |flag: &str| arguments.iter().any(|argument| argument == flag);
    // Cargo passes on what is meant for the workspace's other tests.
    if has("--list")
        || has("--ignored")
        || arguments.iter().any(|word| !word.starts_with('-')) && !has("scale")
    {
        return;
    }
    let (size, folder) = (Size::of(has("--bench")), tempfile::tempdir().unwrap());
    println!("{} CronJobs in {} namespaces, {} stored runs", size.cronjobs, size.namespaces, size.runs);

    let plane = Plane::bare();
    let uids = timed("Filling the cluster", || cluster::fill(plane, size));
    let path = folder.path().join("guardian.db");
    let storage = Storage { database: Database::Sqlite(path.clone()), ..Settings::default().storage };
    let store = Store::new(&storage).unwrap();
    timed("Filling the database", || block_on(history::seed(&store, &path, size, &uids)).unwrap());

    let program = Program::start(plane, folder.path(), size.sweep_interval);
    let runs = u64::from(size.runs) + u64::from(size.cronjobs * cluster::JOBS_KEPT);
    let stored = || block_on(store.totals()).unwrap().runs;
    timed("From the start until every Job is recorded and every status is right", || {
        let failed = (0..size.cronjobs).filter(|number| cluster::has_failed(*number)).count() as u64;
        wait_for(size, "the number of runs", stored, |seen| *seen >= runs);
        wait_for(
            size,
            "the monitors' counts",
            || cluster::reported(plane),
            |seen| *seen == [size.cronjobs.into(), failed],
        );
    });
    println!("Peak memory so far: {}", program.peak_memory());

    // The next sweep to end may have begun before all was recorded.
    let before = program.sweeps().0;
    let (_, seconds) =
        wait_for(size, "two sweeps", || program.sweeps(), |(sweeps, _)| *sweeps >= before + 2.0);
    println!("One SLA sweep: {seconds:.2} s");

    println!("\n| Request | Times | p50, ms | p99, ms | Slowest, ms |\n|---|--:|--:|--:|--:|");
    query_history(&program, size, size.sweep_interval.max(Duration::from_secs_f64(2.0 * seconds)));
    for path in ["/api/v1/cronjobs", "/api/v1/stats", "/api/v1/admin/storage-stats", "/metrics"] {
        print_row(&format!("`{path}`"), (0..20).map(|_| program.get(path).1).collect());
    }

    assert_eq!(stored(), runs);
    assert_eq!(program.get("/api/v1/stats").0.json()["totalCronJobs"], size.cronjobs);
    let longest = program.get(&size.route(0, "executions")).0.json()["pagination"]["total"].as_u64().unwrap();
    assert!(longest > u64::from(size.runs / 50));
    println!("\nThe longest history: {longest} runs");
    println!("The database: {:.0} MB", path.metadata().unwrap().len() as f64 / 1e6);
    println!("Peak memory: {}", program.peak_memory());
}

/// One request after another for a whole period of the sweeps, so that some overlap a sweep.
fn query_history(program: &Program, size: Size, period: Duration) {
    let any = || fastrand::u32(..size.cronjobs);
    let requests: [(&str, &dyn Fn() -> String); 5] = [
        ("`…/executions` of any CronJob", &|| size.route(any(), "executions")),
        ("`…/metrics` of any CronJob", &|| size.route(any(), "metrics")),
        ("`/api/v1/alerts/history`, any page", &|| format!("/api/v1/alerts/history?offset={}", any())),
        ("`…/executions` of the longest history", &|| size.route(0, "executions")),
        ("`…/metrics` of the longest history", &|| size.route(0, "metrics")),
    ];
    let (began, mut times) = (Instant::now(), requests.map(|_| Vec::new()));
    while began.elapsed() < period {
        for ((_, path), times) in requests.iter().zip(&mut times) {
            times.push(program.get(&path()).1);
        }
    }
    requests.iter().zip(times).for_each(|((name, _), times)| print_row(name, times));
}

fn print_row(request: &str, mut times: Vec<Duration>) {
    times.sort();
    let [p50, p99, slowest] =
        [50, 99, 100].map(|p| times[(times.len() * p).div_ceil(100) - 1].as_secs_f64() * 1e3);
    println!("| {request} | {} | {p50:.1} | {p99:.1} | {slowest:.1} |", times.len());
}

fn timed<T>(what: &str, work: impl FnOnce() -> T) -> T {
    let (began, outcome) = (Instant::now(), work());
    println!("{what}: {:.1} s", began.elapsed().as_secs_f64());
    outcome
}

/// It polls rarely, because each poll takes CPU time from the program.
fn wait_for<T: std::fmt::Debug>(
    size: Size,
    what: &str,
    look: impl Fn() -> T,
    is_wanted: impl Fn(&T) -> bool,
) -> T {
    let began = Instant::now();
    loop {
        let seen = look();
        if is_wanted(&seen) {
            return seen;
        }
        assert!(began.elapsed() < PATIENCE, "gave up waiting for {what}; last seen: {seen:?}");
        std::thread::sleep(size.sweep_interval / 10);
    }
}
