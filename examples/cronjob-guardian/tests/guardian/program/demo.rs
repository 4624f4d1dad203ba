//! The README's command.

use std::fs::{self, File};
use std::process::{Child, Command};

use orkestra_tests::*;

use super::program;
use crate::fixture::request;

struct Demo(Child);

impl Drop for Demo {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
fn the_demo_shows_a_success_a_failure_and_a_missed_run_and_leaves_no_database() {
    // Fetches the control plane's programs, if that is needed, before any deadline runs.
    Plane::bare();
    let [folder, scratch] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let (log, pagerduty) = (folder.path().join("output"), Webhook::start(|_| Answer::ok("")));
    let output = File::create(&log).unwrap();
    let mut command = program(folder.path());
    command.args(["demo", &format!("--pagerduty-url={}", pagerduty.url)]).env("TMPDIR", scratch.path());
    let mut demo = Demo(command.stdout(output.try_clone().unwrap()).stderr(output).spawn().unwrap());
    let says = |words: &[&str]| {
        eventually(&format!("a line with {words:?}"), || {
            let text = fs::read_to_string(&log).unwrap();
            let line = text.lines().find(|line| words.iter().all(|word| line.contains(word)));
            line.map(str::to_owned).ok_or(text)
        })
    };

    let page = says(&["The page is at "]).rsplit(' ').next().unwrap().to_owned();
    assert!(request("GET", &page, &Value::Null, &[]).text.contains("CronJob Guardian"));
    says(&["status backup is healthy"]);
    says(&["alert  JobFailed", "invoices"]);
    says(&["alert  DeadManTriggered", "stock-sync"]);

    Command::new("sh").args(["-c", &format!("kill -INT {}", demo.0.id())]).status().unwrap();
    assert!(eventually("the end", || demo.0.try_wait().unwrap().ok_or("it runs".into())).success());
    let left = |folder| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name());
    until("the temporary files to go", || left(scratch.path()).count() == 0);
    assert!(left(folder.path()).all(|name| name == "output" || name == ".orkestra"));
}
