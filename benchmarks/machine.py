"""The hardware and versions that a figure was taken on."""

import json
import os
import platform
import re
from importlib.metadata import version
from pathlib import Path

from benchmarks.roster import GRAPHILE, NODE_MODULES, PEERS, Contender
from benchmarks.stage import Stage, verify


def describe_machine(stage: Stage) -> str:
    for setting in ("fsync", "synchronous_commit"):
        verify(setting, stage.cluster.execute(f"show {setting}"), "on")
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    packages = ["asyncpg", "starlette", "uvicorn"] + (["uvloop"] if stage.loop == "uvloop" else [])
    versions = [f"{name} {version(name)}" for name in packages]
    versions += [f"{peer.name} {_version_of(peer)}" for peer in stage.among(*PEERS)]
    return (
        f"{len(os.sched_getaffinity(0))} cores of {models[0] if models else platform.machine()}, {memory:.0f} GiB, "
        f"Linux. Postgres {stage.cluster.execute('show server_version').split()[0]} with fsync on, "
        f"Python {platform.python_version()}, {', '.join(versions)}. "
        f"Runs: {stage.runs}."
    )


def _version_of(peer: Contender) -> str:
    if peer != GRAPHILE:
        return version(peer.package or peer.name)
    own, node = (json.loads((NODE_MODULES / name / "package.json").read_text()) for name in (peer.name, "node"))
    return f"{own['version']} on Node {node['version']}"
