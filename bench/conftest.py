from pathlib import Path


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="every size, up to about 1 GB")
    parser.addoption("--data", type=Path, help="the folder of real data sets")
    parser.addoption("--seed", type=int, default=1, help="for the generated data")
    parser.addoption("--rematch", action="store_true", help="only the fastest peers so far")
    parser.addoption("--only", help="the one contender or entrant to time in this process")


def pytest_collection_modifyitems(config, items):
    if only := config.getoption("only"):
        items[:] = [item for item in items if item.callspec.params["name"] == only]
