"""The operator in Kopf, in its fastest form: async handlers, one pool of connections, no log events."""

import asyncio
import base64
import datetime
import json
import os
import pathlib
import ssl
import tempfile
from typing import Any

import aiohttp
import kopf

APPLY = "?fieldManager=site-operator&force=true"


def connect() -> aiohttp.ClientSession:
    """A session for the kubeconfig of the local control plane, which is JSON."""
    config = json.loads(pathlib.Path(os.environ["KUBECONFIG"]).read_text())
    cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
    tls = ssl.create_default_context(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())
    with tempfile.NamedTemporaryFile() as identity:
        identity.write(base64.b64decode(user["client-certificate-data"]))
        identity.write(base64.b64decode(user["client-key-data"]))
        identity.flush()
        tls.load_cert_chain(identity.name)
    connector = aiohttp.TCPConnector(ssl=tls)
    return aiohttp.ClientSession(cluster["server"], connector=connector, raise_for_status=True)


@kopf.on.startup()
async def start(*, settings: kopf.OperatorSettings, memo: Any, **_: Any) -> None:
    settings.posting.enabled = False
    settings.scanning.disabled = True
    memo.session = connect()
    memo.workers = asyncio.Semaphore(16)


async def send(session: aiohttp.ClientSession, method: str, path: str, body: dict[str, Any]) -> None:
    content_type = "application/apply-patch+yaml" if method == "PATCH" else "application/json"
    headers = {"content-type": content_type}
    async with session.request(method, path, data=json.dumps(body), headers=headers) as reply:
        await reply.read()


@kopf.on.create("bench.example.com", "v1", "sites")
@kopf.on.update("bench.example.com", "v1", "sites")
async def reconcile(*, body: kopf.Body, patch: kopf.Patch, memo: Any, **_: Any) -> None:
    name, namespace, spec = body.metadata.name, body.metadata.namespace, body.spec
    owners = [kopf.build_owner_reference(body)]
    container = {"name": name, "image": spec["image"], "ports": [{"containerPort": spec["port"]}]}
    deployment = {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "ownerReferences": owners},
        "spec": {
            "replicas": spec["replicas"],
            "selector": {"matchLabels": {"app": name}},
            "template": {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}},
        },
    }
    config = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": f"{name}-config", "ownerReferences": owners},
        "data": {"url": f"http://{name}.{namespace}:{spec['port']}"},
    }
    event = {
        "metadata": {"generateName": f"{name}-"},
        "eventTime": datetime.datetime.now(datetime.timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        "type": "Normal",
        "reason": "Ready",
        "action": "SiteReady",
        "note": f"{name} serves {spec['image']}",
        "regarding": kopf.build_object_reference(body),
        "reportingController": "site-operator",
        "reportingInstance": "site-operator",
    }
    here = f"v1/namespaces/{namespace}"
    async with memo.workers:
        await send(memo.session, "PATCH", f"/apis/apps/{here}/deployments/{name}{APPLY}", deployment)
        await send(memo.session, "PATCH", f"/api/{here}/configmaps/{name}-config{APPLY}", config)
        await send(memo.session, "POST", f"/apis/events.k8s.io/{here}/events", event)
    patch.status.update(phase="Ready", image=spec["image"], observedGeneration=body.metadata["generation"])
