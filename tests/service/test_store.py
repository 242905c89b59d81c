"""The queue's rules, on both databases, with the test playing the workers."""

import io
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    Bundle,
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from hingeon.core.errors import RefusalError
from hingeon.core.results import Failure
from hingeon.service.intake import Intake
from hingeon.service.schemas import JobRequest
from hingeon.worker.errors import UnavailableError
from hingeon.worker.runners.protocol import Finished, Planned
from hingeon.worker.settings import Settings
from hingeon.worker.store import jobs, roster, steps, uploads
from hingeon.worker.store.blobs import open_blobs
from hingeon.worker.store.database import Database
from hingeon.worker.store.sweep import sweep
from hingeon.worker.store.uploads import Incoming

FAILURE = Failure(code="runner_crashed", detail="It died.")
DAY = 86_400


class Store:
    def __init__(self, configured):
        self.db, self.root = Database(configured), configured.local("uploads")
        self.db.migrate()
        self.intake = Intake(configured, self.db, open_blobs(configured))
        self.ahead = 0
        """Seconds by which the test has moved the clock on."""

    def __call__(self, function, *arguments, **options):
        with self.db.write() as tx:
            tx.now += self.ahead
            return function(tx, *arguments, **options)

    def submit(self, owner="ada", data=b"data", **fields):
        model = Incoming.of("model", "model", io.BytesIO(b"model"))
        dataset = Incoming.of("dataset", "data", io.BytesIO(data))
        return self.intake.job(owner, JobRequest(**fields), model, dataset).id

    def claim(self, build="one"):
        return self(steps.claim, build, 10)

    def perform(self, lease, shards=3):
        if lease.step.kind == "prepare":
            planned = Planned(plan="", summary="{}", shards=[(None, 1), *[(0, 1)] * (shards - 1)])
            self(steps.save_plan, lease, planned)
        elif lease.step.kind == "shard":
            self(steps.save_output, lease, b"%d" % lease.step.position)
        else:
            merged = repr(self(steps.outputs, lease.job.id))
            self(steps.save_results, lease, Finished(results=[merged]))

    def work(self):
        while lease := self.claim():
            self.perform(lease)

    def sweep(self, after, retention_days=None):
        self.ahead += after
        self(sweep, retention_days)
        self.intake.empty_trash()

    def job(self, job_id, owner="ada"):
        return self(jobs.get, owner, job_id)

    def files(self):
        return sorted(path.read_bytes() for path in self.root.glob("*/*"))


@pytest.fixture(params=["sqlite", "postgresql"])
def configured(request, tmp_path):
    url = request.param == "postgresql" and request.getfixturevalue("postgres").new_database()
    return Settings(data_dir=tmp_path, database_url=url or None, storage_url=None)


@pytest.fixture
def store(configured):
    store = Store(configured)
    yield store
    store.db.close()


def test_a_schema_from_a_newer_version_is_left_alone(store):
    store(lambda tx: tx.run("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(UnavailableError, match="newer"):
        store.db.migrate()


def test_racing_workers_never_claim_the_same_step(configured, store):
    submitted = [store.submit() for _ in range(20)]

    def claim_all(_):
        claimed = []
        with closing(Database(configured)) as db:
            while True:
                with db.write() as tx:
                    if not (lease := steps.claim(tx, "one", 60)):
                        return claimed
                claimed.append(lease.job.id)

    with ThreadPoolExecutor(4) as threads:
        assert sorted(id_ for ids in threads.map(claim_all, range(4)) for id_ in ids) == submitted


def test_owners_take_turns_whatever_their_backlog(store):
    backlog = [store.submit("ada") for _ in range(5)]
    late = store.submit("bob")
    served = []
    while lease := store.claim():
        served.append(lease.job.id)
        store.perform(lease)
    assert served[1:10:2] == [late] * 5
    assert served[0:10:2] == backlog


def test_a_free_slot_goes_to_the_owner_with_the_fewest_running(store):
    hers = [store.submit("ada") for _ in range(3)]
    assert store.claim().job.id == hers[0]
    his = store.submit("bob")
    for _ in range(5):
        lease = store.claim()
        assert lease.job.id == his
        store.perform(lease)


def test_a_worker_that_lost_its_lease_changes_nothing(store):
    job_id = store.submit()
    stale = store.claim()
    store.sweep(after=9)
    assert store.claim() is None
    store.sweep(after=2)
    current = store.claim()
    store(steps.fail, stale, FAILURE)
    assert not store(steps.renew, stale, 10)
    store.perform(current)
    store.work()
    assert store.job(job_id).status == "succeeded"


def test_three_crashes_fail_only_that_method_and_twenty_lost_workers_the_job(store):
    job_id = store.submit()
    for _ in range(2):
        store.perform(store.claim())
    for _ in range(steps.MOST_CRASHES):
        store(steps.crash, store.claim(), FAILURE)
    assert store(steps.outputs, job_id) == [b"0", FAILURE, FAILURE]
    for _ in range(steps.MOST_LOSSES):
        assert store.claim().step.kind == "finish"
        store.sweep(after=11)
    assert "worker_lost" in store.job(job_id).error


def test_a_timeout_counts_neither_the_queue_nor_parallel_steps_twice(store):
    job_id = store.submit(timeout=10)
    store.ahead += 1000
    store.perform(store.claim())
    first, second = store.claim(), store.claim()
    store.ahead += 7
    store.perform(first)
    assert store(steps.renew, second, 10)
    store.ahead += 4
    assert not store(steps.renew, second, 10)
    assert "timeout" in store.job(job_id).error


def test_a_plan_is_left_to_its_own_build_and_made_again_once_that_is_gone(store):
    store.submit()
    store(roster.attend, "worker", "old", 1, 10)
    store.perform(store.claim("old"))
    store.perform(store.claim("old"))
    assert store.claim("new") is None
    store(roster.leave, "worker")
    lease = store.claim("new")
    assert (lease.step.kind, lease.job.plan) == ("prepare", None)
    assert store(steps.outputs, lease.job.id) == []


def test_nothing_expires_unless_a_retention_is_set_and_then_only_what_has_ended(store):
    ended = store.submit(data=b"old")
    store.intake.dataset("ada", Incoming.of("dataset", "data", io.BytesIO(b"kept")))
    store.work()
    waiting = store.submit(data=b"needed")
    store.sweep(after=1000 * DAY)
    store.sweep(after=0, retention_days=1001)
    assert store.files() == [b"kept", b"model", b"needed", b"old"]
    store.sweep(after=0, retention_days=30)
    assert store.files() == [b"model", b"needed"]
    assert store.job(waiting).status == "queued"
    with pytest.raises(RefusalError):
        store.job(ended)


def test_bytes_written_by_a_process_that_died_are_cleared_away(store):
    uploads.write(store.db, store.intake.blobs, Incoming.of("dataset", "d", io.BytesIO(b"orphan")))
    store.sweep(after=0)
    assert store.files() == [b"orphan"]  # Its request may still be under way.
    store(lambda tx: tx.run("UPDATE trash SET due_at = due_at - :day", day=DAY))
    store.sweep(after=0)
    assert store.files() == []


def test_the_job_life_cycle(store):
    ranks = {"queued": 0, "running": 1, "succeeded": 2, "failed": 2, "canceled": 2}

    class LifeCycle(RuleBasedStateMachine):
        """Callers and workers act in any order, and workers act on leases long since lost."""

        submitted = Bundle("submitted")

        def __init__(self):
            super().__init__()
            self.seen, self.leases = {}, []

        @initialize(target=submitted)
        def start(self):
            return self.submit("ada", b"a")

        @rule(
            target=submitted,
            owner=st.sampled_from(["ada", "bob"]),
            data=st.sampled_from([b"a", b"b"]),
        )
        def submit(self, owner, data):
            job_id = store.submit(owner, data)
            self.seen[job_id, owner] = store.job(job_id, owner)
            return job_id, owner

        @rule()
        def claim(self):
            self.leases += filter(None, [store.claim()])

        @rule(count=st.integers(1, 4))
        def work(self, count):
            for _ in range(count):
                if lease := store.claim():
                    self.leases.append(lease)
                    store.perform(lease)

        @rule(
            back=st.integers(0, 4),
            act=st.sampled_from(["perform", "renew", "release", "crash", "fail"]),
        )
        def report(self, back, act):
            for lease in self.leases[::-1][back : back + 1]:
                extra = {"renew": [10], "crash": [FAILURE], "fail": [FAILURE]}.get(act, [])
                store.perform(lease) if act == "perform" else store(
                    getattr(steps, act), lease, *extra
                )

        @rule()
        def lose_the_workers(self):
            store.sweep(after=11)

        @rule(job=submitted)
        def cancel(self, job):
            store(jobs.end, job[0], "canceled")

        @rule(job=submitted)
        def delete(self, job):
            store(jobs.delete, job[0])
            self.seen.pop(job, None)

        @rule(job=submitted)
        def delete_its_dataset(self, job):
            with suppress(KeyError, RefusalError):
                store(uploads.delete, job[1], self.seen[job].dataset_id)

        @invariant()
        def jobs_only_move_forward_and_keep_their_files(self):
            store.intake.empty_trash()
            for key, before in self.seen.items():
                self.seen[key] = job = store.job(*key)
                assert ranks[job.status] >= ranks[before.status]
                assert before.progress <= job.progress <= 1
                assert job == before or before.finished_at is None
                assert (job.error is not None) == (job.status == "failed")
                if job.finished_at is None:
                    folders = [file["folder"] for file in json.loads(job.files).values()]
                    assert all((store.root / folder / "0").exists() for folder in folders)

        def teardown(self):
            """However it went, every job can end, with each shard merged exactly once."""
            store.sweep(after=11)
            store.work()
            whole = [[b"0", a, b] for a in (b"1", FAILURE) for b in (b"2", FAILURE)]
            for job_id, owner in self.seen:
                job = store.job(job_id, owner)
                assert job.finished_at
                assert job.status != "succeeded" or store(jobs.result, job_id, 0) in map(
                    repr, whole
                )
                store(jobs.delete, job_id)
            store.sweep(after=0)
            assert store.files() == []

    quick = settings(
        max_examples=20,
        stateful_step_count=25,
        derandomize=True,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(LifeCycle, settings=quick)
