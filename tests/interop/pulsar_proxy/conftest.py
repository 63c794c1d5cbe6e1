from concurrent.futures import ThreadPoolExecutor

import pytest

from .builds import COMMANDS
from .drivers import Driver


@pytest.fixture(scope="session")
def drivers(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("drivers")
    by_name = {name: Driver(name, folder) for name in COMMANDS}
    wanted = {
        item.callspec.params.get("client") for item in request.session.items if hasattr(item, "callspec")
    }
    # On a cold cache, build side by side. A build that fails is tried again, and reported, by its first test.
    with ThreadPoolExecutor(len(COMMANDS)) as pool:
        for name in wanted & COMMANDS.keys():
            pool.submit(COMMANDS[name])
    yield by_name
    for driver in by_name.values():
        driver.kill()


@pytest.fixture
def connect(drivers, cleanup):
    """Connects the named client to a URL for the length of the test, and gives its `Driver`."""
    return lambda client, url, **options: cleanup.enter_context(drivers[client].connect(url, **options))


@pytest.fixture
def proxy(start_proxy, broker):
    """A proxy with no configuration, in front of the shared broker."""
    return start_proxy(pulsar=broker.url)
