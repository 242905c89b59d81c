"""Fast predictions. An engine is one `Part`, and one line in `selection.RECOGNISERS`."""
