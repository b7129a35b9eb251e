"""What the benchmark and the drills share: processes, databases, a load generator and receivers."""
