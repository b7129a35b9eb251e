import pigeon_twin
import tidings_pigeon

from tidings.conformance import Conformance


class TestPigeon(Conformance):
    adapter = tidings_pigeon.Adapter
    twin = pigeon_twin.Twin
    channel = "sms"
