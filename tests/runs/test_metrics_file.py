"""A metrics.csv that a spreadsheet has saved."""

import csv
import shutil

import pytest
import training  # noqa: F401
from helpers import ROOT

from open_spiel_vec import selfplay
from open_spiel_vec._runs.metrics import Metrics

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
    Metrics(tmp_path, 2048, [])
    assert (tmp_path / "metrics.csv").read_text() == CLEAN
    assert (tmp_path / "metrics.edited-1.csv").read_bytes() == text.encode()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252"])
def test_a_run_resumes_with_the_users_column(encoding, tmp_path):
    folder = shutil.copytree(STORED, tmp_path / "run")
    text = with_notes(GERMAN.replace("0,676729", "#N/A"))
    (folder / "metrics.csv").write_bytes(text.encode(encoding))
    selfplay.train("kuhn_poker", folder, steps=2112, resume=True)
    Metrics(folder, 2112, [])
    with (folder / "metrics.csv").open(encoding=encoding) as file:
        rows = list(csv.DictReader(file))
    assert [row.pop("Notiz") for row in rows] == ["schön, 1,5", "", "a b", "", ""]
    for row, clean in zip(rows[1:4], list(csv.DictReader(CLEAN.splitlines()))[1:], strict=True):
        assert row.items() >= clean.items()
    assert rows[4]["steps"] == "2112" and float(rows[4]["gradient_norm"]) > 0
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
        Metrics(tmp_path, 2048, [])
    assert (tmp_path / "metrics.csv").read_bytes() == data


def test_a_runs_further_columns_come_back_from_a_spreadsheet_too(tmp_path):
    metrics = Metrics(tmp_path, 0, logged := [])
    metrics.add({"steps": 1, "entropy": 0.5})
    metrics.add({"steps": 2, "entropy": 0.25, "My Loss": -1.5, "=phase": "=1+1"})
    clean = (path := tmp_path / "metrics.csv").read_text()
    assert clean.splitlines()[0].endswith("format_version,My Loss,'=phase")
    assert clean.splitlines()[1].endswith(",1,,") and clean.endswith(",1,-1.5,'=1+1\n")
    path.write_text(clean.replace(",", ";").replace(".", ","))
    Metrics(tmp_path, 2, logged)
    assert path.read_text() == clean


@pytest.mark.parametrize(
    "row",
    [
        "5120,1,2,3,4,5,6,7,8,9,10,4\n",
        "5120,1,2\n",
        "5120,,,,,,,,,,,\n",
        ",1.5,2,3,4,5,6,7,8,9,10,4\n",
        "5120,1,2,3,4,5,6,7,8,9,10,1",
        "1280.5,1,2,3,4,5,6,7,8,9,10,1\n",
        "1280,1,2,3,4,5,6,7,8,9,10,1\n",
        "2048,1,2,3,4,5,6,7,8,9,10,1\n",
        "4,4,4,4,4,4,4,4,4,4,4,4\n",
    ],
    ids=["sums", "short", "one", "blank", "unended", "means", "whole means", "maxima", "counts"],
)
def test_a_last_row_of_totals_is_no_update_and_is_kept_in_a_copy(row, tmp_path):
    (tmp_path / "metrics.csv").write_bytes((CLEAN + row).encode())
    Metrics(tmp_path, 2048, [])
    assert (tmp_path / "metrics.csv").read_text() == CLEAN
    assert (tmp_path / "metrics.edited-1.csv").read_text() == CLEAN + row


def test_updates_past_the_checkpoint_go_without_a_copy_and_sorted_ones_stay(tmp_path):
    header, *rows = CLEAN.splitlines(keepends=True)
    (path := tmp_path / "metrics.csv").write_bytes(CLEAN.encode())
    Metrics(tmp_path, 1024, [])
    assert path.read_text() == "".join([header, *rows[:2]])
    path.write_bytes((downwards := "".join([header, *rows[::-1]])).encode())
    Metrics(tmp_path, 2048, [])
    assert path.read_text() == downwards and not list(tmp_path.glob("*edited*"))
