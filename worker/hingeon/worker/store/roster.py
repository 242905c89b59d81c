"""Which workers are alive."""

from hingeon.worker.store.database import Transaction


def attend(tx: Transaction, name: str, build: str, slots: int, seconds: float) -> None:
    """Count as alive for `seconds`, and strike off those whose time is up."""
    tx.run("DELETE FROM workers WHERE name = :name OR alive_until < :now", name=name, now=tx.now)
    row = {"name": name, "build": build, "slots": slots, "alive_until": tx.now + seconds}
    tx.insert("workers", row)


def leave(tx: Transaction, name: str) -> None:
    tx.run("DELETE FROM workers WHERE name = :name", name=name)


def clear(tx: Transaction) -> None:
    """Forget every worker. The live ones are back within a second."""
    tx.run("DELETE FROM workers")


def slots(tx: Transaction) -> int:
    """How many steps all live workers together can run at once."""
    return int(tx.value("SELECT sum(slots) FROM workers WHERE alive_until > :now", now=tx.now) or 0)
