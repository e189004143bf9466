import os
import ssl
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from distributed import Client, Security

from benchmarks.common import PERFCAMP
from benchmarks.faults import COUNTS, SshTrial
from benchmarks.repositories import commit_many
from benchmarks.testbed import call, other_python
from perfcamp.orchestrator.clusters.tls import new_credentials, tls_settings
from tests.orchestrator.clusters.support import background, campaign, running, runs
from tests.support import ROOT, answer, eventually, named, perfcamp, require, require_tools, table, write

pytestmark = pytest.mark.slow


def is_measuring(host):
    return bool(named("sleep", host.processes()))


@pytest.mark.usefixtures("_root")
@pytest.mark.timeout(600)
def test_one_fault_of_each_kind_loses_nothing(bed):
    trial = SshTrial(bed, 3, lease=10)
    for kind in sorted(COUNTS, key=lambda kind: kind != "partition"):
        trial.inject(kind)
    figures = trial.finish()
    assert figures.pop("Faults") == 6
    assert figures.pop("Runs stored") > figures.pop("Runs cut short and made again")
    del figures["Seconds until none was"]
    assert not any(figures.values()), figures


def test_two_versions_are_compared_on_hosts_of_unequal_speed(bed):
    bed.add("quick", SPEED="1")
    bed.add("slow", SPEED="3")
    text = "[options]\na = [0, 1]\nb = [0, 1]\n[system]\nfiles = ['cost']\nrun = 'sh cost {a} {b}'\n"
    for side, extra in (("old", 0), ("new", 5)):
        write(f"{side}/cost", f"echo $((SPEED * (10 + {extra} * $1 * $2)))")
        write(f"{side}/c.toml", text + "[metrics.m]\npattern = '(\\d+)'\n[learn]\nmetric = 'm'")
    flags = ("--hosts", "quick,slow", *bed.flags[2:])
    (region,) = answer("compare", "old/c.toml", "new/c.toml", *flags, code=4)["regions"]
    assert (region["where"], region["low"], region["high"]) == (
        "a == 1 and b == 1",
        *[pytest.approx(0.5)] * 2,
    )


def test_a_history_on_hosts_of_unequal_speed_goes_on_after_a_kill(bed):
    require_tools("git")
    bed.add("quick", SPEED="1")
    bed.add("slow", SPEED="3")
    log = Path("runs").absolute()
    text = "[options]\na = [0, 1]\n[system]\nfiles = ['cost']\nrun = 'sh cost {a}'\n"
    text += "[metrics.m]\npattern = '(\\d+)'\n[learn]\nmetric = 'm'"
    scripts = [f"echo >> {log}; echo $((SPEED * (10 + {5 * (n >= 9)} * $1))) # {n}" for n in range(21)]
    hashes = commit_many(Path("repo"), ({"c.toml": text, "cost": script} for script in scripts))
    arguments = ["history", "repo/c.toml", f"{hashes[0]}..", "--hosts", "quick,slow", *bed.flags[2:]]
    with subprocess.Popen([*PERFCAMP, *map(str, arguments)], stderr=subprocess.DEVNULL) as first:
        eventually(lambda: log.exists() and log.stat().st_size >= 30, 120)
        first.kill()
    found = answer(*arguments, code=4)
    (change,) = found["changes"]
    assert (change["commit"], change["commits"], change["where"]) == (hashes[9], 1, "a == 1")
    assert (change["change"], set(found["hosts"])) == (pytest.approx(0.5), {"quick", "slow"})
    assert log.stat().st_size - found["runs"] <= 4


@pytest.mark.usefixtures("_root")
def test_a_build_on_three_bare_hosts_one_behind_a_jump_and_one_on_another_python(bed):
    require_tools("cc")
    require(other_python(), "a second Python from 3.10 on")
    bed.add("near", True)
    bed.add("far", True, behind=bed.add("jump", True))
    bed.add("other", True, python=other_python())
    write("app.c", '#include <stdio.h>\nint main(void) { printf("built %d\\n", LEVEL); }')
    system = "files = ['app.c']\nbuild = 'cc -DLEVEL={level} -o app app.c'"
    path = campaign(
        "./app; sleep 0.1; {_python} -ISc 'sum(range(10**6))'; {_python} -V; echo $NODE {n}",
        40,
        system,
        n="{ min = 1, max = 99 }\nlevel = [1, 2]",
    )
    checked = answer("check", path, *bed.flags)["hosts"]
    assert len({host["python"] for host in checked.values() if host["ok"]}) == 2
    assert all("cc" in host["tools"] and host["build_seconds"] for host in checked.values())
    status = answer("run", path, *bed.flags)
    assert (status["measured"], set(status["hosts"])) == (40, {"near", "far", "other"})
    for row in runs():
        version = checked[row["host"]]["python"]
        assert row["_stdout"] == f"built {row['level']}\nPython {version}\n{row['host']} {row['n']}\n"
    assert {row["host"] for row in runs() if row["_probe"]} == {"near", "far", "other"}
    assert "far " in perfcamp("status", "c.perfcamp").stdout
    assert all(host["bytes"] for host in answer("clean", *bed.flags)["hosts"].values())
    assert not [path for host in bed.hosts.values() for path in host.disk.rglob("*") if path.name != ".cache"]


def test_a_hosts_file_and_a_login_as_people_have_them(bed):
    """An included config, a hashed host key, a key that only the agent has, and a talkative login."""
    host = bed.add("node")
    write(host.disk / ".bashrc", "echo Welcome; echo tip of the day >&2")
    call("ssh-keygen", "-H", "-f", bed.known_hosts)
    agent = bed.folder / "agent"
    write(
        "more/a b.conf",
        f"Host lab\n  HostName 127.0.0.1 # here\n  IdentityAgent {agent}\n  IdentityFile none",
    )
    config = write(
        "config", f'Include "{Path("more").absolute()}/*.conf"\nUserKnownHostsFile {bed.known_hosts}'
    )
    hosts = (
        f"[defaults]\nslots = 2\n[hosts.lab]\nport = {host.port}\ncores = [0]\nworkdir = 'my work'\npython "
        f"= '~/py'"
    )
    (host.disk / "py").symlink_to(os.path.realpath(sys.executable))
    with background("ssh-agent", "-D", "-a", agent, stdout=subprocess.DEVNULL):
        assert eventually(agent.exists)
        subprocess.run(["ssh-add", "-q", bed.key], env={"SSH_AUTH_SOCK": str(agent)}, check=True)
        path = campaign("pwd; grep Cpus_allowed_list /proc/self/status; : {n}", 3)
        assert (
            answer("run", path, "--hosts", write("hosts.toml", hosts), "--ssh-config", config)["measured"]
            == 3
        )
    assert all("/my work/" in row["_stdout"] and row["_stdout"].endswith("\t0\n") for row in runs())


@pytest.mark.parametrize(
    ("trouble", "said"),
    [
        ("unknown", "is unknown"),
        ("changed", "ssh-keygen -R"),
        ("revoked", "is revoked"),
        ("key", "ssh-copy-id"),
        ("python", "3.10 or later"),
        ("tool", "apt install nothing"),
    ],
)
def test_what_the_user_must_mend_is_refused_at_once_with_the_remedy(bed, trouble, said):
    host, flags = bed.add("node"), bed.flags
    line = bed.known_hosts.read_text()
    other = f"{line.split()[0]} {Path(f'{bed.key}.pub').read_text()}"
    bed.known_hosts.write_text(
        {"unknown": "", "changed": other, "revoked": f"{line}@revoked {line}"}.get(trouble, line)
    )
    bed.config.write_text(bed.config.read_text() + "StrictHostKeyChecking no\n")
    if trouble == "key":
        Path(f"{bed.key}.pub").write_text("")
    if trouble == "python":
        flags[1] = write("hosts.toml", "[hosts.node]\npython = '/bin/false'")
    path = campaign(system="needs = { no-such-tool = 'nothing' }" * (trouble == "tool"))
    assert said in perfcamp("run", path, *flags, code=2).stderr
    assert bool(os.listdir(host.disk)) == (trouble == "tool")


def test_no_port_admits_a_stranger_and_no_key_is_left_lying(bed):
    host = bed.add("node")
    with running(campaign("sleep 100; : {n}"), *bed.flags) as process:
        assert eventually(lambda: is_measuring(host))
        processes = [psutil.Process(process.pid), *host.processes()]
        ports = [one.laddr for each in processes for one in each.net_connections() if one.status == "LISTEN"]
        assert [port.ip for port in ports] == ["127.0.0.1"] * 4  # scheduler, worker, and a tunnel to each
        stranger = Security(require_encryption=True, **tls_settings(*new_credentials()))
        trusting = stranger.get_connection_args("client")
        trusting["ssl_context"].verify_mode = ssl.CERT_NONE
        stranger.__class__ = type(
            "Trusting", (Security,), {"__slots__": (), "get_connection_args": lambda *_: trusting}
        )
        for port in ports:
            for scheme, security in (("tcp", None), ("tls", stranger)):
                with pytest.raises(OSError, match=r"(?i)timed out|closed|alert"):
                    Client(f"{scheme}://127.0.0.1:{port.port}", security=security, timeout=0.5)
        assert "using" in perfcamp("clean", *bed.flags, code=1).stdout
        texts = [str([one.cmdline(), one.environ()]).encode() for one in processes]
        files = [
            *Path().rglob("*"),
            *Path(os.environ["TMPDIR"]).rglob("*"),
            *host.disk.glob("perfcamp-*/**/*"),
        ]
        texts += [path.read_bytes() for path in files if path.is_file()]
        process.terminate()
        assert not any(b"BEGIN PRIVATE KEY" in text for text in [*texts, process.communicate()[0].encode()])
    assert process.returncode == 130


def test_a_host_that_fails_what_others_pass_is_set_aside_and_named(bed):
    for name in ("bad", "good"):
        bed.add(name)
    script = "[ $NODE = good ] || {{ echo no libfoo >&2; exit 1; }}; sleep 0.05; [ {n} != 3 ]"
    status = answer("run", campaign(script, 30, n="{ min = 1, max = 30 }"), *bed.flags)
    assert (status["measured"], status["failed"], status["hosts"]["bad"]["state"]) == (29, 1, "set-aside")
    assert any("bad was set aside" in note and "no libfoo" in note for note in status["notes"])


def test_a_configuration_that_kills_its_worker_is_blamed_alone(bed):
    bed.add("node")
    script = "sleep 0.1; [ {n} != 3 ] || kill -9 $(cut -d' ' -f4 /proc/$PPID/stat); sleep 0.2"
    answer("run", campaign(script, n="{ min = 1, max = 8 }"), *bed.flags, "--slots", 3)
    assert {row["n"]: row["status"] for row in table("export", "c.perfcamp") if row["status"] != "ok"} == {
        "3": "lost"
    }
    assert sum(row["n"] == "3" for row in runs()) == 3


def test_a_host_joins_late_and_with_none_left_the_campaign_waits_and_can_resume(bed):
    host = bed.add("node")
    host.kill_sshd()
    with running(campaign("sleep 0.2; : {n}", 99), *bed.flags, "--wait", "12s", "--lease", "10s") as process:
        assert any("node: down" in line for line in process.stdout)
        host.start()
        assert eventually(lambda: answer("status", "c.perfcamp")["measured"])
        host.kill_sshd()
        output = process.communicate()[0]
    assert (process.returncode, "No host could be used for 12 s" in output) == (1, True)
    status = answer("status", "c.perfcamp")
    assert (status["state"], status["failed"]) == ("interrupted", 0)
    host.start()
    assert answer("run", campaign("sleep 0.2; : {n}", status["measured"] + 1), *bed.flags)["failed"] == 0


def test_dask_runs_on_the_stub_for_psutil():
    code = """
import asyncio, sys
from perfcamp.agents.remote import psutil_stub
sys.modules["psutil"] = psutil_stub
import dask, distributed
from perfcamp.agents.remote.quiet import SETTINGS, QuietWorker
async def main():
    with dask.config.set(SETTINGS):
        async with (
            distributed.Scheduler(host="127.0.0.1", dashboard_address="127.0.0.1:0") as scheduler,
            QuietWorker(scheduler.address, host="127.0.0.1", memory_limit=0) as worker,
            distributed.Client(scheduler.address, asynchronous=True) as client,
        ):
            worker.monitor.update()
            await worker.heartbeat()
            print(await client.submit(abs, -3))
asyncio.run(main())"""
    assert (
        subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True).stdout == "3\n"
    )


def test_a_proxy_command_goes_through_a_shell(bed):
    host = bed.add("node")
    relay = f"ssh -F {bed.config} -W {host.address}:{host.port} $JUMP"
    bed.add("jump")
    with bed.config.open("a") as config:
        config.write(f"Host node\n  ProxyCommand env JUMP=jump sh -c '{relay}' 2>$PWD/proxied\n")
    assert answer("check", campaign(), *bed.flags)["ok"]
    assert Path("proxied").exists()
    write("config", "ProxyCommand true\nConnectTimeout 600")
    assert (
        "cannot connect"
        in perfcamp("check", "c.toml", "--hosts", "node", "--ssh-config", "config", code=1).stdout
    )
