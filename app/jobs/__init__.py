"""Jobs that make versions. The API queues them, and a worker runs each fit in a subprocess."""
