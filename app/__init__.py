"""The service: storage, jobs, scoring, HTTP and the command line."""
