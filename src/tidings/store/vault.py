"""Encrypts stored secrets and signs tokens.

The keys that do so are random, and stored under the secret key, so that one can change without the others.
"""

import hashlib
import os

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM, AESSIV

from tidings.model.errors import CannotStart
from tidings.store.session import Session

NONCE_BYTES = 12


class Vault:
    def __init__(self, key: bytes) -> None:
        self._cipher = AESGCM(hashlib.blake2s(key, person=b"seal").digest())
        self._link_cipher = AESSIV(hashlib.blake2b(key, person=b"link").digest())
        self._signing_key = hashlib.blake2s(key, person=b"sign").digest()

    def seal(self, plain: bytes) -> bytes:
        nonce = os.urandom(NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, plain, None)

    def unseal(self, sealed: bytes) -> bytes:
        return self._cipher.decrypt(sealed[:NONCE_BYTES], sealed[NONCE_BYTES:], None)

    def sign(self, message: bytes, size: int = 32) -> bytes:
        return hashlib.blake2s(message, key=self._signing_key, digest_size=size).digest()

    def fingerprint(self, text: str) -> str:
        """Recognises an id or an address again, without keeping it."""
        return self.sign(b"fingerprint:" + text.encode(), 16).hex()

    def disguise(self, plain: bytes) -> bytes:
        """Encrypts the same bytes in the same way each time, so that a repeated message is identical."""
        return self._link_cipher.encrypt(plain, None)

    def reveal(self, disguised: bytes) -> bytes | None:
        try:
            return self._link_cipher.decrypt(disguised, None)
        except (InvalidTag, ValueError):
            return None


async def open_vault(db: Session, secret_key: str) -> Vault:
    outer = Vault(secret_key.encode())
    await db.execute(
        "INSERT INTO secrets (name, sealed) VALUES ('data_key', $1) ON CONFLICT DO NOTHING", outer.seal(os.urandom(32))
    )
    try:
        return Vault(outer.unseal((await db.fetch("SELECT sealed FROM secrets WHERE name = 'data_key'"))[0][0]))
    except InvalidTag:
        raise CannotStart(
            "the secret key is not the one that this database was set up with;"
            " restore TIDINGS_SECRET_KEY, or the .keys file beside the database"
        ) from None
