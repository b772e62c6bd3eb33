"""A spec's names and text stay names and text."""

from dataclasses import replace

from cosmotron.hls.emit import emit_hls
from cosmotron.schedule import build_network
from tests.hls.bench import Bench, needs_compiler, system_of

AWKWARD = """
name: main
sizes: {t: 5, T: 7, EOF: 3}
params: {status: 2.5, start: 1}
inputs: {int: [t, EOF], INT: [EOF, T]}
outputs: {NULL_: [t, T]}
indices: {beat: t, Beat: T, errno: EOF}
recurrences: |
  write(beat,Beat,0) = int[beat,0] @ INT[0,Beat]
  write(beat,Beat,errno) = write(beat,Beat,errno-1) + int[beat,errno] @ INT[errno,Beat]
  NULL_[beat,Beat] = write(beat,Beat,last) * status  if beat >= start
mapping: {space: [beat, Beat], array: [2, 1], tile: {t: 2, T: 2, EOF: 2}}
"""


@needs_compiler
def test_keywords_macros_and_comment_endings(tmp_path):
    network = build_network(system_of(AWKWARD))
    comment = "*/ /* é \u202e ??/\r#error injected\nends in \\"
    renamed = {p.name: replace(p, comment=comment) for p in network.processes}
    channels = tuple(
        replace(c, sender=renamed[c.sender.name], receiver=renamed[c.receiver.name])
        for c in network.channels
    )
    network = replace(network, processes=tuple(renamed.values()), channels=channels)
    Bench(network, tmp_path).assert_equals_model()
    text = emit_hls(network)["processes.h"]
    assert text.isascii()
    assert "// `ends in \\`\n" in text
