"""The certificate that keeps others out of a cluster."""

import datetime

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

_VALID = datetime.timedelta(days=20 * 365)  # either way, whatever a host's clock says


def new_credentials() -> tuple[str, str]:
    """A certificate that vouches for itself, and its key. Whoever has both may use the cluster."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "perfcamp")])
    builder = x509.CertificateBuilder(
        name, name, key.public_key(), x509.random_serial_number(), now - _VALID, now + _VALID
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return builder.sign(key, hashes.SHA256()).public_bytes(pem).decode(), private.decode()


def tls_settings(certificate: str, key: str) -> dict[str, str]:
    """For `Security`. They may be the texts themselves, or paths."""
    roles = ("client", "scheduler", "worker")
    return {
        "tls_ca_file": certificate,
        **{f"tls_{role}_cert": certificate for role in roles},
        **{f"tls_{role}_key": key for role in roles},
    }
