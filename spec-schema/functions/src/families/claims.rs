//! Functions on PersistentVolumeClaims.

use super::readers::{list_text, text};
use crate::arguments::items;
use crate::function::{Paths, function};
use crate::{Function, ResultType};

const PHASE: Paths = &[&["status", "phase"]];

pub(super) fn functions() -> Vec<Function> {
    vec![
        function(
            "pvcBound obj",
            ResultType::Boolean,
            "Whether the claim is bound to a volume.",
            ("{{ pvcBound .children.pvc }}", "true"),
            |a| Ok((a.field(0)? == "Bound").into()),
        )
        .reads(PHASE),
        function(
            "pvcPhase obj",
            ResultType::Text,
            "`status.phase`.",
            ("{{ pvcPhase .children.pvc }}", "Bound"),
            text,
        )
        .reads(PHASE),
        function(
            "pvcCapacity obj",
            ResultType::Text,
            "The size that the claim requests.",
            ("{{ pvcCapacity .children.pvc }}", "10Gi"),
            text,
        )
        .reads(&[&["spec", "resources", "requests", "storage"]]),
        function(
            "pvcStorageClass obj",
            ResultType::Text,
            "`spec.storageClassName`.",
            ("{{ pvcStorageClass .children.pvc }}", "fast"),
            text,
        )
        .reads(&[&["spec", "storageClassName"]]),
        function(
            "pvcAccessModes obj",
            ResultType::Text,
            "The access modes, joined by commas.",
            ("{{ pvcAccessModes .children.pvc }}", "ReadWriteOnce"),
            |a| list_text(items(a.field(0)?).iter()),
        )
        .reads(&[&["spec", "accessModes"]]),
    ]
}
