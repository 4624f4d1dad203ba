//! Functions on Deployments, StatefulSets and other workloads.

use serde_json::Value;

use super::readers::{and_existence, count, exists, integer, text, text_of};
use crate::arguments::{Arguments, items, same};
use crate::function::{Paths, function};
use crate::{Error, Function, ResultType};

/// Where a workload, a Pod and a CronJob keep their containers.
const CONTAINERS: Paths = &[
    &["spec", "template", "spec", "containers"],
    &["spec", "containers"],
    &["spec", "jobTemplate", "spec", "template", "spec", "containers"],
];

pub(super) fn functions() -> Vec<Function> {
    vec![
        function(
            "desiredReplicas obj",
            ResultType::Integer,
            "`spec.replicas`, or 1.",
            ("{{ desiredReplicas .children.deployment }}", "3"),
            |a| Ok(count(a, 0, 1)?.into()),
        )
        .reads(&[&["spec", "replicas"]]),
        function(
            "readyReplicas obj",
            ResultType::Integer,
            "`status.readyReplicas`.",
            ("{{ readyReplicas .children.deployment }}", "2"),
            integer,
        )
        .reads(&[&["status", "readyReplicas"]]),
        function(
            "availableReplicas obj",
            ResultType::Integer,
            "`status.availableReplicas`.",
            ("{{ availableReplicas .children.deployment }}", "2"),
            integer,
        )
        .reads(&[&["status", "availableReplicas"]]),
        function(
            "updatedReplicas obj",
            ResultType::Integer,
            "`status.updatedReplicas`.",
            ("{{ updatedReplicas .children.deployment }}", "3"),
            integer,
        )
        .reads(&[&["status", "updatedReplicas"]]),
        function(
            "allReplicasReady obj",
            ResultType::Boolean,
            "Whether the object exists and its desired replicas are ready. `ready` also checks the rollout.",
            ("{{ allReplicasReady .children.deployment }}", "false"),
            has_all_replicas,
        )
        .reads(and_existence!(&["status", "readyReplicas"], &["spec", "replicas"])),
        function(
            "rolloutComplete obj",
            ResultType::Boolean,
            "Whether the object exists and its desired replicas are updated.",
            ("{{ rolloutComplete .children.deployment }}", "true"),
            has_all_replicas,
        )
        .reads(and_existence!(&["status", "updatedReplicas"], &["spec", "replicas"])),
        function(
            "containerImage obj i",
            ResultType::Text,
            "The image of container `i`, counting from 0, of a workload, a Pod or a CronJob.",
            ("{{ containerImage .children.deployment 0 }}", "nginx:1.27"),
            |a| Ok(text_of(&container(a)?["image"])),
        )
        .reads(CONTAINERS),
        function(
            "containerEnv obj i name",
            ResultType::Text,
            "The literal value of an environment variable of container `i`.",
            (r#"{{ containerEnv .children.deployment 0 "LOG" }}"#, "info"),
            |a| {
                let variable =
                    items(&container(a)?["env"]).iter().rfind(|variable| same(&variable["name"], a.value(2)));
                Ok(text_of(variable.map_or(&Value::Null, |variable| &variable["value"])))
            },
        )
        .reads(CONTAINERS),
        function(
            "containerPort obj i port",
            ResultType::Boolean,
            "Whether container `i` lists the port.",
            ("{{ containerPort .children.deployment 0 80 }}", "true"),
            |a| {
                Ok(items(&container(a)?["ports"])
                    .iter()
                    .any(|port| same(&port["containerPort"], a.value(2)))
                    .into())
            },
        )
        .reads(CONTAINERS),
        function(
            "statefulSetCurrentRevision obj",
            ResultType::Text,
            "`status.currentRevision`.",
            ("{{ statefulSetCurrentRevision .children.statefulset }}", "db-6d4"),
            text,
        )
        .reads(&[&["status", "currentRevision"]]),
        function(
            "statefulSetUpdateRevision obj",
            ResultType::Text,
            "`status.updateRevision`.",
            ("{{ statefulSetUpdateRevision .children.statefulset }}", "db-7f9"),
            text,
        )
        .reads(&[&["status", "updateRevision"]]),
    ]
}

fn has_all_replicas(a: &Arguments) -> Result<Value, Error> {
    Ok((exists(a.map(0)?) && count(a, 0, 0)? == count(a, 1, 1)?).into())
}

fn container<'a>(a: &Arguments<'a>) -> Result<&'a Value, Error> {
    let lists = [a.field(0)?, a.field(1)?, a.field(2)?];
    a.element(lists.into_iter().find(|list| list.is_array()).map_or(&[], items), 1)
}
