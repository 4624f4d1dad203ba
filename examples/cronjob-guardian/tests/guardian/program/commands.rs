//! `crds` and `run`, and the place of this package in the workspace.

use std::process::Command;

use orkestra_tests::*;

use super::{own, program};
use crate::fixture::Stage;
use crate::servers::{Server, flags};

fn output(arguments: &[&str], variables: &[(&str, &str)]) -> Output {
    let folder = tempfile::tempdir().unwrap();
    let output = Output::of(program(folder.path()).args(arguments).envs(variables.iter().copied()));
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 0, "it left a file behind");
    output
}

#[test]
fn crds_prints_what_the_chart_holds() {
    let printed = output(&["crds"], &[]).success();
    assert_eq!(yaml(&printed), cronjob_guardian::crd::definitions());
    for (text, kind) in printed.split("\n---\n").zip(["cronjobmonitor", "alertchannel"]) {
        let (path, text) = (own(&format!("chart/files/{kind}.yaml")), format!("{}\n", text.trim_end()));
        if std::env::var_os("UPDATE_CRDS").is_some() {
            std::fs::write(&path, &text).unwrap();
        }
        let is_current = std::fs::read_to_string(&path).unwrap() == text;
        assert!(is_current, "{} is out of date: run this test with UPDATE_CRDS=1", path.display());
    }
}

#[test]
fn wrong_settings_stop_the_start_before_anything_is_touched() {
    let output_of = |flag| output(&["run", flag], &[("GUARDIAN_STORAGE_TYP", "mysql")]);
    let Output { code, stderr, .. } = output_of("--scheduler.prune-interval=1d");
    assert_eq!(code, Some(2));
    assert_eq!(
        stderr,
        "error: variable GUARDIAN_STORAGE_TYP: there is no such setting; did you mean GUARDIAN_STORAGE_TYPE?\n\
         error: flag --scheduler.prune-interval: \"1d\" is not a duration; write it as in 90s, 15m or 1h30m (a day is 24h)\n"
    );
    let Output { code, stderr, .. } = output_of("--storage.mysql.pasword=hunter2");
    assert!(code == Some(2) && stderr.contains("--storage.mysql.password"), "{stderr}");
    assert!(!stderr.contains("hunter2"), "{stderr}");
    assert_eq!(output(&[], &[]).code, Some(2));
    assert!(output(&["run", "--help"], &[]).success().contains("--storage.sqlite.path"));
}

#[test]
fn settings_prints_a_file_that_gives_the_same_settings() {
    let sample = own("samples/config.yaml");
    let printed = output(&["settings", "--config", sample.to_str().unwrap(), "--listen=:9"], &[]).success();
    assert_eq!(yaml(&printed)[0]["scheduler"]["prune-interval"], "6h");
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &printed).unwrap();
    assert_eq!(
        output(&["settings"], &[("GUARDIAN_CONFIG", file.path().to_str().unwrap())]).success(),
        printed
    );
}

#[test]
fn the_file_in_the_working_directory_counts_below_variables_and_flags() {
    let stage = Stage::new();
    stage.write("config.yaml", &std::fs::read_to_string(own("samples/config.yaml")).unwrap());
    let guardian = stage.start(&["--history-retention.max-days=20"]);
    let shown = guardian.api("/config");
    assert_eq!(shown["history-retention"], json!({"default-days": 14, "max-days": 20}));
    assert_eq!(shown["scheduler"]["dead-man-switch-interval"], "250ms");
}

#[test]
fn an_authority_of_the_system_vouches_for_no_database_that_has_an_ssl_root_cert() {
    let (stage, server) = (Stage::new(), Server::postgres());
    let own =
        stage.write("own.crt", &rcgen::generate_simple_self_signed(["own".to_owned()]).unwrap().cert.pem());
    let own = format!("--storage.postgres.ssl-root-cert={}", own.display());
    let unset = "--storage.postgres.ssl-root-cert=".to_owned();
    for (mode, root, storage) in [
        ("verify-ca", &own, "UnknownIssuer"),
        ("verify-full", &own, "UnknownIssuer"),
        ("verify-full", &unset, "connected"),
    ] {
        let mut launch = stage.command(&[]);
        launch.arguments.extend(flags(&server.database()));
        launch.arguments.extend([format!("--storage.postgres.ssl-mode={mode}"), root.clone()]);
        // The server's authority stands in for a public one.
        launch.variables.push(("SSL_CERT_FILE".into(), server.authority().display().to_string()));
        stage.spawn(&launch).api_until("/health", |health| health["storage"].to_string().contains(storage));
    }
}

#[test]
fn none_of_its_own_dependencies_reaches_the_runtime() {
    let needs = |packages: &[&str]| {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(repository()).args(["tree", "--offline", "--edges=normal,build", "--prefix=none"]);
        let tree = Output::of(cargo.args(packages.iter().map(|name| format!("--package={name}")))).success();
        ["sqlx", "lettre", "csv"].map(|name| tree.lines().any(|line| line.starts_with(name)))
    };
    assert_eq!(needs(&["cronjob-guardian"]), [true; 3]);
    assert_eq!(needs(&["orkestra", "orkestra-cli", "orkestra-local"]), [false; 3]);
}
