//! The specs of PersistentVolumes and their claims.

use orkestra_katalog::shorthand::FieldError;
use orkestra_katalog::shorthand::storage::{Claim, Volume};
use serde_json::{Value, json};

use super::Expansion;
use super::values::{choice, filled};

pub(super) fn claim(expansion: &mut Expansion<'_>) -> Result<Value, FieldError> {
    let claim: Claim = expansion.fields.take()?;
    Ok(json!({
        "resources": {"requests": {"storage": claim.storage}},
        "storageClassName": claim.storage_class_name,
        "accessModes": access_modes(claim.access_modes),
        "volumeMode": choice("volumeMode", claim.volume_mode.as_deref(), &["Filesystem", "Block"])?,
        "volumeName": claim.volume_name,
    }))
}

pub(super) fn volume(expansion: &mut Expansion<'_>) -> Result<Value, FieldError> {
    let volume: Volume = expansion.fields.take()?;
    let (source_key, source) = match (volume.host_path, volume.csi_driver, volume.csi_volume_handle) {
        (Some(path), None, None) => ("hostPath", json!({"path": path})),
        (None, Some(driver), Some(handle)) => ("csi", json!({"driver": driver, "volumeHandle": handle})),
        _ => {
            let error = FieldError::new("hostPath", ", or `csiDriver` and `csiVolumeHandle`");
            return Err(error.with_prefix("give either ").with_related(&["csiDriver", "csiVolumeHandle"]));
        }
    };
    let reclaim =
        choice("reclaimPolicy", volume.reclaim_policy.as_deref(), &["Retain", "Delete", "Recycle"])?;
    Ok(json!({
        "capacity": {"storage": volume.capacity},
        "storageClassName": volume.storage_class_name,
        "accessModes": access_modes(volume.access_modes),
        "persistentVolumeReclaimPolicy": reclaim,
        source_key: source,
    }))
}

pub(super) fn access_modes(given: Vec<String>) -> Vec<String> {
    let modes = filled(given);
    if modes.is_empty() { vec!["ReadWriteOnce".to_owned()] } else { modes }
}
