//! Whether memory grows in replicas that outlive many faults.

/// Samples, one a second, below which a leak cannot be distinguished from warming up.
const ENOUGH: usize = 120;
const ALLOWED_GROWTH: f64 = 1.1;

/// Resident memory in MiB. Each is that of the larger replica, since leadership moves between them.
#[derive(Default)]
pub struct Samples(Vec<f64>);

impl Samples {
    pub fn take(&mut self, processes: &[u32]) {
        self.0.extend(processes.iter().filter_map(|id| resident(*id)).reduce(f64::max));
    }

    /// Compares the medians of the second and the last third; the first is for warming up.
    pub fn check_growth(mut self) {
        let count = self.0.len();
        if count < ENOUGH {
            return println!("memory is not checked: that takes {ENOUGH} samples from /proc, not {count}");
        }
        let [first, second, last] = [0, 1, 2].map(|third| {
            let samples = &mut self.0[third * count / 3..(third + 1) * count / 3];
            samples.sort_by(f64::total_cmp);
            samples[samples.len() / 2]
        });
        println!("resident memory, by thirds of the last {count} s: {first:.1}, {second:.1}, {last:.1} MiB");
        assert!(last <= second * ALLOWED_GROWTH, "memory has grown");
    }
}

fn resident(process: u32) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?;
    Some(line.split_whitespace().next()?.parse::<f64>().ok()? / 1024.0)
}
