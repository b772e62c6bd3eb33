"""Generated programs as users start them, `run --on mpi`, and what happens when ranks fail."""

import json
import shutil
import textwrap

import numpy as np
import pytest

import cosmotron
from cosmotron import CosmotronError
from cosmotron.errors import SimulationError
from cosmotron.mpi.runtime.description import ProgramError
from cosmotron.mpi.runtime.files import TensorFile
from cosmotron.running import mpi
from tests.mpi.batch import mpiexec

RNG = np.random.default_rng(0)
A, B = RNG.standard_normal((37, 50)), RNG.standard_normal((50, 41))
TWO_RANKS = ["mapping.array=[1,2]", "mapping.tile={M: 8, N: 8, K: 8}"]
PROGRAM = "mpi/summa_mpi.py"


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("generated") / "design"
    cosmotron.generate("summa", folder, emit="mpi", format="fp64", overrides=TWO_RANKS)
    np.save(folder / "A.npy", A)
    np.save(folder / "B.npy", np.asfortranarray(B))
    return folder


@pytest.fixture
def folder(generated, tmp_path):
    return shutil.copytree(generated, tmp_path / "it's a folder")


def sabotage(folder, statement):
    """Makes rank 1 fail in the middle of its products."""
    program, body = folder / PROGRAM, "        gemm(A, B, onto=c, out=out)"
    text = program.read_text()
    assert body in text
    fault = f"        if (i, j, k) == (0, 1, 3):\n            import os; {statement}\n"
    program.write_text(text.replace(body, fault + body))


def test_the_program_runs_on_another_grid_without_cosmotron(folder):
    (folder / "mpi" / "cosmotron.py").write_text("raise ImportError")
    job = mpiexec(6, PROGRAM, "--grid", "3x2", "--outputs", "results", "--json", cwd=folder)
    assert job.returncode == 0, job.stderr
    np.testing.assert_allclose(np.load(folder / "results" / "C.npy"), A @ B, atol=1e-12)
    assert json.loads(job.stdout)["bytes_sent"] == A.nbytes + 2 * B.nbytes
    assert [path.name for path in (folder / "results").iterdir()] == ["C.npy"]


@pytest.mark.parametrize(
    ("ranks", "arguments", "cause"),
    [
        (1, [], "Start it with -n 2"),
        (2, ["--input", "B=A.npy"], "Size K is 50 in A.npy, but 37 in A.npy"),
        (1, ["--inputs", "absent"], "Cannot read absent/A.npy"),
        (1, ["--input", "B=C.npy"], "would destroy an input"),
    ],
)
def test_bad_input_is_named_once(folder, ranks, arguments, cause):
    np.save(folder / "C.npy", B)
    job = mpiexec(ranks, PROGRAM, *arguments, cwd=folder)
    assert (job.returncode, job.stderr.count(cause)) == (2, 1), job.stderr
    assert "Traceback" not in job.stderr
    np.testing.assert_array_equal(np.load(folder / "C.npy"), B)


@pytest.mark.parametrize(
    ("statement", "cause"),
    [("1 / 0", "Rank 1 failed: ZeroDivisionError"), ("os.kill(os.getpid(), 9)", "signal 9")],
)
def test_a_failing_rank_ends_the_job_and_earlier_output_stays(folder, statement, cause):
    sabotage(folder, statement)
    np.save(folder / "C.npy", B)
    job = mpiexec(4, PROGRAM, "--grid", "2x2", cwd=folder, timeout=60)
    assert job.returncode != 0
    assert cause in job.stdout + job.stderr
    np.testing.assert_array_equal(np.load(folder / "C.npy"), B)
    assert not list(folder.glob(".*"))


def test_a_rank_that_cannot_write_leaves_no_file(folder):
    full = "def full(*_): raise OSError(28, 'No space left on device')"
    sabotage(folder, f"exec({full!r}, globals()); os.pwrite = full")
    job = mpiexec(2, PROGRAM, "--outputs", "results", cwd=folder)
    assert job.returncode == 2
    assert "No space left" in job.stderr
    assert not list((folder / "results").iterdir())


def test_distributed_tiles_are_checked_on_all_ranks_and_written_in_place(folder):
    script = """
        import numpy as np
        from summa_mpi import PROGRAM
        from tile_runtime.job import Job, ProgramError

        with Job(PROGRAM, {"M": 8, "N": 16, "K": 16}) as job:
            tiles = {name: {at: np.ones((8, 8)) for at in job.tiles(name)} for name in "ABC"}
            lacking = tiles | {"B": {} if job.comm.rank else tiles["B"]}
            for inputs, out in ((lacking, None), (tiles, {"C": tiles["A"]})):
                try:
                    job.run(inputs, out)
                except ProgramError as error:
                    print(error, flush=True)
            for _ in range(2):
                job.run(tiles, out=tiles)
            assert all((tile == 16).all() for tile in tiles["C"].values())
    """
    (folder / "mpi" / "user.py").write_text(textwrap.dedent(script))
    job = mpiexec(2, "mpi/user.py", cwd=folder)
    assert job.returncode == 0, job.stderr
    assert job.stdout.count("Rank 1 has no array as tile (0, 1) of B") == 2
    assert job.stdout.count("overlaps another tile") == 2


def test_run_says_that_a_narrow_format_is_computed_in_fp32():
    result = cosmotron.run("cannon", {"A": A, "B": B}, on="mpi", overrides=TWO_RANKS)
    assert result.outputs["C"].dtype == np.float32
    np.testing.assert_allclose(result.outputs["C"], A @ B, atol=1e-4)
    assert (result.pes, result.bytes_sent) == (2, A.size * 4)
    assert any("in FP32" in warning and "fp16" in warning for warning in result.warnings)


def test_run_enlarges_tiles_that_are_too_small():
    a = RNG.standard_normal((100, 100))
    result = cosmotron.run("summa", {"A": a, "B": a}, on="mpi", overrides=TWO_RANKS[:1])
    np.testing.assert_allclose(result.outputs["C"], a @ a, atol=1e-4)
    assert result.macs == 100**3
    assert any("{M: 6, N: 6, K: 6}" in warning for warning in result.warnings)


def test_run_uses_a_folders_own_program_and_reports_a_killed_rank(folder):
    sabotage(folder, "os.kill(os.getpid(), 9)")
    with pytest.raises(SimulationError, match=r"rank was ended.*signal 9"):
        cosmotron.run(folder, {"A": A, "B": B}, on="mpi")


def test_without_mpi_run_says_what_to_install_and_gen_still_works(monkeypatch, tmp_path):
    monkeypatch.setattr(mpi, "find_spec", lambda name: None)
    with pytest.raises(CosmotronError, match=r"pip install 'cosmotron\[mpi\]'"):
        cosmotron.run("gemm", {"A": A, "B": B}, on="mpi")
    result = cosmotron.generate("gemm", tmp_path, emit="mpi")
    assert (tmp_path / result.report["program"]).is_file()


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f2", ">f8", "i1"])
def test_a_tile_is_read_from_any_plain_file(tmp_path, order, dtype):
    tensor = np.array(np.arange(105).reshape(3, 5, 7), dtype, order=order)
    np.save(tmp_path / "X.npy", tensor)
    tile = np.zeros((3, 3), np.float32)
    TensorFile(tmp_path / "X.npy").read({0: np.s_[1:2, 2:5, 3:6]}, {0: tile})
    np.testing.assert_array_equal(tile, tensor[1, 2:5, 3:6])


def test_other_files_are_refused(tmp_path):
    path = tmp_path / "X.npy"
    np.save(path, A)
    whole = path.read_bytes()
    for content, cause in ((whole[:-1], "cut short"), (b"", "not a .npy"), (whole[:40], "not a")):
        path.write_bytes(content)
        with pytest.raises(ProgramError, match=cause):
            TensorFile(path)
    np.save(path, np.array([{}]))
    with pytest.raises(ProgramError, match="holds object"):
        TensorFile(path)


def test_rounds_gather_their_pages_and_an_empty_sequence_gives_zeros():
    rng = np.random.default_rng(0)
    inputs = {name: rng.normal(size=(6, 2, 16, 64)).astype(np.float16) for name in "KV"}
    inputs["Q"] = rng.normal(size=(3, 8, 64)).astype(np.float16)
    inputs |= {"pages": rng.permutation(6).reshape(3, 2), "lengths": np.array([21, 0, 32])}
    found = cosmotron.run("paged_decode", inputs, on="mpi").outputs["O"]
    expected = cosmotron.run("paged_decode", inputs, on="reference").outputs["O"]
    np.testing.assert_allclose(found, expected, atol=2e-3)
    assert found[0].any() and not found[1].any()
