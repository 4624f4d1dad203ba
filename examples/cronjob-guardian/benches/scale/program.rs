//! The program that is measured.

use std::fs;
use std::path::Path;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use orkestra_tests::{Plane, Served, block_on, eventually};

pub struct Program {
    child: Child,
    url: String,
    client: reqwest::Client,
}

impl Program {
    /// With the default settings, except for the sweep interval. The harness would make it log every reconcile.
    pub fn start(plane: &Plane, folder: &Path, sweep_interval: Duration) -> Self {
        let (kubeconfig, log) = (folder.join("kubeconfig"), folder.join("log"));
        fs::write(&kubeconfig, plane.control.kubeconfig_for("guardian", true, None).unwrap()).unwrap();
        let output = fs::File::create(&log).unwrap();
        let child = std::process::Command::new(env!("CARGO_BIN_EXE_cronjob-guardian"))
            .args(["run", "--log-format=json", "--scheduler.startup-grace-period=0s"])
            .arg(format!("--scheduler.sla-recalculation-interval={}ms", sweep_interval.as_millis()))
            .arg("--kubeconfig")
            .arg(kubeconfig)
            .env_clear()
            .env("ORKESTRA_LISTEN", "127.0.0.1:0")
            .current_dir(folder)
            .stdin(Stdio::null())
            .stdout(output.try_clone().unwrap())
            .stderr(output)
            .spawn()
            .unwrap();
        #[allow(deprecated, reason = "the same provider as kube's")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let mut program = Self { child, url: String::new(), client };
        program.url = eventually("the program to listen", || {
            let log = fs::read_to_string(&log).unwrap();
            let url = log.split_once("Listening on ").and_then(|(_, rest)| rest.split_once('"'));
            url.map(|(url, _)| url.to_owned()).ok_or(log.clone())
        });
        program
    }

    /// An answer, which must be a success, and the time until its last byte.
    pub fn get(&self, path: &str) -> (Served, Duration) {
        let began = Instant::now();
        let served = block_on(async {
            let reply = self.client.get(format!("{}{path}", self.url)).send().await.unwrap();
            Served { code: reply.status().as_u16(), text: reply.text().await.unwrap() }
        });
        assert_eq!(served.code, 200, "{path}: {}", served.text);
        (served, began.elapsed())
    }

    /// How many SLA sweeps it has made, and the seconds that the last took.
    pub fn sweeps(&self) -> (f64, f64) {
        let metrics = self.get("/metrics").0;
        let metric = |name| metrics.metric(name, &[]).unwrap();
        (metric("cronjob_guardian_sla_sweeps_total"), metric("cronjob_guardian_sla_sweep_seconds"))
    }

    /// The most that was ever resident, in millions of bytes. Only Linux reports it.
    pub fn peak_memory(&self) -> String {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap_or_default();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
        let peak = peak.and_then(|kib| kib.trim().parse::<f64>().ok());
        peak.map_or("unknown".into(), |kib| format!("{:.1} MB", kib * 1024.0 / 1e6))
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}
