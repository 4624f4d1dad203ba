//! Maintenance windows, during which no alert is raised.

use jiff::Timestamp;

use crate::cluster::Monitor;
use crate::crd::monitor::MaintenanceWindow;
use crate::schedule::Schedule;

pub fn starts(window: &MaintenanceWindow, monitor: &Monitor) -> Result<Schedule, String> {
    Schedule::parse(&window.schedule, window.timezone.as_deref(), monitor.metadata.creation_timestamp)
}

/// An invalid window silences nothing; the monitor's status reports it.
pub fn silences(monitor: &Monitor, time: Timestamp) -> bool {
    monitor.spec.maintenance_windows.iter().filter(|window| window.suppress_alerts).any(|window| {
        let earliest = time.checked_sub(window.duration.duration()).unwrap_or(time);
        starts(window, monitor)
            .ok()
            .and_then(|starts| starts.next_after(earliest))
            .is_some_and(|start| start <= time)
    })
}
