"""RSA key pairs. They are made here, so the private half is stored before a service hears of it."""

from base64 import b64encode
from hashlib import sha256

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.asymmetric.types import PublicKeyTypes

from tablewatch.credentials import Credential
from tablewatch.model.errors import Failure
from tablewatch.warehouses.snowflake.engine import PrivateKey


def new_private_key(passphrase: str | None = None) -> str:
    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    encryption = (
        serialization.BestAvailableEncryption(passphrase.encode())
        if passphrase
        else serialization.NoEncryption()
    )
    pem = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption
    )
    return pem.decode()


def private_key(credential: Credential) -> rsa.RSAPrivateKey:
    value = credential.read(PrivateKey)
    pem, passphrase = value.pem.encode(), value.passphrase.encode() if value.passphrase else None
    try:
        # Validating takes 50 ms a key, and a secret can have a hundred versions.
        key = serialization.load_pem_private_key(
            pem, passphrase, unsafe_skip_rsa_key_validation=True
        )
    except (TypeError, ValueError):
        key = None
    if not isinstance(key, rsa.RSAPrivateKey):
        raise Failure(f"`private_key` in secret `{credential.name}` is not an RSA key in PEM form")
    return key


def der(key: PublicKeyTypes) -> bytes:
    return key.public_bytes(
        serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
    )


def fingerprint(key: PublicKeyTypes) -> str:
    return "SHA256:" + b64encode(sha256(der(key)).digest()).decode()
