"""Job state, stored files, the queue and the isolated runner."""
