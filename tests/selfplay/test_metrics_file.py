"""A metrics.csv that a spreadsheet has saved."""

import csv
import shutil

import pytest
from helpers import ROOT

from open_spiel_vec import selfplay

pytest.importorskip("torch")

from open_spiel_vec.selfplay._metrics import Metrics

STORED = ROOT / "tests/data/run-v1"
CLEAN = (STORED / "metrics.csv").read_text()
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
QUOTED = [",".join(f'"{x}"' for x in line.split(";")) + "\n" for line in GERMAN.splitlines()]


def with_notes(text):
    lines = zip(["Notiz", "schön, 1,5", "", "a b", ""], text.splitlines(), strict=True)
    return "".join(f"{note};{line}\r\n" for note, line in lines)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        GERMAN,
        "sep=;\n" + GERMAN.replace("\n1024;", "\n1.024;").replace("9710,54", "9.710,54"),
        CLEAN.replace("\n1024,", '\n"1,024",').replace("0.0626695", "6.26695%"),
        CLEAN.replace(",", "\t").replace("\n512", "\n512.00"),
        "".join(QUOTED[:3] + CLEAN.splitlines(keepends=True)[3:]),
        "My run\n\n" + CLEAN.replace("steps,", "Steps ,") + ",,,\nTotal,1,2,3,4,5,6,7,8,9,10,4\n",
    ],
    ids=["bom", "semicolons", "groups", "percent", "tabs", "appended", "title"],
)
def test_it_reads_as_the_clean_file_and_is_kept(text, tmp_path):
    (tmp_path / "metrics.csv").write_bytes(text.encode())
    Metrics(tmp_path, 2048)
    assert (tmp_path / "metrics.csv").read_text() == CLEAN
    assert (tmp_path / "metrics.edited-1.csv").read_bytes() == text.encode()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252"])
def test_a_run_resumes_with_the_users_column(encoding, tmp_path):
    folder = shutil.copytree(STORED, tmp_path / "run")
    text = with_notes(GERMAN.replace("0,676729", "#N/A"))
    (folder / "metrics.csv").write_bytes(text.encode(encoding))
    selfplay.train("kuhn_poker", folder, steps=2112, resume=True)
    Metrics(folder, 2112)
    with (folder / "metrics.csv").open(encoding=encoding) as file:
        rows = list(csv.DictReader(file))
    assert [row.pop("Notiz") for row in rows] == ["schön, 1,5", "", "a b", "", ""]
    assert rows[1:4] == list(csv.DictReader(CLEAN.splitlines()))[1:] and rows[4]["steps"] == "2112"
    assert [path.name for path in folder.glob("*edited*")] == ["metrics.edited-1.csv"]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (CLEAN.encode("utf-16"), "UTF-8"),
        (CLEAN.replace("\n512,", "\n5x2,").encode(), "5x2"),
        (CLEAN.replace(",1\n", ",2\n").encode(), "newer release"),
    ],
    ids=["utf-16", "steps", "version"],
)
def test_an_unreadable_file_is_named_and_left_alone(data, words, tmp_path):
    (tmp_path / "metrics.csv").write_bytes(data)
    with pytest.raises(selfplay.CheckpointError, match=words):
        Metrics(tmp_path, 2048)
    assert (tmp_path / "metrics.csv").read_bytes() == data
