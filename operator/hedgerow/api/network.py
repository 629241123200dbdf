"""What a pod may reach."""

import ipaddress
import re
from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from hedgerow.contract.model import Model

# A piece of Kubernetes' own API. The API server validates it when the object is made.
Fragment = dict[str, Any]
Fragments = Annotated[tuple[Fragment, ...], Field(max_length=100)]
Reference = Annotated[str, Field(min_length=1, max_length=253)]


def peer_of(host: str) -> Fragment | None:
    """A NetworkPolicy knows no host names, but an address or a Service's name says where the host is."""
    if service := re.fullmatch(r"(?:[^.]+\.)+?([^.]+)\.svc(?:\.cluster\.local\.?)?", host):
        return {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": service[1]}}}
    try:
        return {"ipBlock": {"cidr": str(ipaddress.ip_network(host))}}
    except ValueError:
        return None


class Endpoint(Model):
    host: Annotated[
        str, Field(max_length=253, pattern=r"^([-A-Za-z0-9.]+|[0-9A-Fa-f]*(:[0-9A-Fa-f]*){2,7})$")
    ]
    """An IP address or a host name, with no port. Write a Service as `NAME.NAMESPACE.svc`."""
    port: Annotated[int, Field(ge=1, le=65535)]
    """The port. Behind a Service, the pods must listen on the same number."""
    peers: Fragments = ()
    """Where the host is, as NetworkPolicy peers. Default: that address, or that Service's namespace."""

    @field_validator("host")
    @classmethod
    def _lower(cls, host: str) -> str:
        return host.lower()

    @model_validator(mode="after")
    def _placed(self) -> Self:
        if not (self.peers or peer_of(self.host)):
            raise ValueError("set `peers`, or write `host` as an IP address or as NAME.NAMESPACE.svc")
        return self

    @property
    def address(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class Proxy(Endpoint):
    """An HTTP proxy. Each request names its attempt or check run as the proxy's user."""

    direct: Annotated[tuple[Reference, ...], Field(max_length=100)] = ()
    """Hosts to reach without it, as in `NO_PROXY`. They need a rule in `egress`."""


class Network(Model):
    """What a pod may reach besides DNS, the gateway, its proxy and its database servers."""

    egress: Fragments = ()
    """Egress rules, as in a NetworkPolicy."""
    proxy: Proxy | None = None
    """The proxy for HTTP and HTTPS."""
    ca_config_map_name: Reference | None = None
    """A ConfigMap whose `ca.crt` holds all the authorities to trust, in place of the image's."""
