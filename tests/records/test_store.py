import json
import os
import time

import pytest

from evalbot.errors import UsageError
from evalbot.records.freshness import runs_of
from evalbot.records.store.runs import Store
from evalbot.results import Report
from evalbot.results.recorded import RecordedRun
from tests.support.projects import one_step, returning
from tests.support.records import jsonl, project_of, recorded
from tests.support.repos import settings

ROUTED = {"workflow": "support", "steps": {"ticket": {"output": 1}, "route": {"output": 2}}}


def stored(repo):
    return sorted(repo.root.glob(".evalbot/runs/*"))


@pytest.fixture
def store(tmp_path):
    store = Store(tmp_path)
    store.save(RecordedRun(id="run_aaaa1111", workflow="w", source="exec"))
    store.save(RecordedRun(id="run_bbbb1111", workflow="w", source="exec"))
    store.save_report(Report(id="evr_cccc2222", command="run"))
    return store


@pytest.mark.parametrize(
    ("address", "kind", "found"),
    [
        ("@1", None, "evr_cccc2222"),
        ("@3", None, "run_aaaa1111"),
        ("@1", "recorded", "run_bbbb1111"),
        ("run_aaaa1111", None, "run_aaaa1111"),
        ("b1111", None, "run_bbbb1111"),
        ("2222", "report", "evr_cccc2222"),
    ],
)
def test_addresses(store, address, kind, found):
    assert store.find(address, kind).id == found


@pytest.mark.parametrize(
    ("address", "kind", "said"),
    [
        ("1111", None, "could be run_bbbb1111 or run_aaaa1111"),
        ("222", None, "at least the last 4"),
        ("@0", None, "is no address"),
        ("@2", "report", "only 1"),
        ("9999", None, "neither a run nor a file"),
        ("2222", "recorded", "is a run of evals"),
    ],
)
def test_an_address_that_names_no_one_run_says_why(store, address, kind, said):
    with pytest.raises(UsageError, match=said):
        store.find(address, kind)


def test_a_path_is_an_address_and_other_files_stay_unread(store, tmp_path):
    oldest, *others = sorted(tmp_path.glob(".evalbot/runs/*"))
    for path in others:
        path.write_text("{")
    assert store.find(str(oldest)).id == store.find("@3").id == "run_aaaa1111"
    assert store.warnings == []


def test_run_and_check_store_private_reports(repo):
    one_step(repo, returning("half \ud83d"), [{"present": True}]).commit()
    ids = [repo.run().json["id"], repo.check().json["id"]]
    assert [report.id for report in Store(repo.root).reports()] == ids[::-1]
    assert {path.stat().st_mode & 0o777 for path in stored(repo)} == {0o600}
    assert repo.git("status", "--porcelain") == ""


def test_dry_runs_and_invalid_files_store_nothing(repo):
    assert one_step(repo, returning(1), [{"equals": 1}]).run("--dry-run").code == 0
    assert one_step(repo, returning(1), []).run().code == 2
    assert stored(repo) == []


def test_a_failure_to_store_is_only_a_warning(repo):
    ran = one_step(repo, returning(1), [{"equals": 1}]).write({".evalbot": "a file"}).run()
    assert ran.code == 0
    assert "was not stored" in ran.json["warnings"][-1]


def test_damaged_and_newer_records_are_named_and_the_rest_is_listed(support):
    support.evalbot("exec", "support")
    support.evalbot("exec", "support")
    cut, newer, wrong, _ = stored(support)
    cut.write_bytes(cut.read_bytes()[:50])
    newer.write_text(json.dumps(json.loads(newer.read_text()) | {"format": 2}))
    wrong.write_text(json.dumps(json.loads(wrong.read_text()) | {"steps": 3}))
    listed = support.evalbot("runs", "--json").json
    assert len(listed["runs"]) == 1
    causes = (wrong, "`steps`"), (newer, "upgrade evalbot"), (cut, "damaged")
    for warning, (path, cause) in zip(listed["warnings"], causes, strict=True):
        assert path.name in warning
        assert cause in warning


def test_runs_lists_both_kinds_newest_first(support):
    assert "evalbot exec" in support.evalbot("runs").out
    support.evalbot("exec", "support")
    support.write({"workflows/w.yaml": {"steps": {"s": returning(1)}}})
    support.write({"evals/w/e.yaml": {"step": "s", "expect": [{"equals": 1}]}}).run()

    def kinds(*flags):
        return [run["kind"] for run in support.evalbot("runs", "--json", *flags).json["runs"]]

    assert kinds() == ["report", "recorded", "recorded"]
    assert kinds("--workflow", "w") == ["report"]
    assert kinds("--workflow", "support", "--limit", "1") == ["recorded"]
    assert "1 passed" in support.evalbot("runs").out


def test_pruning_goes_by_when_it_was_stored_and_stays_in_evalbots_folder(repo):
    line = {"workflow": "w", "steps": {"s": {"output": 1}}, "created": "2001-01-01T00:00:00Z"}
    one_step(repo, returning(1), [{"equals": 1}], config={"retention_days": 2, "runs": ["kept"]})
    repo.write({"kept/a.jsonl": jsonl(line | {"trigger": 1}), "old.jsonl": jsonl(line)})
    old, new = (f".evalbot/cache/{digit * 64}.json" for digit in "01")
    repo.write({old: "{}", new: "{}"}).run()
    aged = [*stored(repo), repo.root / old, repo.root / "kept/a.jsonl"]
    repo.evalbot("import", "old.jsonl")
    for path in aged:
        os.utime(path, (time.time() - 3 * 86400,) * 2)
    repo.run()
    assert [path.exists() for path in aged] == [False, False, True]
    assert (repo.root / new).exists()
    assert len(recorded(repo)) == 2


def test_the_settings_folders_are_read_with_stable_ids(support):
    support.write({"evalbot.yaml": settings(runs=["runs"], tools={"slack.post": {}})})
    support.write({"runs/a.jsonl": jsonl(ROUTED, ROUTED) + b'{"work', "runs/README.md": "notes"})
    store = Store(support.root)
    ids = [run.id for run in store.recorded(project_of(support))]
    assert store.warnings == ["runs/a.jsonl:3: not valid JSON: it is cut off"]
    assert len(set(ids)) == 2
    assert ids == [run.id for run in recorded(support)]
    support.evalbot("import", "runs/a.jsonl")
    assert ids == [run.id for run in recorded(support)]


def count_of_runs(repo, key):
    project = project_of(repo)
    return len(runs_of(key, project.workflows["support"], project, recorded(repo)))


def test_a_run_is_current_until_the_step_itself_changes(support):
    support.evalbot("exec", "support")
    assert (count_of_runs(support, "route"), count_of_runs(support, "notify")) == (2, 1)
    support.replace("workflows/support.yaml", "if: steps.route.output.page", "if: inputs.limit")
    support.replace("evalbot.yaml", '"mode": "local"', '"mode": "local", "timeout": 9')
    assert (count_of_runs(support, "route"), count_of_runs(support, "notify")) == (2, 1)
    support.replace("workflows/support.yaml", "> inputs", ">= inputs")
    assert (count_of_runs(support, "route"), count_of_runs(support, "ticket")) == (0, 2)


def test_an_import_is_current_unless_it_lacks_what_the_step_reads(support):
    alone = {"workflow": "support", "steps": {"route": {"output": 2}}}
    support.write({"a.jsonl": jsonl(ROUTED, alone)}).evalbot("import", "a.jsonl")
    support.replace("workflows/support.yaml", "> inputs", ">= inputs")
    assert (len(recorded(support)), count_of_runs(support, "route")) == (2, 1)
