"""Real hosts for tests and benchmarks. tests/system/conftest.py shows how to use them."""
from .cluster import Cluster
from .host import Host
from .loopback import Loopback
from .process import Process, Result
from .waiting import holds_for, wait_until

__all__ = ["Cluster", "Host", "Loopback", "Process", "Result", "holds_for", "wait_until"]
