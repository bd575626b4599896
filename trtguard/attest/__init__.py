"""Keys, signatures, the SBOM, provenance and verification."""
