import shutil
from dataclasses import replace

import pytest

from tests.downloads import file_server, whole
from tests.sweeps import settled
from xhate_ray import XhateError
from xhate_ray.data.benchmarks import sample, xhate
from xhate_ray.data.download import git_blob_digest

CONTENT = b'text\tlabel\n"a ""quoted""\nline"\t1\nplain\t0\n'


def read(benchmark, name):
    return benchmark.sources[name].read(pytest.fail)


def test_the_released_files_read_with_the_papers_counts(real_data):
    benchmark = xhate.benchmark(real_data)
    sizes = {"trac.train": 10_341, "trac.dev": 2593, "gao.train": 919, "gao.dev": 217}
    assert {name: len(read(benchmark, name).texts) for name in sizes} == sizes
    assert len(benchmark.test_sets) == 18
    counts = {"wul": (600, 302), "trac": (300, 158), "gao": (99, 44)}
    for test in benchmark.test_sets:
        labels = read(benchmark, test.name).labels
        assert (len(labels), sum(labels)) == counts[test.domain]
        assert labels == read(benchmark, f"{test.domain}.en.test").labels


def test_emoji_survive_and_only_two_cut_characters_are_lost(real_data):
    benchmark = xhate.benchmark(real_data)
    text = {test.name: "".join(read(benchmark, test.name).texts) for test in benchmark.test_sets}
    assert sum(ord(character) > 0xFFFF for character in text["trac.de.test"]) == 42
    assert {name: all_.count("\ufffd") for name, all_ in text.items() if "\ufffd" in all_} == {
        "wul.hr.test": 2
    }
    assert not text["wul.de.test"].lstrip().startswith('"')


def test_the_digests_are_those_of_the_released_files(real_data):
    present = [file for file in xhate.benchmark(real_data).sources.values() if file.path.exists()]
    assert len(present) >= 22
    assert all(git_blob_digest(file.path.read_bytes()) == file.blob_digest for file in present)


@pytest.fixture
def server():
    with file_server(lambda _: whole(CONTENT)) as serving:
        yield serving


@pytest.fixture
def remote(server, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    source = xhate.benchmark(None, server.address).sources["gao.dev"]
    return replace(source, blob_digest=git_blob_digest(CONTENT), rows=2)


def test_a_file_is_downloaded_once(remote, server):
    assert "A run downloads it" in remote.why_absent()
    for _ in range(2):
        assert remote.read(pytest.fail).texts == ('a "quoted"\nline', "plain")
    assert server.requests == ["/dev/XHate999-EN-Gao-dev.txt"]


@pytest.mark.usefixtures("waits")
@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [
        (200, CONTENT[:20], "the transfer was cut"),
        (200, CONTENT.upper(), "has the digest"),
        (404, CONTENT, "404"),
    ],
)
def test_a_bad_download_leaves_nothing_and_can_be_repeated(status, body, cause, remote, server):
    server.answer = lambda _: (status, len(CONTENT), body)
    with pytest.raises(XhateError, match=cause):
        remote.read(pytest.fail)
    assert remote.why_absent()
    server.answer = lambda _: whole(CONTENT)
    assert remote.read(pytest.fail).labels == (1, 0)


def test_a_real_file_passes_its_pinned_digest_on_download(real_data, tmp_path):
    path = xhate.benchmark(real_data).sources["trac.dev"].path
    with file_server(lambda _: whole(path.read_bytes())) as server:
        source = xhate.benchmark(None, server.address).sources["trac.dev"]
        assert len(replace(source, path=tmp_path / "dev.txt").read(pytest.fail).texts) == 2593


def saved(tmp_path, content):
    source = xhate.benchmark(tmp_path).sources["gao.dev"]
    source.path.parent.mkdir(parents=True)
    source.path.write_bytes(content)
    return source


def test_another_count_is_a_warning(tmp_path):
    warnings = []
    found = saved(tmp_path, b"\xef\xbb\xbfText\tLabel\r\n\r\none\t1\r\n").read(warnings.append)
    assert found.texts == ("one",)
    assert "has 1 rows; XHate-999 has 217" in warnings[0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "first line"),
        (b"text,label\none,1\n", "first line"),
        (b"text\tlabel\n", "no rows"),
        (b"text\tlabel\none\t1\ntwo\tmaybe\n", "line 3"),
        (b"text\tlabel\nsch\xf6n\t1\n", "not UTF-8"),
    ],
)
def test_a_damaged_file_is_refused_with_its_place(content, cause, tmp_path):
    with pytest.raises(XhateError, match=f"Gao-dev.txt.*{cause}"):
        saved(tmp_path, content).read(print)


@pytest.mark.parametrize(
    "odd",
    [b"no label", b"maybe\t2", b"a\tb\t1", b'"never closed\t1'],
    ids=["no label", "other label", "tab", "open quote"],
)
def test_an_odd_row_is_skipped_and_counted_in_a_released_file_alone(odd, tmp_path):
    content = b"text\tlabel\none\t1\n" + odd + b'\ntwo\t0\n"three\nlines"\t1\n'
    source = replace(saved(tmp_path, content), rows=3)
    with pytest.raises(XhateError, match="line 3"):
        source.read(pytest.fail)
    found = replace(source, blob_digest=git_blob_digest(content)).read(pytest.fail)
    assert (found.texts, found.labels) == (("one", "two", "three\nlines"), (1, 0, 1))
    assert found.notes[0].endswith("Left out: 1, the first at line 3.")


def test_the_sample_is_aligned_and_its_test_texts_are_unseen():
    benchmark = sample.benchmark()
    parts = {name: read(benchmark, name) for name in benchmark.sources}
    texts = [text for part in parts.values() for text in part.texts]
    assert len(texts) == len(set(texts)) > 400
    assert all(
        parts[t.name].labels == parts[t.original_set.name].labels
        for t in benchmark.test_sets
        if t.original_set
    )


def test_a_translation_with_shifted_rows_is_refused(real_data, tiny, tmp_path):
    shutil.copytree(real_data / "xhate", tmp_path / "xhate", copy_function=shutil.copyfile)
    file = tmp_path / "xhate/test/tr/XHate999-TR-Gao.txt"
    header, *rows = file.read_bytes().splitlines()
    file.write_bytes(b"\n".join([header, *reversed(rows)]))
    with pytest.raises(XhateError, match=r"gao.tr.test, row \d+: the label differs"):
        settled(tiny, test="gao", data_dir=tmp_path)
