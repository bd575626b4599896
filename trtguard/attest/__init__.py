"""Keys, signatures, provenance, the SBOM and the report page."""
