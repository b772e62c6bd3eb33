"""The interpreter must notice a damaged network, or its agreement would prove nothing."""

from dataclasses import replace

import pytest

from cosmotron.evaluate.firing import NetworkError
from cosmotron.poly.affine import ALWAYS, NEVER
from cosmotron.schedule import build_network
from tests.schedule.agreement import assert_interprets, load


@pytest.fixture(scope="module")
def network():
    return build_network(load("softmax", array=[1]))


def changed(network, change):
    return replace(network, channels=tuple(map(change, network.channels)))


def test_a_shallow_channel_is_reported_as_a_cycle_of_waiting_processes(network):
    shallow = changed(network, lambda channel: replace(channel, depth=1))
    with pytest.raises(NetworkError, match=r"deadlock: \S+ waits on \S+, \S+ waits on") as caught:
        assert_interprets(shallow)
    assert "has ended" not in str(caught.value)


def test_a_tile_that_is_never_sent_is_reported(network):
    last = network.channels[-1]
    silent = changed(network, lambda c: replace(c, send=NEVER) if c is last else c)
    with pytest.raises(NetworkError, match="deadlock"):
        assert_interprets(silent)


def test_a_tile_that_is_never_read_is_reported(network):
    spare = next(c for c in network.channels if c.send == ALWAYS and not c.buffer)
    spare = replace(spare, name="spare", receive=NEVER, depth=1 << 16)
    with pytest.raises(NetworkError, match="tiles were left in spare"):
        assert_interprets(replace(network, channels=(*network.channels, spare)))
