//! The OpenAPI document against real replies.

use std::collections::BTreeSet;

use boon::{Compiler, Schemas};
use orkestra_tests::{Value, json};

use super::{BACKUP, fail, past_run, record_with_log, remember, with_backup};
use crate::fixture::{Run, Stage, ago};

/// Forbids additional properties, so that an undocumented field fails validation.
fn close(schema: &mut Value) {
    match schema {
        Value::Object(fields) => {
            fields.values_mut().for_each(close);
            if fields.contains_key("properties") {
                fields.insert("additionalProperties".into(), false.into());
            }
        }
        Value::Array(items) => items.iter_mut().for_each(close),
        _ => {}
    }
}

#[track_caller]
fn assert_fits(document: &Value, pointer: &str, value: &Value) {
    let (mut compiler, mut schemas) = (Compiler::new(), Schemas::new());
    compiler.enable_format_assertions();
    compiler.add_resource("urn:api", document.clone()).unwrap();
    let place = format!("urn:api#{pointer}/content/application~1json/schema");
    let schema = compiler.compile(&place, &mut schemas).unwrap_or_else(|error| panic!("{error:#}"));
    schemas.validate(value, schema).unwrap_or_else(|error| panic!("{pointer}: {error:#}\n{value}"));
}

#[test]
fn every_route_answers_as_the_document_says() {
    let stage = Stage::new();
    remember(&stage, "backup", [record_with_log(past_run("old", ago(900), 5, true), "done")]);
    let channel = stage.webhook_channel("ops");
    let guardian = with_backup(&stage, &[]);
    stage.monitor(
        "all",
        json!({"sla": {"maxDuration": "1h"}, "alerting": {"channelRefs": [{"name": channel}]}}),
    );
    stage.status("all", |_| true);
    fail(&stage, "backup");
    stage.job("backup", "busy", &Run::running(ago(5)));
    guardian.api_until(BACKUP, |one| {
        one["activeAlerts"][0]["lastNotified"].is_string() && one["activeJobs"][0].is_object()
    });
    guardian.api_until("/alerts", |alerts| alerts["total"] != 0);

    let mut document = guardian.get("/swagger/openapi.json").json();
    close(&mut document);
    let operations = document["paths"].as_object().unwrap().iter().flat_map(|(path, methods)| {
        methods
            .as_object()
            .unwrap()
            .iter()
            .map(move |(method, operation)| (method.to_uppercase(), path, operation))
    });
    let mut operations: Vec<_> = operations.collect();
    operations.sort_by_key(|(method, ..)| ["GET", "POST", "DELETE"].iter().position(|one| one == method));
    let mut seen = BTreeSet::new();
    for (method, template, operation) in operations {
        let route = template.strip_prefix("/api/v1").unwrap();
        let name = match route.split('/').nth(1) {
            Some("monitors") => "all",
            Some("channels") => &channel,
            _ => "backup",
        };
        let path = route
            .replace("{namespace}", "$NS")
            .replace("{name}", name)
            .replace("jobs/{jobName}", "jobs/busy")
            .replace("{jobName}", "old");
        let body = match route {
            "/patterns/test" => {
                json!({"pattern": {"name": "a", "suggestion": "b", "match": {"exitCode": 1}}, "testData": {}})
            }
            _ if route.ends_with("/trigger") => json!({"requestId": "a1"}),
            "/admin/prune" => json!({"olderThanDays": 1}),
            _ => Value::Null,
        };
        let escaped = template.replace('/', "~1").replace('{', "%7B").replace('}', "%7D");
        let pointer = format!("/paths/{escaped}/{}", method.to_lowercase());
        if !body.is_null() {
            assert_fits(&document, &format!("{pointer}/requestBody"), &body);
        }
        let query = if route.ends_with("/export") { "?format=json" } else { "" };
        let served = guardian.call(&method, &format!("{path}{query}"), &body);
        assert_eq!(served.code, 200, "{method} {path}: {}", served.text);
        assert!(!served.text.contains(r#""items":[]"#), "{path} shows nothing to check");
        assert_fits(&document, &format!("{pointer}/responses/200"), &served.json());

        for parameter in operation["parameters"].as_array().unwrap().iter().filter(|one| one["in"] == "query")
        {
            let schema = &parameter["schema"];
            for value in schema["enum"].as_array().into_iter().flatten().chain(schema.get("maximum")) {
                let pair = format!("{}={value}", parameter["name"]).replace('"', "");
                assert_eq!(
                    guardian.call("GET", &format!("{path}?{pair}"), &Value::Null).code,
                    200,
                    "{path}?{pair}"
                );
            }
        }
        let refused = guardian.call(&method, &format!("{path}?colour=red"), &body);
        assert_eq!(
            (refused.code, refused.text.contains("`colour`")),
            (400, true),
            "{method} {path}: {refused:?}"
        );
        assert_fits(&document, "/components/responses/Failure", &refused.json());
        seen.insert(format!("{method} {route}"));
    }

    let manual = include_str!("../../../docs/api.md").replace("CJ", "/cronjobs/{namespace}/{name}");
    let listed = manual.lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next());
    let routes =
        listed.filter(|cell| ["GET ", "POST ", "DELETE "].iter().any(|method| cell.starts_with(method)));
    assert_eq!(routes.map(str::to_owned).collect::<BTreeSet<_>>(), seen);
}
