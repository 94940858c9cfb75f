import os
from contextlib import redirect_stdout

import pytest

import shapefit as sf
from shapefit.cli.writing import csv_text
from shapefit.data.text import printable
from shapefit.data.whole_file import whole_file


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")

    def interrupted():
        with whole_file(str(path)) as file:
            file.write(b"half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_replaced_file_keeps_its_permissions_and_links(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    path.chmod(0o600)
    (tmp_path / "link").symlink_to(path)
    with whole_file(str(tmp_path / "link")) as file:
        file.write(b"new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)


def test_an_unwritable_path_is_named(tmp_path):
    with pytest.raises(sf.FitError, match="cannot write"), whole_file(str(tmp_path / "no" / "a")):
        pass


def test_a_read_only_file_is_kept(tmp_path, monkeypatch):
    path = tmp_path / "out.csv"
    path.write_text("old")
    path.chmod(0o444)
    if os.access(path, os.W_OK):  # root may write anything
        monkeypatch.setattr(os, "access", lambda name, _: bool(os.stat(name).st_mode & 0o200))
    with pytest.raises(sf.FitError, match="read-only"), whole_file(str(path)) as file:
        file.write(b"new")
    assert path.read_text() == "old"


def test_an_output_may_not_replace_the_file_that_takes_the_report(shapefit, table, ring):
    table(ring)
    with open("out.csv", "w") as report, redirect_stdout(report):
        status, _, err = shapefit("fit circle points.csv --format csv --residuals out.csv")
    assert status == 2
    assert "where the report goes" in err


def test_an_output_that_fails_stops_no_other(shapefit, table, ring):
    table(ring)
    status, out, err = shapefit(f"fit circle points.csv --residuals {'a' * 300}.csv --export a.obj")
    assert (status, "radius" in out, "cannot write aaa" in err) == (1, True, True)
    assert os.path.getsize("a.obj") > 0


def test_text_stays_text():
    assert csv_text([["a;=1+1", "＝1", "a;b"]]) == "a;'=1+1,'＝1,a;b\n"
    assert csv_text([["=1+1", "@a", "-a", "-5", -5, "a,b"]]) == "'=1+1,'@a,'-a,-5,-5,\"a,b\"\n"
    assert printable("é\x1b[2J\n") == "é\\x1b[2J\\n"
