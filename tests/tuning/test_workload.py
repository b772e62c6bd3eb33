import pytest

import cosmotron
from cosmotron.tuning.workload import Layer, read_workload

CONVOLUTION = "Layer name, IFMAP Height, IFMAP Width, Filter Height, Filter Width, Channels, "
CONVOLUTION += "Num Filter, Strides,\n"


@pytest.fixture
def read(tmp_path):
    def from_text(text, spec="gemm"):
        (tmp_path / "w.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_workload(tmp_path / "w.csv", cosmotron.load(spec))

    return from_text


@pytest.mark.parametrize(
    "text",
    [
        "Layer,M,N,K,\r\nfc,2,3,4,\r\n\r\n",
        "\ufeffLayer Name, M, N, K\n,,,,\n  fc ,\t2 , 3, 4 ,,\n",
        "Layer\tM\tN\tK\nfc\t2\t3\t4\t\n",
        "Layer;m;n;k\nfc;2;3;4.0\n",
        "Layer,K,M,N\nfc,4,2,3",
        "K,N,M,Layer\n4,3,2,fc",
        "fc,2,3,4\n",
        "fc,\t2,\t3,\t4\n",
        "Layer,Sparsity,K,N,M,FLOPs\nfc,2:4,4,3,2,48\n",
        "fc,2.00E+00,3,4\n",
        "A title,\nLayer,M,N,K,Sparsity,\n# a note\nfc,2,3,4,1:1, # another\n",
        "Layer,M,N,K\nfc,2,3,4\n".encode("utf-16"),
    ],
)
def test_spellings_of_one_layer(read, text):
    assert read(text) == [Layer("fc", {"M": 2, "N": 3, "K": 4})]


def test_a_convolution_is_unrolled(read):
    assert read(f"{CONVOLUTION}c,9,11,3,3,5,7,2,\nDP1,6,6,3,3,8,1,1,\n") == [
        Layer("c", {"M": 4 * 5, "N": 7, "K": 45}),
        Layer("DP1", {"M": 16, "N": 1, "K": 9}, repeats=8),
    ]


def test_a_header_may_name_the_spec_s_sizes(read):
    assert read("name,H,Sq\na,2,70\n", "flashattn") == [Layer("a", {"H": 2, "Sq": 70})]
    with pytest.raises(cosmotron.CosmotronError, match="has no size M"):
        read("Layer,M,N,K\nfc,2,3,4\n", "flashattn")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Layer,M,N,K\n", "no layers"),
        ("Layer,M,N,K\nfc,2,x,4\n", "w.csv:2:6: 'x' is not a whole number"),
        ("Layer,M,N,K\nfc,#REF!,3,4\n", "w.csv:2:4: '#REF!'"),
        ("Layer,M,N,K\nfc,2,3,4\nTotal,2,3,4\n", "w.csv:3:1: this row looks like a total"),
        ("Layer,M,N,K\nfc,2,0,4\n", "w.csv:2:6: '0'"),
        ("Layer,M,N,K\n\nfc,2,3\n", "w.csv:3:1: this row should have 3"),
        ("Layer,M,N,K\nqkv,197,1,152,384\n", "w.csv:2:15: '384' is a cell too many"),
        ("qkv,197,1,152,384\n", "w.csv:1:15: '384' is a cell too many"),
        ("Layer,M,N,K,Sparsity\nqkv,197,1,152,384\n", "'384' is a cell too many"),
        ("Layer,M,N,K,Note\nqkv,197,1,152,384,\n", "'384' is a cell too many"),
        (f"{CONVOLUTION}c,9,9,3,3,1,152,64,1,\n", "'1' is a cell too many"),
        ("fc;197;1.000;384\n", "w.csv:1:8: '1.000' may be written with a thousands"),
        ("fc;1,197;1,152;3,384\nb;1;2;3\n", "w.csv:1:4: '1,197' is not a whole"),
        ("fc,1,024,384\n", "'024' may be written"),
        ("fc,2:4,3,4,5\n", "'5' is a cell too many"),
        ('a,1,2,3\n"b,1,2,3"\n', "w.csv:2:2: 'b,1,2,3' is one cell"),
        ("Layer,M,M,K\nfc,2,3,4\n", "w.csv:1:9: the header names the size M twice"),
        ("Layer,K,M,Columns\nfc,2,3,4\n", "K stands where M belongs"),
        (f"{CONVOLUTION}c,9,9,3\n", "should have 7"),
        (f"{CONVOLUTION}c,2,2,3,3,1,1,1\n", "larger than its input"),
    ],
)
def test_a_bad_row_is_located(read, text, message):
    with pytest.raises(cosmotron.CosmotronError, match=message):
        read(text)


@pytest.mark.parametrize(("name", "count"), [("vit_s", 5), ("gpt2", 6), ("Resnet18", 21)])
def test_real_files(shared_data, name, count):
    assert len(read_workload(shared_data(f"workloads/{name}.csv"), cosmotron.load("gemm"))) == count
