import asyncio
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from syncapp.sandbox import ProgramsUnavailable, programs
from syncapp.sandbox.programs import find_program


@pytest.fixture(autouse=True)
def bare_machine(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def installs(monkeypatch):
    """Replaces the download, and lists the packages that were asked for."""
    asked = []

    async def install(spec, prefix, *, show_progress):
        asked.append(spec)
        await asyncio.sleep(0.05)
        (prefix / "bin").mkdir(parents=True)
        (prefix / "bin" / spec).touch()

    monkeypatch.setattr(programs, "_install", install)
    return asked


def test_a_program_on_path_is_preferred(tmp_path, installs):
    (tmp_path / "vault").touch(mode=0o755)
    assert find_program("vault") == tmp_path / "vault"
    assert installs == []


def test_concurrent_callers_install_once_and_only_what_they_asked_for(tmp_path, installs):
    with ThreadPoolExecutor() as pool:
        found = set(pool.map(find_program, ["vault"] * 4))
    assert found == {tmp_path / "cache/secret-portal/vault/bin/vault"}
    assert installs == ["vault"]


def test_an_interrupted_install_is_done_again(tmp_path, installs):
    partial = tmp_path / "cache/secret-portal/vault/bin/vault"
    partial.parent.mkdir(parents=True)
    partial.write_text("half a program")
    assert find_program("vault").read_text() == ""


def test_a_failed_install_names_the_program_and_the_way_out(monkeypatch):
    monkeypatch.setitem(sys.modules, "rattler", None)
    with pytest.raises(ProgramsUnavailable, match=r"(?s)py-rattler is missing.*Put etcd on PATH"):
        find_program("etcd")
