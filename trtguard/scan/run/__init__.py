"""Running a scan: listing the files, sending them to workers, and caching the results."""
