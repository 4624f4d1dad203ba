"""What each image must do as its chart's Pod. `.ci/image-check` runs this."""

import json
import os
import shutil
import signal
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from cluster import Cluster, control_plane
from images import CHECKOUT, Builder, Image
from pod import ARBITRARY_USER, Pod, write
from processes import Failure, eventually, run
from servers import REPLY, Servers, free_port, servers

KATALOGS = CHECKOUT / ".ci/image/katalog"
# Twelve hours ahead all year, so that a silent fallback to UTC gives the other half of the day.
ZONE, OFFSET = "Pacific/Tarawa", timedelta(hours=12)
# Debian 13 has this name in a package of its own.
OLD_ZONE = "US/Eastern"
CRON_JOB = {
    "metadata": {"creationTimestamp": "2026-07-01T00:00:00Z"},
    "spec": {"schedule": "30 9 * * *", "timeZone": OLD_ZONE},
}


@dataclass
class Check:
    program: Path
    cluster: Cluster
    servers: Servers
    folder: Path

    def pod(self, name: str, image: Image, user: tuple[int, int] | None, chart: str, *flags: str) -> Pod:
        spec = self.cluster.install(name, CHECKOUT / chart, f"--set=http.port={free_port()}", *flags)
        return Pod(self.cluster, self.servers, image, name, spec, self.folder / name, user)

    def create(self, namespace: str, version: str, kind: str, spec: Any) -> None:
        manifest = {"apiVersion": version, "kind": kind, "metadata": {"name": namespace}, "spec": spec}
        self.cluster.apply(namespace, json.dumps(manifest))

    def expect(self, namespace: str, kind: str, part: str, holds: Callable[[Any], bool]) -> None:
        def problem() -> str | None:
            found = self.cluster.get(namespace, kind, namespace).get(part, {})
            return None if holds(found) else json.dumps(found)

        eventually(f"the {part} of the {kind}", problem)

    def orkestra(self, name: str, image: Image, user: tuple[int, int] | None, helm: bool = False) -> None:
        files = [KATALOGS / "katalog.yaml", *([KATALOGS / "with-helm.yaml"] if helm else [])]
        inputs = (f"--namespace={name}", f"--set=url={self.servers.url}")
        values = write(self.folder / f"{name}.yaml", run(self.program, "generate", "values", *files, *inputs))
        flags = (f"--values={values}", f"--set=env[0].name=TZ,env[0].value={ZONE}")

        def probed(status: Any) -> bool:
            expected = {
                "reply": REPLY,
                "nextRun": "2026-07-01T13:30:00Z",
                "halfOfDay": "AM" if (datetime.now(UTC) + OFFSET).hour < 12 else "PM",
            }
            return all(status.get(key) == value for key, value in expected.items())

        with self.pod(name, image, user, "charts/orkestra", *flags).running():
            self.create(name, "example.orkestra.dev/v1", "Probe", {"cronJob": CRON_JOB})
            self.expect(name, "probe", "status", probed)
            if helm:
                self.create(name, "example.orkestra.dev/v1", "Release", {"greeting": "hello"})
                self.expect(name, "configmap", "data", lambda data: data == {"greeting": "hello"})

    def guardian(self, name: str, image: Image, user: tuple[int, int] | None) -> None:
        version = "guardian.illenium.net/v1alpha1"
        webhook = {"urlSecretRef": {"namespace": name, "name": "receiver", "key": "url"}}
        window = {"name": "nightly", "schedule": "0 2 * * *", "duration": "1h", "timezone": OLD_ZONE}

        def reconciled(status: Any) -> bool:
            return any(condition["reason"] == "Reconciled" for condition in status.get("conditions", []))

        with self.pod(name, image, user, "examples/cronjob-guardian/chart").running():
            secret = ("create", "secret", "generic", "receiver", f"--from-literal=url={self.servers.url}")
            self.cluster.kubectl(name, *secret)
            channel = {"type": "webhook", "webhook": webhook, "testOnSave": True}
            self.create(name, version, "AlertChannel", channel)
            self.create(name, version, "CronJobMonitor", {"maintenanceWindows": [window]})
            self.expect(name, "alertchannel", "status", lambda it: it.get("lastTestResult") == "success")
            # That takes a known zone, and SQLite.
            self.expect(name, "cronjobmonitor", "status", reconciled)


def main(folder: Path, orkestra: Path, guardian: Path | None = None) -> None:
    programs = {"orkestra": orkestra, "helm": Path(shutil.which("helm") or "helm")}
    builder = Builder(folder / "images", programs | ({"cronjob-guardian": guardian} if guardian else {}))

    def passed(name: str, image: Image, user: tuple[int, int] | None) -> None:
        uid, gid = user or image.user()
        print(f"ok: {name} ({image.megabytes():.1f} MB) ran as {uid}:{gid}", flush=True)

    with ThreadPoolExecutor(1) as pool:
        # The images are built while the control plane starts.
        targets = [None, "with-helm", *(["cronjob-guardian"] if guardian else [])]
        builds = {target: pool.submit(builder.build, target) for target in targets}
        with control_plane(orkestra, folder / "plane") as cluster, servers(folder / "servers") as served:
            check = Check(orkestra, cluster, served, folder)
            for target, build in builds.items():
                image = build.result()
                for index, user in enumerate((None, ARBITRARY_USER)):
                    name = target or "orkestra"
                    if target == "cronjob-guardian":
                        check.guardian(f"{name}-{index}", image, user)
                    else:
                        check.orkestra(f"{name}-{index}", image, user, helm=target == "with-helm")
                    passed(name, image, user)


if __name__ == "__main__":
    # The containers' users read what this writes.
    os.umask(0o022)
    # So that the clean-up runs.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    with tempfile.TemporaryDirectory(prefix="image-check-") as scratch:
        try:
            main(Path(scratch), *map(Path, sys.argv[1:]))
        except Failure as failure:
            sys.exit(f"error: {failure}")
