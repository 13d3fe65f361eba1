import json
import os

import pyarrow as pa
import pytest
from pyarrow import fs

from newsbase.errors import InputError
from newsbase.io import prepared
from newsbase.io.folder import Folder, copy_model, saving
from newsbase.io.formats import Format, Migration
from newsbase.io.location import Location
from newsbase.runner import LocalRunner

FORMAT = Format("test model")


def save(place, data=b"one"):
    with saving(place, FORMAT, {}, {"weights": data}):
        pass


def test_a_new_save_replaces_the_old_and_spares_other_files(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    save(tmp_path)
    save(f"file://{tmp_path}", b"two")
    assert Folder(tmp_path, FORMAT).files["weights"] == b"two"
    assert len(list(tmp_path.glob("files-*"))) == 1
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("failure", [OSError("No space left on device"), KeyboardInterrupt()])
def test_a_failed_save_changes_nothing(tmp_path, failure):
    save(tmp_path / "old")
    for name in ("old", "new"):
        with pytest.raises(type(failure)), saving(tmp_path / name, FORMAT, {}, {"weights": b"x"}):
            raise failure
    assert Folder(tmp_path / "old", FORMAT).files["weights"] == b"one"
    assert len(list((tmp_path / "old").iterdir())) == 2
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(("content", "cause"), [(b"o", "truncated"), (b"two", "damaged")])
def test_a_harmed_file_is_named(tmp_path, content, cause):
    save(tmp_path)
    next(tmp_path.glob("files-*/weights")).write_bytes(content)
    with pytest.raises(InputError, match=f"weights is .*{cause}"):
        Folder(tmp_path, FORMAT).files["weights"]


def test_other_folders_are_refused(tmp_path):
    with pytest.raises(InputError, match="is not a test model"):
        Folder(tmp_path, FORMAT)
    save(tmp_path)
    with pytest.raises(InputError, match="is a test model, not a corpus"):
        Folder(tmp_path, Format("corpus"))
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    (tmp_path / "manifest.json").write_text(json.dumps(manifest | {"format_version": 2}))
    with pytest.raises(InputError, match="format version 2"):
        Folder(tmp_path, FORMAT)


@pytest.mark.parametrize("manifest", [{"name": "an app"}, {"kind": "corpus", "format_version": 1}])
def test_saving_never_overwrites_something_else(tmp_path, manifest):
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(InputError, match="name another folder"):
        save(tmp_path)
    assert json.loads((tmp_path / "manifest.json").read_text()) == manifest


def test_a_save_clears_what_a_kill_left_but_not_another_save_in_progress(tmp_path):
    killed, busy, mine = (tmp_path / name for name in (f"files-{0:012}", f"files-{1:012}", "files"))
    for folder in killed, busy, mine:
        folder.mkdir()
        (folder / "part").write_text("x")
        os.utime(folder / "part", (0, 0))
    (busy / "new").write_text("x")
    save(tmp_path)
    assert [folder.exists() for folder in (killed, busy, mine)] == [False, True, True]


def test_whoever_has_a_folder_open_can_finish_and_its_files_go_afterwards(tmp_path):
    save(tmp_path)
    reader = Folder(tmp_path, FORMAT)
    os.utime((reader / "weights").path, (0, 0))
    for data in b"two", b"three":
        save(tmp_path, data)
    assert reader.files["weights"] == b"one"
    assert len(list(tmp_path.glob("files-*"))) == 2
    del reader
    save(tmp_path)
    assert len(list(tmp_path.glob("files-*"))) == 1


def test_an_object_store_keeps_replaced_files_for_a_day(tmp_path):
    bucket = Location(fs.SubTreeFileSystem(str(tmp_path), fs.LocalFileSystem()), "model", "model")
    save(bucket)
    (first,) = tmp_path.glob("model/files-*")
    os.utime(first / "weights", (0, 0))  # the day runs from the replacement, not from the save
    reader = Folder(bucket, FORMAT)
    save(bucket, b"two")
    assert reader.files["weights"] == b"one"
    os.utime(first / "replaced", (0, 0))
    save(bucket)
    assert not first.exists()


def test_of_two_first_saves_the_one_that_fails_spares_the_other(tmp_path):
    with pytest.raises(OSError), saving(tmp_path / "new", FORMAT, {}, {"weights": b"x"}):
        save(tmp_path / "new")
        raise OSError
    assert Folder(tmp_path / "new", FORMAT).files["weights"] == b"one"
    assert len(list(tmp_path.glob("new/files-*"))) == 1


def test_an_older_folder_is_migrated_step_by_step_and_left_as_it_is(tmp_path):
    def step(mark):
        return Migration(
            manifest=lambda manifest: manifest | {"marks": manifest.get("marks", "") + mark},
            files=lambda manifest, files: {"weights": files["weights"] + mark.encode()},
        )

    second, third = (Format(FORMAT.kind, tuple(map(step, marks))) for marks in ("2", "23"))
    save(tmp_path / "1")
    with saving(tmp_path / "2", second, {}, {"weights": b"two"}):
        pass
    copy_model(Folder(tmp_path / "1", third), tmp_path / "copy")
    for name, marks, weights in (
        ("1", "23", b"one23"),
        ("2", "3", b"two3"),
        ("copy", "23", b"one23"),
    ):
        folder = Folder(tmp_path / name, third)
        assert (folder.manifest["marks"], folder.files["weights"]) == (marks, weights)
    assert Folder(tmp_path / "1", FORMAT).files["weights"] == b"one"


def test_older_prepared_data_is_migrated_as_it_is_read(tmp_path):
    with saving(tmp_path, FORMAT, {}, {}) as folder:
        prepared.write_block(pa.table({"position": [7]}), folder / "rows")
    step = Migration(table=lambda name, table: table.append_column("part", [[name[:4]]]))
    schema = pa.schema({"position": pa.int64(), "part": pa.string()})
    folder = Folder(tmp_path, Format(FORMAT.kind, (step,)))
    (block,) = prepared.read_blocks(folder, "rows", schema, LocalRunner()).tables()
    assert block.to_pylist() == [{"position": 7, "part": "rows"}]
