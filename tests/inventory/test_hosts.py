import os
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.common import SHARED
from perfcamp.inventory.errors import InputError
from perfcamp.inventory.hosts.known_hosts import known_keys
from perfcamp.inventory.hosts.listing import read_hosts
from perfcamp.inventory.hosts.ssh_config import SshConfig
from tests.support import require, require_tools, write

CONFIG = """
Host inner*
  Include {folder}/inner
  ProxyJump me@first:2200,second
Host gate? !gate2
  Port=2222
Include {folder}/conf.d/*
Match host far.example
  User matched
Host *
  User everyone
"""


def test_names_on_the_command_line():
    hosts = read_hosts("node1, me@node2:2222,[::1]:22,").ssh
    found = [(one.address, one.user, one.port) for one in hosts.values()]
    assert found == [("node1", None, None), ("node2", "me", 2222), ("::1", None, 22)]


@pytest.mark.parametrize(
    "text",
    [
        "[defaults]\nuser = 'me'\n[hosts.a]\n[hosts.b]\ncores = '2-3,5'",
        "hosts = ['me@a', { name = 'b', user = 'me', cores = [2, 3, 5] }]",
        "[[hosts]]\nname = 'a'\nuser = 'me'\n[[hosts]]\nname = 'b'\naddress = 'me@b'\ncores = [5, 3, 2]",
    ],
)
def test_the_forms_of_a_file(text):
    hosts = read_hosts(str(write("hosts.toml", text))).ssh
    assert [(one.address, one.user, one.cores) for one in hosts.values()] == [
        ("a", "me", None),
        ("b", "me", [2, 3, 5]),
    ]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "names no host"),
        ("[hosts.a]\nslot = 2", "line 2, hosts.a.slot.*\n.*'slots'"),
        ("slots = 2\nhosts = ['a']", "defaults"),
        ("[hosts.a.example.org]", "Quote it"),
        ("hosts = ['a', 'a']", "twice"),
        ("hosts = ['-oProxyCommand=x']", "not a host"),
        ("[hosts.a]\nport = 70000", "up to 65535"),
        ("[hosts.a]\ncores = 0", "which CPUs"),
        ("[slurm]\nwalltime = 60", "02:00:00"),
        ("hosts = ['a']\n[slurm]", "cannot be used with"),
        ("[pbs]\n[lsf]", "cannot be used with"),
        ("[lsf]\nwalltime = '2:00'", "hours and minutes"),
        ("[sge]\ndirectives = ['-l \"a']", "Close each quote"),
        ("[hosts.'n[1-2]']\naddress = 'a'", "names several hosts"),
    ],
)
def test_a_bad_file_is_refused(text, said):
    with pytest.raises(InputError, match=said):
        read_hosts(str(write("hosts.toml", text)))


@given(st.text("ab@:[]1,- é\0", max_size=12))
def test_any_list_is_read_or_refused(text):
    try:
        hosts = read_hosts(text).ssh
    except InputError:
        return
    assert all(one.address and one.address[0] != "-" for one in hosts.values())


@pytest.mark.parametrize("alias", ["inner1", "gate1", "gate2", "far", "other"])
def test_a_config_is_read_as_ssh_reads_it(alias):
    require_tools("ssh")
    write("inner", "User included\nHost *\n  Port 7")
    write("conf.d/1", "Host far\n  HostName %h.example  # a comment\n  HostKeyAlias old")
    path = write("config", CONFIG.format(folder=Path.cwd()))
    lines = subprocess.run(
        ["ssh", "-G", "-F", path, alias], capture_output=True, text=True, check=True
    ).stdout
    theirs, ours = dict(line.split(" ", 1) for line in lines.splitlines()), SshConfig(path).login(alias)
    assert (ours.hostname, str(ours.port), ours.user) == (theirs["hostname"], theirs["port"], theirs["user"])
    if alias == "inner1":
        assert (ours.jump.alias, ours.jump.jump.user, ours.jump.jump.known_as) == (
            "second",
            "me",
            "[first]:2200",
        )


@pytest.mark.parametrize(
    ("text", "said"),
    [("Include {}", "recursive"), ("ProxyJump gate", "circle|loop"), ("\nPort x", "config line 2")],
)
def test_a_config_that_ssh_cannot_use_is_refused(text, said):
    require_tools("ssh")
    with pytest.raises(InputError, match=said):
        SshConfig(write("config", text.format(Path("config").absolute()))).login("node")


def test_each_shared_config_gives_what_ssh_gives_or_is_refused_as_ssh_refuses_it():
    require_tools("ssh")
    require((folder := SHARED.parent / "cases" / "ssh-configs").exists(), "../shared/cases")
    for path in sorted(folder.iterdir()):
        done = subprocess.run(["ssh", "-G", "-F", path, "n", "true"], capture_output=True, text=True)
        if done.returncode:  # an older OpenSSH
            with pytest.raises(InputError, match=path.name):
                SshConfig(path).login("n")
            continue
        lines, ours = [line.split(" ", 1) for line in done.stdout.splitlines()], SshConfig(path).login("n")
        theirs = dict(lines)
        assert [ours.user, str(ours.port), ours.hostname] == [
            theirs[key] for key in ("user", "port", "hostname")
        ]
        assert (ours.jump and ours.jump.alias) == theirs.get("proxyjump")
        assert ours.keys == [Path(value).expanduser() for key, value in lines if key == "identityfile"]
        assert (
            " ".join(map(str, ours.known_hosts))
            == f"{theirs['userknownhostsfile']} {theirs['globalknownhostsfile']}"
        )
        assert ours.agent == theirs.get("identityagent", os.environ.get("SSH_AUTH_SOCK"))
        assert ours.only_these_keys == (theirs["identitiesonly"] == "yes")
        assert ours.proxy_command == ("nc n.example.invalid 22" if "proxycommand" in theirs else None)


@pytest.mark.parametrize("has_openssh", [True, False])
def test_tokens_and_spaces_in_names_of_files(has_openssh, monkeypatch):
    require_tools("ssh")
    if not has_openssh:
        monkeypatch.setenv("PATH", "/nowhere")
    text = 'Host n\nHostName h\nUser ada\nIdentityFile "/my keys/%r@%h"\nUserKnownHostsFile /a/%h /b'
    login = SshConfig(write("config", text + "\nProxyJump me@gate:2\nHost gate\nHostName g")).login(
        "n", port=7
    )
    assert (login.keys, login.known_hosts[:2]) == ([Path("/my keys/ada@h")], [Path("/a/h"), Path("/b")])
    assert (login.known_as, login.jump.user, login.jump.known_as) == ("[h]:7", "me", "[g]:2")


def test_known_hosts_have_patterns_and_markers():
    path = write(
        "known",
        "# a b c\n*.lab,!bad.lab ssh-rsa one\nbroken\n@revoked * ssh-rsa two\n[x.lab]:2 ssh-rsa three",
    )
    found = {
        name: [one.key for one in known_keys(name, [path, Path("none")])]
        for name in ("x.lab", "bad.lab", "[x.lab]:2")
    }
    assert found == {"x.lab": ["one", "two"], "bad.lab": ["two"], "[x.lab]:2": ["two", "three"]}


@pytest.mark.parametrize(
    ("given", "names"),
    [
        ("node[0-1]", ["node0", "node1"]),
        ("n[08-10,3],ada@gpu[1]:22 x", ["n08", "n09", "n10", "n3", "ada@gpu1:22", "x"]),
        ("r[1-2]n[1-2].lab", ["r1n1.lab", "r1n2.lab", "r2n1.lab", "r2n2.lab"]),
        ("[::1]:22", ["[::1]:22"]),
    ],
)
def test_ranges_of_hosts(given, names):
    assert list(read_hosts(given).ssh) == names


@pytest.mark.parametrize(("given", "said"), [("n[1-999999999]", "more than 1,000"), ("n[3-1]", "not a host")])
def test_a_bad_range_is_refused_quickly(given, said):
    with pytest.raises(InputError, match=said):
        read_hosts(given)


def test_a_hosts_variables_are_laid_over_the_defaults():
    text = "[defaults]\nenv = { A = 1, B = 'b' }\n[hosts.'n[1-2]']\n[hosts.n3]\nenv = { B = 'own' }"
    found = {name: host.env for name, host in read_hosts(str(write("h.toml", text))).ssh.items()}
    assert found == {"n1": {"A": "1", "B": "b"}, "n2": {"A": "1", "B": "b"}, "n3": {"A": "1", "B": "own"}}


@pytest.mark.parametrize(
    ("written", "seconds"), [("90s", 90), ("2:30", 150), ("02:00:00", 7200), ("1-01:01", 90060), ("0:00", 0)]
)
def test_walltimes_are_read_as_slurm_reads_them(written, seconds):
    assert read_hosts(str(write("h.toml", f"[slurm]\nwalltime = '{written}'"))).jobs.walltime == seconds


@pytest.mark.parametrize(
    ("line", "needs_openssh"),
    [
        ("KexAlgorithms curve25519-sha256", True),
        ("Ciphers aes256-ctr", True),
        ("ProxyCommand exec nc %h %p", True),
        ("AddressFamily inet6", True),
        ("ForwardAgent yes\nServerAliveInterval 5\nUser ada\nLocalForward 1 x:2\nBatchMode yes", False),
    ],
)
def test_a_setting_that_paramiko_would_ignore_calls_for_openssh(line, needs_openssh):
    require_tools("ssh")
    assert SshConfig(write("config", line)).login("node").needs_openssh == needs_openssh
