"""A whole installation as real processes, in its embedded and its deployed form."""

import json
from contextlib import ExitStack, closing, contextmanager, suppress

import psutil

from hingeon.worker.settings import Settings
from hingeon.worker.store.database import Database
from tests.servers import HINGEON, Daemon, Service, free_port, serve
from tests.service import backing
from tests.service.support import runners

QUICK = {"HINGEON_LEASE_SECONDS": 2, "HINGEON_DRAIN_SECONDS": 1, "HINGEON_LOG_LEVEL": "debug"}


class Cluster:
    """`api` is the process that listens, and `workers` are those that runners descend from."""

    def __init__(self, service, workers, settings, **servers):
        self.service, self.api, self.workers = service, service.daemon, workers
        self.settings, self.db = settings, Database(settings)
        self.client = service.client()
        self.servers = servers

    def runners(self):
        return runners(*self.workers)

    def events(self, job_id, event):
        lines = [line for each in self.workers for line in each.log.read_text().splitlines()]
        logged = [json.loads(line) for line in lines if job_id in line]
        return [each for each in logged if each["event"] == event]

    def restart_the_dead(self):
        for daemon in {self.api, *self.workers}:
            if daemon.process.poll() is not None:
                daemon.start()
        self.service.wait_until_ready()

    def close(self):
        self.client.close()
        self.db.close()


@contextmanager
def embedded(env=QUICK):
    with (
        serve(env=env) as service,
        closing(Cluster(service, [service.daemon], Settings(data_dir=service.data_dir))) as cluster,
    ):
        yield cluster


@contextmanager
def deployed(folder, postgres, s3=True, env=QUICK):
    """An API and two one-slot workers that share no folder. All start, and migrate, at once."""
    with ExitStack() as stack:
        use = stack.enter_context
        redis = use(backing.Redis(folder))
        bucket = use(backing.S3(folder)) if s3 else None
        urls = {"broker_url": redis.url, "database_url": postgres.new_database()}
        env = env | {f"HINGEON_{name.upper()}": url for name, url in urls.items()}
        env |= bucket.env if bucket else {"HINGEON_STORAGE_URL": (folder / "volume").as_uri()}

        def start(name, *command):
            flags = ["--data-dir", folder / name]
            return use(Daemon([*HINGEON, *command, *flags], folder / f"{name}.log", env))

        port = free_port()
        service = Service(f"http://127.0.0.1:{port}", start("api", "api", "--port", port), folder)
        workers = [start(f"worker-{number}", "worker", "--workers", 1) for number in range(2)]
        service.wait_until_ready()
        for worker in workers:
            worker.until(lambda log=worker.log: "worker ready" in log.read_text())
        servers = {"redis": redis, "postgres": postgres, "bucket": bucket}
        yield use(closing(Cluster(service, workers, Settings(**urls, data_dir=folder), **servers)))


def signal_all(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)
