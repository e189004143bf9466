"""No secret is in anything that perfcamp writes or prints, and no copy is more readable than its original."""

import os
import shutil
import sqlite3
import subprocess
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import perfcamp as api
from perfcamp.agents.masking import Secrets
from perfcamp.inventory.campaigns.secrets import SECRET_RULE, is_secret
from tests.support import ROOT, answer, perfcamp, table, write

# Each value has this in it. The program gets the right ones, or it fails in every configuration.
PLANTED = "hush"
FROM_THE_HOST = {
    "API_TOKEN": "hush-argument-1",
    "TEMPLATE_SECRET": "hush-template-2",
    "BUILD_PASSWORD": "hush-build-3",
    "INHERITED_KEY": "hush-inherited-4",
    "DATABASE_URL": "postgres://me:hush-url-5@db/x",
    "RENAMED": "hush-renamed-6",
    "LICENCE_SERVER": "hush-unsecret-7",
}
CAMPAIGN = """
[options]
n = [1, 2, 3, 4]
[baseline]
n = 1
[system]
shell = true
files = ["app.sh"]
setup = "echo {$API_TOKEN}; touch {_data}/x"
build = "cat build.conf; touch app"
build_templates = ["build.conf.in"]
templates = ["app.conf.in"]
service = "echo $DB_PASSWORD; exec sleep 1000"
run = "INLINE_TOKEN=hush-inline-8 sh app.sh {n} {$API_TOKEN} {$LICENCE_SERVER} hush-literal-9 {_data}"
env = { DB_PASSWORD = "hush-literal-9", OTHER_PASSWORD = "{$RENAMED}" }
[metrics.cost]
json = "cost"
[learn]
metric = "cost"
[measure]
repeats = 1
"""
PROGRAM = """
all="$2 $(cat app.conf build.conf) $INHERITED_KEY $DATABASE_URL $OTHER_PASSWORD $INLINE_TOKEN $DB_PASSWORD $4"
[ "$(echo "$all $3" | grep -o 'h[u]sh-[a-z]*-[0-9]' | sort -u | wc -l)" = 9 ] || exit 9
echo "$all"; echo "$all" >&2
printf %s "$2" >&2; head -c 4085 /dev/zero | tr '\\0' . >&2
[ $1 = 3 ] && exit 1
[ $1 = 4 ] && echo "{\\"cost\\": \\"$2\\"}" && exit
echo '{"cost": COST}'
"""


def plant(folder, cost):
    write(f"{folder}/app.sh", PROGRAM.replace("COST", str(cost)))
    write(f"{folder}/app.conf.in", "token = {$TEMPLATE_SECRET}\n")
    write(f"{folder}/build.conf.in", "{$BUILD_PASSWORD}\n")
    return write(f"{folder}/c.toml", CAMPAIGN)


def files_with(text, *folders):
    def content(path):
        if not zipfile.is_zipfile(path):
            return path.read_bytes()
        with zipfile.ZipFile(path) as archive:
            return b"".join(map(archive.read, archive.namelist()))

    paths = (path for folder in folders for path in Path(folder).rglob("*") if path.is_file())
    return sorted(str(path) for path in paths if text.encode() in content(path))


@pytest.mark.slow
def test_a_secret_by_any_route_is_in_no_byte_that_is_written_or_printed(monkeypatch):
    for name, value in FROM_THE_HOST.items():
        monkeypatch.setenv(name, value)
    old, new = plant("old", 100), plant("new", 300)
    commands = [
        ("run", old, "--verbose"),
        ("run", old, "--json"),
        ("status", "c.perfcamp", "--verbose"),
        ("export", "c.perfcamp", "--output"),
        ("export", "c.perfcamp", "--output", "--xlsx", "runs.xlsx"),
        ("best", "c.perfcamp", "--confirm", "--turns", 2),
        ("report", "c.perfcamp", "--svg", "plots"),
        ("check", old, "--json"),
        ("try", old, "n=1", "--keep", "kept"),
        ("try", old, "n=3", "--json"),
        ("try", old, "n=4"),
        ("compare", old, new, "--markdown", "s.md", "--junit", "s.xml", "--html", "s.html"),
        ("run", new, "--dir", "c.perfcamp"),
    ]
    done = [perfcamp(*command, code=None) for command in commands]
    assert [one.returncode for one in done] == [0] * 9 + [1, 1, 4, 2]
    printed = "".join(one.stdout + one.stderr for one in done)
    places = [".", *map(os.environ.get, ("XDG_CACHE_HOME", "XDG_STATE_HOME", "TMPDIR"))]
    assert (PLANTED in printed, "argument-1" in printed) == (False, False)
    assert files_with(PLANTED, *places) == ["new/c.toml", "old/c.toml"]
    assert files_with("ument-1", *places) == []  # the end of one that the kept output begins in
    run = next(row for row in table("export", "c.perfcamp", "--output") if row["status"] == "ok")
    assert ('"$LICENCE_SERVER"' in run["_command"], "$INHERITED_KEY $DATABASE_URL" in run["_stdout"]) == (
        True,
        True,
    )

    # What was masked still works, once the variables are set.
    assert "variable DB_PASSWORD has changed" in perfcamp("run", "c.perfcamp", code=2).stderr
    assert subprocess.run(["kept/repeat.sh"], capture_output=True).returncode != 0
    monkeypatch.setenv("DB_PASSWORD", "hush-literal-9")
    monkeypatch.setenv("INLINE_TOKEN", "hush-inline-8")
    assert answer("run", "c.perfcamp")["measured"] == 2
    assert subprocess.run(["kept/repeat.sh"], capture_output=True).returncode == 0


def test_a_secret_in_the_exception_of_a_function_is_masked(monkeypatch):
    def fails(n):
        raise PermissionError(f"refused {os.environ['API_TOKEN']}")

    monkeypatch.setenv("API_TOKEN", "hush-1234")
    result = api.run({"options": {"n": [1]}}, measure=fails, progress=False)
    assert result.runs()["_reason"][0] == "raised PermissionError: refused $API_TOKEN"
    assert files_with(PLANTED, ".") == []


def test_a_store_that_holds_a_secret_of_its_campaign_file_loses_it_and_resumes():
    Path("old").mkdir()
    shutil.copy(ROOT / "tests/data/store-8-secret.sqlite", "old/store.sqlite")
    with closing(sqlite3.connect("old/store.sqlite")) as database:
        (text,) = database.execute("SELECT text ->> '$' FROM origin").fetchone()
    assert (PLANTED in text, PLANTED in perfcamp("export", "old", "--output").stdout) == (True, False)
    perfcamp("report", "old")
    assert answer("run", write("c.toml", text.replace("= 2", "= 3")), "--dir", "old")["measured"] == 3
    assert files_with(PLANTED, ".") == ["c.toml"]


def test_which_variables_are_secret():
    secret = (
        "API_TOKEN GITHUB_TOKEN PGPASSWORD MYSQL_PWD AWS_SECRET_ACCESS_KEY OPENAI_API_KEY db_pass TOKEN_2"
    )
    plain = "MAX_TOKENS TOKENIZERS_PARALLELISM KEY_SIZE SORT_KEY PWD SSH_AUTH_SOCK PASSWORD_FILE MONKEY"
    assert [name for name in f"{secret} {plain}".split() if is_secret(name, "abcd")] == secret.split()
    assert not any(is_secret("PASS", value) for value in ("2", "true", ""))


@given(
    st.lists(st.sampled_from(["abcd", "abcdef", "ab", "cd", "é", " ", "\n"]), max_size=12), st.integers(1, 9)
)
def test_masking_does_not_depend_on_how_the_output_is_cut(pieces, size):
    secrets, text = Secrets(SECRET_RULE).plus({"A_KEY": "abcd", "B_KEY": "abcdef"}), "".join(pieces)
    mask = secrets.stream()
    streamed = "".join(mask(text[at : at + size], False) for at in range(0, len(text), size)) + mask("", True)
    assert (streamed, "abcd" in streamed) == (secrets.masked(text), False)


def test_a_variable_that_only_the_program_knows_is_masked_where_it_is_printed_with_its_name():
    assert Secrets(SECRET_RULE).masked("+ DB_PASSWORD='hush' N=1234") == "+ DB_PASSWORD='$DB_PASSWORD' N=1234"


def test_a_password_is_masked_by_itself_and_a_result_is_not():
    variables = {
        "DB": "postgres://me:hush-1@db/x",
        "AZ": "Server=a;Password=hush-2;",
        "DBPASS": "hush-3",
        "WEB": "http://a:8080",
    }
    text = "hush-1 hush-2 hush-3 password = hush-4, MS_PER_TOKEN=12.53 PASS=1000 8080"
    masked = "$DB $AZ $DBPASS password = $password, MS_PER_TOKEN=12.53 PASS=1000 8080"
    assert Secrets(SECRET_RULE).plus(variables).masked(text) == masked


def can_others_read(path, top):
    folders = [folder for folder in path.parents if folder.is_relative_to(top)]
    return bool(path.stat().st_mode & 0o044) and all(folder.stat().st_mode & 0o011 for folder in folders)


def test_no_copy_is_more_readable_than_its_original():
    cache = Path(os.environ["XDG_CACHE_HOME"], "perfcamp")
    cache.mkdir(mode=0o755)  # as an earlier release has left it
    for name in ("private/data", "closed/named", "key", "template.in"):
        write(name, PLANTED).chmod(0o644 if "/" in name else 0o600)
    for name in ("private", "closed"):
        Path(name).chmod(0o700)
    write("public", "").chmod(0o644)
    system = (
        "files = ['private', 'closed/named', 'key', 'public']\ntemplates = ['template.in']\nbuild = 'touch a'"
    )
    write(
        "c.toml", f"# {PLANTED}\n[options]\nn = [1]\n[system]\n{system}\nrun = 'stat -c %a{{n}} key ..'"
    ).chmod(0o600)
    perfcamp("run", "c.toml")
    assert answer("try", "c.toml", "--keep", "kept")["stdout"] == "6001\n7001\n"
    for top in (Path("c.perfcamp"), Path("kept"), cache):
        copies = list(map(Path, files_with(PLANTED, top)))
        assert len(copies) >= 3
        assert [path for path in copies if can_others_read(path, top)] == []
    assert can_others_read(Path("c.perfcamp/campaign-files/public"), Path("c.perfcamp/campaign-files/public"))
