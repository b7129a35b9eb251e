import json

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from tidings.config.document import BadConfig, read_document
from tidings.services.check import check


def pem(key):
    plain = serialization.NoEncryption()
    return key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, plain).decode()


@pytest.fixture(scope="session")
def key_files():
    account = {
        "type": "service_account",
        "project_id": "example",
        "private_key_id": "1",
        "private_key": pem(rsa.generate_private_key(65537, 2048)),
        "client_email": "tidings@example.iam.gserviceaccount.com",
        "token_uri": "https://127.0.0.1/token",
    }
    return {"AuthKey.p8": pem(ec.generate_private_key(ec.SECP256R1())), "firebase.json": json.dumps(account)}


@pytest.fixture
def load(tmp_path, key_files):
    """Checks a config that has key files beside it."""
    for name, text in key_files.items():
        (tmp_path / name).write_text(text)

    def load(source, **environment):
        path = tmp_path / "tidings.yaml"
        path.write_bytes(source if isinstance(source, bytes) else source.encode())
        return check(read_document(path), environment)

    return load


@pytest.fixture
def problems(load, tmp_path):
    """What a bad config is refused with, as `LINE: FIELD: DETAIL`."""

    def problems(source, **environment):
        with pytest.raises(BadConfig) as refused:
            load(source, **environment)
        lines, file = str(refused.value).splitlines(), f"{tmp_path}/tidings.yaml:"
        assert all(line.startswith(file) for line in lines)
        return [line.removeprefix(file) for line in lines]

    return problems
