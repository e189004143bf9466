"""Stored data opens. `tests/data` holds a store and a model file of each format version."""

import json
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from perfcamp.inventory.campaigns import fingerprint
from perfcamp.inventory.campaigns.definition import load_campaign
from perfcamp.inventory.errors import InputError
from perfcamp.orchestrator import model as model_format
from perfcamp.orchestrator.campaign import Campaign
from perfcamp.orchestrator.errors import StoreError
from perfcamp.orchestrator.model import Model
from perfcamp.orchestrator.store import migrations, schema
from perfcamp.orchestrator.store.reader import StoreReader
from perfcamp.orchestrator.store.writer import Store
from tests.support import ROOT, answer, perfcamp, table, write

DATA = ROOT / "tests" / "data"


def stored_campaign(version=schema.VERSION):
    Path("old").mkdir()
    return shutil.copy(DATA / f"store-{version}.sqlite", "old/store.sqlite")


@pytest.mark.parametrize("version", range(1, schema.VERSION + 1))
@pytest.mark.slow
def test_a_store_of_each_version_opens_whole_and_resumes(version):
    stored_campaign(version)
    before = table("export", "old", "--runs")
    purposes = Counter(row["purpose"] for row in before)
    assert [purposes[name] for name in ("measure", "import", "reference")] == [
        23,
        version > 1,
        3 * (version > 2),
    ]
    assert {row["status"] for row in before} == {"ok", "failed"}
    campaign = (
        (DATA / "campaign.toml").read_text().replace("max_configurations = 12", "max_configurations = 14")
    )
    status = answer("run", write("c.toml", campaign), "--dir", "old")
    assert status["measured"] + status["failed"] == 14
    after = table("export", "old", "--runs")[:23]
    assert [{name: row[name] for name in before[0]} for row in after] == before[:23]


def tables(path):
    with closing(sqlite3.connect(path)) as database:
        names = database.execute("SELECT name FROM sqlite_master WHERE name NOT LIKE 'sqlite%'").fetchall()
        query = "SELECT name, type FROM pragma_table_info(?)"
        return {name: set(database.execute(query, name)) for name in names}


@pytest.mark.parametrize("version", range(1, schema.VERSION))
def test_an_upgraded_store_has_the_tables_of_a_new_one_and_reading_changes_nothing(version):
    path = Path(stored_campaign(version))
    before = path.read_bytes(), answer("status", "old"), table("export", "old", "--output")
    assert path.read_bytes() == before[0]
    Store(Path("old")).close()
    Campaign(DATA / "campaign.toml", "new").close()
    assert tables(path) == tables("new/store.sqlite")
    assert (answer("status", "old"), table("export", "old", "--output")) == before[1:]


def test_an_upgrade_that_fails_halfway_leaves_the_store_as_it_was(monkeypatch):
    def full_disk(*_):
        raise sqlite3.OperationalError("database or disk is full")

    before = tables(path := stored_campaign(3))
    with monkeypatch.context() as patch:
        patch.setattr(migrations, "_part", full_disk)
        with pytest.raises(StoreError, match="What was stored is safe"):
            Store(Path("old"))
    assert tables(path) == before
    assert len(table("export", "old")) == 12


def test_an_old_store_opens_with_a_fit_of_an_earlier_kind_and_is_refused_without_its_status():
    def change(statement):
        with closing(sqlite3.connect(path)) as database, database:
            assert database.execute(statement).rowcount == 1

    path = stored_campaign(2)
    change("UPDATE campaign SET value = json_remove(value, '$.mark') WHERE key = 'fit'")
    assert len(table("export", "old")) == 12
    change("DELETE FROM campaign WHERE key = 'status'")
    with pytest.raises(InputError, match="is damaged and cannot be read: its records are damaged"):
        Store(Path("old"))


def test_rewording_a_message_keeps_no_campaign_from_resuming(monkeypatch):
    stored_campaign()
    monkeypatch.setattr(fingerprint, "_PHRASES", dict.fromkeys(fingerprint._PHRASES, "reworded {name}"))
    with Campaign(DATA / "campaign.toml", "old") as campaign:
        assert (campaign.notices, campaign.status.measured) == ([], 11)


@pytest.mark.parametrize("version", [*range(1, model_format.VERSION + 1), "1-gp"])
def test_a_model_of_each_version_predicts(version):
    model = Model.load(DATA / f"model-{version}.json")
    assert model.predict([{"n": n, "mode": "b", "fast": True} for n in (2, 9)]) == pytest.approx(
        [30, 30], rel=1e-3
    )


def test_a_model_that_started_from_another_predicts():
    model = Model.load(DATA / "model-4-transfer.json")
    assert model.predict([{"n": 2, "mode": "b", "fast": True}]) == pytest.approx([60], rel=0.05)


def test_a_stored_comparison_opens_whole():
    Path("old").mkdir()
    shutil.copy(DATA / "comparison-5.sqlite", "old/store.sqlite")
    found = answer("status", "old")
    assert (found["verdict"], found["regions"][0]["where"]) == ("regressed", "a")
    assert len(table("export", "old", "--runs")) == found["runs"]
    perfcamp("report", "old")


def test_newer_formats_are_refused():
    with closing(sqlite3.connect(stored_campaign())) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="Upgrade"):
        StoreReader(Path("old"))
    with pytest.raises(InputError, match="Upgrade"):
        Model.load(write("m.json", json.dumps({"format": "perfcamp-model", "version": 99})))


@pytest.mark.parametrize(
    "text", ["", "[]", "{}", "[" * 100_000, '{"format": "perfcamp-model", "version": 1}'], ids=len
)
def test_a_damaged_model_is_refused(text):
    with pytest.raises(InputError, match="not a perfcamp model"):
        Model.load(write("m.json", text))


def test_a_file_that_is_no_store_is_refused():
    write("old/store.sqlite", "some other file" * 100)
    with pytest.raises(InputError, match="cannot be read"):
        StoreReader(Path("old"))


def test_a_campaign_keeps_the_reading_of_its_feature_model_that_it_was_begun_with():
    features = '<alt name="G"><feature name="A"/></alt><feature name="B"/><feature name="C"/>'
    write("m.xml", f'<featureModel><struct><and name="R">{features}</and></struct></featureModel>')
    text = "space = 'm.xml'\n[system]\nrun = 'true {*}'\n[measure]\nrepeats = 1\n[stop]\nrule = 'budget'\n"
    with Campaign(load_campaign(write("c.toml", text), old_reading=True)) as campaign:
        for _ in range(3):
            campaign.tell(campaign.ask(), {"time": 1, "cpu": 1, "memory": 1})
    done = perfcamp("run", "c.toml", "--json")
    assert (json.loads(done.stdout)["measured"], "misread its feature model" in done.stderr) == (12, True)
    assert answer("best", "c.perfcamp", "--confirm", "-n", 1, "--turns", 2)["confirmed"]
    assert answer("run", "c.toml", "--dir", "new")["measured"] == 8


def test_the_factors_that_an_old_store_had_for_a_drift_stay_with_its_runs():
    path = stored_campaign(9)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE runs SET started = id, host = iif(id % 2, 'a', 'b')")
        periods = {"a": [[None, 6, 0.8], [10, None, 1.25]], "b": [[None, None, 2]]}
        metric = json.loads(database.execute("SELECT learned FROM layout").fetchone()[0])[0]
        database.execute("DELETE FROM calibration")
        database.execute(
            """INSERT INTO calibration VALUES ('[]', '"a"', '{}', ?, '0')""", (json.dumps({metric: periods}),)
        )
        numbers = [number for (number,) in database.execute("SELECT id FROM runs ORDER BY id")]
    runs = zip(numbers, table("export", "old", "--runs"), strict=False)
    found = {
        number: float(run["_factor"])
        for number, run in runs
        if run["_factor"] and run["purpose"] == "measure"
    }
    assert len(found) > 15
    assert found == pytest.approx(
        {n: 2 if n % 2 == 0 else 0.8 if n <= 6 else 1 if n < 10 else 1.25 for n in found}
    )
