import gzip
import hashlib
import http.server
import struct
import threading
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import datasets
from support import small

from tui_hpt.data import idx, sources
from tui_hpt.data import small as bundled
from tui_hpt.data.splits import random_rows
from tui_hpt.errors import InputError


@pytest.mark.parametrize("name", ["digits", "iris", "wine", "breast-cancer", "diabetes"])
def test_small_sets_are_what_scikit_learn_loads(name):
    truth = getattr(datasets, f"load_{name.replace('-', '_')}")(**{"scaled": False} if name == "diabetes" else {})
    x, y, classes = bundled.read(name)
    np.testing.assert_array_equal(x.reshape(len(x), -1), truth.data)
    np.testing.assert_array_equal(y.ravel(), truth.target)
    assert classes == (list(truth.target_names) if "target_names" in truth else None)


@pytest.mark.parametrize(("how", "axis"), [("feature", 0), ("total", None)])
def test_normalisation_is_fitted_on_the_training_split(how, axis):
    raw, scaled = (sources.load(small("pbt", f"data.normalize={one}")) for one in ("none", how))
    expected = (raw.valid.x - raw.train.x.mean(axis)) / raw.train.x.std(axis)
    np.testing.assert_allclose(scaled.valid.x, expected, atol=1e-4)


@given(st.lists(st.integers(1, 60), min_size=2, max_size=5).filter(lambda sizes: sum(sizes) > 9), st.integers(0, 9))
def test_a_split_is_a_partition_that_trains_on_every_class_in_proportion(sizes, seed):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    parts = random_rows(len(labels), (0.2, 0.2), seed, labels)
    assert sorted(np.concatenate(parts)) == list(range(len(labels)))
    counts = np.bincount(labels[parts[0]], minlength=len(sizes))
    assert counts.min() > 0
    assert np.abs(counts - 0.6 * np.array(sizes)).max() < 3


@pytest.fixture
def files(monkeypatch):
    """Tiny IDX files that pass for MNIST."""
    rng = np.random.default_rng(0)
    arrays = [rng.integers(0, top, shape, np.uint8) for n in (12, 4) for top, shape in ((256, (n, 2, 2)), (3, (n,)))]
    contents = [struct.pack(f">2xBB{a.ndim}I", 8, a.ndim, *a.shape) + a.tobytes() for a in arrays]
    monkeypatch.setitem(idx.MD5, "mnist", [hashlib.md5(content).hexdigest() for content in contents])
    return arrays, dict(zip(idx.FILES, contents, strict=True))


def put(folder, contents, zipped):
    Path(folder).mkdir(parents=True)
    for name, content in contents.items():
        Path(folder, name + ".gz" * zipped).write_bytes(gzip.compress(content) if zipped else content)


@pytest.fixture
def server(files, monkeypatch):
    put("served", files[1], zipped=True)
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=str(Path("served").resolve()))
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setitem(idx.MIRRORS, "mnist", f"http://127.0.0.1:{httpd.server_port}/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield httpd
        httpd.shutdown()


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("inside", ["", "MNIST/raw"])
def test_idx_files_zipped_or_not_and_in_torchvisions_layout(files, zipped, inside):
    put(f"given/{inside}", files[1], zipped)
    np.testing.assert_equal(idx.read("mnist", "given", print), files[0])


def test_a_download_reports_progress_and_happens_once(files, server):
    heard = []
    np.testing.assert_equal(idx.read("mnist", None, heard.append), files[0])
    assert any(" of " in line for line in heard)
    server.shutdown()
    server.server_close()
    np.testing.assert_equal(idx.read("mnist", None, heard.append), files[0])


def test_a_download_with_other_contents_is_not_kept(server, home):
    Path("served", idx.FILES[0] + ".gz").write_bytes(gzip.compress(b"something else"))
    with pytest.raises(InputError, match="checksum"):
        idx.read("mnist", None, print)
    assert not list(home.rglob("*.gz"))


def test_with_no_network_it_says_which_files_to_put_where(server, home):
    server.shutdown()
    server.server_close()
    with pytest.raises(InputError) as caught:
        idx.read("mnist", None, print)
    assert all(part in str(caught.value) for part in (*idx.FILES, str(home / "data" / "mnist"), "data.path"))


@pytest.mark.parametrize(("source", "cause"), [("mnist", "checksum"), ("idx", "not a whole IDX file")])
def test_a_cut_off_file_is_named(files, source, cause):
    put("given", files[1] | {idx.FILES[2]: files[1][idx.FILES[2]][:-1]}, zipped=False)
    with pytest.raises(InputError, match=f"t10k-images.*{cause}"):
        idx.read(source, "given", print)


def test_real_mnist_has_the_usual_splits_and_moments(outside_data):
    splits = sources.load(small("pbt", "data.source=mnist", f"data.path={outside_data / 'mnist'}"))
    assert [len(split) for split in splits.each()] == [50_000, 10_000, 10_000]
    assert splits.train.y[:5].tolist() == [5, 0, 4, 1, 9]
    assert splits.preprocessing["mean"][0] / 255 == pytest.approx(0.1307, abs=5e-4)
    assert splits.preprocessing["std"][0] / 255 == pytest.approx(0.3081, abs=5e-4)
