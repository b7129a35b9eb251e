"""Whatever URL a message names, the adapter's requests go to the twin, which is its `sns_base_url`."""

import pytest

from tests.support.mail import ADA, CALLBACK_URL, callback_of, open_account
from tidings.model.errors import Forbidden, Unavailable
from tidings.sandbox.aws import CERTIFICATE_PATH, SNS_URL

EVENT = '{"eventType": "Delivery"}'


@pytest.fixture
async def account(clock):
    async with open_account("ses", clock) as account:
        yield account


async def hear(account, report):
    return await account.adapter.read_callback(callback_of(report))


async def test_both_signature_versions_are_believed_with_one_fetch_of_the_certificate(account):
    topic = account.twin.topic
    for topic.signature_version in "12":
        for subject in ({}, {"Subject": "Żółć"}):
            assert (await hear(account, topic.notification(CALLBACK_URL, EVENT, **subject))).receipts

    assert topic.certificate_fetches == 1


async def test_another_customers_topic_is_refused_though_sns_signed_it(account):
    topic, other = account.twin.topic, "arn:aws:sns:eu-west-1:999999999999:ses-events"

    for report in (
        topic.notification(CALLBACK_URL, EVENT, TopicArn=other),
        topic.confirmation(CALLBACK_URL, TopicArn=other),
    ):
        with pytest.raises(Forbidden, match="topic_arn"):
            await hear(account, report)
    assert (topic.certificate_fetches, topic.confirmed) == (0, False)


async def test_a_certificate_anywhere_but_at_the_regions_sns_is_not_fetched(account):
    origins = [
        "",
        SNS_URL.replace("https", "http"),
        SNS_URL.replace("eu-west-1", "s3-eu-west-1"),
        f"{SNS_URL}.example",
        f"{SNS_URL}@example.com",
        f"{SNS_URL}:8443",
        f"{SNS_URL}/other",
    ]
    for origin in origins:
        report = account.twin.topic.notification(CALLBACK_URL, EVENT, SigningCertURL=origin + CERTIFICATE_PATH)
        with pytest.raises(Forbidden, match="SigningCertURL"):
            await hear(account, report)

    assert account.twin.topic.certificate_fetches == 0


async def test_sns_is_asked_to_try_again_only_while_its_certificate_may_yet_come(account):
    topic = account.twin.topic
    report = topic.notification(CALLBACK_URL, EVENT)

    for topic.certificate_status, error in ((503, Unavailable), (404, Forbidden), (302, Forbidden)):
        with pytest.raises(error):
            await hear(account, report)
    topic.certificate_status = 200
    assert (await hear(account, report)).receipts


async def test_a_subscription_is_confirmed_only_when_signed_and_at_sns(account):
    topic = account.twin.topic
    forged = topic.confirmation(CALLBACK_URL)
    forged.body = forged.body.replace(b"You have", b"We have")

    for report in (
        forged,
        topic.confirmation(CALLBACK_URL, SubscribeURL="https://example.com/?Action=ConfirmSubscription&a"),
    ):
        with pytest.raises(Forbidden):
            await hear(account, report)
    await hear(account, topic.confirmation(CALLBACK_URL, Type="UnsubscribeConfirmation"))
    assert not topic.confirmed
    await hear(account, topic.confirmation(CALLBACK_URL))
    assert topic.confirmed


async def test_the_set_up_notice_that_is_not_json_is_taken(account):
    notice = account.twin.topic.notification(CALLBACK_URL, "Successfully validated SNS topic.")

    assert (await hear(account, notice)).receipts == []


async def test_an_identitys_bounce_is_about_each_recipient_by_its_own_status(account):
    recipients = [
        {"emailAddress": f"Ada <{ADA}>", "status": "5.1.1"},
        {"emailAddress": "b@example.org", "status": "5.7.1"},
    ]

    receipts = await account.receipts(
        {"notificationType": "Bounce", "bounce": {"bounceType": "Permanent", "bouncedRecipients": recipients}}
    )

    assert [(each.address, each.kind) for each in receipts] == [(ADA, "bounced"), ("b@example.org", "failed")]


async def test_the_rarer_events(account):
    def complaint(**fields):
        return {"eventType": "Complaint", "complaint": {"complainedRecipients": [{"emailAddress": ADA}], **fields}}

    def subscription(status):
        preferences = {"topicSubscriptionStatus": [{"subscriptionStatus": status}]}
        return {"eventType": "Subscription", "subscription": {"newTopicPreferences": preferences}}

    table = [
        (complaint(complaintFeedbackType="not-spam"), []),
        (complaint(complaintSubType="OnAccountSuppressionList"), [("failed", "opted_out")]),
        (subscription("OptOut"), [("unsubscribed", None)]),
        (subscription("OptIn"), []),
        ({"eventType": "Reject"}, [("failed", "message")]),
        ({"eventType": "Rendering Failure"}, [("failed", "message")]),
        ({"eventType": "DeliveryDelay"}, []),
    ]

    assert [(event, await account.gist(event)) for event, _ in table] == table
