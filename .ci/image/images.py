"""Builds the Dockerfile's last stages with buildah, and unpacks the result."""

import json
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from processes import Failure, run

CHECKOUT = Path(__file__).resolve().parents[2]


@dataclass
class Image:
    root: Path
    config: dict[str, Any]

    def user(self) -> tuple[int, int]:
        """The user and group, which must be such that the kubelet can verify runAsNonRoot."""
        ids = re.fullmatch(r"([1-9]\d*):(\d+)", self.config.get("User", ""))
        if not ids:
            raise Failure(f"the image's user is {self.config.get('User')!r}, and not a number above 0")
        return int(ids[1]), int(ids[2])

    def megabytes(self) -> float:
        return sum(path.lstat().st_size for path in self.root.rglob("*") if not path.is_dir()) / 1e6


class Builder:
    """Replaces the stages that need a base image with folders, and so pulls nothing."""

    def __init__(self, folder: Path, programs: dict[str, Path]) -> None:
        self.folder = folder
        (folder / "programs").mkdir(parents=True)
        for name, program in programs.items():
            shutil.copy(program, folder / "programs" / name)
        run(CHECKOUT / ".ci/image/gather", folder / "system/gathered")
        # A machine with no container tools has no policy. The only images here are those just built.
        (folder / "policy.json").write_text('{"default": [{"type": "insecureAcceptAnything"}]}')

    def build(self, target: str | None = None) -> Image:
        folder = self.folder / (target or "default")
        layout, root, store = folder / "layout", folder / "root", folder / "store"
        root.mkdir(parents=True)
        stages = {"system": "system", "build": "programs", "build-guardian": "programs", "helm": "programs"}
        run(
            "buildah",
            *(f"--root={store}", f"--runroot={store}/run", "--storage-driver=vfs"),
            *("build", "--pull=never", f"--signature-policy={self.folder}/policy.json"),
            *(f"--build-context={stage}={self.folder / source}" for stage, source in stages.items()),
            *([f"--target={target}"] if target else []),
            f"--tag=oci:{layout}",
            CHECKOUT,
        )
        shutil.rmtree(store)

        def blob(descriptor: dict[str, str]) -> Path:
            return layout / "blobs" / descriptor["digest"].replace(":", "/")

        index = json.loads((layout / "index.json").read_text())
        manifest = json.loads(blob(index["manifests"][0]).read_text())
        for layer in manifest["layers"]:
            run("tar", "--numeric-owner", "-C", root, "-xpf", blob(layer))
        return Image(root, json.loads(blob(manifest["config"]).read_text())["config"])
