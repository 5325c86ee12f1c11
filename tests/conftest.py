import gc
import json
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

from fastlogreg.cli import main

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")


@pytest.fixture
def real_data():
    """The folder of real data sets, most of which we may not distribute."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.exists():
        pytest.skip("the real data sets are not at hand")
    return folder


@pytest.fixture
def classic(real_data):
    return real_data / "classic"


class Run(NamedTuple):
    status: int
    out: str
    error: str

    @property
    def facts(self):
        assert self.status == 0, self.error
        return json.loads(self.out)

    @property
    def estimates(self):
        return {entry["term"]: entry["estimate"] for entry in self.facts["coefficients"]}

    def assert_refused(self, message):
        assert (self.status, self.out, self.error.count("\n")) == (1, "", 1), self
        assert message in self.error


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """The command line, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    yield lambda *words: Run(main([str(word) for word in words]), *capsys.readouterr())
    gc.unfreeze()  # hypothesis looks for objects among those that the collector tracks


@pytest.fixture
def fit(run):
    """`fastlogreg fit --json` on a file with the given content and the target "ill"."""

    def fit(content, *options, name="data.csv", target="ill"):
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return run("fit", name, *["--target", target] * bool(target), "--json", *options)

    return fit
