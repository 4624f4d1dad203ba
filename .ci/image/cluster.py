"""A real control plane, which `orkestra run --dev` starts."""

import base64
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from processes import Failure, background, eventually, run


class Cluster:
    def __init__(self, kubectl: str, kubeconfig: Path) -> None:
        self.command = (kubectl, f"--kubeconfig={kubeconfig}", f"--cache-dir={kubeconfig.parent}/cache")
        cluster = json.loads(kubeconfig.read_text())["clusters"][0]["cluster"]
        self.server = urlsplit(cluster["server"])
        self.ca = base64.b64decode(cluster["certificate-authority-data"]).decode()

    def kubectl(self, namespace: str, *arguments: str, stdin: str = "") -> str:
        return run(*self.command, f"--namespace={namespace}", *arguments, stdin=stdin)

    def apply(self, namespace: str, manifests: str) -> None:
        self.kubectl(namespace, "apply", "--server-side", "--validate=false", "--filename=-", stdin=manifests)

    def get(self, namespace: str, *what: str) -> Any:
        """The object, or an empty one if it does not exist."""
        return json.loads(self.kubectl(namespace, "get", *what, "--ignore-not-found", "-ojson") or "{}")

    def install(self, namespace: str, chart: Path, *flags: str) -> Any:
        """Applies a chart in a new namespace, and returns the spec of its Pod."""
        self.kubectl(namespace, "create", "namespace", namespace)
        flags = (f"--namespace={namespace}", "--set=image.repository=image", *flags)
        self.apply(namespace, run("helm", "template", "check", chart, *flags))
        return self.get(namespace, "deployments")["items"][0]["spec"]["template"]["spec"]


@contextmanager
def control_plane(orkestra: Path, folder: Path) -> Iterator[Cluster]:
    run(orkestra, "init", folder)
    log = folder / "log"
    with background(orkestra, "run", "--dev", "--listen=127.0.0.1:0", log=log) as process:

        def kubectl() -> list[str]:
            return re.findall(r"Look inside with: '?(.+?)'? --kubeconfig", log.read_text())

        def starting() -> str | None:
            if process.poll() is not None:
                raise Failure(f"the control plane did not start:\n{log.read_text()}")
            return None if kubectl() else log.read_text()

        # The first run downloads its programs.
        eventually("the control plane", starting, patience=10)
        yield Cluster(kubectl()[0], folder / ".orkestra/kubeconfig")
