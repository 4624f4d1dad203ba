//! The objects that a manifest names, and cannot become ready without.

use serde_json::Value;

/// The key of a reference, the keys under it that may hold the name, and the kind that it names.
const REFERENCES: [(&str, &[&str], &str); 13] = [
    ("configMap", &["name"], "ConfigMap"),
    ("configMapRef", &["name"], "ConfigMap"),
    ("configMapKeyRef", &["name"], "ConfigMap"),
    ("secret", &["name", "secretName"], "Secret"),
    ("secretRef", &["name"], "Secret"),
    ("secretKeyRef", &["name"], "Secret"),
    ("imagePullSecrets", &["name"], "Secret"),
    ("persistentVolumeClaim", &["claimName"], "PersistentVolumeClaim"),
    ("serviceAccountName", &[], "ServiceAccount"),
    ("priorityClassName", &[], "PriorityClass"),
    ("runtimeClassName", &[], "RuntimeClass"),
    ("storageClassName", &[], "StorageClass"),
    ("volumeName", &[], "PersistentVolume"),
];

/// The kind and name of each object that this part of a manifest requires.
pub fn required(part: &Value) -> Vec<(&str, &str)> {
    let mut found = Vec::new();
    for (key, value) in part.as_object().into_iter().flatten() {
        let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        for item in items.iter().filter(|item| item["optional"] != true) {
            if let Some((_, keys, kind)) = REFERENCES.iter().find(|(known, ..)| known == key) {
                let names = keys.iter().map(|key| &item[key]).chain([item]).filter_map(Value::as_str);
                found.extend(names.map(|name| (*kind, name)));
            } else if key == "scaleTargetRef" {
                found.extend(item["kind"].as_str().zip(item["name"].as_str()));
            }
            found.extend(required(item));
        }
    }
    found
}
