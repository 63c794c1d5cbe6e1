"""TLS, tokens and client certificates: the broker's permissions decide, as they do without the proxy."""

import os
import time

import jwt
import pytest

from harness.broker import Standalone, rest_path
from harness.certs import Authority
from harness.net import HOST, free_port, wait_for

from .drivers import ClientError
from .traffic import assert_exact, assert_verdicts, order, order_topic, orders, slow, stored

CLIENTS = ["java", "python", "go", "node"]
PROVIDERS = "org.apache.pulsar.broker.authentication.AuthenticationProvider"
PERMISSIONS = {
    "writer": ["produce"],
    "reader": ["consume"],
    # The role in the proxy's certificate, with which it vouches for clients that have certificates.
    "proxy": ["produce", "consume"],
    # The role in the proxy's token, or else its principal, for schemas and quarantine topics.
    "schemagate": ["produce", "consume"],
}


class Secured(Standalone):
    """A broker with TLS that knows clients by token or by certificate."""

    def __init__(self, folder, authority):
        self._secret = os.urandom(32)
        (folder / "secret.key").write_bytes(self._secret)
        identity, port, admin = authority.issue("broker"), free_port(), self.sign("admin")
        self.tls_url = f"pulsar+ssl://{HOST}:{port}"
        settings = {
            "brokerServicePortTls": port,
            "tlsCertificateFilePath": identity.cert,
            "tlsKeyFilePath": identity.key,
            "tlsTrustCertsFilePath": authority.cert,
            "authenticationEnabled": "true",
            "authorizationEnabled": "true",
            "authenticationProviders": f"{PROVIDERS}Token,{PROVIDERS}Tls",
            "authenticationRefreshCheckSeconds": 1,
            "tokenSecretKey": f"file://{folder}/secret.key",
            "superUserRoles": "admin",
            "proxyRoles": "proxy",
            "brokerClientAuthenticationPlugin": "org.apache.pulsar.client.impl.auth.AuthenticationToken",
            "brokerClientAuthenticationParameters": f"token:{admin}",
        }
        super().__init__(folder, settings, token=admin)
        for role, actions in PERMISSIONS.items():
            self.admin("POST", f"namespaces/public/default/permissions/{role}", actions)

    def sign(self, role, **claims):
        return jwt.encode({"sub": role, **claims}, jwt.Key.load(self._secret, "HS256"))

    def token_file(self, role):
        path = self.folder / f"{role}.jwt"
        path.write_text(self.sign(role))
        return path

    def publishers(self, topic):
        return self.admin("GET", f"{rest_path(topic)}/stats")["publishers"]


@pytest.fixture(scope="module")
def secured(tmp_path_factory, authority):
    with Secured(tmp_path_factory.mktemp("secured"), authority) as broker:
        yield broker


@pytest.fixture
def secure_proxy(secured, authority, start_proxy):
    def start(
        *, client_ca=None, broker_ca=authority.cert, role="proxy", principal=False, rules="", ready=True
    ):
        identity = authority.issue(role)
        own = f'cert_file = "{identity.cert}"\nkey_file = "{identity.key}"'
        token = f'token_file = "{secured.token_file("schemagate")}"'
        config = f"""
            [pulsar]
            {'principal = "schemagate"' if principal else token}
            [pulsar.tls]
            {own}
            {f'client_ca_file = "{client_ca}"' if client_ca else ""}
            [pulsar.broker_tls]
            {own}
            ca_file = "{broker_ca}"
            {rules}
        """
        return start_proxy(pulsar=secured.tls_url, config=config, ready=ready)

    return start


def refusal(connect, client, url, topic, **options):
    """The error with which a client fails to get a producer."""
    with pytest.raises(ClientError) as raised, connect(client, url, **options) as driver:
        driver.producer(topic)
    return str(raised.value)


@pytest.mark.parametrize("client", CLIENTS)
def test_a_token_over_tls(secured, secure_proxy, authority, connect, client):
    proxy, token = secure_proxy(), secured.token_file("writer")
    producer = connect(client, proxy.tls_url, ca=authority.cert, tokenFile=token).producer(
        order_topic(secured)
    )
    assert_verdicts(producer, *orders(5, invalid_at=(1, 2)))
    assert_exact(secured, producer)
    for role in ("writer", "schemagate"):
        assert secured.sign(role).rpartition(".")[2] not in proxy.log()


@pytest.mark.parametrize("principal", [False, True], ids=["own-token", "own-principal"])
@pytest.mark.parametrize("client", CLIENTS)
def test_a_certificate(secured, secure_proxy, authority, connect, client, principal):
    proxy = secure_proxy(client_ca=authority.cert, principal=principal)
    driver = connect(client, proxy.tls_url, ca=authority.cert, **authority.issue("writer")._asdict())
    producer = driver.producer(order_topic(secured))
    assert_verdicts(producer, *orders(5, invalid_at=(1, 2)))
    assert_exact(secured, producer)


@pytest.mark.parametrize("role", ["reader", "stranger"])
@pytest.mark.parametrize("known_by", ["token", "certificate"])
@pytest.mark.parametrize("client", ["java", "python", "go"])
def test_a_role_that_may_not_produce(secured, secure_proxy, authority, connect, client, known_by, role):
    topic = order_topic(secured)
    if known_by == "token":
        proxy, credentials = secure_proxy(), {"tokenFile": secured.token_file(role)}
    else:
        proxy, credentials = secure_proxy(client_ca=authority.cert), authority.issue(role)._asdict()
    for url in (secured.tls_url, proxy.tls_url):
        assert "Authorization" in refusal(connect, client, url, topic, ca=authority.cert, **credentials), url


def test_a_client_without_credentials_gets_none_of_the_proxys(secured, secure_proxy, authority, connect):
    topic = order_topic(secured)
    for url in (secured.tls_url, secure_proxy().tls_url):
        assert "Authentication" in refusal(connect, "java", url, topic, ca=authority.cert), url


def assert_shut_out(connect, proxy, topic, cause, **options):
    """The client never gets a producer, and the proxy's log says why."""

    def tried():
        refusal(connect, "java", proxy.tls_url, topic, timeoutMs=500, **options)
        return cause in proxy.log()

    wait_for(tried, f"{cause!r} in the proxy's log", timeout=60)


def test_a_certificate_from_another_authority(secured, secure_proxy, authority, connect, tmp_path):
    proxy, foreign = secure_proxy(client_ca=authority.cert), Authority(tmp_path).issue("writer")._asdict()
    assert_shut_out(connect, proxy, order_topic(secured), "certificate", ca=authority.cert, **foreign)


def test_a_proxy_that_may_not_vouch_says_so(secured, secure_proxy, authority, connect):
    proxy = secure_proxy(client_ca=authority.cert, role="schemagate", ready=False)
    writer = authority.issue("writer")._asdict()
    assert_shut_out(connect, proxy, order_topic(secured), "proxyRoles", ca=authority.cert, **writer)


def test_a_proxy_with_no_token_of_its_own_says_so(secured, start_proxy, authority, connect):
    config = f'[pulsar.broker_tls]\nca_file = "{authority.cert}"'
    proxy = start_proxy(pulsar=secured.tls_url, config=config, ready=False)
    connect("java", proxy.url, tokenFile=secured.token_file("writer")).producer(order_topic(secured))
    proxy.wait_for_log("see pulsar.token_file")


def test_a_broker_with_an_untrusted_certificate(secured, secure_proxy, authority, connect, tmp_path):
    proxy = secure_proxy(broker_ca=Authority(tmp_path, "another").cert, ready=False)
    token = secured.token_file("writer")
    assert_shut_out(connect, proxy, order_topic(secured), "certificate", ca=authority.cert, tokenFile=token)


def test_the_proxys_own_role_writes_the_quarantine(secured, secure_proxy, authority, connect):
    namespace = secured.namespace()
    secured.admin("POST", f"namespaces/{namespace}/permissions/schemagate", ["produce"])
    topic, quarantine = order_topic(secured), secured.topic("rejected", namespace)
    proxy = secure_proxy(rules=f'[[topic]]\nmatch = "{topic}"\nmode = "divert"\nquarantine = "{quarantine}"')
    driver = connect("java", proxy.tls_url, ca=authority.cert, tokenFile=secured.token_file("writer"))
    bad = order(valid=False)
    assert driver.producer(topic).send(bad) == [None]
    assert [message.data() for message in stored(secured, quarantine)] == [bad.data]
    with pytest.raises(ClientError, match="Authorization"):
        driver.producer(quarantine)


@pytest.mark.parametrize(
    "client",
    ["java", *slow("python", "go")],
)
def test_an_expiring_token_is_refreshed(secured, secure_proxy, authority, connect, tmp_path, client):
    proxy, topic, token = secure_proxy(), order_topic(secured), tmp_path / "token.jwt"

    def connect_briefly():
        """Tries again if the token runs out before the producer exists and the next token is in place."""
        expiry = int(time.time()) + 3
        token.write_text(secured.sign("writer", exp=expiry))
        driver = connect(client, proxy.tls_url, ca=authority.cert, tokenFile=token)
        try:
            producer = driver.producer(topic)
        except ClientError:
            assert time.time() >= expiry
        else:
            token.write_text(secured.sign("writer"))
            if time.time() < expiry:
                return producer, expiry
        driver.disconnect()

    producer, expiry = wait_for(connect_briefly, "a producer")
    [before] = secured.publishers(topic)

    def send_until_the_broker_has_checked_twice():
        assert_verdicts(producer, order())
        # The broker challenges at its first check past the expiry, and closes at the next if unanswered.
        return time.time() > expiry + 3.5

    wait_for(send_until_the_broker_has_checked_twice, "the first token to expire")
    [after] = secured.publishers(topic)
    assert after["address"] == before["address"], "the connection was not kept"
    assert_exact(secured, producer)
