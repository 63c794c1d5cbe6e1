"""A private certificate authority."""

import datetime
import ipaddress
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from harness.net import HOST


class Identity(NamedTuple):
    """The paths of a PEM certificate and of its PKCS #8 key."""

    cert: Path
    key: Path


class Authority:
    """Writes its own certificate to `cert`, and those that it issues beside it."""

    def __init__(self, folder, name="ca"):
        self._folder = Path(folder)
        self._folder.mkdir(parents=True, exist_ok=True)
        self._name = name
        self._key = ec.generate_private_key(ec.SECP256R1())
        self.cert = self._sign(name, self._key, [x509.BasicConstraints(ca=True, path_length=None)])

    def issue(self, name, hosts=(HOST, "localhost")):
        """A certificate for servers and clients alike, with the common name `name`."""
        key = ec.generate_private_key(ec.SECP256R1())
        key_path = self._folder / f"{name}.key"
        encoding = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        key_path.write_bytes(key.private_bytes(*encoding))
        extensions = [
            x509.SubjectAlternativeName([_alternative_name(host) for host in hosts]),
            x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]),
        ]
        return Identity(self._sign(name, key, extensions), key_path)

    def _sign(self, name, key, extensions):
        now = datetime.datetime.now(datetime.UTC)
        builder = x509.CertificateBuilder(
            issuer_name=_common_name(self._name),
            subject_name=_common_name(name),
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=now - datetime.timedelta(days=1),
            not_valid_after=now + datetime.timedelta(days=30),
        )
        for extension in extensions:
            builder = builder.add_extension(extension, critical=isinstance(extension, x509.BasicConstraints))
        path = self._folder / f"{name}.pem"
        path.write_bytes(builder.sign(self._key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM))
        return path


def _common_name(name):
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])


def _alternative_name(host):
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)
