"""Index builds and batches: their queue, their tasks, and the worker that runs them."""
