import asyncio
import json
import os
import subprocess
import sys
import threading
from datetime import UTC, datetime, timedelta

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from botocore.awsrequest import AWSRequest
from botocore.config import Config
from botocore.session import Session

from tests.support.adapters import adapter_for
from tests.support.mail import ADA, TOKEN, open_account
from tidings.model.delivery import Callback
from tidings.sandbox.aws import REGION

NO_KEY = {"access_key_id": None, "secret_access_key": None}


@pytest.fixture(autouse=True)
def _nothing_of_this_machines_aws(monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, os.devnull)


@pytest.fixture
async def account(clock):
    async with open_account("ses", clock) as account:
        yield account


@pytest.fixture
def issue_credentials(account, monkeypatch):
    def issue(token, minutes=None):
        account.twin.session_token = token
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", account.twin.access_key_id)
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", account.twin.secret_access_key)
        monkeypatch.setenv("AWS_SESSION_TOKEN", token)
        if minutes:
            monkeypatch.setenv("AWS_CREDENTIAL_EXPIRATION", str(datetime.now(UTC) + timedelta(minutes=minutes)))

    return issue


async def test_botocore_sends_the_same_email_and_reads_the_twins_errors(account, monkeypatch):
    account.trust_twin(monkeypatch)
    twin, email = account.twin, account.email()
    client = Session().create_client(
        "sesv2",
        REGION,
        endpoint_url=twin.url,
        verify=twin.surroundings.ca_file,
        aws_access_key_id=twin.access_key_id,
        aws_secret_access_key=twin.secret_access_key,
        config=Config(retries={"total_max_attempts": 1}),
    )
    fields = {
        "Destination": {"ToAddresses": [ADA]},
        "Content": {"Raw": {"Data": account.mime(email)}},
        "EmailTags": [{"Name": "tidings_token", "Value": TOKEN}],
        "ConfigurationSetName": "tidings",
    }

    await account.adapter.send(email)
    await asyncio.to_thread(client.send_email, **fields)

    account.assert_got_the_same_twice()
    with pytest.raises(client.exceptions.NotFoundException):
        await asyncio.to_thread(client.send_email, **fields | {"ConfigurationSetName": "other"})


async def test_moto_takes_an_email_and_its_sns_notification_is_believed(account, clock):
    from moto.core import DEFAULT_ACCOUNT_ID
    from moto.core.botocore_stubber import BotocoreStubber
    from moto.ses.models import ses_backends
    from moto.sns.models import sns_backends

    topic_region = "us-east-1"  # Moto serves certificates from there only.
    hosts = {"POST": f"email.{REGION}", "GET": f"sns.{topic_region}"}

    async def serve(request):
        """Moto answers in this process. It only reads the AWS host, to choose the service and region."""
        url = f"https://{hosts[request.method]}.amazonaws.com{request.path}"
        call = AWSRequest(request.method, url, dict(request.headers), await request.read()).prepare()
        status, _, body = BotocoreStubber().process_request(call)
        return web.Response(status=status, body=body)

    ses, sns = ses_backends[DEFAULT_ACCOUNT_ID][REGION], sns_backends[DEFAULT_ACCOUNT_ID][topic_region]
    topic = sns.create_topic("events")
    async with RawTestServer(serve) as moto:
        url = str(moto.make_url(""))
        async with adapter_for(account.twin, clock, base_url=url, sns_base_url=url, topic_arn=topic.arn) as adapter:
            unverified = await adapter.send(email := account.email())
            ses.verify_email_identity("sandbox@example.com")
            outcome = await adapter.send(email)
            event = json.dumps({"eventType": "Delivery", "mail": {"destination": [ADA]}})
            notice = sns.subscribe(topic.arn, url, "http").get_post_data(event, "m1", None)
            heard = await adapter.read_callback(
                Callback(method="POST", url=url, headers={}, body=json.dumps(notice).encode())
            )

    assert (unverified.status, unverified.vendor_id) == (400, None)
    assert (outcome.vendor_id, account.mime(email).decode()) == (ses.sent_messages[0].id, ses.sent_messages[0].raw_data)
    assert [(receipt.kind, receipt.address) for receipt in heard.receipts] == [("delivered", ADA)]


async def test_errors_are_classed_by_name_and_then_by_text(account):
    expected = {
        "TooManyRequestsException": "throttled",
        "TooManyRequestsException: Daily message quota exceeded.": "vendor",
        "Throttling: Maximum sending rate exceeded.": "throttled",
        "AccountSuspendedException": "vendor",
        "SendingPausedException": "vendor",
        "MailFromDomainNotVerifiedException": "vendor",
        "LimitExceededException": "vendor",
        "NotFoundException": "vendor",
        "MessageRejected: Email address is not verified.": "vendor",
        "MessageRejected": "message",
        "BadRequestException": "message",
    }

    assert {code: (await account.refusal(code=code)).kind for code in expected} == expected


async def test_a_refused_signature_does_not_show_the_session_token(account, clock):
    account.twin.session_token = "the-session"

    async with adapter_for(account.twin, clock, session_token="the-session", secret_access_key="wrong") as adapter:
        outcome = await adapter.send(account.email())

    assert (outcome.code, outcome.message) == ("InvalidSignatureException", "The signature does not match.")


async def test_credentials_from_the_chain_are_renewed_before_they_expire(account, clock, issue_credentials):
    async with adapter_for(account.twin, clock, **NO_KEY) as adapter:
        for token in ("first", "second"):
            issue_credentials(token, minutes=5)

            assert (await adapter.send(account.email())).kind == "accepted"


async def test_the_chain_runs_again_once_its_credentials_are_refused(account, clock, issue_credentials):
    async with adapter_for(account.twin, clock, **NO_KEY) as adapter:
        issue_credentials("first")
        kinds = [(await adapter.send(account.email())).kind]
        issue_credentials("second")
        kinds += [(await adapter.send(account.email())).kind for _ in range(2)]

    assert kinds == ["accepted", "vendor", "accepted"]


async def test_a_slow_chain_runs_once_and_holds_up_nothing_else(account, clock, monkeypatch):
    release, runs = threading.Event(), []

    def find_nothing_slowly(session):
        runs.append(session)
        release.wait(20)

    monkeypatch.setattr(Session, "get_credentials", find_nothing_slowly)
    async with adapter_for(account.twin, clock, timeout="1s", **NO_KEY) as adapter:
        waited = await asyncio.gather(*(adapter.send(account.email()) for _ in range(3)))
        assert ({(each.kind, each.timed_out) for each in waited}, len(runs)) == ({("transient", True)}, 1)
        release.set()
        outcome = await adapter.send(account.email())

    assert (outcome.kind, account.twin.requests) == ("vendor", 0)
    assert "no AWS credentials were found" in outcome.message


def test_without_the_extra_it_imports_and_its_config_names_what_to_install():
    script = """
import sys
sys.modules["botocore"] = None
import tidings.sandbox.vendors.ses
from tidings.providers.ses import Settings
Settings(from_="hi@example.com", region="eu-west-1")
"""
    assert "pip install botocore" in subprocess.run([sys.executable, "-c", script], capture_output=True).stderr.decode()
