"""Times two shards over a link with a delay, and over the same link without it. Needs root and iproute2.

usage: slow_link.py BINARY [--milliseconds MS] [--rounds N] [--set key=JSON]...

The hosts are network namespaces. A relay between their TUN devices holds each packet back, in both
directions, since not every kernel has netem.
"""

import argparse
import collections
import contextlib
import fcntl
import json
import os
import select
import shlex
import statistics
import struct
import subprocess
import tempfile
import threading
import time
from pathlib import Path

TUNSETIFF = 0x400454CA
IFF_TUN_NO_PI = 0x1001
MTU = 65000
HOSTS = {f"10.78.0.{host}": f"slow{os.getpid()}-{host}" for host in (1, 2)}


def ip(*words):
    subprocess.run(["ip", *map(str, words)], check=True)


@contextlib.contextmanager
def host(address, name):
    """Yields the far end of its link."""
    ip("netns", "add", name)
    end = os.open("/dev/net/tun", os.O_RDWR)
    try:
        fcntl.ioctl(end, TUNSETIFF, struct.pack("16sH", name.encode(), IFF_TUN_NO_PI))
        ip("link", "set", name, "netns", name, "name", "wire", "mtu", MTU)
        ip("-n", name, "address", "add", f"{address}/24", "dev", "wire")
        for link in ("lo", "wire"):
            ip("-n", name, "link", "set", link, "up")
        yield end
    finally:
        os.close(end)
        ip("netns", "delete", name)


class Relay(threading.Thread):
    def __init__(self, ends):
        super().__init__()
        self.other = dict(zip(ends, reversed(ends), strict=True))
        self.delay = 0.0
        self.done = False

    def run(self):
        # Waiting ranks spin, and must not keep a packet past its time.
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
        held = collections.deque()
        while not self.done:
            wait = max(held[0][0] - time.monotonic(), 0) if held else 0.1
            for end in select.select(list(self.other), [], [], wait)[0]:
                held.append((time.monotonic() + self.delay, self.other[end], os.read(end, MTU)))
            while held and held[0][0] <= time.monotonic():
                os.write(*held.popleft()[1:])


def write_agent(path):
    """Stands in for ssh."""
    cases = " ".join(f"{address}) name={name};;" for address, name in HOSTS.items())
    enter = 'exec ip netns exec "$name" unshare --uts bash -c "hostname $name; ${*:2}"'
    path.write_text(f"#!/bin/bash\ncase $1 in {cases} esac\n{enter}\n")
    path.chmod(0o755)


def bench(agent, binary, settings):
    options = {"plm_rsh_agent": agent, "pml": "ob1", "btl": "self,tcp"}
    options |= {"btl_tcp_if_include": "wire", "oob_tcp_if_include": "wire"}
    words = ["mpirun", "--allow-run-as-root", "--bind-to", "none", "--host", ",".join(HOSTS)]
    words += [word for key, value in options.items() for word in ("--mca", key, str(value))]
    words += ["-x", "OMP_NUM_THREADS=1", str(binary.resolve()), "bench", "--json", "--warmup=2", "--steps=5"]
    fixed = ["device=cpu", "precision=bf16", "parallel.shards=[2,1,1]"]
    words += [f"--set={setting}" for setting in fixed + settings]
    done = subprocess.run([agent, next(iter(HOSTS)), shlex.join(words)], stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--milliseconds", type=float, default=1)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--set", action="append", default=[])
    asked = parser.parse_args()
    seconds = {0: [], asked.milliseconds: []}
    with contextlib.ExitStack() as stack:
        agent = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "enter"
        write_agent(agent)
        relay = Relay([stack.enter_context(host(*each)) for each in HOSTS.items()])
        relay.start()
        stack.callback(relay.join)
        stack.callback(setattr, relay, "done", True)
        for _ in range(asked.rounds):
            for delay, times in seconds.items():
                relay.delay = delay / 1000
                result = bench(agent, asked.binary, asked.set)
                times.append(result["step_seconds"])
                parts = ", ".join(f"{name} {part:.3f}" for name, part in result["parts"].items())
                print(f"{delay:g} ms: {times[-1]:.3f} s per step ({parts})", flush=True)
    ratios = [slow / quick for quick, slow in zip(*seconds.values(), strict=True)]
    print(f"With the delay: {statistics.median(ratios):.3f} times ({min(ratios):.3f} to {max(ratios):.3f})")


if __name__ == "__main__":
    main()
