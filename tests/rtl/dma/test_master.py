from dataclasses import replace

import pytest

from tests.rtl.dma.bench import Memory, Reading, Tensor, Writing, geometry, run

TILE = (2, 8)


def client(kind, number, rows=16, stalls=0.0):
    tensor = Tensor((rows, 16), 32, base=0xFC0 + 0x1000 * number)
    return kind(geometry(TILE, 2, 32, 64), tensor, tensor.tiling(TILE), stalls)


def test_everything_at_once_under_stalls():
    kinds = [Reading, Reading, Reading, Writing, Writing]
    clients = [client(kind, number, stalls=0.2) for number, kind in enumerate(kinds)]
    assert not run(Memory(latency=5, stalls=0.4), *clients)


@pytest.mark.parametrize("kind", [Reading, Writing])
def test_clients_share_a_full_bus_in_turn(kind):
    clients = [client(kind, number) for number in range(3)]
    run(Memory(latency=64), *clients)
    ends = [client.cycles[-1] for client in clients]
    assert max(ends) - min(client.cycles[0] for client in clients) < 3 * len(clients[0].cycles)
    assert max(ends) - min(ends) <= 16


@pytest.mark.parametrize("kind", [Reading, Writing])
def test_a_slow_client_does_not_hold_the_bus(kind):
    slow, fast = client(kind, 0, rows=4, stalls=0.95), client(kind, 1)
    run(Memory(), slow, fast)
    assert fast.span <= len(fast.cycles) + len(slow.cycles) < slow.span


def test_write_data_does_not_wait_for_its_address():
    run(Memory(data_first=True), client(Writing, 0))


@pytest.mark.parametrize(("number", "error"), [(0, "read_error"), (1, "write_error")])
def test_an_error_response_is_reported_and_the_transfer_ends(number, error):
    clients = [client(Reading, 0, rows=4), client(Writing, 1, rows=4)]
    assert run(Memory(failing=clients[number].tensor.lines(64)), *clients) == {error}


def test_the_lines_that_the_array_starts_with_go_before_those_read_ahead():
    def reader(number, block_tiles):
        tensor = Tensor((32, 8), 32, base=0x1000 * number, gap=8)
        cut = replace(geometry((2, 2), 2, 32, 64), block_tiles=block_tiles)
        return Reading(cut, tensor, [(row, 0) for row in range(0, 32, 2)])

    ahead, needed, memory = reader(0, 1), reader(1, 16), Memory()
    run(memory, ahead, needed)
    assert len(set(memory.lines_read[:40]) & needed.tensor.lines(64)) == 32
