import json
import os

import pytest

from newsbase.errors import InputError
from newsbase.folder import Folder, Format, saving

FORMAT = Format("test model", 1)


def save(place, data=b"one"):
    with saving(place, FORMAT, {}, {"weights": data}):
        pass


def test_a_new_save_replaces_the_old_and_spares_other_files(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    save(tmp_path)
    save(f"file://{tmp_path}", b"two")
    assert Folder(tmp_path, FORMAT).read("weights") == b"two"
    assert len(list(tmp_path.glob("files-*"))) == 1
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("failure", [OSError("No space left on device"), KeyboardInterrupt()])
def test_a_failed_save_changes_nothing(tmp_path, failure):
    save(tmp_path / "old")
    for name in ("old", "new"):
        with pytest.raises(type(failure)), saving(tmp_path / name, FORMAT, {}, {"weights": b"x"}):
            raise failure
    assert Folder(tmp_path / "old", FORMAT).read("weights") == b"one"
    assert len(list((tmp_path / "old").iterdir())) == 2
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(("content", "cause"), [(b"o", "truncated"), (b"two", "damaged")])
def test_a_harmed_file_is_named(tmp_path, content, cause):
    save(tmp_path)
    next(tmp_path.glob("files-*/weights")).write_bytes(content)
    with pytest.raises(InputError, match=f"weights is .*{cause}"):
        Folder(tmp_path, FORMAT).read("weights")


def test_other_folders_are_refused(tmp_path):
    with pytest.raises(InputError, match="is not a test model"):
        Folder(tmp_path, FORMAT)
    save(tmp_path)
    with pytest.raises(InputError, match="is a test model, not a corpus"):
        Folder(tmp_path, Format("corpus", 1))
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
