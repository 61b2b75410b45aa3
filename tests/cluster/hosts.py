"""A small lab on one machine. It needs root, iproute2, sshd, rsync and bindfs.

Each host has its own network, processes, host name, home and /tmp. They share a bridge with no
route out, and one folder. Each mounts that for itself, with the caching that NFS does.
"""

import os
import subprocess
import sys
from contextlib import suppress

import psutil

from tests.mounts import LIKE_NFS
from tests.processes import wait_for

ADDRESSES = {"laptop": "10.77.0.1", "head": "10.77.0.2", "one": "10.77.0.3", "two": "10.77.0.4"}
HOME, SHARED = "/home/lab", "/mnt/shared"

_BOOT = """
set -e
hostname {name}
mount --bind {root} /mnt
mount --bind {wheelhouse} /mnt/wheelhouse
bindfs -o {caching} /mnt/shared /mnt/shared
mount --bind /mnt/{name}/home /home
mount --bind /mnt/{name}/tmp /tmp
mount --bind /mnt/hosts /etc/hosts
mount --bind /mnt/passwd /etc/passwd
mount -t tmpfs tmpfs /dev/shm
mount -t tmpfs tmpfs /run
mkdir /run/sshd
ulimit -Sn 1024
/usr/sbin/sshd -D -e -f /mnt/sshd_config &
while [ ! -e /run/sshd.pid ]; do sleep 0.1; done
touch /mnt/{name}/booted
wait
"""


def shell(command):
    subprocess.run(command, shell=True, check=True)


class Lab:
    def __init__(self, root, wheelhouse):
        self.root, self._wheelhouse, self._hosts = root, wheelhouse, {}
        self._prefix = f"xhate{os.getpid()}"
        self.environment = {
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": "/mnt/wheelhouse",
            "PIP_COMPILE": "0",
            "HF_HOME": "/mnt/models",
            "HF_HUB_OFFLINE": "1",
            "PYTHON": os.path.realpath(sys.executable),
        }

    def boot(self):
        self._write_files()
        switch = f"{self._prefix}-switch"
        shell(f"ip netns add {switch} && ip -n {switch} link add lab up type bridge")
        for name, address in ADDRESSES.items():
            space = f"{self._prefix}-{name}"
            shell(f"""set -e
                ip netns add {space}
                ip -n {switch} link add to-{name} type veth peer name eth0 netns {space}
                ip -n {switch} link set to-{name} master lab up
                ip -n {space} address add {address}/24 dev eth0
                ip -n {space} link set eth0 up
                ip -n {space} link set lo up""")
            script = _BOOT.format(
                name=name, root=self.root, wheelhouse=self._wheelhouse, caching=LIKE_NFS
            )
            private = "unshare --pid --fork --kill-child --mount-proc --uts --ipc"
            with open(self.root / name / "log", "w") as log:
                words = ["ip", "netns", "exec", space, *private.split(), "bash", "-c", script]
                self._hosts[name] = psutil.Popen(words, stdout=log, stderr=log)
            wait_for((self.root / name / "booted").exists, 20)

    def start(self, name, command, **arguments):
        """A shell command on a host, in its home folder."""
        (init,) = self._hosts[name].children()
        environment = {"HOME": HOME, "PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "LANG": "C.UTF-8"}
        words = ["nsenter", "--all", "--target", str(init.pid), "bash", "-c", f"cd; {command}"]
        return subprocess.Popen(words, env=environment | self.environment, **arguments)

    def pull_plug(self, name):
        """The kernel ends every process of a namespace with its first."""
        host = self._hosts.pop(name)
        with suppress(psutil.NoSuchProcess):
            host.kill()
        host.wait()

    def shut_down(self):
        for name in list(self._hosts):
            self.pull_plug(name)
        for name in ("switch", *ADDRESSES):
            subprocess.run(["ip", "netns", "delete", f"{self._prefix}-{name}"])

    def _write_files(self):
        root = self.root
        for folder in ("shared", "wheelhouse", "models"):
            (root / folder).mkdir(exist_ok=True)
        for key in ("host_key", "user_key"):
            shell(f"ssh-keygen -q -t ed25519 -N '' -f {root / key}")
        names = "".join(f"{address} {name}\n" for name, address in ADDRESSES.items())
        (root / "hosts").write_text(f"127.0.0.1 localhost\n{names}")
        users = f"root:x:0:0::{HOME}:/bin/bash\nsshd:x:99:99::/run/sshd:/bin/false\n"
        (root / "passwd").write_text(users)
        (root / "sshd_config").write_text(
            "HostKey /mnt/host_key\nAuthorizedKeysFile /mnt/user_key.pub\nStrictModes no\n"
            f"SetEnv {' '.join(f'{name}={value}' for name, value in self.environment.items())}\n"
        )
        for name in ADDRESSES:
            (root / name / "tmp").mkdir(parents=True)
            (ssh := root / name / "home/lab/.ssh").mkdir(parents=True)
            shell(f"cp -p {root / 'user_key'} {ssh / 'id_ed25519'}")
