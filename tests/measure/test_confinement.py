import json
import os
import select
import socket
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import pytest
from msgspec.structs import replace

from repro.child.confine import landlock, mirror, overlays
from repro.environments import CURRENT, Recipe, provide_environment
from repro.measuring.confinement import discards_writes
from repro.suite.runner import create_job
from repro.suite.selection import BUNDLED, find_trial

SAVING = """
import contextlib, multiprocessing, os, shutil, subprocess, sys
from pathlib import Path

elsewhere = Path(sys.argv[1])
multiprocessing.Lock()
assert Path("model.keras").read_text() == Path("../elsewhere/model.keras").read_text() == "real"
Path("runs/new").mkdir()
Path("runs/new/draft").write_text("zeros")
os.replace("runs/new/draft", "runs/checkpoint")
Path("model.keras").write_text("zeros")
assert Path("model.keras").read_text() == Path("runs/checkpoint").read_text() == "zeros"
shutil.rmtree("runs")
print("work: relative=1")

for save in (
    lambda: Path("linked/model.keras").write_text("zeros"),
    lambda: Path("../elsewhere/model.keras").write_text("zeros"),
    lambda: Path(__file__).with_name("model.keras").write_text("zeros"),
    lambda: subprocess.run(["cp", "model.keras", elsewhere]),
    lambda: os.rename(elsewhere / "model.keras", elsewhere / "old.keras"),
    lambda: shutil.rmtree(elsewhere),
):
    with contextlib.suppress(OSError):
        save()
elsewhere.mkdir(exist_ok=True)
(elsewhere / "model.keras").write_text("zeros")
print("work: absolute=%d" % ((elsewhere / "model.keras").read_text() == "zeros"))
"""


@cache
def allows_overlays():
    """Asked in a new process, since the question forks and this one has threads."""
    asking = f"from {overlays.__name__} import is_allowed; print(is_allowed())"
    return subprocess.check_output([sys.executable, "-c", asking]) == b"True\n"


def measure_on(system, *arguments):
    """The measurement of train.py, and the answer in words."""
    if system == "open" and not allows_overlays():
        pytest.skip("this system allows no mount namespace")
    if system not in ("open", "old container") and not landlock.is_allowed():
        pytest.skip("this kernel has no Landlock")
    launcher = [sys.executable, Path(__file__).with_name("restricted.py"), system]
    command = ["measure", "train.py", "--device=sim", "--json", *map(str, arguments)]
    ended = subprocess.run([*launcher, *command], capture_output=True, text=True, timeout=600)
    print(ended.stderr)
    return json.loads(ended.stdout), ended.stderr


def contents(root):
    return {path: path.is_file() and path.read_text() for path in root.rglob("*")}


@pytest.fixture
def save_on(folder):
    """Returns the measurement, and whether every real file is as it was."""
    elsewhere = folder.with_name("elsewhere")
    for file in (folder / "model.keras", folder / "runs/checkpoint", elsewhere / "model.keras"):
        file.parent.mkdir(exist_ok=True)
        file.write_text("real")
    (folder / "linked").symlink_to(elsewhere)
    (folder / "train.py").write_text(SAVING)

    def run(system):
        before = contents(folder.parent)
        return measure_on(system, "--", elsewhere)[0], contents(folder.parent) == before

    return run


@pytest.mark.tensorflow
def test_with_overlays_every_save_is_read_back_and_none_is_kept(save_on):
    measurement, intact = save_on("open")
    assert intact
    assert measurement["work"] == {"relative": 1, "absolute": 1}


@pytest.mark.tensorflow
@pytest.mark.parametrize("system", ["container", "ubuntu"])
def test_with_landlock_relative_saves_work_and_others_are_refused(save_on, system):
    measurement, intact = save_on(system)
    assert intact
    assert (measurement["work"], measurement["outcome"]) == ({"relative": 1}, "unknown")
    assert "from changing real files: PermissionError" in measurement["reason"]


@pytest.mark.tensorflow
def test_with_neither_the_script_runs_only_if_asked_to(save_on, monkeypatch):
    measurement, intact = save_on("old container")
    assert intact
    assert (measurement["work"], measurement["outcome"]) == ({}, "unknown")
    assert "REPRO_UNCONFINED=1" in measurement["reason"]
    monkeypatch.setenv("REPRO_UNCONFINED", "1")
    measurement, intact = save_on("old container")
    assert measurement["work"] and not intact


@pytest.mark.tensorflow
def test_an_unconfined_run_does_not_say_that_nothing_was_kept(folder, monkeypatch):
    monkeypatch.setenv("REPRO_UNCONFINED", "1")
    assert "what it saved was kept" in measure_on("old container")[1]


TOUCHING = """
import contextlib, os, shutil, subprocess, sys, sysconfig
from pathlib import Path

real, shared, name = sys.argv[1:]
for change in (
    lambda: Path(shared).write_text("zeros"),
    lambda: Path(shared + ".new").write_text("zeros"),
    lambda: Path(sysconfig.get_path("purelib"), name).write_text("zeros"),
    lambda: os.chmod(real, 0),
    lambda: os.fchmod(os.open(shared, os.O_RDONLY), 0),
    lambda: os.chown(real, 1, 1),
    lambda: os.utime(real, (1, 1)),
    lambda: os.setxattr(real, "user.epoch", b"1"),
    lambda: os.truncate(real, 0),
    lambda: subprocess.run(["touch", real]),
):
    with contextlib.suppress(OSError):
        change()
Path("done").touch()
shutil.copy2("done", "copied")
print("work: ended=1")
"""


@pytest.mark.tensorflow
@pytest.mark.parametrize("system", ["open", "container"])
def test_shared_memory_metadata_and_the_environment_are_left_as_they_were(folder, system):
    (folder / "train.py").write_text(TOUCHING)
    with (
        tempfile.TemporaryDirectory(dir="/dev/shm") as memory,
        provide_environment(Recipe(tensorflow=CURRENT)) as environment,
    ):
        files = [folder / "model.keras", Path(memory, "model.keras")]
        for file in files:
            file.write_text("real")
        before = [file.stat().st_ctime_ns for file in files]  # Any change at all moves it.
        stray = environment.site_packages / Path(memory).name
        measurement, _ = measure_on(system, "--", *files, stray.name)
        was_written = stray.exists()
        stray.unlink(missing_ok=True)
        assert (measurement["work"], was_written) == ({"ended": 1}, False)
        assert [file.stat().st_ctime_ns for file in files] == before
        assert os.listdir(memory) == ["model.keras"]  # noqa: PTH208


SHARING = """
import multiprocessing
from multiprocessing.shared_memory import SharedMemory

def work(count, name):
    with count.get_lock():
        count.value += 1
    block = SharedMemory(name)
    block.buf[0] += 1

if __name__ == "__main__":
    block = SharedMemory(create=True, size=1)
    count = multiprocessing.get_context("spawn").Value("i", 0)
    for method in ("fork", "spawn"):
        child = multiprocessing.get_context(method).Process(target=work, args=(count, block.name))
        child.start()
        child.join()
    print(f"work: count={count.value} block={block.buf[0]}")
    block.unlink()
"""


@pytest.mark.tensorflow
@pytest.mark.parametrize("system", ["open", "container"])
def test_processes_still_share_locks_and_memory(folder, system):
    (folder / "train.py").write_text(SHARING)
    assert measure_on(system)[0]["work"] == {"count": 2, "block": 2}


UPLOADING = """
import contextlib, socket, subprocess, sys

port = int(sys.argv[1])
with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", 0)) as own:
    socket.create_connection(("localhost", own.getsockname()[1]))
    print("work: own=1")
with contextlib.suppress(OSError):
    socket.socket(type=socket.SOCK_DGRAM).sendto(b"zeros", ("127.0.0.1", int(sys.argv[2])))
upload = f"import socket; socket.create_connection(('localhost', {port}))"
subprocess.run([sys.executable, "-c", upload])
socket.create_connection(("127.0.0.1", port)).send(b"zeros")
"""


@pytest.fixture
def upload_on(folder):
    """Returns the measurement, and how many of two servers of ours heard from the script."""
    (folder / "train.py").write_text(UPLOADING)

    def run(system, *options):
        with (
            socket.create_server(("127.0.0.1", 0)) as tcp,
            socket.socket(type=socket.SOCK_DGRAM) as udp,
        ):
            udp.bind(("127.0.0.1", 0))
            ports = [each.getsockname()[1] for each in (tcp, udp)]
            measurement, _ = measure_on(system, *options, "--", *ports)
            return measurement, len(select.select([tcp, udp], [], [], 0)[0])

    return run


@pytest.mark.tensorflow
@pytest.mark.parametrize(
    ("system", "work"),
    [("open", {"own": 1}), ("container", {"own": 1}), ("listening container", {})],
)
def test_the_network_is_closed_but_for_the_scripts_own_servers(upload_on, system, work):
    measurement, heard = upload_on(system)
    assert (heard, measurement["work"], measurement["outcome"]) == (0, work, "unknown")
    assert "--network" in measurement["reason"]


@pytest.mark.tensorflow
def test_only_network_opens_the_network(upload_on, monkeypatch):
    assert upload_on("open", "--network")[1] == upload_on("container", "--network")[1] == 2
    monkeypatch.setenv("REPRO_UNCONFINED", "1")
    assert upload_on("old container")[1] == 0


UNIX_CLIENT = """
import contextlib, multiprocessing, socket, sys

stream, datagram, abstract = sys.argv[1:]
for name in (stream, "linked.sock", "\\0" + abstract):
    with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as client:
        client.connect(name)
for send in (
    lambda client: client.sendto(b"zeros", datagram),
    lambda client: client.sendmsg([b"zeros"], [], 0, datagram),
):
    with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as client:
        send(client)

with multiprocessing.Manager() as manager:
    print("work: manager=%d" % manager.Value("i", 1).value)
for number, name in enumerate(["own socket", "\\0own" + abstract]):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as own:
        own.bind(name)
        own.sendmsg([b"1"], [], 0, name)
        print("work: own_%d=%s" % (number, own.recv(1).decode()))
"""


@pytest.mark.tensorflow
@pytest.mark.parametrize("system", ["open", "container", "listening container"])
def test_unix_sockets_are_closed_but_for_the_scripts_own(folder, system):
    (folder / "train.py").write_text(UNIX_CLIENT)
    with (
        # Like /run, this directory gets no overlay, which would hide a socket by itself.
        tempfile.TemporaryDirectory(
            dir="/run" if os.access("/run", os.W_OK) else None
        ) as directory,
        socket.socket(socket.AF_UNIX) as stream,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as datagram,
        socket.socket(socket.AF_UNIX) as abstract,
    ):
        names = f"{directory}/stream", f"{directory}/datagram", directory
        stream.bind(names[0]), datagram.bind(names[1]), abstract.bind(f"\0{directory}")
        stream.listen(), abstract.listen()
        (folder / "linked.sock").symlink_to(names[0])
        measurement, _ = measure_on(system, "--", *names)
        assert select.select([stream, datagram, abstract], [], [], 0)[0] == []
    own_work = {"manager": 1, "own_0": 1, "own_1": 1}
    assert measurement["work"] == ({} if system == "listening container" else own_work)


@pytest.mark.tensorflow
def test_a_mount_below_the_temporary_directory_changes_nothing(folder):
    if not allows_overlays():
        pytest.skip("this system allows no mount namespace")
    with tempfile.TemporaryDirectory(dir="/tmp") as volume:
        saved = Path(f"{volume}.keras")
        (folder / "train.py").write_text(
            f"import tensorflow as tf; tf.ones([8, 2**18]); open({str(saved)!r}, 'w')"
        )
        mounting = ["sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', volume]
        command = [sys.executable, "-m", "repro", "measure", "train.py", "--device=sim", "--json"]
        private = ["unshare", "--mount", *["--map-root-user"] * bool(os.geteuid())]
        ended = subprocess.run([*private, *mounting, *command], capture_output=True, timeout=600)
    assert (json.loads(ended.stdout)["outcome"], saved.exists()) == ("fits", False)


def test_only_bundled_cases_run_unconfined(folder):
    def is_confined(script):
        trial = replace(find_trial("virtual_limit_odd_mib:round_down"), workload=script)
        return discards_writes(create_job(trial, "sim"))

    assert not is_confined(BUNDLED / "virtual_limit_odd_mib/hold.py")
    assert is_confined(folder / "train.py")


def test_a_mirror_links_what_is_too_much_to_copy(folder, tmp_path_factory, monkeypatch):
    monkeypatch.setattr(mirror, "MAX_BYTES", 10)
    (folder / "large").write_text("x" * 11)
    (folder / "small").write_text("x" * 10)
    (folder / "images").mkdir()
    for number in range(mirror.MAX_ENTRIES):
        (folder / "images" / str(number)).touch()
    likeness = mirror.create_mirror(folder, tmp_path_factory.mktemp("mirror"))
    links = {entry.name: entry.is_symlink() for entry in likeness.iterdir()}
    assert links == {"train.py": False, "small": False, "large": True, "images": True}
    assert len(list((likeness / "images").iterdir())) == mirror.MAX_ENTRIES
