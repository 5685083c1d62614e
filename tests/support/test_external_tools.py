import os
from pathlib import Path

from perceptron_sim.support import external_tools


def test_tools_use_a_temporary_cache_when_home_is_not_writable(monkeypatch, tmp_path):
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    assert "XDG_CACHE_HOME" not in external_tools._build_environment()
    monkeypatch.setenv("HOME", os.devnull)
    assert Path(external_tools._build_environment()["XDG_CACHE_HOME"]).is_dir()
