//! What a released program stored, from `tests/stored`, put back as if that program had just been stopped.

mod etcd;
mod restored;
mod times;

use std::fs;
use std::path::PathBuf;

use orkestra_local::Options;
use serde_json::Value;

pub use self::restored::{Restored, assert_within};
use self::times::Shift;
use crate::{Plane, repository, yaml};

/// The objects of one operator, and the files that were recorded with them.
pub struct Recording {
    folder: PathBuf,
    objects: String,
    shift: Shift,
}

impl Recording {
    /// Reads `objects/<name>.jsonl` of a format version.
    pub fn read(version: u32, name: &str) -> Self {
        let folder = repository().join(format!("tests/stored/{version}"));
        let objects =
            fs::read_to_string(folder.join(format!("objects/{name}.jsonl"))).expect("it was recorded");
        Self { folder, shift: Shift::of(&objects), objects }
    }

    /// An API server that recordings can be restored to. Only the test and the program change its objects.
    pub fn plane() -> Plane {
        let bare = Options { controller_manager: false, kubelet: false, ..Options::default() };
        Plane::start(Options { readable_etcd: true, ..bare })
    }

    /// Replaces a text in the objects, such as the address of a server that ran during the recording.
    #[track_caller]
    pub fn replace(self, old: &str, new: &str) -> Self {
        assert!(self.objects.contains(old), "{old} is not in the recording");
        Self { objects: self.objects.replace(old, new), ..self }
    }

    /// The folder of one of the release's Katalogs.
    pub fn katalog(&self, name: &str) -> PathBuf {
        self.folder.join("katalogs").join(name)
    }

    /// Installs the release's CRDs of a Katalog.
    pub fn install_crds(&self, plane: &Plane, katalog: &str) {
        for file in fs::read_dir(self.katalog(katalog).join("crds")).expect("it has CRDs").flatten() {
            let text = fs::read_to_string(file.path()).expect("the CRD can be read");
            yaml(&text).iter().for_each(|crd| plane.install(crd));
        }
    }

    /// A file of `databases`, with its times moved as far as those of the objects.
    pub fn database_file(&self, name: &str) -> String {
        let text = fs::read_to_string(self.folder.join("databases").join(name)).expect("it was recorded");
        self.shift.apply(&text)
    }

    /// Stores the objects in a [`Self::plane`], with their uids, generations, field managers and status.
    pub fn restore<'a>(&self, plane: &'a Plane) -> Restored<'a> {
        let parse = |line: &str| serde_json::from_str::<Value>(line).expect("each line is an object");
        let objects = self.objects.lines().map(|line| {
            let mut object = parse(&self.shift.apply(line));
            times::rename_occurrence(&parse(line), &mut object);
            object
        });
        let objects: Vec<_> = objects.collect();
        etcd::store(plane, &objects);
        Restored::read(plane, &objects)
    }
}
