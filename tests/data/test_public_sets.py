"""The catalogue: its declarations, its downloads, and what its real files hold."""

import gzip
import hashlib
import json
import shutil
from pathlib import Path
from urllib.parse import unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st

import xhate_ray
from tests.downloads import file_server, whole
from tests.helpers import command
from tests.sweeps import run_made_up, settled
from xhate_ray import XhateError
from xhate_ray.data.benchmarks import public
from xhate_ray.data.benchmarks.public.declarations import (
    PinnedFile,
    PublicSet,
    pinned_files,
    public_sets,
)
from xhate_ray.data.benchmarks.public.files import PublicFile
from xhate_ray.data.benchmarks.public.parts import fingerprint, parts_of, published
from xhate_ray.data.repeats import bare, normalised

CONTENT = b"text,label\none,1\ntwo,0\n"
PINNED = PinnedFile("a/b", "c0", "my data/a.csv", len(CONTENT), hashlib.sha256(CONTENT).hexdigest())

# Rows and abusive rows: as the authors' parts have them, and then as train, dev and test are used.
COUNTS = {
    "germeval18": ([(5009, 1688), (3532, 1202)], [(4508, 1520), (500, 168), (3532, 1202)]),
    "gahd": ([(7701, 3265), (1648, 709), (1646, 692)], [(7669, 3253), (1642, 705), (1646, 692)]),
    "davidson": ([(24783, 20620)], [(17471, 14514), (1959, 1629), (4958, 4125)]),
    "convabuse": ([(2501, 339), (831, 112), (853, 127)], [(1527, 246), (535, 74), (853, 127)]),
    "templates": ([(3700, 1850)], [(3329, 1665), (370, 185)]),
    "mlma": ([(4014, 3193)], [(2847, 2264), (320, 254), (804, 639)]),
    "beep": ([(7896, 4410), (471, 311)], [(7103, 3969), (789, 441), (471, 311)]),
    "toldbr": (
        [(16800, 7375), (2100, 908), (2100, 972)],
        [(16648, 7293), (2084, 901), (2100, 972)],
    ),
    "rooffense": ([(9953, 6304), (2492, 1594)], [(8948, 5666), (995, 630), (2492, 1594)]),
    "gorbunova": ([(2896, 561)], [(2082, 402), (236, 47), (572, 112)]),
    "rushold": ([(7209, 3358), (801, 373), (2003, 933)], [(7195, 3351), (799, 373), (2003, 933)]),
    "cold": (
        [(25726, 12723), (6431, 3211), (5323, 2107)],
        [(25633, 12654), (6414, 3199), (5323, 2107)],
    ),
}


def declared(**keys):
    return PublicSet(name="a", licence="", citation="", about="", language="en", **keys)


def counts(data):
    return len(data.labels), sum(data.labels)


def test_the_list_names_every_set_with_its_language_and_licence(capsys):
    listed = json.loads(command(capsys, "data", "sets", "--json")[1])
    trained = [one for one in listed if "train" in one["uses"]]
    assert (len(trained), len({one["language"] for one in trained})) == (21, 10)
    assert len({one["language"] for one in listed if one["name"] == "hatecheck"}) == 11
    assert all(one["licence"] and one["citation"] and one["about"] for one in listed)
    said = command(capsys, "data", "sets")[1]
    assert all(one["name"] in said for one in listed)


def test_jigsaws_templates_have_the_licence_of_their_data_and_four_sets_are_share_alike():
    assert public_sets()["templates"].licence == "CC BY 4.0"
    assert public.benchmark(None).share_alike == ("beep", "toldbr", "apeach", "ntrex")


def test_the_pinned_files_are_those_that_the_sets_declare():
    named = {
        (name, one.archive or file)
        for name, one in public_sets().items()
        for file in (*one.files.values(), *one.tests.values())
    }
    for name, one in public_sets().items():
        named |= {(name, x) for x in (*one.beside, *(one.lookup.files if one.lookup else ()))}
    assert named == pinned_files().keys()


words = st.builds(
    str.__add__,
    st.sampled_from(["a", "A", " a", "b", "a!", "@b a", "http://t.co/x b"]),
    st.sampled_from("0123456789"),
)
rows = st.lists(st.tuples(words, st.sampled_from("01")), min_size=1, max_size=30)


@given(st.fixed_dictionaries({"train": rows}, optional={"dev": rows, "test": rows}), words)
def test_no_text_stands_in_two_parts_and_a_published_test_set_stays_whole(files, elsewhere):
    def fetch(name):
        lines = (",".join(row) for row in files[name.removesuffix(".csv")])
        return "\n".join(["text,label", *lines]).encode()

    names = {part: f"{part}.csv" for part in files}
    parts = parts_of(declared(files=names, held_elsewhere=[fingerprint(elsewhere)]), fetch)
    train, dev, test = ({*map(bare, parts[x].texts)} for x in ("train", "dev", "test"))
    assert train & dev == train & test == dev & test == set()
    assert bare(elsewhere) not in train | dev
    if "test" in files:
        assert list(parts["test"].texts) == [text for text, _ in files["test"]]


def test_votes_need_a_majority_and_a_repeated_vote_counts_twice():
    content = (
        b'text,a.yes,a.no,b.yes,b.no\nboth,1,0,1,0\ntie,1,0,0,1\ntwice,"1, 1","0, 0",0,1\n ,1,,,\n'
    )
    votes = {"abusive": "*.yes", "harmless": "*.no"}
    found = published(declared(votes=votes), "a.csv", lambda _: content, "test")
    assert (found.texts, found.labels) == (("both", "tie", "twice"), (1, 0, 1))


@pytest.fixture
def server(monkeypatch, tmp_path):
    with file_server() as serving:
        monkeypatch.setattr(f"{public.__name__}.files.HOST", serving.address)
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        yield serving


def test_a_file_is_downloaded_once_from_its_pinned_commit(server):
    server.answer = lambda _: (200, len(CONTENT), CONTENT)
    file = PublicFile(PINNED, Path("here"), downloads=True)
    assert [file.read(), file.read()] == [CONTENT, CONTENT]
    assert server.requests == ["/a/b/c0/my%20data/a.csv"]


def test_a_busy_server_and_a_cut_transfer_are_tried_again_after_the_wait_it_asks_for(server, waits):
    busy, cut = (429, 0, b"", ("Retry-After", "77")), (200, 10**6, CONTENT)
    answers = [busy, (503, 0, b""), cut, (500, 0, b""), whole(CONTENT)]
    server.answer = lambda _: answers.pop(0)
    assert PublicFile(PINNED, Path("here"), downloads=True).read() == CONTENT
    assert (answers, waits[0]) == ([], 77)


def test_a_download_goes_through_the_environments_proxy(server, monkeypatch):
    server.answer = lambda _: whole(CONTENT)
    monkeypatch.setattr(f"{public.__name__}.files.HOST", "http://127.0.0.1:9")
    monkeypatch.setenv("http_proxy", server.address)
    monkeypatch.setenv("no_proxy", "")
    assert PublicFile(PINNED, Path("here"), downloads=True).read() == CONTENT
    assert server.requests == ["http://127.0.0.1:9/a/b/c0/my%20data/a.csv"]


@pytest.mark.usefixtures("waits")
@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((200, len(CONTENT), CONTENT), "has the digest (checksum)"),
        ((200, 10**6, CONTENT), "the transfer was cut"),
        ((404, 0, b""), "404"),
        ((429, 0, b""), "429 Too Many Requests"),
    ],
)
def test_a_bad_download_ends_a_run_with_its_cause_and_leaves_no_file(
    answer, cause, server, quick, capsys
):
    server.answer = lambda _: answer
    sets = ["--train", "gahd", "--test", "gahd", "--models", *quick.models, "--out", "out"]
    code, _, error = command(capsys, "run", "quick", "--local", *sets)
    assert (code, cause in error, "gahd.csv" in error) == (2, True, True)
    assert not [path for path in Path("cache").rglob("*") if path.is_file() and "gahd" in str(path)]
    assert not Path("out/data").exists()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", CONTENT.replace(b"\n", b"\r\n")),
        ("a.csv", CONTENT + b"three,1\n"),
        ("a.csv.gz", gzip.compress(CONTENT, mtime=0)[:-12]),
        ("a.csv.gz", CONTENT),
    ],
)
def test_a_changed_file_in_the_data_folder_is_refused(name, content):
    file = PublicFile(PINNED, Path(), downloads=False)
    assert "a.csv is missing. Download it from" in file.why_absent()
    Path(name).write_bytes(content)
    with pytest.raises(XhateError, match=f"{name} is not the file that its authors published"):
        file.read()
    Path(name).unlink()
    Path("a.csv.gz").write_bytes(gzip.compress(CONTENT))
    assert file.read() == CONTENT


def test_a_run_downloads_only_the_sets_that_it_names(server, real_data, quick):
    def answer(path):
        (file,) = real_data.glob(f"public/*/{unquote(path).rpartition('/')[2]}.gz")
        content = gzip.decompress(file.read_bytes())
        return 200, len(content), content

    server.answer = answer
    sets = {"train": "mlma", "test": "hatecheck", "languages": "de", "out": "out"}
    folder = settled(quick, **sets).folder
    assert len(server.requests) == 2
    assert counts(folder.texts("hatecheck.de.test")) == (3645, 2550)
    assert [*folder.texts("hatecheck.de.test").groups] == ["target_ident", "functionality"]
    shutil.rmtree("cache")
    settled(quick, **sets)
    assert len(server.requests) == 2


def test_a_folder_keeps_a_copy_that_holds_near_duplicates_and_counts_them(real_data, tiny):
    experiment = tiny.replace(train="convabuse", test="convabuse", data_dir=real_data, lr=3e-3)
    with pytest.MonkeyPatch.context() as earlier_release:
        earlier_release.setattr(f"{public.__name__}.parts.bare", normalised)
        run_made_up(experiment, out="old")
    before = xhate_ray.scores("old")
    preparation, jobs = run_made_up(experiment, out="old")
    assert (jobs, xhate_ray.scores("old")) == ([], before)
    assert "A new --out leaves them out." in preparation.plan.notices[0]
    run_made_up(experiment, out="new")
    assert (before[0]["overlap"], xhate_ray.scores("new")[0]["overlap"]) == (227, 0)


@pytest.mark.slow
def test_the_real_sets_have_their_counts_and_share_no_text_with_training(real_data):
    sets = {
        name: one.read(pytest.fail) for name, one in public.benchmark(real_data).sources.items()
    }
    for name, (as_published, as_used) in COUNTS.items():
        one, fetch = public_sets()[name], public._Files(public_sets()[name], real_data).fetch
        assert [
            counts(published(one, x, fetch, part)) for part, x in one.files.items()
        ] == as_published
        used = (
            x
            for part in ("train", "dev", "test")
            for x in sets
            if (x.domain, x.part) == (name, part) and not x.edition.endswith(".kinds")
        )
        assert [counts(sets[x]) for x in used] == as_used
    hatecheck = [counts(data) for name, data in sets.items() if name.domain == "hatecheck"]
    assert tuple(map(sum, zip(*hatecheck, strict=True))) == (40310, 28074)
    train, dev, test = (
        {bare(text) for name in sets if name.part == part for text in sets[name].texts}
        for part in ("train", "dev", "test")
    )
    assert train & dev == train & test == dev & test == set()
