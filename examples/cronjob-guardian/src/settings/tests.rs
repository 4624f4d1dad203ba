use std::time::Duration;

use clap::{Arg, Command};
use serde_json::json;

use super::sources::{FLAGS, REFUSED, is_of, key_of, variable};
use super::*;

/// Errors have `config.yaml` in place of the file's path, and are joined by line breaks.
fn loaded(flags: &[&str], variables: &[(&str, &str)], file: &str) -> Result<Loaded, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("config.yaml");
    std::fs::write(&path, file).unwrap();
    let command = with_flags(Command::new("run").no_binary_name(true));
    let flags = command.try_get_matches_from(flags).map_err(|error| error.to_string())?;
    let variables: Vec<_> = variables.iter().map(|(name, value)| (name.into(), value.into())).collect();
    load(&flags, &variables, &[path.to_str().unwrap()])
        .map_err(|problems| problems.join("\n").replace(path.to_str().unwrap(), "config.yaml"))
}

#[test]
fn a_flag_wins_over_a_variable_which_wins_over_the_file() {
    let file = "scheduler:\n  prune-interval: 3h\n";
    let variable = ("GUARDIAN_SCHEDULER_PRUNE_INTERVAL", "4h");
    let hours = |flags, variables, file| {
        loaded(flags, variables, file).unwrap().settings.scheduler.prune_interval.as_secs() / 3600
    };
    let (set, empty) = ([variable], [(variable.0, "")]);
    assert_eq!(hours(&[], &[], ""), 1);
    assert_eq!(hours(&[], &[], file), 3);
    assert_eq!(hours(&[], &empty, file), 3);
    assert_eq!(hours(&[], &set, file), 4);
    assert_eq!(hours(&["--scheduler.prune-interval", "5h"], &set, file), 5);
}

fn flags() -> impl Iterator<Item = &'static Arg> {
    FLAGS.get_arguments().filter(|flag| !flag.is_hide_set())
}

fn default_of(flag: &Arg) -> &str {
    flag.get_default_values().first().map_or("", |value| value.to_str().unwrap())
}

fn choices(flag: &Arg) -> Vec<String> {
    let values = flag.get_possible_values().into_iter().filter(|_| !is_of::<bool>(flag));
    values.map(|value| value.get_name().to_owned()).collect()
}

fn other_value(flag: &Arg) -> String {
    let fixed = match key_of(flag) {
        "storage.type" => "sqlite",
        "leader-election.enabled" => "false",
        "listen" => ":77",
        "pagerduty-url" => "http://127.0.0.1:77/",
        _ if is_of::<bool>(flag) => return (default_of(flag) == "false").to_string(),
        _ if is_of::<u16>(flag) || is_of::<u32>(flag) => "77",
        _ if is_of::<Duration>(flag) => "77s",
        _ => return choices(flag).into_iter().find(|one| one != default_of(flag)).unwrap_or("other".into()),
    };
    fixed.into()
}

#[test]
fn every_key_has_an_effect_as_flag_variable_and_in_the_file() {
    for flag in flags() {
        let key = key_of(flag);
        let database = if key.starts_with("storage.mysql.") { "mysql" } else { "postgres" };
        let mut base = json!({"leader-election.enabled": true, "metrics.cert-path": "tls"});
        if key.starts_with(&format!("storage.{database}.")) || key == "storage.type" {
            base["storage.type"] = database.into();
            for part in ["host", "database", "username"] {
                base[format!("storage.{database}.{part}")] = "a".into();
            }
        }
        if key == "plain-http" {
            base = json!({});
        }
        let effect = |flags: &[&str], variables: &[(&str, &str)], file: &serde_json::Value| {
            let mut loaded = loaded(flags, variables, &file.to_string()).unwrap();
            loaded.settings.shown.take();
            let password = match &loaded.settings.storage.database {
                Database::Postgres(server) | Database::Mysql(server) => server.password.0.as_str(),
                Database::Sqlite(_) => "",
            };
            format!("{loaded:?} {password}")
        };
        let value = &*other_value(flag);
        let by_flag = effect(&[&format!("--{key}={value}")], &[], &base);
        assert_ne!(by_flag, effect(&[], &[], &base), "{key}");
        assert_eq!(by_flag, effect(&[], &[(&variable(key), value)], &base), "{key}");
        if key == "storage.type" {
            base = json!({"leader-election.enabled": true, "metrics.cert-path": "tls"});
        }
        base.as_object_mut().unwrap().remove(key);
        *key.split('.').fold(&mut base, |section, part| &mut section[part]) = value.into();
        assert_eq!(by_flag, effect(&[], &[], &base), "{key}");
    }
}

#[test]
fn every_default_is_valid_and_every_variable_stands_for_one_key() {
    with_flags(Command::new("run")).debug_assert();
    FLAGS.clone().debug_assert();
    let variables: std::collections::BTreeSet<_> = FLAGS.get_arguments().map(key_of).map(variable).collect();
    assert_eq!(variables.len(), FLAGS.get_arguments().count());
    assert_eq!(Settings::default().scheduler.startup_grace_period, Duration::from_secs(30));
}

#[test]
fn the_runtime_gets_its_own_flags() {
    let file = "namespaces: [a, b]\nui: {port: 9}\nmetrics: {secure: no, cert-path: /tls/}\n\
                leader-election: {enabled: true, lease-duration: 1m}";
    assert_eq!(
        loaded(&["--log-level=DEBUG", "--context=c"], &[], file).unwrap().runtime_arguments.join(" "),
        "--log-level=debug --log-format=text --listen=:9 --public-metrics --tls-cert=/tls/tls.crt --tls-key=/tls/tls.key \
         --context=c --namespace=a --namespace=b --leader-elect --lease-duration=60s --lease-name=cronjob-guardian"
    );
}

#[test]
fn plain_http_and_a_certificate_exclude_each_other() {
    let invalid = format!("{:?}", loaded(&["--plain-http"], &[], "metrics: {cert-path: /tls/}").unwrap_err());
    assert!(invalid.contains("this turns TLS off") && invalid.contains("metrics.cert-path"), "{invalid}");
}

#[test]
fn a_list_is_replaced_whole_and_may_be_empty() {
    let file = "namespaces:\n  - a\n  - 2024\nignored-namespaces: []\nsecret-namespaces: x, y";
    let settings = loaded(&[], &[], file).unwrap().settings;
    assert_eq!(settings.namespaces, ["a", "2024"]);
    assert_eq!(settings.ignored_namespaces, [""; 0]);
    assert_eq!(settings.secret_namespaces, ["x", "y"]);
    let settings =
        loaded(&["--namespace=c,d", "--namespaces=e", "--secret-namespaces="], &[], file).unwrap().settings;
    assert_eq!(settings.namespaces, ["c", "d", "e"]);
    assert_eq!(settings.secret_namespaces, [""; 0]);
}

#[test]
fn a_password_keeps_its_spelling_and_is_never_shown() {
    let file = |password| {
        format!(
            "storage:\n  type: mysql\n  mysql:\n    host: h\n    database: d\n    username: u\n    password{password}"
        )
    };
    for password in ["007", "1e3", "0x1F", "true", "1.50"] {
        let loaded = loaded(&[], &[], &file(format!(": {password}"))).unwrap();
        assert!(
            matches!(&loaded.settings.storage.database, Database::Mysql(server) if server.password.0 == password)
        );
        assert_eq!(loaded.settings.shown["storage"]["mysql"]["host"], "h");
        assert_eq!(loaded.settings.shown["storage"]["mysql"].get("password"), None);
    }
    for typo in [
        ": \"hunter2",
        ":hunter2",
        ": [hunter2]",
        ": hunter2: x",
        ": *hunter2",
        ": hunter2\n    password: hunter2",
    ] {
        let error = loaded(&[], &[], &file(typo.into())).unwrap_err();
        assert!(error.starts_with("config.yaml:") && !error.contains("hunter2"), "{error}");
    }
}

#[test]
fn each_mistake_is_reported_with_its_source_and_a_fix() {
    for (file, wanted) in [
        (
            "scheduler:\n  prune-intervall: 1h",
            "config.yaml:2: scheduler.prune-intervall: there is no such setting; did you mean scheduler.prune-interval?",
        ),
        ("\n\nlogLevel: info", "config.yaml:3: logLevel: there is no such setting; did you mean log-level?"),
        (
            "scheduler:\nprune-interval: 1h",
            "config.yaml:2: prune-interval: there is no such setting; did you mean scheduler.prune-interval?",
        ),
        ("sheduler: {prune-interval: 1h}", "did you mean scheduler?"),
        ("colour: red", "`cronjob-guardian run --help` lists them"),
        (
            "scheduler: {prune-interval: 1d}",
            "config.yaml:1: scheduler.prune-interval: \"1d\" is not a duration",
        ),
        ("scheduler: {prune-interval: 0}", "\"0\" is not 10ms or more"),
        ("ui: {port: 70000}", "is not a whole number from 1 to 65535"),
        ("ui: {enabled: maybe}", "is not true or false"),
        ("storage: {type: postgresql}", "is not one of sqlite, postgres, mysql"),
        ("namespaces: ['*']", "\"*\" is not a namespace"),
        ("channel-selector: 'team: shop'", "is not a label selector"),
        ("listen: example.com:80", "is not an IP address and a port"),
        ("pagerduty-url: http://a:b@127.0.0.1/", "may not hold a user or password"),
        ("ui: {port: 1}\nui.port: 2", "config.yaml:2: ui.port: this is set twice; see config.yaml:1"),
        ("# a\r\nlog-level:info", "config.yaml:2: invalid type: text, expected keys"),
        ("\nstorage: sqlite", "config.yaml:2: "),
        (
            "probes:\n  bind-address: :8081",
            "config.yaml:2: probes.bind-address: this has no meaning here: the page",
        ),
        (
            "storage: {postgres: {host: db}}",
            "storage.postgres.host: this has no effect while storage.type is \"sqlite\"",
        ),
        (
            "storage: {type: mysql, mysql: {host: h, username: u}}",
            "storage.type: mysql also needs storage.mysql.database",
        ),
        ("leader-election: {lease-name: a}", "while leader-election.enabled is false"),
        (
            "history-retention: {max-days: 7}",
            "history-retention.default-days (30) is more than history-retention.max-days (7)",
        ),
        (
            "listen: ':1'\nui: {port: 2}",
            "config.yaml:2: ui.port: the address is also set by config.yaml:1: listen",
        ),
        ("namespaces: [kube-system]", "kube-system is also among ignored-namespaces"),
        ("log-level: info\n---\nlog-level: warn", "config.yaml:"),
    ] {
        let error = loaded(&[], &[], file).unwrap_err();
        assert!(error.contains(wanted), "{file}\n{error}");
    }
    let variables =
        [("GUARDIAN_LOG_LEVL", "info"), ("GUARDIAN_UI_PORT", "http"), ("ORKESTRA_NAMESPACE", "a")];
    assert_eq!(
        loaded(&["--rate-limits.burst-limit", "-1", "--webhook.enable-http2"], &variables, "").unwrap_err(),
        "variable ORKESTRA_NAMESPACE: this has no meaning here: use GUARDIAN_NAMESPACES\n\
         variable GUARDIAN_LOG_LEVL: there is no such setting; did you mean GUARDIAN_LOG_LEVEL?\n\
         variable GUARDIAN_UI_PORT: \"http\" is not a whole number from 1 to 65535\n\
         flag --rate-limits.burst-limit: \"-1\" is not a whole number from 1 to 1000000000\n\
         flag --webhook.enable-http2: this has no meaning here: there is no admission webhook; remove it. \
         For HTTPS, use metrics.cert-path"
    );
    assert!(
        loaded(&["--config=absent.yaml"], &[], "")
            .unwrap_err()
            .starts_with("cannot read the settings in absent.yaml")
    );
    assert!(loaded(&[], &[("GUARDIAN_CONFIG", "gone.yaml")], "").unwrap_err().contains("gone.yaml"));
}

#[test]
fn a_file_may_be_empty_and_may_come_from_windows() {
    for file in ["", "# none\n", "---\n", "\u{feff}", "scheduler:\nlog-level:\n", "{}"] {
        assert_eq!(loaded(&[], &[], file).unwrap().settings.shown, Settings::default().shown, "{file:?}");
    }
    for file in ["\u{feff}ui:\r\n  enabled: False\r\n", "# old Mac\rui:\r  enabled: false\r"] {
        assert!(!loaded(&[], &[], file).unwrap().settings.ui_enabled, "{file:?}");
    }
}

#[test]
fn the_variables_that_kubernetes_makes_for_services_are_no_settings() {
    let links = [
        ("GUARDIAN_SERVICE_HOST", "10.0.0.1"),
        ("GUARDIAN_SERVICE_PORT_HTTP", "80"),
        ("GUARDIAN_PORT", "tcp://10.0.0.1:80"),
        ("GUARDIAN_PORT_80_TCP_ADDR", "10.0.0.1"),
        ("GUARDIAN_UI_PORT", "tcp://10.0.0.2:80"),
        ("GUARDIAN_UI_SERVICE_PORT", "80"),
    ];
    assert_eq!(loaded(&[], &links, "").unwrap().settings.shown, Settings::default().shown);
}

#[test]
fn the_manual_lists_every_key_as_the_table_has_it() {
    let manual = include_str!("../../docs/settings.md");
    for flag in flags() {
        let default = Some(default_of(flag)).filter(|text| !text.is_empty()).map(|text| format!("`{text}` "));
        let choices =
            Some(choices(flag)).filter(|all| !all.is_empty()).map(|all| format!(": `{}`", all.join("`, `")));
        let [default, choices] = [default, choices].map(Option::unwrap_or_default);
        let row = format!("| `{}` | {default}| {}{choices} |\n", key_of(flag), flag.get_help().unwrap());
        let heading = format!("{}\n", flag.get_help_heading().unwrap());
        let section = manual.split("\n## ").find(|section| section.starts_with(&heading)).unwrap_or_default();
        assert!(section.contains(&row), "docs/settings.md should hold, under {heading}{row}");
    }
    for (name, _) in REFUSED {
        assert!(manual.contains(&format!("`{name}`")), "{name}");
    }
}
