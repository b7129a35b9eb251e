from tidings.api.problems import problem_for
from tidings.model.errors import Unavailable, VendorUnavailable


def test_a_vendor_that_does_not_answer_is_not_called_the_store():
    vendor, store = problem_for(VendorUnavailable("SNS did not answer")), problem_for(Unavailable("SQLite: /a/path"))

    assert (vendor.status, vendor.detail) == (503, "SNS did not answer; repeat the request")
    assert store.detail.startswith("the store cannot be used")
