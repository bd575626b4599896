"""Running a scan: which files to read, who reads them, and what is cached."""
