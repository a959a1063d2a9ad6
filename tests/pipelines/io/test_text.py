import gzip
import importlib
import random
import sys
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tautrace.pipelines.io.errors import ReadError
from tautrace.pipelines.io.text import expanded_blocks, numbered_lines, table_text

zstd = importlib.import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
LINES = b"".join(b"line %d\n" % number for number in random.Random(0).sample(range(10**6), 20_000))


def blocks(path, content):
    path.write_bytes(content)
    return expanded_blocks(str(path), len(content))


def until_damage(path, content):
    found = []
    with pytest.raises(ReadError, match="cut off or damaged"):
        for _, line in numbered_lines(blocks(path, content)):
            found.append(line.rstrip())
    return found


@pytest.mark.parametrize("length", [200, 5000, 50_000, -8])
def test_a_cut_off_gzip_file_gives_every_line_that_zlib_finds_in_it(tmp_path, length):
    packed = gzip.compress(LINES)[:length]
    whole = zlib.decompressobj(31).decompress(packed).split(b"\n")[:-1]
    assert until_damage(tmp_path / "log", packed)[: len(whole)] == whole


def test_the_whole_frames_of_a_zstd_file_that_is_being_written_are_read(tmp_path):
    packed = zstd.compress(b"one\n") + zstd.compress(b"two\n") + zstd.compress(LINES)[:40]
    assert until_damage(tmp_path / "log", packed) == [b"one", b"two"]


@pytest.mark.parametrize(
    ("name", "content"),
    [("unpacked.gz", LINES), ("pzstd.zst", b"\x50\x2a\x4d\x18\x04\0\0\0skip" + zstd.compress(LINES))],
    ids=["unpacked by a browser", "pzstd"],
)
def test_files_as_other_tools_leave_them(tmp_path, name, content):
    assert b"".join(blocks(tmp_path / name, content)) == LINES


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text("ab \n", max_size=6).map(str.encode)))
def test_lines_do_not_depend_on_where_blocks_end(pieces):
    lines = enumerate(b"".join(pieces).splitlines(keepends=True), 1)
    assert list(numbered_lines(pieces)) == [(number, line) for number, line in lines if line.strip()]


@settings(derandomize=True, deadline=None)
@given(st.text(st.characters(min_codepoint=0xA1, max_codepoint=0x2700, categories="LMNPS"), max_size=12))
def test_a_table_in_utf_8_is_never_taken_for_another_encoding(word):
    text = f"session_id,arm\ns1,{word}\n"
    assert table_text(text.encode()) == text


TABLE = "user,arm,won,cost\n8,none,0,\n007,{},1,1234.5\n" + "8,none,0,\n" * 60


@pytest.mark.parametrize(
    "text",
    [
        "¿Qué pasó? ¡Sí! El niño Muñoz vive en el nº 1, 2ª planta",
        "Hélène a déjà été à côté de l’œuvre créée : «\xa0très bien\xa0» 5\xa0€ «à» …",
        "Søren Ærø på København spiser rødgrød. Øy år”…",
        "José Müller, „Größe“ überprüft die Geschäftsführungsbefugnis",
        "João não tem ação às três, SEÇÃO conexões",
        "La città è più bella, perché può",
        "£5 5 € €1.50 ¥500 20°C m² ½ 3×4 © it’s – “quoted”… doesn’t",
    ],
)
def test_western_text_is_read(text):
    for word in [*text.split(), text]:
        assert table_text(TABLE.format(word).encode("cp1252")) == TABLE.format(word)


@pytest.mark.parametrize(
    ("encoding", "words"),
    {
        "cp1250": "Łódź Michał Łukasz Wrocław może dziękują Šťastný",
        "cp1251": "Привет да",
        "koi8_r": "Привет",
        "cp1253": "Καλημέρα",
        "cp1254": "Işık çalışıyor",
        "cp1255": "שלום",
        "cp1256": "مرحبا",
        "cp1257": "Šiauliai mažas",
        "cp932": "こんにちは 東京 はい",
        "gbk": "你好 北京欢迎你 是",
        "cp949": "안녕하세요 네",
        "big5": "謝謝 台北 中",
    }.items(),
)
def test_letters_that_depend_on_the_code_page_are_refused_with_their_line(encoding, words):
    for word in [*words.split(), words]:
        with pytest.raises(ReadError, match="save the file as UTF-8") as refusal:
            table_text(TABLE.format(word).encode(encoding))
        assert refusal.value.line == 3


def test_one_such_word_among_many_that_look_western_is_enough():
    towns = " ".join(f"Krak{letter}ów Gda{letter}ńsk" for letter in "abcdefghijklmnopqrstuvwxyz")
    with pytest.raises(ReadError, match="save the file as UTF-8"):
        table_text(TABLE.format(f"{towns} Łódź").encode("cp1250"))
