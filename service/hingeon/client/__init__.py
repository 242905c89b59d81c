"""A client for the Hingeon service: see `Client`."""

from hingeon.client.client import Client
from hingeon.client.records import Job, JobBrief, ProblemError

__all__ = ["Client", "Job", "JobBrief", "ProblemError"]
