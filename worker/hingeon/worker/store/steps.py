"""The queue itself. A job is a `prepare` step, then its shards, then a `finish` step.

A worker holds a step under a lease. Each claim raises the step's attempt number, and every later
write names that number, so a worker that has lost its lease changes nothing.
"""

import time
from dataclasses import dataclass

from hingeon.core.results import Failure
from hingeon.worker.runners.protocol import Chunk, Finished, Planned
from hingeon.worker.store import counters, jobs
from hingeon.worker.store.database import Row, Transaction

MOST_CRASHES = 3
MOST_LOSSES = 20

# The owner with the fewest steps running, then the one served longest ago; of theirs, the job that
# has waited longest. During an upgrade, a plan is left to the workers whose code made it.
_FAIREST = """
    WITH owners AS (
        SELECT owner, count(*) FILTER (WHERE state = 'running') AS busy,
            (SELECT max(served_at) FROM jobs AS past WHERE past.owner = jobs.owner) AS served_at
        FROM steps JOIN jobs ON jobs.id = job_id WHERE state IN ('ready', 'running') GROUP BY owner
    )
    SELECT steps.id FROM steps JOIN jobs ON jobs.id = job_id JOIN owners USING (owner)
    WHERE state = 'ready' AND (kind = 'prepare' OR NOT :only_new) AND (
        build IS NULL OR build = :build
        OR build NOT IN (SELECT build FROM workers WHERE alive_until > :now)
    )
    ORDER BY busy, coalesce(owners.served_at, 0),
        kind != 'finish', coalesce(jobs.served_at, created_at), position
    LIMIT 1"""
_NEXT_OF_JOB = """
    SELECT id FROM steps WHERE job_id = :job AND state = 'ready' ORDER BY position LIMIT 1"""
_HELD = "id = :id AND attempt = :attempt AND state = 'running'"


@dataclass
class Lease:
    """A claimed step, as its worker's threads share it."""

    step: Row
    job: Row
    build: str
    """Names the code of the runners that perform it."""
    claimed_at: float
    """By the database's clock."""
    began: float
    """By this process's monotonic clock."""
    progress: float = 0.0
    lost: bool = False

    @property
    def fence(self) -> dict[str, int]:
        return {"id": self.step.id, "attempt": self.step.attempt}


def any_ready(tx: Transaction, *, only_new: bool = False) -> bool:
    query = "SELECT 1 FROM steps WHERE state = 'ready' AND (kind = 'prepare' OR NOT :only_new)"
    return tx.first(f"{query} LIMIT 1", only_new=only_new) is not None


def claim(
    tx: Transaction,
    build: str,
    seconds: float,
    job_id: str | None = None,
    *,
    only_new: bool = False,
) -> Lease | None:
    """Lease for `seconds` the next step of the job named, or else the fairest one."""
    step_id = tx.value(_NEXT_OF_JOB, job=job_id) if job_id and not only_new else None
    step_id = step_id or tx.value(_FAIREST, build=build, now=tx.now, only_new=only_new)
    if step_id is None:
        return None
    step = tx.run(
        """UPDATE steps SET state = 'running', attempt = attempt + 1, lease_until = :until
        WHERE id = :id RETURNING id, job_id, kind, position, method, attempt, crashes""",
        id=step_id,
        until=tx.now + seconds,
    ).one()
    job = tx.run(
        """UPDATE jobs SET status = 'running', started_at = coalesce(started_at, :now)
        WHERE id = :id RETURNING id, model_id, dataset_id, files, request, build, plan""",
        id=step.job_id,
        now=tx.now,
    ).one()
    if job.build not in (None, build):
        # Other code made this plan, and its shards cannot be merged with ours.
        tx.run("UPDATE jobs SET build = NULL, plan = NULL WHERE id = :id", id=job.id)
        jobs.start_over(tx, job.id)
        return claim(tx, build, seconds, job.id)
    return Lease(step, job, build, tx.now, time.monotonic())


def renew(tx: Transaction, lease: Lease, seconds: float) -> bool:
    """Extend a lease and record progress. False means that the work is no longer wanted."""
    return _update(
        tx,
        lease,
        "lease_until = :until, progress = :progress",
        until=tx.now + seconds,
        progress=lease.progress,
    )


def release(tx: Transaction, lease: Lease) -> None:
    """Give a step back, through no fault of its own."""
    _update(tx, lease, "state = 'ready'")


def crash(tx: Transaction, lease: Lease, failure: Failure) -> None:
    """Try the step again in another runner, unless it has killed too many."""
    counters.add(tx, ("retries", "runner_died", 1))
    if lease.step.crashes + 1 < MOST_CRASHES:
        _update(tx, lease, "state = 'ready', crashes = crashes + 1")
    else:
        fail(tx, lease, failure)


def fail(tx: Transaction, lease: Lease, failure: Failure) -> None:
    """A method's shard fails that method. Any other step fails the job."""
    if not _update(tx, lease, "progress = progress"):
        return
    if lease.step.method is None:
        jobs.end(tx, lease.job.id, "failed", failure)
        return
    tx.run(
        """UPDATE steps SET state = 'done', progress = 1, failure = :failure
        WHERE job_id = :job AND method = :method AND state != 'done'""",
        job=lease.job.id,
        method=lease.step.method,
        failure=failure.model_dump_json(),
    )
    _finish_when_due(tx, lease.job.id)


def save_plan(tx: Transaction, lease: Lease, planned: Planned) -> None:
    """Replace the `prepare` step by the plan's shards."""
    if not _update(tx, lease, "state = 'done'"):
        return
    tx.run(
        "UPDATE jobs SET plan = :plan, build = :build, summary = :summary WHERE id = :id",
        id=lease.job.id,
        plan=planned.plan,
        build=lease.build,
        summary=planned.summary,
    )
    total = sum(seconds for _, seconds in planned.shards) or 1.0
    shard = {"job_id": lease.job.id, "kind": "shard", "state": "ready"}
    tx.insert(
        "steps",
        *(
            {**shard, "position": position, "method": method, "weight": seconds / total}
            for position, (method, seconds) in enumerate(planned.shards)
        ),
    )


def save_output(tx: Transaction, lease: Lease, output: bytes) -> None:
    if _update(tx, lease, "state = 'done', progress = 1, output = :output", output=output):
        _finish_when_due(tx, lease.job.id)


def outputs(tx: Transaction, job_id: str) -> list[bytes | Failure]:
    """In order. SQLite would sort them by writing every output to a temporary file."""
    query = "SELECT position, failure, output FROM steps WHERE job_id = :job AND kind = 'shard'"
    return [
        Failure.model_validate_json(shard.failure) if shard.failure else shard.output
        for shard in sorted(tx.all(query, job=job_id), key=lambda shard: shard.position)
    ]


def save_chunk(tx: Transaction, lease: Lease, chunk: Chunk) -> None:
    """Nobody reads it until `save_results`. It replaces that of any earlier attempt."""
    if _update(tx, lease, "progress = progress"):
        replace = "(job_id, position, number) DO UPDATE SET body = excluded.body"
        tx.insert("chunks", {"job_id": lease.job.id, **chunk._asdict()}, conflict=replace)


def save_results(tx: Transaction, lease: Lease, finished: Finished) -> None:
    """End the job. Its results stay readable even if one of them is a failure."""
    if not _update(tx, lease, "state = 'done'"):
        return
    job_id = lease.job.id
    query = "UPDATE jobs SET summary = :summary, progress = 1 WHERE id = :id"
    tx.run(query, id=job_id, summary=finished.summary)
    rows = enumerate(finished.results)
    tx.insert("results", *({"job_id": job_id, "position": at, "body": body} for at, body in rows))
    counters.add(tx, *(("engines", engine, 1) for engine in finished.engines))
    jobs.end(tx, job_id, "failed" if finished.error else "succeeded", finished.error)


def requeue_expired(tx: Transaction) -> list[str]:
    """Take back the steps of workers that have fallen silent, and return their jobs' ids."""
    expired = tx.all(
        """UPDATE steps SET state = 'ready', losses = losses + 1
        WHERE state = 'running' AND lease_until < :now RETURNING job_id, losses""",
        now=tx.now,
    )
    for step in expired:
        counters.add(tx, ("retries", "worker_lost", 1))
        if step.losses >= MOST_LOSSES:
            detail = (
                f"A worker was lost {MOST_LOSSES} times while it ran one step of this job. "
                "The workers' machines may have less memory than the job needs."
            )
            jobs.end(tx, step.job_id, "failed", Failure(code="worker_lost", detail=detail))
    return [step.job_id for step in expired]


def _update(tx: Transaction, lease: Lease, changes: str, **values: object) -> bool:
    """Change a step if the lease still holds, and charge the job for the time that has passed.

    Only time during which some step ran counts, and only once: neither a queue nor an outage uses
    up a job's timeout, and more workers never make it run out sooner.
    """
    if not tx.run(f"UPDATE steps SET {changes} WHERE {_HELD}", **lease.fence, **values).rowcount:
        return False
    done = tx.value("SELECT sum(weight * progress) FROM steps WHERE job_id = :id", id=lease.job.id)
    job = tx.run(
        """UPDATE jobs SET served_at = :now,
            spent = spent + :now - CASE WHEN served_at > :since THEN served_at ELSE :since END,
            progress = CASE WHEN progress > :done THEN progress ELSE :done END
        WHERE id = :id RETURNING spent, timeout""",
        id=lease.job.id,
        now=tx.now,
        since=lease.claimed_at,
        done=min(done, 0.99),
    ).one()
    if job.spent > job.timeout:
        detail = (
            f"The job ran past its timeout of {job.timeout:g} seconds. Ask for less, or raise "
            "`timeout`, which HINGEON_MAX_RUN_SECONDS caps."
        )
        jobs.end(tx, lease.job.id, "failed", Failure(code="timeout", detail=detail))
    return bool(job.spent <= job.timeout)


def _finish_when_due(tx: Transaction, job_id: str) -> None:
    tx.run(
        """INSERT INTO steps (job_id, kind, state) SELECT :job, 'finish', 'ready' WHERE NOT EXISTS (
            SELECT 1 FROM steps WHERE job_id = :job AND state IN ('ready', 'running')
        )""",
        job=job_id,
    )
