"""A regular package, so that a stray `tests` package among the dependencies cannot hide it."""
