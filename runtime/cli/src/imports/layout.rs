//! How a Katalog or a Motif is stored in an OCI registry: an image manifest with one plain layer for each file.

use std::collections::BTreeMap;
use std::path::Path;

use oci_client::annotations::ORG_OPENCONTAINERS_IMAGE_TITLE as TITLE;
use oci_client::manifest::{OCI_IMAGE_MEDIA_TYPE, OciDescriptor, OciImageManifest};
use orkestra_katalog::Text;
use orkestra_katalog::imports::{Artifact, Role, sha256};
use orkestra_katalog::model::Header;

use super::archive::{Links, unpack};

/// The contents of the config, whose media type says what the artifact is.
pub const CONFIG: &[u8] = b"{}";
/// `oras` stores a folder as a gzipped tar archive with this annotation.
const IS_FOLDER: &str = "io.deis.oras.content.unpack";

/// The manifest has no time in it, so the same files always give the same digest.
pub fn manifest_of(artifact: &Artifact, role: Role, header: &Header, is_simulated: bool) -> OciImageManifest {
    let (kind, config_type) = match role {
        Role::Katalog => ("Katalog", "application/vnd.orkestra.pattern.v1+tar+gzip"),
        Role::Motif => ("Motif", "application/vnd.orkestra.motif.v1+tar+gzip"),
    };
    let Header { metadata, lifecycle, .. } = header;
    let text = |text: &Option<Text>| text.as_ref().map(|text| text.trim().to_owned());
    let tags = metadata.tags.iter().map(|tag| tag.as_str()).collect::<Vec<_>>().join(",");
    let deprecation = lifecycle.deprecation.as_ref();
    let annotations = [
        (TITLE, text(&metadata.name)),
        ("org.opencontainers.image.version", text(&metadata.version)),
        ("org.opencontainers.image.description", text(&metadata.description)),
        ("org.opencontainers.image.authors", text(&metadata.author)),
        ("org.opencontainers.image.licenses", text(&metadata.license)),
        ("io.orkestra.pattern.kind", Some(kind.into())),
        ("io.orkestra.pattern.name", text(&metadata.name)),
        ("io.orkestra.pattern.version", text(&metadata.version)),
        ("io.orkestra.pattern.author", text(&metadata.author)),
        ("io.orkestra.pattern.license", text(&metadata.license)),
        ("io.orkestra.pattern.tags", Some(tags).filter(|tags| !tags.is_empty())),
        ("io.orkestra.simulate.status", Some(if is_simulated { "passed" } else { "skipped" }.into())),
        ("io.orkestra.katalog.deprecated", deprecation.map(|_| "true".into())),
        ("io.orkestra.katalog.deprecated.message", deprecation.map(|it| it.message.trim().to_owned())),
    ];
    let layer = |(path, bytes): (&str, &[u8])| OciDescriptor {
        annotations: Some(BTreeMap::from([(TITLE.into(), path.into())])),
        ..descriptor(media_type(path), bytes)
    };
    OciImageManifest {
        media_type: Some(OCI_IMAGE_MEDIA_TYPE.into()),
        config: descriptor(config_type, CONFIG),
        layers: artifact.files().map(layer).collect(),
        annotations: Some(
            annotations.into_iter().filter_map(|(key, value)| Some((key.into(), value?))).collect(),
        ),
        ..OciImageManifest::default()
    }
}

fn descriptor(media_type: &str, bytes: &[u8]) -> OciDescriptor {
    OciDescriptor {
        media_type: media_type.into(),
        digest: sha256(bytes),
        size: bytes.len() as i64,
        ..Default::default()
    }
}

fn media_type(path: &str) -> &'static str {
    match path {
        "katalog.yaml" => "application/vnd.orkestra.katalog.v1+yaml",
        "motif.yaml" => "application/vnd.orkestra.motif.v1+yaml",
        "simulate.yaml" => "application/vnd.orkestra.simulate.v1+yaml",
        "e2e.yaml" => "application/vnd.orkestra.e2e.v1+yaml",
        "crd.yaml" => "application/vnd.kubernetes.crd.v1+yaml",
        "cr.yaml" => "application/vnd.kubernetes.cr.v1+yaml",
        "README.md" => "text/markdown",
        _ => "application/octet-stream",
    }
}

/// The path of a layer's file or folder. A layer without one is no part of the artifact.
pub fn title_of(layer: &OciDescriptor) -> Option<&str> {
    layer.annotations.as_ref()?.get(TITLE).map(String::as_str)
}

pub fn add_layer(layer: &OciDescriptor, bytes: Vec<u8>, to: &mut Artifact) -> Result<Links, String> {
    match layer
        .annotations
        .iter()
        .any(|annotations| annotations.get(IS_FOLDER).is_some_and(|it| it == "true"))
    {
        true => unpack(flate2::read::GzDecoder::new(&bytes[..]), to),
        false => to.add(Path::new(title_of(layer).unwrap_or_default()), bytes).map(|()| Links::new()),
    }
}
