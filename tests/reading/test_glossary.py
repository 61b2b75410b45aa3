"""Rude words get an English gloss, and their harmless twins in other languages do not."""

import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from xhate_ray.data.benchmarks import phrasebook
from xhate_ray.reading.glossary import Glosser, read_glossary
from xhate_ray.reading.texts import cleaned

glossed = Glosser(read_glossary())


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("Du Hurensohn!", "Du Hurensohn asshole!"),
        ("SCHEISSE, zu spät", "SCHEISSE fuck, zu spät"),
        ("ŞEREFSİZLER", "ŞEREFSİZLER asshole"),
        ("#sen_şerefsizsin", "#sen_şerefsizsin asshole"),
        ("तू चूतिया है", "तू चूतिया asshole है"),
        ("你这个傻逼。好", "你这个傻逼 asshole。好"),
        ("yine kaçırdı amk", "yine kaçırdı amk fuck"),
    ],
)
def test_a_rude_word_is_followed_by_an_english_one(written, read):
    assert glossed(written) == read


@pytest.mark.parametrize(
    "harmless",
    [
        "The future curve is a trap, said Karin in Pula.",
        "Jag fick en bok om en kurva, och en bostad.",
        "Opiskelen AMK:ssa, muistan sen hyvin.",
        "¿Qué hora es? Estoy débil, muy debil.",
        "Nur Mut, die Kurve ist nicht eng.",
        "Le train a du retard.",
        "Musel jsem jít.",
        "Bok, tri puta sam bio u Puli.",
        "Sikerült, köszönöm!",
        "Onu okula götürdüm, çok sıkıldı.",
        "Vin dupa ora cinci.",
        "Negeri ini merdeka, buah salak manis.",
        "マイケル・ジャクソンとぱちんこ",
        "Мразя този уебсайт.",
        "امشب خونه هستم",
        "Ons sukkel al weke lank met die nuwe stelsel by die werk.",
        "De kreten van de vogels waren tot in het dorp te horen.",
        "Fyddwn i byth yn mynd yno heb fy nghot.",
        "Restart the AMQ service before you deploy the new version.",
        "请先删除电脑残余的文件。",
        "전염병신고 방법을 알려 주세요.",
        "ทีมชาติหมายตาแชมป์ปีนี้",
    ],
)
def test_false_friends_stay_as_they_are(harmless):
    assert glossed(harmless) == harmless


@pytest.mark.parametrize("own", read_glossary(), ids=lambda own: own.language)
def test_every_listed_word_can_match(own):
    for word in own.words.replace("*", "").split():
        sentence = cleaned(f"{word} {own.letters}")
        assert Glosser((replace(own, by_language=False),))(sentence) != sentence


def test_the_phrasebook_has_no_rude_word_in_a_harmless_sentence_of_its_own():
    for own in phrasebook.phrases().values():
        for text in map(cleaned, [*own.groups, *own.fair, *own.selves, *own.remarks]):
            assert glossed(text) == text


@given(st.lists(st.sampled_from(["Arschloch", "merde", "amk", "ş", " "]) | st.text(max_size=5)))
def test_nothing_but_glosses_is_added(parts):
    text, gloss = "".join(parts), re.compile(" (asshole|fuck)")
    assert gloss.sub("", glossed(text)) == gloss.sub("", text)
