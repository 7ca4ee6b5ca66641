"""Heavy work in child processes, where it can neither stall nor crash the service."""
