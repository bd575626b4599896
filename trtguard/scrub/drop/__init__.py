"""`scrub --drop`: leaves out the files, rows and records that have a finding."""
