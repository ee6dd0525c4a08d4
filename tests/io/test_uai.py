import gzip

import numpy as np
import pytest

import segcrf
from segcrf import Factor, FactorGraph, InputError
from tests.graph_oracles import joint_energy, random_graph

MODEL = """MARKOV
2
2 3
2
1 0
2 1 0

2
0.25 7.5e-1

6
1 2
3 4
5 0
"""
MEASURE = np.array([[1, 3, 5], [2, 4, 0]]) * [[0.25], [0.75]]


@pytest.fixture
def read(tmp_path):
    def read_bytes(data):
        (tmp_path / "model.uai").write_bytes(data)
        return FactorGraph.from_uai(tmp_path / "model.uai")

    return read_bytes


@pytest.mark.parametrize(
    "data",
    [
        MODEL.encode(),
        ("c made by hand\nc\n" + MODEL.replace("\n\n", "\nc 2 more\n")).encode(),
        MODEL.encode("utf-8-sig"),
        MODEL.replace("\n", "\r\n").encode(),
        MODEL.replace("\n", "\r").encode(),
        MODEL.replace("\n", "\t").strip().encode(),
        MODEL.replace("MARKOV", "bayes").encode(),
        ("# modèle\n" + MODEL.replace("2 3", "2 3 # states")).encode("cp1252"),
    ],
)
def test_the_last_variable_changes_fastest_however_the_file_was_saved(read, data):
    assert np.exp(-joint_energy(read(data))) == pytest.approx(MEASURE)


@pytest.mark.parametrize("seed", range(5))
def test_a_written_graph_reads_back(seed, tmp_path):
    graph = random_graph(seed, forbid=0.2)
    graph.to_uai(tmp_path / "model.uai")
    copy = FactorGraph.from_uai(str(tmp_path / "model.uai"))
    assert joint_energy(copy) == pytest.approx(joint_energy(graph), abs=1e-14)


@pytest.mark.parametrize("energy", [800, -800])
def test_values_that_no_float_holds_are_not_written(energy, tmp_path):
    with pytest.raises(InputError, match=r"factors\[0\]"):
        FactorGraph([2], [Factor((0,), energy=[0, energy])]).to_uai(tmp_path / "model.uai")
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (MODEL, "", "the file is empty"),
        ("MARKOV", "FG", "line 1: expected MARKOV or BAYES; found 'FG'"),
        ("2 3", "2 0", "line 3: expected the number of states of variable 1"),
        ("2 1 0", "2 1 2", "line 6: expected a variable of factor 1"),
        ("2 1 0", "2 1 1", "line 6: factor 1 names a variable twice"),
        ("0.25", "0,25", "line 9: expected a value of factor 0.*found '0,25'"),
        ("\n6", "\n5", "line 11: factor 1 declares 5 values.*need 6"),
        ("3 4", "3 -4", "line 13: expected a value of factor 1"),
        ("5 0", "5", "line 14: the file ends where a value of factor 1"),
        ("5 0", "5 0\n1", "line 15: expected the end of the file"),
    ],
)
def test_errors_give_the_file_and_line(read, old, new, message):
    with pytest.raises(InputError, match=rf"model\.uai.*{message}"):
        read(MODEL.replace(old, new).encode())


@pytest.mark.parametrize("data", [MODEL.encode("utf-16"), gzip.compress(MODEL.encode(), mtime=0)])
def test_other_bytes_are_refused_with_the_cause(read, data):
    with pytest.raises(InputError, match="not UTF-8 text"):
        read(data)


def test_a_damaged_file_is_a_usable_model_or_an_error_with_a_line(read):
    rng = np.random.default_rng(0)
    pieces = [b"", b" ", b"-", b"0", b"9" * 30, b"nan", b"1e999", b".", b"\xff", b"\n1\n", b"#"]
    refused = 0
    for _ in range(400):
        start = rng.integers(len(MODEL))
        data = bytearray(MODEL.encode())
        data[start : start + rng.integers(4)] = pieces[rng.integers(len(pieces))]
        try:
            graph = read(data)
        except InputError as error:
            assert "line " in str(error)
            refused += 1
        else:
            assert segcrf.solve(graph, "exact").energy == pytest.approx(joint_energy(graph).min())
    assert 100 < refused < 400
