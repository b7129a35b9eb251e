"""One workload against Tidings and against pipelines built on other queues."""
