"""The disposable child processes in which uploads are parsed and run."""
