"""The gateway in front of a broker that demands tokens: callers are who they are there."""

import json
import os

import jwt
import pytest
import requests

from harness.broker import Standalone

from .documents import avro

PLUGIN = "org.apache.pulsar.client.impl.auth.AuthenticationToken"


@pytest.mark.slow
def test_the_broker_judges_each_caller(start_proxy, pulsar_admin, tmp_path, cleanup):
    secret = os.urandom(32)
    (tmp_path / "secret.key").write_bytes(secret)
    admin, stranger = (
        jwt.encode({"sub": role}, jwt.Key.load(secret, "HS256")) for role in ("admin", "stranger")
    )
    settings = {
        "authenticationEnabled": "true",
        "authorizationEnabled": "true",
        "authenticationProviders": "org.apache.pulsar.broker.authentication.AuthenticationProviderToken",
        "tokenSecretKey": f"file://{tmp_path}/secret.key",
        "superUserRoles": "admin",
        "brokerClientAuthenticationPlugin": PLUGIN,
        "brokerClientAuthenticationParameters": f"token:{admin}",
    }
    broker = cleanup.enter_context(Standalone(tmp_path, settings, token=admin))
    proxy = start_proxy(
        *("--pulsar-admin", broker.admin_url),
        pulsar=broker.url,
        config='[pulsar]\ntoken_file = "role"\n[admin]\ntoken_file = "port"',
        files={"role": admin, "port": "port-secret"},
    )

    def status(token, path="/admin/v2/schemas/public/default/orders/schema", method="POST"):
        headers = {"Authorization": f"Bearer {token}"}
        body = avro(amount="int")
        return requests.request(
            method, proxy.admin_url + path, headers=headers, json=body, timeout=120
        ).status_code

    assert {status("port-secret"), status("nonsense"), status(stranger)} <= {401, 403}
    assert status(admin, method="GET") == 404
    assert status(admin, "/changes", "GET") == 401

    (tmp_path / "order").write_text(json.dumps(avro(amount="int")))
    credentials = ("--auth-plugin", PLUGIN, "--auth-params", f"token:{admin}")
    assert (
        pulsar_admin(proxy.admin_url, *credentials, "schemas", "upload", "-f", tmp_path / "order", "orders")[
            0
        ]
        == 0
    )
    assert broker.admin("GET", "schemas/public/default/orders/schema")["version"] == 0
