"""A remote reconciler: divides each Network's range among its zones, a ConfigMap for each."""

import ipaddress
import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


def reconcile(network: dict[str, Any]) -> dict[str, Any]:
    name, zones = network["metadata"]["name"], network["spec"]["zones"]
    try:
        whole = ipaddress.ip_network(network["spec"]["cidr"])
        subnets = list(whole.subnets(prefixlen_diff=(len(zones) - 1).bit_length()))
    except ValueError as error:
        return {"result": "error", "error": str(error)}
    if len(subnets) < len(zones):
        return {"result": "error", "error": f"{whole} is too small for {len(zones)} zones"}
    return {
        "result": "ok",
        "status": {"addressesPerZone": str(whole.num_addresses // len(subnets))},
        "resources": [
            {"type": "configMap", "fields": {"name": f"{name}-{zone}", "data": {"cidr": str(subnet)}}}
            for zone, subnet in zip(zones, subnets)
        ],
    }


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = json.dumps(reconcile(request["object"])).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 9798), Handler)
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
