"""Logins as computing centres have them. `ssh` manages each, and paramiko alone does not."""

import getpass
import shutil
import subprocess
from pathlib import Path

import pytest

from benchmarks.testbed import call
from tests.orchestrator.clusters.support import background, campaign, runs
from tests.support import answer, eventually, perfcamp, require_tools, write

pytestmark = pytest.mark.slow


def new_key(name):
    call("ssh-keygen", "-t", "ed25519", "-N", "", "-f", name)
    return Path(name).absolute()


def add_to_config(bed, text):
    bed.config.write_text(f"{text}\n{bed.config.read_text()}")


def assert_it_runs_with_its_variable(bed, name="node"):
    add_to_config(bed, 'SetEnv LAB="a b"')
    flags = ["--hosts", name, "--ssh-config", bed.config]
    assert answer("run", campaign("echo $LAB $NODE; : {n}", 3), *flags)["measured"] == 3
    assert {row["_stdout"] for row in runs()} == {f"a b {name}\n"}


def node(bed, **settings):
    require_tools("ssh")
    return bed.add("node", sshd={"AcceptEnv": "LAB", **settings})


def test_red_hats_standard_config(bed):
    node(bed)
    bed.config.write_text(bed.config.read_text() + "Match final all\n\tGSSAPIAuthentication yes\n")
    assert_it_runs_with_its_variable(bed)


def test_a_user_certificate(bed):
    authority = new_key("authority")
    node(bed, AuthorizedKeysFile="none", TrustedUserCAKeys=f"{authority}.pub")
    call("ssh-keygen", "-s", authority, "-I", "me", "-n", getpass.getuser(), f"{bed.key}.pub")
    add_to_config(bed, f"CertificateFile {Path(shutil.move(f'{bed.key}-cert.pub', 'issued')).absolute()}")
    assert_it_runs_with_its_variable(bed)


def test_a_host_certificate_of_a_trusted_authority_and_of_no_other(bed):
    authority, key = new_key("authority"), new_key("host")
    call("ssh-keygen", "-s", authority, "-h", "-I", "node", "-n", "127.0.0.1", f"{key}.pub")
    node(bed, HostKey=key, HostCertificate=f"{key}-cert.pub")
    add_to_config(bed, "StrictHostKeyChecking no")
    bed.known_hosts.write_text(before := f"@cert-authority * {Path(f'{bed.key}.pub').read_text()}")
    assert "line 1 does not vouch for it" in perfcamp("run", campaign(), *bed.flags, code=2).stderr
    assert bed.known_hosts.read_text() == before
    bed.known_hosts.write_text(f"@cert-authority * {Path(f'{authority}.pub').read_text()}")
    assert_it_runs_with_its_variable(bed)


def test_chacha20_alone(bed):
    node(bed, Ciphers="chacha20-poly1305@openssh.com")
    assert_it_runs_with_its_variable(bed)
    assert answer("clean", *bed.flags)["hosts"]["node"]["bytes"] > 1e6


@pytest.mark.parametrize("master", ["node", "jump"])
def test_a_login_that_works_only_through_an_open_master(bed, master, tmp_path_factory):
    """The key that has opened it is then taken away, as a second factor would be used up."""
    allowed, control = (
        Path(shutil.copy(f"{bed.key}.pub", "allowed")).absolute(),
        tmp_path_factory.mktemp("c") / "s",
    )
    jump = bed.add("jump", sshd={"AuthorizedKeysFile": allowed}) if master == "jump" else None
    bed.add(
        "node", behind=jump, sshd={"AcceptEnv": "LAB", **({} if jump else {"AuthorizedKeysFile": allowed})}
    )
    bed.config.write_text(bed.config.read_text() + f"Host {master}\n  ControlPath {control}\n")
    add_to_config(bed, 'SetEnv LAB="a b"')  # which a master reads when it is opened
    with background("ssh", "-F", bed.config, "-M", "-N", master, stdin=subprocess.DEVNULL):
        assert eventually(control.exists)
        write(allowed, "")
        assert_it_runs_with_its_variable(bed)
        assert (
            "authenticating user" not in (bed.hosts[master].folder / "log").read_text()
        )  # no failed attempt
    said = perfcamp("run", "c.toml", "--dir", "later", *bed.flags, code=2).stderr
    assert f"keep `ssh {master}` open" in said


@pytest.mark.parametrize(
    ("key", "ours", "theirs"),
    [
        ("Ciphers", "aes256-ctr", "aes128-ctr"),
        ("KexAlgorithms", "ecdh-sha2-nistp256", "curve25519-sha256@libssh.org"),
    ],
)
def test_algorithms_that_the_config_rules_out_are_not_used(bed, key, ours, theirs):
    node(bed, **{key: theirs})
    add_to_config(bed, f"{key} {ours}")
    assert "Unable to negotiate" in perfcamp("run", campaign(), *bed.flags, code=2).stderr
    add_to_config(bed, f"{key} {ours},{theirs}")
    assert_it_runs_with_its_variable(bed)


def test_a_proxy_command_in_the_syntax_of_the_users_shell(bed, monkeypatch):
    require_tools("busybox")
    node(bed)
    monkeypatch.setenv("SHELL", shutil.which("bash"))
    add_to_config(bed, 'ProxyCommand busybox nc $(cat <<< "%h %p")')
    assert_it_runs_with_its_variable(bed)


def test_a_range_of_hosts_with_variables_and_software_of_their_own(bed):
    for name in ("node0", "node1"):
        bed.add(name)
    path = campaign("echo $NODE $GPU $LOADED; : {n}", 20, "prepare = ['export LOADED=on-$NODE']")
    listed = write("h.toml", "[defaults]\nenv = { GPU = 0 }\n[hosts.node0]\n[hosts.node1]\nenv = { GPU = 1 }")
    checked = answer("check", path, "--hosts", "node[0-1]", "--ssh-config", bed.config)
    assert list(checked["hosts"]) == ["node0", "node1"]
    perfcamp("run", path, "--hosts", listed, "--ssh-config", bed.config)
    assert {row["_stdout"] for row in runs()} <= {"node0 0 on-node0\n", "node1 1 on-node1\n"}
