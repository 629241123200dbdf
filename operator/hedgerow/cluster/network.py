"""A pod's NetworkPolicies, proxy and authorities. No I/O.

One policy denies everything to all of Hedgerow's pods in a namespace. A second allows what one pod
needs. That one is named by its content, so pods with the same needs share it and it never changes.
"""

import json
from collections.abc import Container, Iterable, Sequence

from hedgerow.api.network import Endpoint, Fragment, Network, peer_of
from hedgerow.api.status import GROUP
from hedgerow.cluster import pods
from hedgerow.cluster.client import Body
from hedgerow.cluster.context import ROLE, metadata
from hedgerow.cluster.settings import Settings
from hedgerow.cluster.store import Key
from hedgerow.contract.model import digest_of

RULES = f"{GROUP}/network"
"""As a label, it names the pod's policy. As an annotation, it lists the egress rules."""
_BOTH = ["Ingress", "Egress"]
_AUTHORITIES = "/etc/hedgerow/ca"
_TRUSTING = ("SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE")

DENY: Body = {
    "metadata": {"name": "hedgerow-deny"},
    "spec": {
        "podSelector": {"matchExpressions": [{"key": ROLE, "operator": "Exists"}]},
        "policyTypes": _BOTH,
    },
}


def _tcp(*ports: int) -> list[Body]:
    return [{"protocol": "TCP", "port": port} for port in ports]


def egress(network: Network, servers: Iterable[Endpoint], settings: Settings) -> list[Body]:
    # The name servers' own addresses are for a cache on the node, which is no pod.
    resolvers = (peer_of(host) for host in ("kube-dns.kube-system.svc", *settings.name_servers))
    operator = {"app.kubernetes.io/name": "hedgerow", "app.kubernetes.io/component": "operator"}
    gateway = peer_of(settings.gateway_host.partition(":")[0]) or {"namespaceSelector": {}}
    if "namespaceSelector" in gateway:
        gateway |= {"podSelector": {"matchLabels": operator}}
    return [
        {"to": list(filter(None, resolvers)), "ports": [{"protocol": "UDP", "port": 53}, *_tcp(53)]},
        {"to": [gateway], "ports": _tcp(settings.gateway_listen_port)},
        *(
            {"to": [*(endpoint.peers or [peer_of(endpoint.host) or {}])], "ports": _tcp(endpoint.port)}
            for endpoint in filter(None, (network.proxy, *servers))
        ),
        *network.egress,
    ]


def allowance(key: Key, egress: list[Body], peers: Sequence[Fragment], ports: Sequence[int]) -> Body:
    # An empty list of either would mean all.
    ingress = [{"from": list(peers), "ports": _tcp(*sorted(ports))}] if peers and ports else []
    name = f"hedgerow-{digest_of(json.dumps([key.repository, egress, ingress], sort_keys=True))[-16:]}"
    rules = {"policyTypes": _BOTH, "egress": egress, "ingress": ingress}
    return {
        "metadata": metadata(key._replace(name=""), "network", {}) | {"name": name},
        "spec": {"podSelector": {"matchLabels": {RULES: name}}, **rules},
    }


def place(metadata: Body, policy: Body) -> None:
    """Puts a pod under the policy."""
    metadata["labels"][RULES] = policy["metadata"]["name"]
    metadata["annotations"][RULES] = json.dumps(policy["spec"]["egress"])


def egress_of(pod: Body) -> list[Body]:
    return list(json.loads(pod["metadata"].get("annotations", {}).get(RULES, "[]")))


def trust(spec: Body, names: Container[str], network: Network) -> None:
    """Gives the named containers the profile's authorities."""
    if network.ca_config_map_name:
        source = {"name": network.ca_config_map_name, "items": [{"key": "ca.crt", "path": "ca.crt"}]}
        spec["volumes"].append({"name": "hedgerow-ca", "configMap": source})
        for container in spec["containers"]:
            if container.get("name") in names:
                container["volumeMounts"] += pods.mounts(ca=_AUTHORITIES)
                pods.add_variables(container, dict.fromkeys(_TRUSTING, f"{_AUTHORITIES}/ca.crt"))


def proxy_variables(network: Network, user: str) -> dict[str, str]:
    if network.proxy is None:
        return {}
    # Some clients send no user without a password.
    address = f"http://{user}:hedgerow@{network.proxy.address}"
    direct = ",".join(("127.0.0.1", "localhost", "::1", *network.proxy.direct))
    values = {"http_proxy": address, "https_proxy": address, "no_proxy": direct}
    return values | {name.upper(): value for name, value in values.items()}
