"""Does the kubelet's part: runs the container of a Pod's spec from an unpacked image, with runc."""

import http.client
import json
import os
import ssl
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cluster import Cluster
from images import Image
from processes import Failure, background, eventually
from servers import Servers

BUNDLE = "etc/ssl/certs/ca-certificates.crt"
ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"
# The user and group that OpenShift might assign. It gives the user's number as fsGroup too.
ARBITRARY_USER = (1000680000, 0)


def write(path: Path, text: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@dataclass
class Pod:
    cluster: Cluster
    servers: Servers
    image: Image
    namespace: str
    spec: Any
    folder: Path
    # By default, the image's.
    user: tuple[int, int] | None = None

    @property
    def container(self) -> Any:
        return self.spec["containers"][0]

    @property
    def fs_group(self) -> int | None:
        return self.user[0] if self.user else self.spec["securityContext"].get("fsGroup")

    def volume(self, name: str) -> Path:
        volume = next(volume for volume in self.spec["volumes"] if volume["name"] == name)
        folder = self.folder / "volumes" / name
        folder.mkdir(parents=True)
        if "configMap" in volume:
            data = self.cluster.get(self.namespace, "configmap", volume["configMap"]["name"])["data"]
            for item in volume["configMap"]["items"]:
                write(folder / item["path"], data[item["key"]])
        elif "emptyDir" in volume:
            folder.chmod(0o777)
        elif self.fs_group is not None:
            # A new claim is root's, and only fsGroup opens it to others.
            os.chown(folder, 0, self.fs_group)
            folder.chmod(0o2775)
        return folder

    def account(self) -> Path:
        folder = self.folder / "account"
        token = self.cluster.kubectl(self.namespace, "create", "token", self.spec["serviceAccountName"])
        write(folder / "token", token.strip())
        write(folder / "namespace", self.namespace)
        write(folder / "ca.crt", self.cluster.ca)
        return folder

    def mounts(self) -> list[dict[str, Any]]:
        roots = (self.image.root / BUNDLE).read_text()
        if roots.count("BEGIN CERTIFICATE") < 100:
            raise Failure(f"/{BUNDLE} lacks the public CA roots")
        binds = [
            (ACCOUNT, self.account(), True),
            ("/etc/resolv.conf", write(self.folder / "resolv.conf", self.servers.resolv_conf), True),
            ("/etc/hosts", write(self.folder / "hosts", "127.0.0.1 localhost\n"), True),
            # No public CA signs for loopback. The call shows that the program trusts the file at this path.
            (f"/{BUNDLE}", write(self.folder / "bundle", roots + self.servers.ca), True),
        ]
        for mount in self.container["volumeMounts"]:
            binds.append((mount["mountPath"], self.volume(mount["name"]), mount.get("readOnly", False)))
        return [
            {"destination": "/proc", "type": "proc", "source": "proc"},
            {"destination": "/dev", "type": "tmpfs", "source": "tmpfs", "options": ["mode=755"]},
            *(
                {"destination": path, "source": str(source), "options": ["bind", "ro" if read_only else "rw"]}
                for path, source, read_only in binds
            ),
        ]

    def runtime_config(self) -> dict[str, Any]:
        """With no capabilities, and in the machine's network, where the API server is on loopback."""
        image, server = self.image.config, self.cluster.server
        uid, gid = self.user or self.image.user()
        return {
            "ociVersion": "1.1.0",
            "root": {"path": str(self.image.root), "readonly": True},
            "hostname": self.namespace,
            "mounts": self.mounts(),
            "linux": {"namespaces": [{"type": kind} for kind in ("mount", "pid", "ipc", "uts")]},
            "process": {
                "args": self.container.get("command", image["Entrypoint"]) + self.container["args"],
                "cwd": self.container.get("workingDir") or image.get("WorkingDir") or "/",
                "env": [
                    *image["Env"],
                    f"HOSTNAME={self.namespace}",
                    f"KUBERNETES_SERVICE_HOST={server.hostname}",
                    f"KUBERNETES_SERVICE_PORT={server.port}",
                    *(f"{one['name']}={one['value']}" for one in self.container.get("env", [])),
                ],
                "user": {"uid": uid, "gid": gid, "additionalGids": [self.fs_group or gid]},
                "capabilities": {},
                "noNewPrivileges": True,
            },
        }

    def unready(self) -> str | None:
        # As the kubelet does, it takes the Pod's self-signed certificate.
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        port = self.container["ports"][0]["containerPort"]
        connection = http.client.HTTPSConnection("127.0.0.1", port, timeout=5, context=tls)
        try:
            connection.request("GET", self.container["readinessProbe"]["httpGet"]["path"])
            status = connection.getresponse().status
            return None if status == 200 else f"status {status}"
        except OSError as error:
            return str(error)
        finally:
            connection.close()

    @contextmanager
    def running(self) -> Iterator[None]:
        """Waits until it is ready. At the end, checks that SIGTERM stops it cleanly, although it is PID 1."""
        write(self.folder / "config.json", json.dumps(self.runtime_config()))
        log, name = self.folder / "log", f"image-check-{os.getpid()}-{self.namespace}"
        runc = ("runc", f"--root={self.folder}/state")
        with background(*runc, "run", name, log=log) as process:

            def starting() -> str | None:
                if process.poll() is not None:
                    raise Failure(f"the container ended with code {process.returncode}")
                return self.unready()

            try:
                eventually("the readiness probe", starting)
                yield
                # runc passes the signal on.
                process.terminate()
                if (code := process.wait(self.spec["terminationGracePeriodSeconds"])) != 0:
                    raise Failure(f"after SIGTERM, the container ended with code {code}")
            except (Failure, subprocess.TimeoutExpired) as failure:
                raise Failure(f"{failure}\nThe container's log:\n{log.read_text()}") from None
            finally:
                subprocess.run((*runc, "delete", "--force", name), capture_output=True, check=False)
